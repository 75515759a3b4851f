// Who is signed in, and what they may do. The daemon enforces it; pages only leave out what it would refuse.

import { get, post, remove } from "./api.js";

const LEVELS = ["read", "write", "admin"];

/** @type {Session | undefined} */
export let session;

export async function resume() {
  session = await get(["session"]);
}

/** @param {{token: string} | {key: string}} proof */
export async function signIn(proof) {
  await post(["session"], proof);
  await resume();
}

export async function signOut() {
  await remove(["session"]);
  location.replace(location.pathname);
}

export function forget() {
  session = undefined;
}

/** @param {Access} access */
export const may = (access) => LEVELS.indexOf(session?.access ?? "") >= LEVELS.indexOf(access);

/** Whether the session reaches the daemon as a whole, and not only some projects. */
export const reachesAll = () => session?.projects.length === 0;
