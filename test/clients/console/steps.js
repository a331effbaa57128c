// A hub for one test file, and what tests do with it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { serve } from "../hub.js";

/** @typedef {import("playwright-core").Page} Page */

export const owner = randomUUID();
export const hub = (await serve(owner)).origin;

/**
 * @param {string} route
 * @param {object} [body]
 * @param {string} method Used with a body.
 * @returns {Promise<any>}
 */
export async function api(route, body, method = "POST") {
  const headers = { Authorization: `Bearer ${owner}`, "Idempotency-Key": randomUUID() };
  const response = await fetch(`${hub}/api${route}`, body ? { method, headers, body: JSON.stringify(body) } : { headers });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

/**
 * @param {string} id
 * @param {object} rest
 */
export const register = (id, rest) => api("/workflows", { workflow: { source: JSON.stringify({ id, name: id, version: 1, ...rest }) } });

/**
 * Brings a run to its gate.
 * @param {string} title
 * @param {string} text
 */
export async function gated(title, text) {
  const started = await api("/workflows/release-note/run", { input: { title, release: "2.0.0" } });
  await api(`/runs/${started.run.id}/steps/draft`, { params: { text } });
  await api(`/runs/${started.run.id}/advance`, {});
  return { ...started, approval: (await api(`/runs/${started.run.id}`)).approvals[0] };
}

/**
 * @param {Page} page
 * @param {string} token
 */
export async function signIn(page, token = owner) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
  return page;
}

/**
 * @param {Page} page
 * @param {string} name
 */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/**
 * @param {Page} page
 * @param {string} status
 */
export const shows = (page, status) => page.locator(".heading .badge", { hasText: status }).waitFor();
