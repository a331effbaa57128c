// Loops, items, children, waits, queues, forms, corrections and retries.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { binary, env, scratch } from "../hub.js";
import { inspect, open } from "./browser.js";
import { api, hub, press, register, shows, signIn } from "./steps.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("node:test").TestContext} Context */

const markup = "<b>bold</b>";
const agent = { description: "Work.", execution: "agent" };
const auto = { description: "Pass it on.", execution: "auto" };

/**
 * Registers a workflow and starts a run of it.
 * @param {string} id
 * @param {object} workflow
 * @param {object} input
 * @returns {Promise<string>} The run's route.
 */
async function start(id, workflow, input = {}) {
  await register(id, workflow);
  return `/runs/${(await api(`/workflows/${id}/run`, { input })).run.id}`;
}

/**
 * @param {Context} t
 * @param {string} route
 * @param {RegExp} [expected]
 */
const visit = async (t, route, expected) => signIn(await open(t, `${hub}/app${route}`, expected));

/** @param {string} run */
async function cardOf(run) {
  await api(`${run}/advance`, {});
  return `/approvals/${(await api(run)).approvals[0].id}`;
}

/**
 * @param {Page} page
 * @param {string | RegExp} text
 */
const reads = (page, text) => page.getByText(text).first().waitFor();

/**
 * @param {Page} page
 * @param {string} name
 */
const follow = (page, name) => page.getByRole("link", { name }).first().click();

/** @param {Page} page */
const marked = (page) => page.locator(".field:has(> [aria-invalid=true]) > label").allTextContents();

test("a loop shows in the graph, and each pass with what sent it back", async (t) => {
  const run = await start("redraft", {
    steps: {
      draft: agent,
      check: { ...agent, depends_on: ["draft"], repeat: { from: "draft", when: "check.passed == false", max: 3 } },
      review: { ...auto, depends_on: ["check"], gate: { choices: ["approve", "request_changes"] }, repeat: { from: "draft", max: 5 } },
    },
  });
  for (const [pass, passed] of /** @type {const} */ ([[1, false], [2, true]])) {
    await api(`${run}/steps/draft`, { pass, params: { text: `Draft ${pass}` } });
    await api(`${run}/steps/check`, { pass, params: { passed, log: `Log ${pass}` } });
  }
  await api(`${await cardOf(run)}/request-changes`, { comment: `Shorter ${markup}` });
  const page = await visit(t, run);
  await page.locator(".notice", { hasText: "Sent back by" }).getByText(`Shorter ${markup}`).waitFor();
  assert.deepEqual(await page.locator(".loop text").allTextContents(), ["1 of 3", "2 of 5"]);
  await page.getByLabel("Pass", { exact: true }).selectOption("2");
  await Promise.all([reads(page, "Draft 2"), reads(page, "Log 1")]);
  await inspect(page, "loop", "redraft");
  await page.getByLabel("Pass", { exact: true }).selectOption("1");
  await reads(page, "Draft 1");
  assert.equal(await page.getByText("Sent back by").or(page.locator("main b")).count(), 0);
  await follow(page, "redraft");
  await reads(page, "up to 5");
});

test("a run of 10,000 items stays light, and its failed ones are found", async (t) => {
  const list = Array.from({ length: 10_000 }, (_, n) => ({ n: n % 400 === 399 ? "bad" : n }));
  const schema = { type: "object", properties: { n: { type: "integer" } } };
  const each = { ...auto, input_schema: schema, for_each: { in: "run.params.list", concurrency: 500, tolerate: "1%" } };
  const run = await start("many", { steps: { each } }, { list });
  await api(`${run}/advance`, {});
  const page = await visit(t, run);
  let requests = 0;
  await shows(page, "Succeeded");
  page.on("request", () => requests++);
  await reads(page, "9975 of 10000 items completed, 25 failed");
  const first = page.locator(".items strong").first();
  assert.equal(await page.locator(".items li").count(), 20);
  await press(page, "Next items");
  await first.getByText("Item 20").waitFor();
  await page.getByLabel("From item").fill("9990");
  await press(page, "Go");
  await first.getByText("Item 9990").waitFor();
  await inspect(page, "items", "many");
  await page.getByLabel("Only failed items").check();
  await first.getByText("Item 399").waitFor();
  await press(page, "Next items");
  await first.getByText("Item 8399").waitFor();
  assert.equal(await page.locator(".items li").count(), 5);
  await inspect(page, "failed-items", "many");
  await press(page, "Show earlier events");
  await reads(page, "Run of many created");
  assert.equal(await page.locator(".timeline").getByText("Run succeeded").count(), 1);
  assert.ok(requests < 20, `${requests} requests`);
  assert.ok((await page.locator("main *").count()) < 1000);
});

test("a parent and its children link to each other", async (t) => {
  await register("account", { steps: { make: agent } });
  const each = { description: "Make each.", execution: "workflow", workflow: "account", for_each: { in: "run.params.list", concurrency: 12 } };
  const run = await start("onboard", { steps: { each } }, { list: Array.from({ length: 12 }, (_, n) => ({ title: `System ${n}` })) });
  await api(`${run}/advance`, {});
  const page = await visit(t, run);
  await page.getByRole("link", { name: "All child runs" }).waitFor();
  await inspect(page, "parent", "onboard");
  await follow(page, "All child runs");
  await inspect(page, "children", "Child runs");
  await page.getByLabel("Search").fill("System 7");
  await press(page, "Filter");
  await page.locator("tbody tr").nth(1).waitFor({ state: "detached" });
  await follow(page, "System 7");
  await reads(page, "step each, item 7");
  await follow(page, "Parent run");
  await page.getByRole("heading", { level: 1, name: "onboard" }).waitFor();
});

test("a parent says that its child is at a gate, and its step links to the child", async (t) => {
  await register("consent", { steps: { ask: { ...auto, gate: {} } } });
  const run = await start("outer", { steps: { inner: { description: "Ask.", execution: "workflow", workflow: "consent" } } });
  const page = await visit(t, run);
  await reads(page, "A child run waits for a decision.");
  await page.locator(".notice li").getByRole("link").click();
  await reads(page, "Decide on step ask of consent");
});

test("waits, claims, open gates and a queue say what they wait for", async (t) => {
  const gate = { ...auto, gate: { blocks: "branch" } };
  const steps = {
    soak: { description: "Settle.", execution: "wait", wait: { until: `${new Date(Date.now() + 86_400_000).toISOString().slice(0, 10)}T23:00:00Z` } },
    paid: { description: "Be paid.", execution: "wait", wait: { event: "paid", key: "run.params.order", timeout_seconds: 7200 } },
    pack: { ...agent, answered_by: "pool" },
    legal: gate,
    finance: gate,
  };
  const run = await start("ship", { concurrency: { key: "run.params.order" }, timeout_seconds: 90_000, steps }, { order: markup });
  await api("/tasks/next", { workflows: ["ship"], waitSeconds: 5 });
  const page = await visit(t, `/runs/${(await api("/workflows/ship/run", { input: { order: markup, title: "Second" } })).run.id}`);
  await reads(page, `may be open with the key ${markup}`);
  await inspect(page, "queued", "Second");
  await follow(page, run.slice("/runs/".length));
  const waits = page.locator(".notice li");
  await waits.filter({ hasText: "soak: waits until" }).locator("time").waitFor();
  await waits.filter({ hasText: "paid: waits for the event paid" }).locator("time").waitFor();
  await reads(page, "pack: claimed by");
  assert.equal(await page.getByText("Waiting for a decision").count(), 2);
  assert.equal(await page.locator("main b").count(), 0);
  await inspect(page, "waits", "ship");
});

test("a gate's form and correction mark each bad field, and Enter decides nothing", async (t) => {
  const properties = { centre: { type: "string" }, days: { type: "integer", minimum: 1 }, tell: { type: "array", items: { enum: ["legal", "sales"] } } };
  const gate = { edit: true, form: { type: "object", required: ["centre"], properties } };
  const schema = { type: "object", properties: { amount: { type: "integer", maximum: 1000 } } };
  const run = await start("book", { steps: { quote: { ...agent, input_schema: schema, gate } } });
  const answer = { amount: 950, note: `One\r\ntwo ${markup}`, blank: "" };
  await api(`${run}/steps/quote`, { params: answer });
  const card = await cardOf(run);
  const page = await visit(t, card, /400/);
  /** @type {string[]} */
  const posts = [];
  page.on("request", (sent) => sent.method() === "POST" && posts.push(sent.url()));
  await page.getByLabel("centre").press("Enter");
  await page.getByLabel("days").fill("0");
  await page.keyboard.press("Enter");
  await page.getByLabel("Correct it").check();
  await page.getByLabel("amount").fill("2000");
  assert.deepEqual(posts, []);
  await press(page, "Approve");
  await reads(page, "centre is required.");
  assert.deepEqual(await marked(page), ["centre (required)", "days"]);
  await inspect(page, "form", "Decide on step quote");

  await page.getByLabel("centre").fill("R&D");
  await page.getByLabel("days").fill("3");
  await page.getByLabel("sales").check();
  await press(page, "Approve");
  await reads(page, "amount must be <= 1000.");
  assert.deepEqual(await marked(page), ["amount"]);
  await page.getByLabel("amount").fill("900");
  await press(page, "Approve");
  await shows(page, "Approved");
  await inspect(page, "corrected", "Decide on step quote");
  const { values, output } = (await api(card)).approval;
  assert.deepEqual([values, output], [{ centre: "R&D", days: 3, tell: ["sales"] }, { ...answer, amount: 900 }]);
});

test("a request's form is filled in, and does not stand in the way of a no", async (t) => {
  const form = { type: "object", required: ["count"], properties: { count: { type: "integer" } } };
  for (const [typed, choice, outcome, values] of /** @type {const} */ ([["4", "Approve", "Approved", { count: 4 }], ["four", "Reject", "Rejected", undefined]])) {
    const card = `/approvals/${(await api("/approvals", { title: "How many?", form })).approval.id}`;
    const page = await visit(t, card);
    await page.getByLabel("count").fill(typed);
    await press(page, choice);
    await shows(page, outcome);
    assert.deepEqual((await api(card)).approval.values, values);
  }
});

test("a correction under a quorum leads to the new card", async (t) => {
  const run = await start("pair", { steps: { sign: { ...auto, gate: { edit: true, quorum: 2 } } } }, { text: "Old" });
  const page = await visit(t, await cardOf(run));
  await page.getByLabel("Correct it").check();
  await page.getByLabel("text").fill("New");
  await press(page, "Approve");
  await follow(page, "Open the new card");
  await reads(page, "An earlier card");
  await page.locator(".value").getByText("New").waitFor();
});

test("a gate shows its request, and a dry run shows what a retry would do", async (t) => {
  /** @type {unknown[]} */
  const bodies = [];
  const service = createServer(async (request, response) => {
    bodies.push(await json(request));
    response.setHeader("Content-Type", "application/json").end("{}");
  }).listen(0, "127.0.0.1");
  t.after(() => service.close());
  await once(service, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (service.address());
  const project = mkdtempSync(join(scratch, "project-"));
  writeFileSync(join(project, "stepwell.yaml"), JSON.stringify({ adapters: { tracker: { use: "http", config: { base_url: `http://127.0.0.1:${port}` } } } }));
  /** @param {object} steps */
  const save = (steps) => {
    writeFileSync(join(project, "workflow.yaml"), JSON.stringify({ id: "ticket", name: "ticket", version: 1, services: { tracker: { adapter: "tracker" } }, steps }));
    execFileSync(binary, ["workflow", "register", project], { cwd: scratch, env });
  };
  const rename = { ...auto, uses_service: "tracker", request: { method: "PUT", path: "/tickets/7" }, input_map: { name: "run.params.name" }, gate: { edit: true } };
  const tell = { ...agent, depends_on: ["rename"] };
  save({ rename, tell });
  const run = `/runs/${(await api("/workflows/ticket/run", { input: { name: markup } })).run.id}`;
  const page = await visit(t, await cardOf(run), /409/);
  await page.locator(".card", { hasText: "The call that it will make" }).getByText("PUT /tickets/7").waitFor();
  await page.getByLabel("Correct it").check();
  await page.getByLabel("body").fill('{"name": "Plain"}');
  await inspect(page, "call", "Decide on step rename");
  await press(page, "Approve");
  await shows(page, "Approved");
  await api(`${run}/advance`, {});
  assert.deepEqual(bodies, [{ name: "Plain" }]);

  await api(`${run}/cancel`, {});
  save({ rename: { ...rename, request: { method: "PUT", path: "/tickets/8" } }, tell });
  await follow(page, "Open the run");
  await page.getByText("Retry under the current version").click();
  for (const button of ["Dry run", "Start retry"]) {
    await press(page, button);
    await page.locator(button === "Dry run" ? "[role=status] > [role=alert]" : "form > :last-child > [role=alert]").getByText("written by: rename").waitFor();
  }
  save({ rename, tell: { ...tell, description: "Changed." } });
  await press(page, "Dry run");
  await page.locator(".facts div", { hasText: "Performs" }).getByText("tell", { exact: true }).waitFor();
  await inspect(page, "retry", "ticket");
  assert.equal((await api("/runs?workflow=ticket")).runs.length, 1);
  await press(page, "Start retry");
  await reads(page, "An earlier run");
  await reads(page, "ticket v3");
  assert.equal(bodies.length, 1);
});
