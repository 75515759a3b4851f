// Numbers, times and names as people read them.

import { el } from "./dom.js";

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

/** @param {string} instant */
function distance(instant) {
  const seconds = (Date.parse(instant) - Date.now()) / 1000;
  if (Math.abs(seconds) > 14 * 86_400) {
    return new Date(instant).toLocaleDateString(undefined, { dateStyle: "medium" });
  }
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? relative.format(Math.trunc(seconds / unit[1]), unit[0]) : "just now";
}

/** @param {string} instant */
export const when = (instant) =>
  el("time", { datetime: instant, title: new Date(instant).toLocaleString() }, distance(instant));

export function refreshTimes() {
  for (const time of document.querySelectorAll("time")) time.textContent = distance(time.dateTime);
}

/**
 * Empty for what has not ended.
 * @param {{started_at: string | null, finished_at: string | null}} work
 */
export function duration({ started_at, finished_at }) {
  if (!started_at || !finished_at) return "";
  const ms = Date.parse(finished_at) - Date.parse(started_at);
  const [seconds, minutes] = [Math.floor(ms / 1000), Math.floor(ms / 60_000)];
  if (seconds < 1) return `${ms} ms`;
  if (minutes < 1) return `${(ms / 1000).toFixed(1)} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power && amount < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} amount */
export const compact = (amount) =>
  amount.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * In the currency of the tree's prices, which has no name.
 * @param {number} amount
 */
export const money = (amount) =>
  amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: amount < 0.1 ? 4 : 2 });

/** @type {(amount: number, noun: string) => string} */
export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * `AWAITING_APPROVAL` as `Awaiting approval`.
 * @param {string} name
 */
export const words = (name) => (name === "ok" ? "OK" : capital(name.toLowerCase().replaceAll("_", " ")));

/** @param {string} text */
export const firstLine = (text) => text.trim().split("\n", 1)[0].slice(0, 200);

/**
 * A message of the daemon's, whose backticks mark names and commands.
 * @param {string} text
 */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

/**
 * Shows the characters that would disguise a name, such as one that reverses the rest of it.
 * @param {string} name
 */
export const undisguised = (name) => name.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
