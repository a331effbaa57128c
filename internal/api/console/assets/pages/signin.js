import { signIn } from "../api.js";
import { h } from "../dom.js";
import { checkbox, field, form, primary } from "../forms.js";
import { reload } from "../nav.js";

/** The address stays as it is, so the page that it names opens next. */
export default function signInPage() {
  const token = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const remember = h("input", { type: "checkbox" });
  const submit = async () => {
    await signIn(token.value.trim(), remember.checked);
    reload();
  };
  return h(
    "section",
    { class: "card signin" },
    h("h1", {}, "Sign in"),
    form(
      submit,
      field("Token", token, "The hub's own token, or one that an admin made for you."),
      checkbox("Remember me on this device", remember),
      primary("Sign in"),
    ),
  );
}
