import { parse } from "./json.js";
import { notices } from "./notices.js";
import { base, session, unsettledKey } from "./session.js";

/** @typedef {Record<string, string | number | undefined>} Query */

/** The hub's answer to a call that it did not carry out. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error?: string, code?: string}} reply With any details.
   */
  constructor(status, reply) {
    super(reply.error ?? `The hub answered ${status}. Try again.`);
    this.status = status;
    this.reply = reply;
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
 * @param {unknown} error
 * @param {string} code
 */
export const refusedAs = (error, code) => error instanceof Refusal && error.reply.code === code;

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
  const { token, signal } = session.current();
  const response = await fetch(base + route, {
    method,
    body,
    signal,
    // Under no-referrer a browser may send a write with "Origin: null", which the hub refuses.
    referrerPolicy: "strict-origin",
    headers: { Accept: "application/json", ...(token && { Authorization: `Bearer ${token}` }), ...headers },
  }).catch(() => {
    throw new Error(signal.aborted ? "You were signed out." : "The hub cannot be reached. Check your connection and try again.");
  });
  if (response.status === 401) {
    if (token) session.end();
    throw new Refusal(401, { error: "The token is wrong, revoked or expired." });
  }
  const reply = response.headers.get("Content-Type")?.includes("json") ? parse(await response.text()) : {};
  if (!response.ok) throw new Refusal(response.status, reply);
  return reply;
}

/**
 * @param {string} route
 * @param {Query} query
 */
export const get = (route, query = {}) => request("GET", route + search(query), {});

/**
 * Signs in, once the hub has accepted the token.
 * @param {string} token
 * @param {boolean} remember
 */
export async function signIn(token, remember) {
  await request("GET", "/me", { Authorization: `Bearer ${token}` });
  session.start(token, remember);
}

/**
 * A POST that stores nothing.
 * @param {string} route
 * @param {object} args
 */
export const check = (route, args) => request("POST", route, { "Content-Type": "application/json" }, JSON.stringify(args));

// randomUUID is missing on plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * @param {string} method
 * @param {string} route
 * @param {object} args
 * @param {string} key
 */
async function write(method, route, args, key) {
  const reply = await request(method, route, { "Content-Type": "application/json", "Idempotency-Key": key }, JSON.stringify(args));
  notices.from(reply);
  return reply;
}

/**
 * A write that sets something, and so does no harm twice. Its key is always new: a replayed answer may no longer be true.
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} route
 * @param {object} args
 */
export function send(method, route, args = {}) {
  sessionStorage.removeItem(unsettledKey);
  return write(method, route, args, newKey());
}

const repeatMs = 10 * 60_000;

/**
 * A write that makes something. If its answer is lost and the tab's next write is the same, that has the same key.
 * @param {string} route
 * @param {object} args
 */
export async function create(route, args = {}) {
  const intent = JSON.stringify([route, args]);
  /** @type {{intent: string, key: string, at: number} | null} */
  const last = JSON.parse(sessionStorage.getItem(unsettledKey) ?? "null");
  const key = last?.intent === intent && Date.now() - last.at < repeatMs ? last.key : newKey();
  sessionStorage.setItem(unsettledKey, JSON.stringify({ intent, key, at: Date.now() }));
  try {
    const reply = await write("POST", route, args, key);
    sessionStorage.removeItem(unsettledKey);
    return reply;
  } catch (error) {
    if (error instanceof Refusal && error.status < 500) sessionStorage.removeItem(unsettledKey);
    throw error;
  }
}
