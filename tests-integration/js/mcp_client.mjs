// Usage: mcp_client.mjs auto|legacy URL, or mcp_client.mjs auto|legacy PROGRAM ARGUMENT...
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "outside", version: "1.0.0" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const asked = [];
client.setRequestHandler("elicitation/create", ({ params }) => {
  asked.push(params.message);
  return { action: "accept", content: { approve: asked.length === 1 } };
});
await client.connect(
  args.length
    ? new StdioClientTransport({ command: target, args })
    : new StreamableHTTPClientTransport(new URL(target)),
);

const call = (name, given, options) => client.callTool({ name, arguments: given }, options);
const progress = [];
const seen = {
  revision: client.getNegotiatedProtocolVersion(),
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  sum: await call("add", { a: 1, b: 2 }, { onprogress: (report) => progress.push(report.message) }),
  invalid: await call("add", { a: "x" }),
  picture: await call("picture", {}),
  approved: await call("pay", { amount: 5 }),
  declined: await call("pay", { amount: 6 }),
};
await client.close();
console.log(JSON.stringify({ ...seen, progress, asked }));
