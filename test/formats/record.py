#!/usr/bin/env python3
"""Usage: record.py RELEASED_BINARY OUTPUT.zip

Drives a released binary through everything that it can store, kills it, and keeps what it left. See README.md.
"""
import json, os, shutil, signal, subprocess, sys, tempfile, threading, time, urllib.error, urllib.request, uuid, zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BINARY, OUTPUT = map(os.path.abspath, sys.argv[1:])
OWNER = "the-owner-token-of-a-test-hub"
SECRETS = {"SERVICE_KEY": "a throwaway value", "DOOR_CODE": "4h8w", "LOGIN": "user=ops\npass=grün/Tiger+88="}
ENDPOINT_SECRET = "a throwaway secret of an endpoint"
facts = {"secrets": SECRETS, "endpointSecret": ENDPOINT_SECRET, "runs": {}, "reads": []}
hanging = []


class Service(BaseHTTPRequestHandler):
    """Stands in for a service, a notifier and a model."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, reply = 200, {"ok": True}
        if "/hang" in self.path:
            hanging.append(self.path)
            time.sleep(600)
        elif "/limited" in self.path:
            status = 429
        elif "/flaky" in self.path or "/notice" in self.path and "Unheard" in body:
            status = 503
        elif "/chat/" in self.path and "SPENT" in body:
            status, reply = 429, {"error": {"code": "insufficient_quota", "type": "insufficient_quota", "message": "No credit."}}
        elif "/chat/" in self.path:
            said = {"text": "From the model."}
            if "Plan an item" in body:
                said = {"reply": "Here.", "actions": [{"label": "Add", "operation": "create_factory_item", "arguments": {"title": "Proposed"}}]}
            reply = {"choices": [{"message": {"role": "assistant", "content": json.dumps(said)}, "finish_reason": "stop"}],
                     "usage": {"prompt_tokens": 90, "completion_tokens": 10}}
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        if status != 200:
            self.send_header("Retry-After", "600")
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST

    def log_message(self, *_):
        pass


def serve(notifiers, **env):
    global server, url
    config = {"base_url": "${secret:SERVICE_URL}", "auth": {"type": "bearer", "token": "${secret:SERVICE_KEY}"}}
    with open("project/stepwell.yaml", "w") as f:
        json.dump({"adapters": {"api": {"use": "http", "config": config}}, "notifiers": notifiers}, f)
    server = subprocess.Popen([BINARY, "serve", "--port", "0", "--project", "project"], env=ENV | env, stdout=subprocess.PIPE, text=True)
    url = "http://127.0.0.1:" + "".join(c for c in server.stdout.readline().split("127.0.0.1:")[1][:5] if c.isdigit())


def post(path, body, token=OWNER):
    headers = {"Authorization": "Bearer " + token, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    try:
        return json.load(urllib.request.urlopen(urllib.request.Request(url + path, json.dumps(body).encode(), headers)))
    except urllib.error.HTTPError as e:
        return {"error": e.read().decode()}


def call(tool, token=OWNER, refused=False, **args):
    if tool in KEYED:
        args["idempotencyKey"] = str(uuid.uuid4())
    reply = post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": args}}, token)
    result = reply.get("result", {}).get("structuredContent")
    assert refused or result and not result.get("error") and not result.get("error_code"), (tool, reply)
    return result


KEYED = {"run_workflow", "approve_run", "reject_run", "link_factory_item_run", "run_schedule_now", "confirm_copilot_action", "send_copilot_message"}


def until(condition):
    for _ in range(600):
        if value := condition():
            return value
        time.sleep(0.05)
    raise TimeoutError(condition)


def agent(*after, **more):
    return {"description": "Answer.", "execution": "agent", "depends_on": list(after), **more}


def auto(*after, **more):
    return {"description": "Go on.", "execution": "auto", "depends_on": list(after), **more}


def http(method, path, *after, **more):
    return auto(*after, uses_service="api", service_method=method, operation=path, **more)


def gate(*after, **terms):
    return auto(*after, trust="human_confirmed", gate=terms)


def define(name, steps, top={}, **policy):
    source = {"id": name, "name": name, "version": 1, "services": {"api": {"adapter": "api"}}, "steps": steps, **top}
    call("create_workflow", workflow={"source": json.dumps(source), **policy})
    return name


def keep(name, run, ends="succeeded"):
    facts["runs"][name] = {"id": run, "ends": ends}
    return run


def attended(name, steps, ends="succeeded", **top):
    """Starts a run whose agent steps are the caller's."""
    return keep(name, call("start_run", workflow_id=define(name, steps, top), idempotency_key=name)["run_id"], ends)


def launch(name, steps, ends="succeeded", top={}, policy={}, **args):
    return keep(name, call("run_workflow", id=define(name, steps, top, **policy), **args)["run"]["id"], ends)


def answer(run, step, **params):
    return call("execute_step", run_id=run, command=step, params=params)


def status(run):
    return call("get_run_status", runId=run)["run"]["status"]


def reach(run, want):
    until(lambda: status(run) == want)
    return run


def gate_of(run):
    return call("get_run_state", run_id=reach(run, "waiting_approval"))["pending_gate"]["gate_id"]


def decide(run, choice, token=OWNER):
    call("submit_human_response", token, run_id=run, gate_id=gate_of(run), choice=choice, responded_by="A note")


def logged(run, text):
    until(lambda: text in json.dumps(call("get_run_events", runId=run, limit=1000)))


def read(tool, path, **args):
    """Notes what a call gives at a path, for later builds to give too."""
    facts["reads"].append({"tool": tool, "args": args, "path": path})


class Runner:
    def __init__(self, name, lease, **offers):
        reply = post("/api/runners/register", {"name": name, "hostname": "build", "capacity": 32, "leaseSeconds": lease, **offers})
        self.id, self.session, self.held = reply["runner"]["id"], reply["session"], []

    def poll(self):
        return post(f"/api/runners/{self.id}/heartbeat", {"session": self.session, "held": self.held}).get("claim")

    def claim(self):
        claim = until(self.poll)
        self.held.append({"runId": claim["runId"], "claimId": claim["claimId"]})

    def send(self, what, **body):
        ref = self.held.pop() if what == "report" else self.held[-1]
        reply = post(f"/api/runs/{ref['runId']}/{what}", {"claimId": ref["claimId"], **body})
        assert reply.get("accepted"), reply


TEXT = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
TRACE = [{"event": "read", "data": {"text": "LUPIN " * 75}}] * 90


def with_a_model_and_a_notifier():
    call("set_secret", key="SERVICE_URL", value=SERVICE + "/api")
    call("set_secret", key="NOTICE_URL", value=SERVICE + "/notice")
    call("set_secret", key="SIGNING", value="whsec_" + "QUJD" * 11)
    for key, value in SECRETS.items():
        call("set_secret", key=key, value=value, description="A sample.")
    call("create_agent", agent={"slug": "editor", "name": "Editor", "instructions": "Edit."})
    call("create_skill", skill={"slug": "style", "name": "Style", "body": "Be brief."})
    call("create_knowledge", knowledge={"slug": "terms", "title": "Terms", "body": "A run is a journal."})
    launch("model", {"write": agent(input_schema=TEXT)}, policy={"requiredAgents": ["editor"], "requiredSkills": ["style"]}, input={"title": "By a model"})
    reach(launch("over-budget", {"a": agent(), "b": agent("a")}, "budget_exceeded", budget={"maxTokens": 50}), "budget_exceeded")
    reach(launch("no-credit", {"write": agent(prompt="SPENT")}), "paused")
    logged(launch("notice-owed", {"ask": gate(message="Unheard")}), "503")
    launch("reminded", {"ask": gate(message="Soon?", reminder_seconds=1, reminder_max=1, timeout_seconds=3600, on_expiry="settle_default", default_choice="approve")})
    reach(launch("expired", {"ask": gate(timeout_seconds=2, on_expiry="abort")}, "cancelled"), "cancelled")
    for confirmed in (True, False):
        asked = call("ask_assistant", messages=[{"role": "user", "content": "Plan an item."}])
        if confirmed:
            call("confirm_copilot_action", actionId=asked["actions"][0]["id"])
    read("list_agents", 'agents.0.name', slug="editor")
    read("list_skills", 'skills.0.name', slug="style")


def ended_runs():
    run = attended("note", {
        "write": agent(input_schema=TEXT), "review": gate("write", message="Publish? {{ context.resources.write.text }}"),
        "check": {"description": "Check.", "execution": "guard", "depends_on": ["review"], "abort_unless": "review.choice == approve"},
        "never": auto("review", when="review.choice == reject"), "nor": auto("never"), "fetch": http("fetch", "read", "check")})
    for _ in range(2):
        call("append_trace", run_id=run, step_id="write", entries=TRACE, writer_nonce="other")
    call("execute_step", refused=True, run_id=run, command="write", params={"wrong": 1})
    call("execute_step", run_id=run, command="write", trace=TRACE[:1], params={"text": "A long <note>, é. " * 700, "n": 12345678901234567890, "code": "4h8w", "_debug": "Why."})
    decide(run, "approve")
    reach(run, "succeeded")
    facts["artifact"] = call("put_artifact", runId=run, name="note.txt", content="The text of an artifact.", metadata={"a": 1})["artifact"]["id"]
    call("put_artifact", runId=run, name="upload.bin", sizeBytes=9, sha256="0" * 64)
    item = call("create_factory_item", title="Write a note", project="notes")["workItem"]["id"]
    call("link_factory_item_run", workItemId=item, runId=run)
    keep("retried", call("retry_run", runId=run, fromStep="review")["run"]["id"])
    read("get_step_output", "output", runId=run, step="write")
    read("get_factory_item", "workItem.title", workItemId=item)
    read("get_workflow_source", "code", id="note")

    for n in range(3):
        launch(f"failed-{n}", {"call": http("fetch", "flaky")}, "failed")
    answer(attended("guarded", {"a": agent(), "g": {"description": "Stop.", "execution": "guard", "depends_on": ["a"], "abort_unless": "a.ok == true"}}, "blocked_by_gate"), "a", ok=False)
    decide(launch("rejected", {"ask": gate(), "then": auto("ask")}, "cancelled"), "reject")
    call("cancel_run", runId=launch("cancelled", {"ask": gate()}, "cancelled"), reason="Not needed.")
    run = attended("defaulted", {"a": agent(output_schema=TEXT, validation_exhaustion={"threshold": 1, "mode": "default", "default_output": {"text": "None."}})})
    call("execute_step", refused=True, run_id=run, command="a", params={})
    call("upsert_hook", hook={"slug": "tell", "name": "Tell", "kind": "webhook", "config": {"url": SERVICE + "/hook"}})
    run = launch("delivered", {"a": auto()}, policy={"workflow": {"hooks": {"allowedProfiles": ["*"]}}}, input={"postRunHooks": ["tell"]},
                 responseEndpoint={"type": "http", "config": {"url": SERVICE + "/response"}}, chain=[define("bare", {"a": auto()})])
    until(lambda: "pending" not in json.dumps(call("get_run_status", runId=run)))
    call("purge_run", runId=reach(call("run_workflow", id="bare")["run"]["id"], "succeeded"))


def other_records():
    facts["token"] = call("create_token", name="reader", expiresInDays=30)["token"]["token"]
    call("revoke_token", tokenId=call("create_token", name="gone")["token"]["id"])
    schedule = call("create_schedule", name="Yearly", workflow="bare", cron="@yearly", timezone="Europe/Oslo")["schedule"]["id"]
    keep("scheduled", call("run_schedule_now", scheduleId=schedule)["run"]["id"])
    draft = call("create_run_draft", id="note", input={"title": "A draft"})["draft"]["id"]
    call("create_board", slug="notes", title="Notes", project="notes")
    call("upsert_workflow_endpoint", endpoint={"slug": "notes", "capabilitySlug": "bare", "secret": ENDPOINT_SECRET})
    call("submit_workflow_endpoint", endpointSlug="notes", secret=ENDPOINT_SECRET, payload={"feedback": "Longer."})
    for name, auth in {"open": {"mode": "none"}, "unset": {"mode": "github", "secret_from": "UNSET"}}.items():
        define(name, {"a": auto()}, {"trigger": {"type": "webhook", "auth": auth, "dedup": {"id_from": "body.id"}, "params_map": {"id": "body.id"}}})
        post("/webhooks/" + name, {"id": "1"})
    call("publish_workflow_bundle", workflow="script", code="echo {}", language="sh")
    call("update_workflow", id="bare", workflow={"description": "Edited."})
    call("create_workflow", steps=[{"id": "think", "description": "Think."}])
    card = call("create_approval", title="Spend?", payload={"childRunId": "c", "nodeId": "n"}, timeoutMs=3600000, fallback="rejected")["approval"]["id"]
    call("approve_run", approvalId=call("create_approval", title="Done?")["approval"]["id"], comment="Yes.")
    read("get_approval", "approval.title", approvalId=card)
    read("get_schedule", "schedule.name", scheduleId=schedule)
    read("get_run_draft", "draft.input", draftId=draft)
    read("get_board", "board.title", boardSlug="notes")
    read("get_hook", "hookProfile.name", hookSlug="tell")
    read("get_workflow_endpoint", "endpoint.slug", endpointSlug="notes")
    read("list_secrets", "secrets.#.key")
    read("list_tokens", "tokens.#.name")
    read("list_alerts", "alerts.#.kind")
    read("list_runs", "runs.#.id", limit=100)
    read("list_workflow_versions", "versions.#.version", id="bare")
    read("get_audit_log", "audit.#.action", limit=100)


def waiting_for_callers():
    for name, count, size in (("long-inline", 35, 1), ("long", 70, 300)):
        run = attended(name, {f"s{i}": agent(*[f"s{i - 1}"][:i]) for i in range(count + 1)})
        for i in range(count):
            answer(run, f"s{i}", text="x" * size)
    run = attended("traced", {"write": agent()})
    for _ in range(2):
        call("append_trace", run_id=run, step_id="write", entries=TRACE)
    call("create_approval", title="About a run", runId=run)
    call("pause_run", runId=run)
    call("resume_run", runId=run)
    call("pause_run", runId=attended("paused", {"a": agent()}), reason="manual", message="Wait.")
    launch("held", {"a": auto()}, policy={"approvalPolicy": {"required": True, "reason": "Deploys."}})
    ana = call("create_token", name="ana", scopes=["api", "mcp", "approvals"])["token"]["token"]
    decide(launch("quorum", {"ask": gate(quorum=2)}), "approve", ana)
    launch("overdue", {"ask": gate(timeout_seconds=1)})
    attended("gate-without-trust", {"a": agent(), "b": auto("a", gate={"message": "Never asked."})})
    gate_of(launch("gate-after-write", {"send": http("create", "sent", trust="human_confirmed"), "then": http("create", "follows", "send")}))
    choices = {"choices": ["publish", "archive", "discard"]}
    launch("choices", {"ask": gate(**choices), "then": auto("ask")})
    launch("choices-read", {"ask": gate(**choices), "then": auto("ask", when="ask.choice == publish")})
    for name in ("choices", "choices-read"):
        facts["runs"][name]["choice"] = "publish"
    decide(attended("discarded", {"ask": gate(**choices), "then": agent("ask")}, ""), "discard")


def waiting_for_runners():
    runner = Runner("worked", 4, handlers=["build"], agent=True, repos=[{"name": "ledger", "path": "/srv/ledger"}])
    run = launch("runner-worked", {"a": auto(handler="build"), "b": agent("a", input_schema=TEXT)}, input={"repo": "ledger"})
    runner.claim()
    runner.send("events", lines=["Building."])
    runner.send("usage", model="m", promptTokens=5, costMicros=7, requestId="r1")
    time.sleep(2.1)  # A poll renews a lease once half of it has gone.
    runner.poll()
    runner.send("report", output={"built": True}, warning="Slow.", commit="a" * 40)
    runner.claim()
    runner.send("report", output={"wrong": 1})
    runner.claim()
    runner.send("report", output={"text": "From a runner."})
    call("get_run_logs", runId=reach(run, "succeeded"))
    launch("runner-aborted", {"a": auto(handler="build")}, "blocked_by_gate")
    runner.claim()
    runner.send("report", abort="No.")
    run = launch("escalated", {"a": auto(handler="build")})
    runner.claim()

    # Escalations come in two lots, which each fit a commit. Those of the second run come in one, while the server is stopped.
    for name, leases in (("many-escalations", (9, 9, 13, 13)), ("many-lapsed", (18,) * 4)):
        runners = [Runner(f"{name}-{i}", lease, handlers=[name]) for i, lease in enumerate(leases)]
        last = launch(name, {f"w{i}": auto(handler=name) for i in range(105)})
        for i in range(105):
            runners[i % 4].claim()
        if name == "many-escalations":
            many, since = last, time.time()
    time.sleep(max(0, since + 15 - time.time()))
    server.send_signal(signal.SIGSTOP)
    time.sleep(10)
    server.send_signal(signal.SIGCONT)
    reach(run, "paused"), reach(many, "paused")

    launch("runner-holds", {"a": auto(handler="hold", idempotent=True)})
    Runner("holds", 600, handlers=["hold"]).claim()
    launch("runner-queued", {"a": auto(handler="build")})
    launch("runner-missing", {"a": auto(handler="absent")})
    launch("runner-agent", {"a": agent()}, executionMode="remote")
    launch("finalizer-owed", {"a": auto(), "tidy": {"description": "Tidy.", "execution": "finalizer", "handler": "absent", "on_outcome": "always"}})


def waiting_for_workers():
    logged(launch("backing-off", {"call": http("fetch", "flaky", retry={"max_attempts": 2, "base_delay_ms": 600000, "total_timeout_seconds": 86400})}), "503")
    limited = {"services": {"api": {"adapter": "api", "rate_limit": {"requests_per_second": 5}}}}
    logged(launch("told-to-wait", {"call": http("fetch", "limited")}, "", limited), "429")
    launch("rate-limited", {"call": http("fetch", "read")}, top=limited)
    launch("read-in-flight", {"call": http("fetch", "hang-read")})
    launch("write-in-flight", {"call": http("create", "hang-write")})
    until(lambda: len(hanging) == 2)
    time.sleep(1.5)


def cli(*args):
    return subprocess.run([BINARY, *args], env=ENV, check=True, stdout=subprocess.PIPE, text=True).stdout


def pick(value, path):
    if not path:
        return value
    if path[0] == "#":
        return [pick(v, path[1:]) for v in value]
    return pick(value[int(path[0]) if path[0].isdigit() else path[0]], path[1:])


if os.path.exists(OUTPUT):
    sys.exit(OUTPUT + " exists, and later releases must open it as it is")
service = ThreadingHTTPServer(("127.0.0.1", 0), Service)
threading.Thread(target=service.serve_forever, daemon=True).start()
SERVICE = f"http://127.0.0.1:{service.server_port}"
ENV = {"STEPWELL_HOME": "home", "STEPWELL_TOKEN": OWNER, "STEPWELL_OWN_URL": "https://hub.example.com"}
with tempfile.TemporaryDirectory(prefix="hub-") as folder:
    os.chdir(folder)
    os.mkdir("project"), os.mkdir("exports")
    try:
        serve({"pager": {"use": "webhook", "config": {"url": "${secret:NOTICE_URL}", "secret": "${secret:SIGNING}"}}},
              STEPWELL_MODEL="openai:sample", STEPWELL_MODEL_URL=SERVICE + "/v1", STEPWELL_MODEL_PRICE="3,15")
        with_a_model_and_a_notifier()
        server.terminate(), server.wait()
        serve({})
        for part in (ended_runs, other_records, waiting_for_callers, waiting_for_runners, waiting_for_workers):
            part()
        for r in facts["reads"]:
            r["want"] = pick(call(r["tool"], **r["args"]), r["path"].split("."))
        for run in facts["runs"].values():
            run["status"], run["head"] = status(run["id"]), call("verify_run", runId=run["id"])["headHash"]
    finally:
        server.kill(), server.wait()
    facts["at"] = time.strftime("%Y-%m-%dT%H:%M:%S.999Z", time.gmtime())
    for name, run in facts["runs"].items():
        cli("run", "export", run["id"], "-o", f"exports/{name}.jsonl")
    cli("backup", "backup.tar")
    shutil.rmtree("project")
    with open("facts.json", "w") as f:
        json.dump(facts, f, indent=1, ensure_ascii=False)
    with zipfile.ZipFile(OUTPUT, "x", zipfile.ZIP_BZIP2) as archive:
        for parent, _, names in os.walk("."):
            for name in sorted(names):
                archive.write(os.path.join(parent, name))
