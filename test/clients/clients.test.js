import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as SdkClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as SdkStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as SdkHTTP } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { binary, env, root, scratch, serve } from "./hub.js";

/**
 * @typedef {object} Envelope
 * @property {string} status
 * @property {string} run_phase
 * @property {{display: string}} [gate]
 * @property {{instruction: {tool: string, params: Record<string, unknown>}, prompt?: string}[]} next_actions
 */

const token = randomUUID();
const endpoint = await serve(token);
const http = { requestInit: { headers: { Authorization: `Bearer ${token}` } } };
const stdio = { command: binary, args: ["mcp", "--relay-gates"], env, cwd: scratch };
const identity = { name: "stepwell-tests", version: "1" };
const note = 'Fixes <b> & "quotes" in naïve 日本語 titles.';

/**
 * What the agent adds to the arguments that a next action gives it.
 * @type {Record<string, object>}
 */
const answers = { execute_step: { params: { text: note } }, submit_human_response: { choice: "approve" } };

/**
 * @param {Client | SdkClient} client
 * @param {string} name
 * @param {Record<string, unknown>} args
 * @returns {Promise<Envelope>}
 */
async function call(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  const [{ text }] = /** @type {{text: string}[]} */ (result.content);
  assert.ok(!result.isError, text);
  const envelope = JSON.parse(text);
  assert.deepEqual(result.structuredContent, envelope);
  assert.match(envelope.status, /^(ok|confirm_required)$/, text);
  return envelope;
}

/** @param {Client | SdkClient} client */
async function completeRun(client) {
  const { tools } = await client.listTools();
  let reply = await call(client, "start_run", { workflow_id: "release-note", params: { release: "1.2" } });
  assert.match(reply.next_actions[0].prompt ?? "", /release 1\.2/);

  const questions = [];
  for (let turn = 0; reply.next_actions.length > 0; turn++) {
    assert.ok(turn < 10, "the run does not end");
    if (reply.gate) questions.push(reply.gate.display);
    const { tool, params } = reply.next_actions[0].instruction;
    assert.ok(tools.some(({ name }) => name === tool), `${tool} is offered but not listed`);
    reply = await call(client, tool, { ...params, ...answers[tool] });
  }
  assert.deepEqual(questions, [`Publish? ${note}`]);
  assert.equal(reply.run_phase, "completed");
}

for (const transport of ["HTTP", "stdio"]) {
  test(`@modelcontextprotocol/sdk completes a run over ${transport}`, async (t) => {
    const client = new SdkClient(identity);
    t.after(() => client.close());
    await client.connect(transport === "HTTP" ? new SdkHTTP(endpoint, http) : new SdkStdio(stdio));
    await completeRun(client);
  });

  test(`@modelcontextprotocol/client completes a run over ${transport} at 2026-07-28`, async (t) => {
    const client = new Client(identity, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
    t.after(() => client.close());
    await client.connect(
      transport === "HTTP" ? new StreamableHTTPClientTransport(endpoint, http) : new StdioClientTransport(stdio),
    );
    assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
    await completeRun(client);
  });
}

test("the smoke check passes with the token and fails with another", async () => {
  /** @param {string} STEPWELL_TOKEN */
  const smoke = (STEPWELL_TOKEN) =>
    promisify(execFile)(join(root, "infra", "smoke.sh"), [endpoint.href], {
      env: { ...env, PATH: scratch + delimiter + process.env.PATH, STEPWELL_TOKEN },
    });
  await smoke(token);
  await assert.rejects(smoke("another"), { stdout: /FAILED +token/ });
});
