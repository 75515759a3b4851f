// Starts the console: signs in with the link's token or the cookie, then follows the address.

import { ApiError } from "./api.js";
import { el, fill } from "./dom.js";
import { refreshTimes } from "./format.js";
import { signInPage } from "./pages/sign-in.js";
import { leave, show } from "./router.js";
import { forget, resume, session, signIn } from "./session.js";
import { frame } from "./widgets/frame.js";
import { listenForShortcuts } from "./widgets/shortcuts.js";
import { messageOf } from "./widgets/states.js";
import { applyTheme } from "./widgets/theme.js";

const main = el("main", { tabindex: -1 });
const linkToken = () => location.hash.match(/^#token=(\w*)/)?.[1];

async function start() {
  const token = linkToken();
  try {
    if (token !== undefined) {
      history.replaceState(null, "", location.pathname);
      // A link that was opened twice finds its own session.
      await signIn({ token }).catch((error) => resume().catch(() => Promise.reject(error)));
    } else {
      await resume();
    }
    enter();
  } catch (error) {
    const isStranger = token === undefined && error instanceof ApiError && error.status === 401;
    askToSignIn(isStranger ? "" : messageOf(error));
  }
}

function enter() {
  fill(document.body, frame(main));
  show(main);
}

/** @param {string} problem */
function askToSignIn(problem) {
  forget();
  leave();
  document.title = "Sign in · vornik";
  fill(document.body, signInPage(problem, enter));
}

addEventListener("hashchange", () => (session && linkToken() === undefined ? show(main) : start()));
addEventListener("unauthorised", () => session && askToSignIn("Your session has ended."));
setInterval(refreshTimes, 30_000);
applyTheme();
listenForShortcuts();
start();
