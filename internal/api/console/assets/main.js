import { get, unescapeSegment } from "./api.js";
import { fill, h } from "./dom.js";
import { link, may, root } from "./nav.js";
import { notices } from "./notices.js";
import { heading, problem } from "./parts.js";
import { occupy } from "./press.js";
import { session } from "./session.js";

/** @typedef {import("./nav.js").Visit} Visit */

/** @type {Map<string, () => Promise<{default: import("./nav.js").Page}>>} */
const pages = new Map(
  Object.entries({
    attention: () => import("./pages/attention.js"),
    approvals: () => import("./pages/approvals.js"),
    "approvals/*": () => import("./pages/approval.js"),
    runs: () => import("./pages/runs.js"),
    "runs/*": () => import("./pages/run.js"),
    "many/*": () => import("./pages/many.js"),
    workflows: () => import("./pages/workflows.js"),
    "workflows/*": () => import("./pages/workflow.js"),
    "stats/*": () => import("./pages/stats.js"),
    schedules: () => import("./pages/schedules.js"),
    boards: () => import("./pages/boards.js"),
    "boards/*": () => import("./pages/board.js"),
    "items/*": () => import("./pages/item.js"),
    tokens: () => import("./pages/tokens.js"),
    secrets: () => import("./pages/secrets.js"),
  }),
);

// The sections that the header has no link of their own for.
const parents = new Map(Object.entries({ items: "boards", many: "runs", stats: "workflows" }));

const [header, main] = document.querySelectorAll("header, main");
let leaving = new AbortController();
/** @type {Visit["me"] | undefined} */
let me;

/** @param {string} section */
function drawHeader(section) {
  const names = me ? ["Attention", "Approvals", "Runs", "Workflows", "Schedules", "Boards", ...(may(me) ? ["Tokens", "Secrets"] : [])] : [];
  const current = parents.get(section) ?? section;
  fill(
    header,
    link("", [h("img", { src: `${root}assets/icon.svg`, alt: "" }), "Stepwell"], { class: "brand" }),
    me && [
      h("nav", {}, names.map((name) => link(name.toLowerCase(), name, { "aria-current": name.toLowerCase() === current && "page" }))),
      h("div", { class: "who" }, h("span", {}, me.name), session.dev ? "(dev mode)" : h("button", { click: session.end }, "Sign out")),
    ],
  );
  header.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}

/** @param {AbortSignal} signal */
async function draw(signal) {
  if (!session.dev && !session.token()) {
    drawHeader("");
    return (await import("./pages/signin.js")).default();
  }
  const [section = "attention", id = "", ...rest] = location.pathname.slice(root.length).split("/").filter(Boolean);
  const load = pages.get(id ? `${section}/*` : section);
  const who = (me ??= (await get("/me")).token);
  drawHeader(section);
  if (!load || rest.length) return [heading("No such page"), h("p", {}, link("", "See what needs attention"))];
  return (await load()).default({ id: unescapeSegment(id), query: new URLSearchParams(location.search), signal, me: who });
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  main.ariaBusy = "true";
  const page = await draw(signal).catch((error) => [heading("This page cannot be shown"), problem(error)]);
  if (signal.aborted) return;
  fill(main, notices.element, page);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent} · Stepwell`;
  /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("popstate", ({ isTrusted }) => {
  // Back and Forward are the browser's own; the others follow from a form or a link.
  if (isTrusted) notices.clear();
  void occupy(show);
});
addEventListener("signout", () => {
  me = undefined;
  notices.clear();
  fill(main);
  void occupy(show);
});
void show();
