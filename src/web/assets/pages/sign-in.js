// What a browser with no session sees.

import { el, fill } from "../dom.js";
import { withCode } from "../format.js";
import { signIn } from "../session.js";
import { guarded } from "../widgets/buttons.js";
import { labelled } from "../widgets/fields.js";
import { brand } from "../widgets/frame.js";
import { code } from "../widgets/layout.js";
import { messageOf } from "../widgets/states.js";

/**
 * @param {string} problem Why the person is here, if they were signed in or had a link.
 * @param {() => void} signedIn
 */
export function signInPage(problem, signedIn) {
  const alert = el("p", { class: "problem", role: "alert" }, problem ? withCode(problem) : null);
  const key = el("input", {
    type: "password",
    placeholder: "vornik_…",
    required: true,
    autocomplete: "current-password",
    autofocus: true,
  });
  const submit = () =>
    signIn({ key: key.value }).then(signedIn, (error) => fill(alert, withCode(messageOf(error))));
  return el(
    "main",
    "sign-in",
    brand(),
    el(
      "form",
      { class: "card padded stack", onsubmit: guarded(submit) },
      el("h1", {}, "Sign in"),
      alert,
      el("p", "muted", "Run this where the daemon runs, and open the link that it prints."),
      code("vornikctl ui"),
      labelled("Or paste an API key", key),
      el("button", "button primary", "Sign in"),
    ),
  );
}
