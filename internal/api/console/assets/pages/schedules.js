import { create, get, path, send } from "../api.js";
import { h } from "../dom.js";
import { action, actions, field, form, pager, primary } from "../forms.js";
import { parse } from "../json.js";
import { go, link, may, reload } from "../nav.js";
import { badge, card, heading, muted, table, when } from "../parts.js";
import { workflowLink } from "../records.js";

/**
 * @typedef {object} Schedule
 * @property {string} id
 * @property {string} name
 * @property {string} workflow
 * @property {string} state
 * @property {boolean} enabled
 * @property {string} [cron]
 * @property {string} timezone
 * @property {{description: string}} [preview]
 * @property {string} [brokenReason]
 * @property {string} [nextRunAt]
 * @property {string} [lastRunAt]
 * @property {string} [lastRunId]
 */

/** @param {Schedule} schedule */
function controls({ id, name, enabled }) {
  const route = path`/schedules/${id}`;
  return actions(
    action("Run now", async () => go(path`runs/${(await create(`${route}/run-now`)).run.id}`)),
    action(enabled ? "Disable" : "Enable", () => send("POST", route + (enabled ? "/disable" : "/enable")).then(reload)),
    action("Delete", () => send("DELETE", route).then(reload), `Delete the schedule ${name}?`),
  );
}

function creator() {
  const [name, workflow, cron] = [0, 1, 2].map(() => h("input", { required: true, autocapitalize: "off" }));
  const zone = h("input", { value: new Intl.DateTimeFormat().resolvedOptions().timeZone });
  const input = h("textarea", { rows: 2, class: "code", spellcheck: "false" });
  const add = async () => {
    const args = { name: name.value, workflow: workflow.value.trim(), cron: cron.value, timezone: zone.value, input: parse(input.value || "{}") };
    await create("/schedules", args);
    reload();
  };
  const fields = [field("Name", name), field("Workflow ID", workflow), field("Cron", cron, "Such as 0 9 * * 1-5, or @daily."), field("Time zone", zone)];
  return card("New schedule", form(add, h("div", { class: "fields" }, fields), field("Input", input, "A JSON object."), primary("Create schedule")));
}

/** @type {import("../nav.js").Page} */
export default async function schedules({ query, me }) {
  /** @type {{schedules: Schedule[], nextCursor?: string}} */
  const page = await get("/schedules", Object.fromEntries(query));
  return [
    heading("Schedules"),
    table(
      page.schedules,
      {
        Schedule: (s) => [h("strong", {}, s.name), muted(s.preview?.description ?? s.cron), muted(workflowLink(s.workflow))],
        State: (s) => [badge(s.state), s.brokenReason && muted(s.brokenReason)],
        Next: (s) => when(s.nextRunAt),
        Last: (s) => (s.lastRunId ? link(path`runs/${s.lastRunId}`, when(s.lastRunAt) || "Run") : when(s.lastRunAt)),
        ...(may(me) && { Actions: controls }),
      },
      "No schedules yet.",
    ),
    pager("schedules", query, page.nextCursor),
    may(me) && creator(),
  ];
}
