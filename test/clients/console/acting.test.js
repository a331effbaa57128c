// What a press does when it comes twice, late, from an old page or without an answer.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "./browser.js";
import { api, gated, hub, press, register, shows, signIn } from "./steps.js";

/** @typedef {import("playwright-core").Page} Page */

const gaps = [100, 250, 400];
const agentStep = { description: "Work.", execution: "agent" };

/**
 * Opens a page, signed in, on a line with 40 ms of latency.
 * @param {import("node:test").TestContext} t
 * @param {string} route
 * @param {RegExp} [expected]
 */
async function visit(t, route, expected) {
  const page = await signIn(await open(t, `${hub}/app/${route}`, expected));
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await page.context().route("**/api/**", (request) => sleep(40).then(() => request.continue()));
  return page;
}

/**
 * Clicks twice on one spot, whatever is there by the second time, and waits until the console takes clicks again.
 * @param {Page} page
 * @param {string} name
 * @param {number} gap
 */
async function doubleClick(page, name, gap) {
  await page.getByRole("button", { name, exact: true }).hover();
  const click = () => Promise.all([page.mouse.down(), page.mouse.up()]);
  await Promise.all([click(), sleep(gap).then(click)]);
  await page.locator(".shield, [aria-busy=true]").first().waitFor({ state: "detached" });
}

/**
 * Lets the hub carry out the next matching request, and drops its answer.
 * @param {Page} page
 * @param {string} pattern
 */
const loseReply = (page, pattern) => page.route(pattern, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/** @param {string} workflow */
const countRuns = async (workflow) => (await api(`/runs?workflow=${workflow}`)).runs.length;

/**
 * @param {string} id
 * @param {object} gate
 * @returns {Promise<string>} The id of its open approval.
 */
async function ask(id, gate) {
  await register(id, { steps: { ask: { description: "Ask.", execution: "auto", trust: "human_confirmed", gate } } });
  const { run } = await api(`/workflows/${id}/run`, {});
  return (await api(`/runs/${run.id}`)).approvals[0].id;
}

test("a double click on Start run or Run again makes one run", async (t) => {
  await register("quick", { steps: { done: { description: "Done.", execution: "auto" } } });
  const page = await visit(t, "workflows/quick");
  let runs = 0;
  for (const gap of gaps) {
    await page.goto(`${hub}/app/workflows/quick`);
    for (const button of ["Start run", "Run again"]) {
      await doubleClick(page, button, gap);
      await shows(page, "Succeeded");
      assert.equal(await countRuns("quick"), ++runs, `${button}, ${gap} ms apart`);
    }
  }
});

test("a double click on Pause or Resume does only that", async (t) => {
  await register("slow", { steps: { work: agentStep } });
  const { run } = await api("/workflows/slow/run", {});
  const page = await visit(t, `runs/${run.id}`);
  for (const gap of gaps) {
    for (const [button, status] of [["Pause", "paused"], ["Resume", "running"]]) {
      await doubleClick(page, button, gap);
      assert.equal((await api(`/runs/${run.id}`)).run.status, status, `${gap} ms apart`);
    }
  }
});

test("signing out ends every tab, and none acts as the next person", async (t) => {
  const [ann, bob] = await Promise.all(["ann", "bob"].map(async (name) => (await api("/tokens", { name, scopes: ["approvals"] })).token.token));
  const { approval } = await gated("For Ann", "Text");
  const first = await open(t, approval.deepLink);
  await first.getByLabel("Remember me").check();
  await signIn(first, ann);
  await first.getByRole("button", { name: "Approve" }).waitFor();
  const [second, asleep] = [await first.context().newPage(), await first.context().newPage()];
  // This tab hears nothing from the others, and does not refresh.
  await asleep.addInitScript(() => {
    BroadcastChannel.prototype.addEventListener = () => {};
    Object.defineProperty(document, "hidden", { value: true });
  });
  for (const tab of [second, asleep]) {
    await tab.goto(approval.deepLink);
    await tab.locator(".who").getByText("ann").waitFor();
  }

  await press(first, "Sign out");
  await second.getByRole("heading", { name: "Sign in" }).waitFor();
  await first.getByLabel("Remember me").check();
  await signIn(first, bob);
  await first.locator(".who").getByText("bob").waitFor();
  await press(asleep, "Approve");
  for (const tab of [second, asleep]) {
    await tab.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.doesNotMatch(await tab.locator("body").innerText(), /For Ann|\bann\b/);
  }
  assert.equal((await api(`/approvals/${approval.id}`)).approval.status, "pending");

  await signIn(second, ann);
  await first.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal(await first.evaluate(() => localStorage.length), 0);
});

test("the token form returns to its defaults", async (t) => {
  const page = await visit(t, "tokens");
  await page.getByLabel("Name").fill("decider");
  await page.getByLabel("Expires in days").fill("7");
  await page.locator('input[value="approvals"]').check();
  await doubleClick(page, "Create token", 250);
  await page.getByLabel("Name").fill("agent");
  await press(page, "Create token");
  await page.getByText("The token of agent").waitFor();
  /** @type {{tokens: {name: string, scopes: string[], expiresAt?: string}[]}} */
  const { tokens } = await api("/tokens");
  assert.equal(tokens.filter(({ name }) => name === "decider").length, 1);
  assert.deepEqual(tokens.filter(({ name }) => name === "agent").map(({ scopes, expiresAt }) => [scopes, expiresAt]), [[["api", "mcp"], undefined]]);
});

test("notes and warnings outlast the form, until the person moves on", async (t) => {
  const page = await visit(t, "schedules");
  for (const [label, text] of Object.entries({ Name: "Undriven", "Workflow ID": "release-note", Cron: "@daily", Input: `{"release": "1"}` })) {
    await page.getByLabel(label, { exact: true }).fill(text);
  }
  await press(page, "Create schedule");
  await page.getByRole("cell", { name: "Undriven" }).waitFor();
  assert.match(await page.locator(".notices").innerText(), /agent steps/);

  await page.getByRole("link", { name: "Secrets" }).click();
  await page.getByLabel("Value").fill("a long enough value");
  assert.equal(await page.locator(".notices").innerText(), "");
  await page.route("**/secrets/NOTED", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), note: "A <b>note</b>." } });
  });
  await page.getByLabel("Name").fill("NOTED");
  await press(page, "Save secret");
  await page.getByRole("cell", { name: "NOTED" }).waitFor();
  assert.equal(await page.locator(".notices").innerText(), "A <b>note</b>.");
});

test("a vote is counted, and its comment can be corrected", async (t) => {
  const id = await ask("pair", { quorum: 2 });
  const page = await visit(t, `approvals/${id}`);
  for (const comment of ["Fnie", "Fine"]) {
    await page.getByLabel("Comment").fill(comment);
    await press(page, "Approve");
    await page.locator(".rows").getByText(comment).waitFor();
  }
  await page.getByText("Your vote is counted, 1 of 2").waitFor();
  assert.deepEqual((await api(`/approvals/${id}`)).approval.votes.map((/** @type {{comment: string}} */ vote) => vote.comment), ["Fine"]);
  await page.reload();
  assert.equal(await page.getByLabel("Comment").inputValue(), "Fine");
});

test("a vote whose reply was lost is not replayed after another", async (t) => {
  const id = await ask("undecided", { quorum: 2, choices: ["approve", "later", "deny"] });
  const page = await visit(t, `approvals/${id}`, /ERR_FAILED/);
  await loseReply(page, "**/approve");
  await press(page, "Approve");
  await page.getByRole("alert").waitFor();
  for (const choice of ["Later", "Approve", "Deny"]) {
    await Promise.all([page.waitForResponse((reply) => reply.request().method() === "POST"), press(page, choice)]);
    await page.locator(".rows").getByText(choice).waitFor();
    assert.equal((await api(`/approvals/${id}`)).approval.votes[0].choice, choice.toLowerCase());
  }
});

test("a start whose reply was lost is not repeated, even after a reload", async (t) => {
  await register("once", { steps: { work: agentStep } });
  const page = await visit(t, "workflows/once", /ERR_FAILED/);
  await loseReply(page, "**/run");
  await press(page, "Start run");
  await page.getByRole("alert").waitFor();
  for (const runs of [1, 2]) {
    await page.goto(`${hub}/app/workflows/once`);
    await press(page, "Start run");
    await shows(page, "Running");
    assert.equal(await countRuns("once"), runs);
  }
});

test("a move from an old page is refused, with the current status", async (t) => {
  const { id } = (await api("/work-items", { title: "Contested" })).workItem;
  const page = await visit(t, `items/${id}`, /409/);
  await page.getByLabel("Status").selectOption("ready");
  await api(`/work-items/${id}`, { status: "review" }, "PATCH");
  await press(page, "Move");
  await shows(page, "Review");
  assert.match(await page.getByRole("alert").innerText(), /to review/);
  assert.equal((await api(`/work-items/${id}`)).workItem.status, "review");
  await page.getByLabel("Status").selectOption("ready");
  await press(page, "Move");
  await shows(page, "Ready");
});

test("a run links to its retry, and another needs a confirmation", async (t) => {
  await register("twice", { steps: { work: agentStep } });
  const { run } = await api("/workflows/twice/run", {});
  await api(`/runs/${run.id}/cancel`, {});
  const page = await visit(t, `runs/${run.id}`, /409/);
  await shows(page, "Cancelled");
  const retry = (await api(`/runs/${run.id}/retry`, {})).run;
  await api(`/runs/${retry.id}/steps/work`, { params: {} });
  const link = page.locator(`main a[href$="${retry.id}"]`);

  await Promise.all([page.waitForEvent("dialog").then((dialog) => dialog.dismiss()), press(page, "Retry")]);
  await link.waitFor();
  await page.reload();
  await link.waitFor();
  assert.equal(await countRuns("twice"), 2);
  page.on("dialog", (dialog) => dialog.accept());
  await press(page, "Retry");
  await shows(page, "Running");
  assert.equal(await countRuns("twice"), 3);
});

test("Enter in a one-line field sends the form", async (t) => {
  const page = await visit(t, "workflows/release-note");
  await page.getByLabel("release").fill("3.0");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("beta");
  await page.keyboard.press("Enter");
  await shows(page, "Running");
  assert.deepEqual((await api(`/runs/${page.url().split("/").at(-1)}`)).run.input, { release: "3.0\nbeta" });

  await page.getByRole("link", { name: "Secrets" }).click();
  await page.getByLabel("Name").fill("TYPED");
  await page.getByLabel("Value").fill("typed by hand");
  const [sent] = await Promise.all([page.waitForRequest("**/secrets/TYPED"), page.keyboard.press("Enter")]);
  assert.equal(sent.postDataJSON().value, "typed by hand");
  await page.getByRole("cell", { name: "TYPED" }).waitFor();
});
