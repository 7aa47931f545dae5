// Usage: gateway_client.mjs auto|legacy URL, or gateway_client.mjs auto|legacy PROGRAM ARGUMENT...
// Each line of input is a call, or {} for the list of tools; each gets a line of output.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const client = new Client({ name: "outside", version: "1.0.0" }, { versionNegotiation: { mode } });
await client.connect(
  args.length
    ? new StdioClientTransport({ command: target, args, env: process.env })
    : new StreamableHTTPClientTransport(new URL(target)),
);
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  console.log(JSON.stringify(await (call.name ? client.callTool(call) : client.listTools())));
}
await client.close();
