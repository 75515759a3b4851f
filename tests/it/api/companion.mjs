// Connects the MCP project's own client to a URL. Each line read is a call, each line written its result.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [installed, url, key] = process.argv.slice(2);
const require = createRequire(installed);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const client = new Client({ name: "tests", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${key}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
console.log(JSON.stringify(await client.listTools()));
for await (const line of createInterface({ input: process.stdin })) {
  const failed = (error) => ({ isError: true, content: [{ text: error.message }] });
  console.log(JSON.stringify(await client.callTool(JSON.parse(line)).catch(failed)));
}
