// Usage: oidc_client.mjs auto|legacy URL USER. It knows only that URL, and logs in by itself.
// Each line of input is a call, a resource's {uri}, or {} for the list of tools; each gets a line of output.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

const [mode, target, user] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1/never-fetched";
const kept = {};

/** What the user's browser would do: follow the redirects, and fill in the login page. */
async function browse(url) {
  const cookies = new Map();
  while (!url.href.startsWith(redirectUrl)) {
    if (url.pathname.startsWith("/interaction/")) url.searchParams.set("user", user);
    const reply = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const cookie of reply.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    if (!reply.headers.has("location")) throw new Error(await reply.text());
    url = new URL(reply.headers.get("location"), url);
  }
  kept.reply = url.searchParams;
}

const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "outside", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  redirectToAuthorization: browse,
};
for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
  authProvider[name] = () => kept[name];
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (kept[name] = value);
}

const newClient = () => new Client({ name: "outside", version: "1.0.0" }, { versionNegotiation: { mode } });
const newTransport = () => new StreamableHTTPClientTransport(new URL(target), { authProvider });
const first = newTransport();
const refusal = await newClient().connect(first).catch((error) => error);
if (!(refusal instanceof UnauthorizedError)) throw refusal ?? new Error("the server asked for no login");
await first.finishAuth(kept.reply);

const client = newClient();
await client.connect(newTransport());
console.log(JSON.stringify(kept.tokens.access_token));
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const answer = call.name ? client.callTool(call) : call.uri ? client.readResource(call) : client.listTools();
  console.log(JSON.stringify(await answer.catch((error) => ({ refused: error.message }))));
}
await client.close();
