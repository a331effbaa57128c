// Cancels or retries many runs. They are listed once, and only that list is acted on, one run at a time.

import { check, create, get, path, Refusal, send } from "../api.js";
import { fill, h } from "../dom.js";
import { action, field, form, keeping, select } from "../forms.js";
import { link, may } from "../nav.js";
import { badge, heading, muted, table, when, words } from "../parts.js";
import { runLink } from "../records.js";

/** @typedef {import("../records.js").Run} Run */
/** @typedef {{run: Run, outcome: HTMLElement, ready: boolean}} Row */
/**
 * @typedef {object} Deed Its functions refuse a run with a Refusal.
 * @property {string[]} usual The statuses that are meant when none is chosen.
 * @property {string[]} allowed
 * @property {string} any
 * @property {string} done
 * @property {(run: Run) => Promise<unknown>} [test] Changes nothing.
 * @property {(run: Run, status: string) => Promise<import("../dom.js").Child>} act Given the filter's status.
 */

const most = 200;
const open = ["queued", "running", "paused", "waiting_approval"];
const failures = ["failed", "timed_out", "blocked_by_gate", "provider_limited", "invalid_output", "infra_unavailable", "budget_exceeded"];

/** @param {string} error */
const refusal = (error) => new Refusal(409, { error });

/**
 * Only the last run of a line is retried, or its work would be started once for each of its failures.
 * @param {Run} run
 */
async function retryRoute({ id }) {
  const { retries } = await get(path`/runs/${id}`);
  if (retries) throw refusal("It has been retried already.");
  return path`/runs/${id}/retry`;
}

/** @type {Record<string, Deed>} */
const deeds = {
  cancel: {
    usual: open, allowed: open, any: "Any open one", done: "cancelled",
    async act({ id }, status) {
      let { run } = await get(path`/runs/${id}`);
      if (!run.completedAt && (!status || run.status === status)) {
        ({ run } = await send("POST", path`/runs/${id}/cancel`));
        if (run.status === "cancelled") return "Cancelled";
      }
      throw refusal(`Its status has changed to: ${words(run.status)}.`);
    },
  },
  retry: {
    usual: failures, allowed: [...failures, "cancelled"], any: "Any failure", done: "retried",
    async test(run) {
      const plan = await check(await retryRoute(run), { dryRun: true });
      if (plan.refusal) throw refusal(plan.refusal.message);
    },
    act: async (run) => link(path`runs/${(await create(await retryRoute(run))).run.id}`, "Retried"),
  },
};

/**
 * Finds more than the most that are shown, if there are. The newest come first, so that a run in a queue is cancelled before the one that it waits for.
 * @param {string[]} statuses
 * @param {import("../api.js").Query} filter
 */
async function find(statuses, filter) {
  /** @type {Map<string, Run>} */
  const found = new Map();
  for (const status of statuses) {
    const before = found.size;
    let cursor = "";
    do {
      const page = await get("/runs", { ...filter, status, cursor, limit: 100 });
      for (const run of page.runs) found.set(run.id, run);
      cursor = page.nextCursor;
    } while (cursor && found.size - before <= most);
  }
  return [...found.values()].toSorted((a, b) => b.createdAt.localeCompare(a.createdAt));
}

/**
 * Gives each row that is ready its outcome. Only a failure that is no refusal stops it, or the person's leaving.
 * @param {Row[]} rows
 * @param {AbortSignal} signal
 * @param {(row: Row) => Promise<import("../dom.js").Child>} work
 */
async function each(rows, signal, work) {
  for (const row of rows.filter(({ ready }) => ready)) {
    if (signal.aborted) return;
    try {
      fill(row.outcome, await work(row));
    } catch (error) {
      if (!(error instanceof Refusal && [400, 403, 404, 409, 422].includes(error.status))) throw error;
      row.ready = false;
      fill(row.outcome, h("span", { class: "danger" }, "Refused"), muted(error.message));
    }
  }
}

/** @param {number} n */
const runs = (n) => `${n} run${n === 1 ? "" : "s"}`;

/**
 * @param {string} verb
 * @param {Run[]} found
 * @param {string} status
 * @param {AbortSignal} signal
 */
async function dryRun(verb, found, status, signal) {
  const { test, act, done } = deeds[verb];
  const rows = found.slice(0, most).map((run) => ({ run, outcome: h("div"), ready: true }));
  await each(rows, signal, async ({ run }) => {
    await test?.(run);
    return `Would be ${done}`;
  });
  const ready = rows.filter((row) => row.ready).length;
  const next = h("div", { class: "region", role: "status" });
  let acted = 0;
  // After a lost connection, pressing again goes on with the rest.
  const go = async () => {
    await each(rows, signal, async (row) => {
      const outcome = await act(row.run, status);
      [row.ready, acted] = [false, acted + 1];
      return outcome;
    });
    fill(next, h("p", { class: `notice ${acted < rows.length ? "wait" : "good"}` }, `${runs(acted)} ${done}, ${rows.length - acted} refused.`));
  };
  const label = `${words(verb)} ${runs(ready)}`;
  fill(next, ready > 0 && action(label, go, `${label}? This cannot be undone.`));
  return [
    found.length > most && h("p", { class: "notice wait" }, `More runs match. Only these, the newest ${most}, would be ${done}. “Older than” reaches the rest.`),
    next,
    table(
      rows,
      {
        Run: ({ run }) => runLink(run),
        Workflow: ({ run }) => run.capabilitySlug,
        Was: ({ run }) => badge(run.status),
        Started: ({ run }) => when(run.createdAt),
        Outcome: ({ outcome }) => outcome,
      },
      "No run matches.",
    ),
  ];
}

/** @param {HTMLInputElement} hours */
const ago = ({ value }) => value && new Date(Date.now() - Number(value) * 3_600_000).toISOString();

/** @type {import("../nav.js").Page} */
export default async function many({ id, query, me, signal }) {
  if (!Object.hasOwn(deeds, id)) return heading("No such page");
  const { usual, allowed, any } = deeds[id];
  const title = heading(`${words(id)} many runs`);
  if (!may(me, "api", "mcp")) return [title, muted(`Your token may not ${id} runs.`)];

  const workflow = h("input", { value: query.get("workflow") ?? "", maxlength: 200, autocapitalize: "off" });
  const status = select(["", ...allowed], query.get("status"), (name) => words(name) || any);
  const [older, newer] = [0, 1].map(() => h("input", { type: "number", min: 0, max: 100_000, step: "any" }));
  const plan = h("div", { class: "region" });
  let edits = 0;
  const forget = () => {
    edits++;
    fill(plan);
  };
  const submit = async () => {
    forget();
    const [asked, chosen] = [edits, status.value];
    const filter = { workflow: workflow.value.replace(/^[\s,]+|[\s,]+$/g, ""), until: ago(older), since: ago(newer) };
    if (!chosen && !Object.values(filter).some(Boolean)) throw new Error("Give a workflow, a status or an age.");
    const shown = await dryRun(id, await find(chosen ? [chosen] : usual, filter), chosen, signal);
    if (asked === edits) fill(plan, shown);
  };
  const fields = [field("Workflow", workflow), field("Status", status), field("Older than (hours)", older), field("Newer than (hours)", newer)];
  return [
    title,
    muted("A dry run lists the runs and changes nothing. Only the runs that it lists can then be acted on."),
    keeping(form(submit, h("div", { class: "filters", input: forget }, fields, h("button", {}, "Dry run")))),
    plan,
  ];
}
