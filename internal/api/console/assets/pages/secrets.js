import { get, path, send } from "../api.js";
import { h } from "../dom.js";
import { action, field, form, line, pager, primary } from "../forms.js";
import { reload } from "../nav.js";
import { card, heading, muted, table, when } from "../parts.js";

function setter() {
  const key = h("input", { required: true, maxlength: 128, autocapitalize: "off", spellcheck: "false" });
  const description = h("input", { maxlength: 500 });
  // A password input would drop the line breaks of a private key.
  const secret = line({ required: true, class: "code masked", autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const save = () => send("PUT", path`/secrets/${key.value.trim()}`, { value: secret.value, description: description.value || undefined }).then(reload);
  const fields = h("div", { class: "fields" }, field("Name", key, "Letters, digits and _. A name in use gets the new value."), field("Description", description));
  return card("Set a secret", form(save, fields, field("Value", secret, "It can never be read back."), primary("Save secret")));
}

/** @type {import("../nav.js").Page} */
export default async function secrets({ query }) {
  /** @type {{secrets: {key: string, description?: string, updatedAt: string}[], enabled: boolean, nextCursor?: string}} */
  const page = await get("/secrets", Object.fromEntries(query));
  return [
    heading("Secrets"),
    table(
      page.secrets,
      {
        Name: ({ key, description }) => [h("code", {}, key), description && muted(description)],
        Updated: (secret) => when(secret.updatedAt),
        Actions: ({ key }) => action("Delete", () => send("DELETE", path`/secrets/${key}`).then(reload), `Delete ${key}? Steps that need it will be blocked.`),
      },
      "No secrets yet.",
    ),
    pager("secrets", query, page.nextCursor),
    page.enabled ? setter() : muted("This hub has no key to encrypt secrets with, so it stores none."),
  ];
}
