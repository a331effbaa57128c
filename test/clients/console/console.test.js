import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { serve } from "../hub.js";
import { inspect, open } from "./browser.js";
import { api, gated, hub, owner, press, register, shows, signIn } from "./steps.js";

const markup = `<img src=x onerror="alert(1)"><b>bold</b>`;

test("a person signs in, approves a gate and sees the run finish, with markup as text", async (t) => {
  const { run, webUrl, approval } = await gated(`Title ${markup}`, `Output ${markup}`);
  const page = await open(t, approval.deepLink, /401/);
  await inspect(page, "signin", "Sign in");
  await signIn(page, "wrong");
  await page.getByRole("alert").getByText("The token is wrong").waitFor();
  await signIn(page);
  await inspect(page, "approval", `Title ${markup}`);
  await page.getByText(`Publish? Output ${markup}`, { exact: true }).waitFor();
  await page.getByText("The run goes on. This lets it run").first().waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
  assert.equal((await api(`/approvals/${approval.id}`)).approval.status, "pending");
  assert.equal(await page.evaluate(() => localStorage.length), 0);

  const watching = await signIn(await open(t, webUrl));
  await shows(watching, "Waiting approval");
  await page.getByLabel("Comment").fill("Reads well");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows(page, "Approved");
  await inspect(page, "decided", "Decide on step");
  assert.equal((await api(`/approvals/${approval.id}`)).approval.comment, "Reads well");

  await shows(watching, "Succeeded");
  assert.equal(await watching.locator('.graph [data-status="completed"]').count(), 3);
  await watching.getByLabel("Step", { exact: true }).selectOption("draft");
  await watching.getByText(`Output ${markup}`, { exact: true }).waitFor();
  await press(watching, "Verify");
  await watching.getByText((await api(`/runs/${run.id}/verify`)).headHash).waitFor();
  await inspect(watching, "finished", `Title ${markup}`);
  assert.equal(await watching.locator("main img, main b").count(), 0);
});

test("every link that a tool returns opens its page, and a file downloads", async (t) => {
  const { run, webUrl, deepLink, approval } = await gated("Notes for 2.0.0", "Exports are twice as fast, and sign-in works on phones.");
  await api(`/runs/${run.id}/artifacts`, { name: "notes.md", content: "# Notes" });
  const own = (await api("/approvals", { title: "Rotate the signing key", description: "The key is a year old.", payload: { key: "release" } })).approval;
  const page = await signIn(await open(t, hub));
  await page.getByRole("link", { name: "Approvals", exact: true }).click();
  await inspect(page, "approvals", "Approvals");
  for (const [url, heading] of [[own.deepLink, own.title], [approval.deepLink, approval.title], ...[webUrl, deepLink, run.deepLink].map((to) => [to, run.title])]) {
    await page.goto(url);
    await page.getByRole("heading", { level: 1, name: heading, exact: true }).waitFor();
  }
  await inspect(page, "run", run.title);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.equal(await readFile(await download.path(), "utf8"), "# Notes");
});

test("a start form asks by field and keeps big integers, and the run can be steered", async (t) => {
  const properties = { account: { type: "integer" }, region: { enum: ["eu", "us"] }, dry: { type: "boolean" }, tags: { type: "array" } };
  await register("refund", { params_schema: { type: "object", required: ["account"], properties }, steps: { check: { description: "Check.", execution: "agent" } } });
  const page = await signIn(await open(t, `${hub}/app/workflows`));
  await inspect(page, "workflows", "Workflows");
  await page.getByRole("link", { name: "refund" }).click();
  await press(page, "Start run");
  await page.locator(".field", { has: page.getByLabel("account") }).getByText("What is account?").waitFor();
  await inspect(page, "workflow", "refund");
  await page.getByLabel("account").fill("9007199254740993");
  await page.getByLabel("tags").fill("[18446744073709551617]");

  /** @type {string[]} */
  const keys = [];
  page.on("request", (sent) => sent.url().endsWith("/run") && keys.push(sent.headers()["idempotency-key"]));
  await page.route("**/run", async (route) => route.fulfill({ response: await route.fetch(), body: "{" }), { times: 1 });
  await press(page, "Start run");
  await page.getByRole("alert").getByText("JSON").waitFor();
  await press(page, "Start run");
  await page.getByText("9007199254740993").waitFor();
  await page.getByText("18446744073709551617").waitFor();
  assert.deepEqual(keys, [keys[0], keys[0]]);
  assert.equal((await api("/runs?workflow=refund")).runs.length, 1);

  page.on("dialog", (dialog) => dialog.accept());
  for (const [button, status] of [["Pause", "Paused"], ["Resume", "Running"], ["Cancel run", "Cancelled"], ["Retry", "Running"]]) {
    await press(page, button);
    await shows(page, status);
  }
});

test("runs are filtered and paged", async (t) => {
  await api("/workflows/release-note/start-batch", { items: Array.from({ length: 21 }, (_, i) => ({ params: { release: `1.${i}`, title: `Batch ${i}` } })) });
  const page = await signIn(await open(t, `${hub}/app/runs`));
  await page.getByLabel("Search").fill("Batch");
  await press(page, "Filter");
  await page.locator('a[href*="query=Batch"]', { hasText: "Next page" }).click();
  await page.getByRole("link", { name: "First page" }).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.goto(`${hub}/app/runs?workflow=refund`);
  await inspect(page, "runs", "Runs");
});

test("a graph of 1,000 steps scrolls to the chosen one", async (t) => {
  const steps = Array.from({ length: 1000 }, (_, i) => [`s${i}`, { description: "Work.", execution: "agent", depends_on: i ? [`s${Math.max(0, i - 3)}`] : [] }]);
  await register("large", { steps: Object.fromEntries(steps) });
  const page = await signIn(await open(t, (await api("/workflows/large/run", {})).webUrl));
  await page.getByLabel("Step", { exact: true }).selectOption("s999");
  assert.equal(await page.locator(".graph g").count(), 1000);
  assert.ok(await page.locator(".graph").evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 100));
  await inspect(page, "large", "large");
});

test("an admin keeps schedules, items, secrets and tokens", async (t) => {
  await api("/boards", { slug: "delivery", title: "Delivery" });
  const page = await signIn(await open(t, `${hub}/app/`));
  /**
   * @param {string} section
   * @param {Record<string, string>} fields
   * @param {string} button
   */
  async function create(section, fields, button) {
    await page.getByRole("link", { name: section, exact: true }).click();
    await page.getByRole("heading", { level: 1, name: section }).waitFor();
    for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
    await press(page, button);
  }
  await create("Schedules", { Name: "Weekly note", "Workflow ID": "release-note", Cron: "0 9 * * 1", Input: `{"release": "next"}` }, "Create schedule");
  await press(page, "Disable");
  await page.getByRole("button", { name: "Enable" }).waitFor();
  await inspect(page, "schedules", "Schedules");

  await create("Boards", { Title: "Faster exports", Description: "Stream the rows." }, "Create item");
  await page.getByLabel("Status").selectOption("ready");
  await press(page, "Move");
  await shows(page, "Ready");
  await inspect(page, "item", "Faster exports");
  await page.getByRole("link", { name: "Boards" }).click();
  await inspect(page, "boards", "Boards");
  await page.getByRole("link", { name: "Delivery" }).click();
  await page.locator(".lanes").getByText("Faster exports").waitFor();
  await inspect(page, "board", "Delivery");

  await create("Secrets", { Name: "DEPLOY_KEY", Value: "not a real key" }, "Save secret");
  await page.getByRole("cell", { name: "DEPLOY_KEY" }).waitFor();
  await inspect(page, "secrets", "Secrets");

  await create("Tokens", { Name: "agent" }, "Create token");
  const token = await page.locator(".secret").innerText();
  await inspect(page, "tokens", "Tokens");

  const agent = await open(t, (await api("/approvals", { title: "Not for agents" })).approval.deepLink, /401/);
  await agent.getByLabel("Remember me").check();
  await signIn(agent, token);
  await agent.getByText("Your token may not decide").waitFor();
  assert.equal(await agent.evaluate(() => localStorage.length), 1);
  page.on("dialog", (dialog) => dialog.accept());
  await press(page, "Revoke");
  await agent.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(await agent.evaluate(() => localStorage.length), 0);
});

test("a dev hub asks for no token", async (t) => {
  await inspect(await open(t, (await serve()).origin), "dev", "Needs attention");
});

test("the console works under a stage prefix", async (t) => {
  const stage = createServer().listen(0, "127.0.0.1");
  await once(stage, "listening");
  t.after(() => stage.close().closeAllConnections());
  const site = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (stage.address()).port}/Prod`;
  const { origin } = await serve(owner, { STEPWELL_PUBLIC_URL: site });
  stage.on("request", (incoming, outgoing) => {
    const { url = "", method, headers } = incoming;
    if (!url.startsWith("/Prod/")) return void outgoing.writeHead(403).end();
    incoming.pipe(request(origin + url.slice("/Prod".length), { method, headers }, (reply) => reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.headers))));
  });
  const { approval } = await gated("Staged", "Text");
  const page = await signIn(await open(t, `${site}/app/approvals/${approval.id}`));
  await press(page, "Reject");
  await page.getByRole("link", { name: "Open the run" }).click();
  await page.locator('.graph [data-status="skipped"]').waitFor();
  assert.equal(page.url(), `${site}/app/runs/${approval.runId}`);
});
