// Requests to /api/v1. Addresses are relative, so a proxy may put the daemon under any path.

const ROOT = new URL("../api/v1/", import.meta.url);

export class ApiError extends Error {
  /**
   * @param {number} status 0 when no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string[]} path
 * @param {Fields} [query]
 */
export function url(path, query = {}) {
  return new URL(path.map(encodeURIComponent).join("/") + queryString(query), ROOT).href;
}

/**
 * Leaves out what is empty.
 * @param {Fields} fields
 */
export function queryString(fields) {
  const given = Object.entries(fields).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text && `?${text}`;
}

/**
 * Throws unless the answer is a success.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function send(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw options?.signal?.aborted ? error : new ApiError(0, "the daemon does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorised"));
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error?.message ?? `the answer was ${response.status}`);
}

/**
 * @param {string} address
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function json(address, options) {
  const text = await (await send(address, options)).text();
  return text ? JSON.parse(text) : null;
}

/** @type {(path: string[], query?: Fields) => Promise<any>} */
export const get = (path, query) => json(url(path, query));

/** @type {(path: string[], query?: Fields) => Promise<any>} */
export const remove = (path, query) => json(url(path, query), { method: "DELETE" });

/**
 * @param {string[]} path
 * @param {object} [body] A file or a form goes as it is, and anything else as JSON.
 * @param {Fields} [query]
 */
export function post(path, body, query) {
  const options =
    body === undefined || body instanceof Blob || body instanceof FormData
      ? { body }
      : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  return json(url(path, query), { method: "POST", ...options });
}
