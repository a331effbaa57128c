// Lends the official SDK's client to the Go tests: each line in is a tool call, and each line out its result.
import { createInterface } from "node:readline";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "stepwell-tests", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${process.env.STEPWELL_TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit }));
// With the list, the client checks each result against its tool's output schema.
await client.listTools();

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await client.close();
