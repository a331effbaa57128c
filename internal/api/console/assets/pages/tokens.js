import { create, get, path, send } from "../api.js";
import { fill, h, region } from "../dom.js";
import { action, checkbox, field, form, pager, primary } from "../forms.js";
import { notices } from "../notices.js";
import { badge, card, heading, muted, problem, table, when } from "../parts.js";

/** @typedef {{id: string, name: string, scopes: string[], active: boolean, expiresAt?: string, lastUsedAt?: string, revokedAt?: string}} Token */

/**
 * @param {{scopes: {scope: string, description: string}[], defaultScopes: string[]}} offer
 * @param {() => Promise<void>} refresh
 */
function creator({ scopes, defaultScopes }, refresh) {
  const name = h("input", { required: true, maxlength: 80, autocapitalize: "off" });
  const days = h("input", { type: "number", min: 1, max: 36500 });
  const boxes = scopes.map(({ scope }) => h("input", { type: "checkbox", value: scope, checked: defaultScopes.includes(scope) }));
  const minted = h("div", { class: "region", role: "status" });
  const mint = async () => {
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!chosen.length) throw new Error("Choose at least one scope.");
    const { token } = await create("/tokens", { name: name.value, scopes: chosen, expiresInDays: days.valueAsNumber || undefined });
    fill(minted, token.token && h("div", { class: "notice good" }, `The token of ${token.name}:`, h("pre", { class: "secret" }, token.token)));
    // The token exists, so the defaults return even if the list cannot be read.
    await refresh().catch((error) => notices.add(problem(error)));
  };
  const choices = scopes.map(({ scope, description }, i) => checkbox(h("div", {}, scope, muted(description)), boxes[i]));
  return card(
    "New token",
    form(
      mint,
      h("div", { class: "fields" }, field("Name", name, "Approvals and the audit log show it."), field("Expires in days", days, "Leave it empty for no expiry.")),
      h("fieldset", { class: "fields" }, h("legend", {}, "Scopes"), choices),
      primary("Create token"),
    ),
    minted,
  );
}

/** @type {import("../nav.js").Page} */
export default async function tokens({ query }) {
  const list = region((/** @type {{tokens: Token[], nextCursor?: string}} */ page) => [
    table(
      page.tokens,
      {
        Name: (token) => h("strong", {}, token.name),
        State: (token) => badge(token.active ? "active" : token.revokedAt ? "revoked" : "expired"),
        Scopes: (token) => token.scopes.join(", "),
        "Last used": (token) => when(token.lastUsedAt) || "Never",
        Expires: (token) => when(token.expiresAt) || "Never",
        Actions: ({ id, name, active }) => active && action("Revoke", () => send("DELETE", path`/tokens/${id}`).then(refresh), `Revoke the token ${name} for good?`),
      },
      "No tokens yet.",
    ),
    pager("tokens", query, page.nextCursor),
  ]);
  async function refresh() {
    list.show(await get("/tokens", Object.fromEntries(query)));
  }
  const [offer] = await Promise.all([get("/tokens/scopes"), refresh()]);
  return [heading("Tokens"), list.element, creator(offer, refresh)];
}
