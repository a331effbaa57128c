package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// door calls one operation by its tool or by its route. The route already holds some of args.
type door func(tool, route, args string) gjson.Result

// eachDoor runs test over MCP and over REST, on SQLite and through the functions.
func eachDoor(t *testing.T, test func(t *testing.T, hub rig.Hub, call door)) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		hub := way.Start(t)
		hub.Register(t, referenceDir)
		t.Run("mcp", func(t *testing.T) {
			test(t, hub, func(tool, route, args string) gjson.Result {
				if strings.HasPrefix(route, "POST") && tool != "preflight_workflow" {
					args = string(jsonx.Set(jsonx.Raw(args), "idempotencyKey", jsonx.Must(rand.Text())))
				}
				return hub.Call(t, tool, args)
			})
		})
		t.Run("rest", func(t *testing.T) {
			test(t, hub, func(_, route, args string) gjson.Result {
				method, path, _ := strings.Cut(route, " ")
				if method == http.MethodGet {
					args = ""
				}
				return gjson.Parse(fetched(t, hub.HTTP(t, method, "/api"+path, args, "Idempotency-Key", rand.Text(), "Accept", "application/json")))
			})
		})
	})
}

func fetched(t *testing.T, response rig.Response) string {
	t.Helper()
	if response.Status/100 != 2 {
		t.Fatalf("got %d %.2000s", response.Status, response.Body)
	}
	return response.Body
}

func (call door) ofRun(tool, path, id string) gjson.Result {
	return call(tool, "GET /runs/"+id+path, fmt.Sprintf(`{"runId":%q}`, id))
}

func (call door) runWorkflow() gjson.Result {
	return call("run_workflow", "POST /workflows/"+reference+"/run", fmt.Sprintf(`{"id":%q,"input":%s}`, reference, referenceParams))
}

// answerSteps takes a reference run to its gate with the step tools.
func (call door) answerSteps(id string) (reply gjson.Result) {
	for _, name := range []string{"findings", "brief"} {
		reply = call("execute_step", "POST /runs/"+id+"/steps/"+name, fmt.Sprintf(`{"run_id":%q,"command":%q,"params":%s}`, id, name, answer("Calm.")))
	}
	return reply
}

// approve finds a run's approval among those pending, and grants it.
func (call door) approve(t *testing.T, runID string) {
	t.Helper()
	id := call("list_pending_approvals", "GET /approvals?status=pending", `{}`).Get(fmt.Sprintf(`approvals.#(runId==%q).id`, runID)).Str
	expect(t, call("approve_run", "POST /approvals/"+id+"/approve", fmt.Sprintf(`{"approvalId":%q}`, id)), "approval.resolution", "approved")
}

func TestTheRecommendedHubFlow(t *testing.T) {
	eachDoor(t, func(t *testing.T, hub rig.Hub, call door) {
		contains(t, call("get_menu", "GET /menu", `{}`).Get("workflows").Raw, reference)

		preflight := func(input string) gjson.Result {
			return call("preflight_workflow", "POST /workflows/"+reference+"/preflight", fmt.Sprintf(`{"id":%q,"input":%s}`, reference, input))
		}
		expect(t, preflight(`{}`), "negotiation.questions.0.field", "subject")
		expect(t, preflight(referenceParams), "negotiation.status", "ready")

		id := call.runWorkflow().Get("run.id").Str
		call.answerSteps(id)
		call("put_artifact", "POST /runs/"+id+"/artifacts", fmt.Sprintf(`{"runId":%q,"name":"brief.md","content":"# Calm"}`, id))
		contains(t, call.ofRun("get_run_timeline", "/timeline", id).Get("entries").Raw, "run.created", "approval.requested", "brief.md")

		call.approve(t, id)
		handoff := call.ofRun("get_run_handoff", "/handoff", id)
		expect(t, handoff, "run.status", "succeeded")
		expect(t, handoff, "approvals.0.status", "approved")

		artifact := handoff.Get("artifacts.0.id").Str
		path := "/artifacts/" + artifact + "/download"
		download := call("download_artifact", "GET "+path, fmt.Sprintf(`{"artifactId":%q}`, artifact))
		// The tool gives small text inline, and the route a link that needs no token.
		content := download.Get("content").Str
		if content == "" {
			content = fetched(t, rig.Dial(download.Get("downloadUrl").Str, "").HTTP(t, "GET", "", ""))
		}
		if redirected := fetched(t, hub.HTTP(t, "GET", "/api"+path, "")); content != "# Calm" || redirected != content {
			t.Errorf("the downloads are %q and %q", content, redirected)
		}
		contains(t, fetched(t, hub.HTTP(t, "GET", "/api/runs/"+id+"/logs", "")), "] run.created: ")
	})
}

func TestARunIsFinishedWithTheOtherFamilyOfTools(t *testing.T) {
	eachDoor(t, func(t *testing.T, _ rig.Hub, call door) {
		id := call.runWorkflow().Get("run.id").Str
		gate := call.answerSteps(id).Get("gate.gate_id").Str
		expect(t, call("submit_human_response", "POST /runs/"+id+"/gates/"+gate,
			fmt.Sprintf(`{"run_id":%q,"gate_id":%q,"choice":"approve"}`, id, gate)), "run_phase", "completed")
		expect(t, call.ofRun("get_run_status", "", id), "run.status", "succeeded")
		expect(t, call("get_approval", "GET /approvals/"+gate, fmt.Sprintf(`{"approvalId":%q}`, gate)), "approval.resolution", "approved")

		id = call("start_run", "POST /workflows/"+reference+"/start", fmt.Sprintf(`{"workflow_id":%q,"params":%s}`, reference, referenceParams)).Get("run_id").Str
		call.answerSteps(id)
		expect(t, call.ofRun("get_run_status", "", id), "run.status", "waiting_approval")
		call.approve(t, id)
		expect(t, call.ofRun("get_run_state", "/state", id), "run_phase", "completed")
		expect(t, call.ofRun("verify_run", "/verify", id), "valid", "true")
	})
}

func TestLinksResolveBehindAStage(t *testing.T) {
	t.Parallel()
	hub := rig.Lambda(t, rig.LambdaOptions{})
	hub.Register(t, referenceDir)
	const base = "https://api.example.com/prod"
	// Nothing is sent to the link's host: the link becomes the event that API Gateway would make of it.
	invoke := func(method, link, body string) gjson.Result {
		t.Helper()
		target, err := url.Parse(link)
		if err != nil || !strings.HasPrefix(link, base+"/") {
			t.Fatalf("%q is not under %s", link, base)
		}
		raw, err := hub.API.Invoke(events.APIGatewayV2HTTPRequest{
			Version: "2.0", RawPath: target.EscapedPath(), RawQueryString: target.RawQuery, Body: body,
			Headers: map[string]string{"host": target.Host, "authorization": "Bearer " + rig.Token, "idempotency-key": rand.Text()},
			RequestContext: events.APIGatewayV2HTTPRequestContext{
				Stage: "prod", DomainName: target.Host, HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: method},
			},
		})
		must(t, err)
		reply := gjson.ParseBytes(raw)
		return gjson.Parse(fetched(t, rig.Response{Status: int(reply.Get("statusCode").Int()), Body: reply.Get("body").Str}))
	}
	expect(t, invoke("GET", base+"/openapi.json", ""), "servers.0.url", base)

	started := invoke("POST", base+"/api/workflows/"+reference+"/run", `{"input":`+referenceParams+`}`)
	expect(t, invoke("GET", started.Get("statusUrl").Str, ""), "run.id", started.Get("run.id").Str)
	for _, name := range []string{"eventsUrl", "logsUrl", "artifactsUrl"} {
		invoke("GET", started.Get(name).Str, "")
	}
	contains(t, started.Get("webUrl").Str, base+"/app/")
}
