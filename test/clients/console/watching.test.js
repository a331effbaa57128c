import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, open } from "./browser.js";
import { api, gated, hub, press, register, signIn } from "./steps.js";

const markup = `<img src=x onerror="alert(1)">`;

/**
 * @param {string} workflow
 * @param {object} input
 * @returns {Promise<string>}
 */
const start = async (workflow, input = {}) => (await api(`/workflows/${workflow}/run`, { input })).run.id;

/** @param {string} id */
const statusOf = async (id) => (await api(`/runs/${id}`)).run.status;

/** @param {string} id */
const guarded = (id) =>
  register(id, {
    steps: {
      load: { description: "Load.", execution: "auto" },
      check: { description: "Check.", execution: "guard", depends_on: ["load"], abort_unless: ["load.ok == true"], abort_message: "Not good enough" },
    },
  });

test("the console opens on what needs attention", async (t) => {
  const page = await signIn(await open(t, hub));
  await page.getByText("Nothing needs attention.").waitFor();
  await gated("Notes", "Text");
  await page.getByRole("heading", { name: "Waiting for a decision" }).waitFor();
  await guarded("nightly");
  await start("nightly", { title: `Broken ${markup}`, ok: false });
  await start("nightly", { title: "Fine", ok: true });
  await start("release-note", { title: "Unwritten", release: "1" });
  await page.reload();
  await inspect(page, "attention", "Needs attention");
  assert.deepEqual(await page.locator("main h2").allInnerTexts(), ["Waiting for a decision", "Failed in the last 24 hours", "Waiting for an agent"]);
  await page.getByRole("row", { name: `Broken ${markup}` }).getByText("Not good enough").waitFor();
  assert.equal(await page.locator("tbody tr").count(), 3);
});

test("a workflow's stats are charted", async (t) => {
  await guarded("charted");
  const page = await signIn(await open(t, `${hub}/app/workflows/charted`));
  await page.getByRole("link", { name: "Stats" }).click();
  await page.getByText("was created in these days").waitFor();
  for (const ok of [true, true, true, false]) await start("charted", { ok });
  await page.getByRole("link", { name: "7 days" }).click();
  await page.getByText("75%").waitFor();
  await inspect(page, "stats", "Stats of charted");
  const chart = page.getByRole("img", { name: "Succeeded, Failed" });
  assert.equal(await chart.locator(".plot > div").count(), 7);
  const [good, bad] = await chart.locator(".bar").evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().height));
  assert.equal(Math.round(good / bad), 3);
  await page.locator(".ranking li", { hasText: "check" }).getByText("1 failed").waitFor();
});

test("only the runs that were shown, and still match, are cancelled", async (t) => {
  await register("idle", { steps: { write: { description: "Write.", execution: "agent" } } });
  const [first, paused] = [await start("idle"), await start("idle")];
  const page = await signIn(await open(t, `${hub}/app/runs`));
  await page.getByRole("link", { name: "Cancel many" }).click();
  await page.getByLabel("Older than").waitFor();
  await page.getByLabel("Workflow").fill(" , ");
  await press(page, "Dry run");
  await page.getByRole("alert").getByText("Give a workflow, a status or an age.").waitFor();
  await page.getByLabel("Workflow").fill("idle");
  await press(page, "Dry run");
  await page.getByRole("button", { name: "Cancel 2 runs" }).waitFor();
  await page.getByLabel("Status").selectOption("running");
  assert.equal(await page.locator("tbody tr").count(), 0);
  await press(page, "Dry run");
  await page.getByRole("button", { name: "Cancel 2 runs" }).waitFor();
  await inspect(page, "cancel-many", "Cancel many runs");

  const late = await start("idle");
  await api(`/runs/${paused}/pause`, {});
  page.on("dialog", (dialog) => dialog.accept());
  await press(page, "Cancel 2 runs");
  await page.getByText("1 run cancelled, 1 refused.").waitFor();
  await page.getByText("Its status has changed to: Paused.").waitFor();
  assert.deepEqual(await Promise.all([first, paused, late].map(statusOf)), ["cancelled", "paused", "running"]);
});

test("each line of failed runs is retried once", async (t) => {
  await guarded("flaky");
  await api(`/runs/${await start("flaky", { ok: false })}/retry`, {});
  await start("flaky", { ok: false });
  const page = await signIn(await open(t, `${hub}/app/many/retry?workflow=flaky`));
  await press(page, "Dry run");
  await page.getByText("It has been retried already.").waitFor();
  assert.equal((await api("/runs?workflow=flaky")).total, 3);
  page.on("dialog", (dialog) => dialog.accept());
  await press(page, "Retry 2 runs");
  await page.getByText("2 runs retried, 1 refused.").waitFor();
  await inspect(page, "retry-many", "Retry many runs");
  assert.equal((await api("/runs?workflow=flaky")).total, 5);
});
