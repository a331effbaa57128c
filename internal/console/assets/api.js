import { parse } from "./json.js";

/** @typedef {Record<string, string | number | undefined>} Query */

const base = new URL("../../api", import.meta.url).pathname;

// Two stages of one API share an origin, and so its storage.
const tokenKey = `stepwell.token:${base}`;

export const session = {
  dev: document.documentElement.dataset.dev === "true",
  token: () => sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey),
  /**
   * Keeps a token once the hub has accepted it.
   * @param {string} token
   * @param {boolean} remember
   */
  async start(token, remember) {
    await request("GET", "/me", { Authorization: `Bearer ${token}` });
    (remember ? localStorage : sessionStorage).setItem(tokenKey, token);
  },
  end() {
    sessionStorage.removeItem(tokenKey);
    localStorage.removeItem(tokenKey);
    dispatchEvent(new Event("signout"));
  },
};

/** The hub's answer to a call that it did not carry out. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * API Gateway loses an escaped /, ? or %, so such a value is marked with ~~ and escaped with ~.
 * @param {string} value
 */
function escapeSegment(value) {
  const escaped = encodeURIComponent(value);
  return /[/?%]|^~~/.test(value) ? `~~${escaped.replaceAll("~", "~7E").replaceAll("%", "~")}` : escaped;
}

/** @param {string} segment */
export const unescapeSegment = (segment) => decodeURIComponent(segment.startsWith("~~") ? segment.slice(2).replaceAll("~", "%") : segment);

/**
 * A template tag that keeps each value inside one path segment.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export const path = (parts, ...values) => String.raw(parts, ...values.map(escapeSegment));

/** @param {Query} query Empty values are left out. */
export function search(query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Record<string, string>} headers
 * @param {string} [body]
 */
async function request(method, route, headers, body) {
  const token = session.token();
  const response = await fetch(base + route, {
    method,
    body,
    // Under no-referrer a browser may send a write with "Origin: null", which the hub refuses.
    referrerPolicy: "strict-origin",
    headers: { Accept: "application/json", ...(token && { Authorization: `Bearer ${token}` }), ...headers },
  }).catch(() => {
    throw new Error("The hub cannot be reached. Check your connection and try again.");
  });
  if (response.status === 401) {
    if (token) session.end();
    throw new Refusal(401, "The token is wrong, revoked or expired.");
  }
  const reply = response.headers.get("Content-Type")?.includes("json") ? parse(await response.text()) : {};
  if (!response.ok) throw new Refusal(response.status, reply.error ?? `The hub answered ${response.status}. Try again.`);
  return reply;
}

/**
 * @param {string} route
 * @param {Query} query
 */
export const get = (route, query = {}) => request("GET", route + search(query), {});

/**
 * The idempotency key of each write whose outcome is unknown. Trying it again sends the same key.
 * @type {Map<string, string>}
 */
const unsettled = new Map();

/**
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} route
 * @param {object} args
 */
export async function send(method, route, args = {}) {
  const body = JSON.stringify(args);
  const intent = `${method} ${route} ${body}`;
  // randomUUID is missing on plain HTTP.
  const key = unsettled.get(intent) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unsettled.set(intent, key);
  try {
    const reply = await request(method, route, { "Content-Type": "application/json", "Idempotency-Key": key }, body);
    unsettled.delete(intent);
    return reply;
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) unsettled.delete(intent);
    throw error;
  }
}
