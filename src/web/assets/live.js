// Following server-sent events. A hidden tab lets go of its stream, since a browser opens only six
// connections to one host.

import { get, url } from "./api.js";

const RECONNECT_MS = 3000;
const REFRESH_GAP_MS = 500;

/**
 * Every stream begins with how things stand, so a reconnection misses nothing.
 * @param {string} address
 * @param {AbortSignal} signal
 * @param {(data: any) => void} receive
 * @param {string[]} [names] The events to listen for.
 */
export function follow(address, signal, receive, names = ["message"]) {
  /** @type {EventSource | undefined} */
  let source;
  let retry = 0;
  const connect = () => {
    source?.close();
    clearTimeout(retry);
    document.body.classList.remove("offline");
    if (signal.aborted || document.hidden) return;
    source = new EventSource(address);
    for (const name of names) {
      source.addEventListener(name, (event) => receive(event.data && JSON.parse(event.data)));
    }
    source.addEventListener("error", () => {
      source?.close();
      retry = setTimeout(connect, RECONNECT_MS);
      // A stream does not say why it ended. This finds an ended session or a stopped daemon.
      get(["session"]).catch(() => document.body.classList.toggle("offline", !signal.aborted));
    });
  };
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}

/**
 * Runs `work` one call at a time. Calls that come meanwhile are served by one more run.
 * @param {() => Promise<unknown>} work
 * @param {number} [gap] Milliseconds between runs.
 */
export function coalesced(work, gap = REFRESH_GAP_MS) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      // What is on the page stays, and the stream's own failure tells the person.
      await work().catch(console.warn);
      await new Promise((resolve) => setTimeout(resolve, gap));
    }
    isRunning = false;
  };
}

/**
 * Refreshes a page whenever the daemon announces a change.
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh
 */
export function refreshOnChange(signal, refresh) {
  // What changes while the stream is broken is announced to nobody, so an error counts too.
  follow(url(["events"]), signal, coalesced(refresh), ["task", "generation", "status", "gap", "error"]);
}
