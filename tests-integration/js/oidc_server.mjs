// Usage: oidc_server.mjs CLIENTS_AS_JSON. It prints its issuer, and ends with its input.
// Its login page takes any name. A refresh token works once, and a second use ends the whole login.
// An access token for an audience that ends in "/" lasts one second.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const GROUPS = { fay: ["finance"], sam: ["support"], rita: ["reviewers"] };
const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: JSON.parse(process.argv[2]),
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["only for tests"] },
  scopes: ["openid", "offline_access", "tools"],
  pkce: { required: () => true },
  issueRefreshToken: (ctx, client) => client.grantTypeAllowed("refresh_token"),
  rotateRefreshToken: true,
  expiresWithSession: () => false,
  ttl: { ClientCredentials: (ctx, token) => token.resourceServer.accessTokenTTL },
  findAccount: (ctx, id) => ({ accountId: id, claims: () => ({ sub: id }) }),
  extraTokenClaims: (ctx, token) => ({ realm_access: { roles: GROUPS[token.accountId] ?? [] } }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (ctx, audience) =>
        ({ audience, scope: "tools", accessTokenFormat: "jwt", accessTokenTTL: audience.endsWith("/") ? 1 : 3600 }),
    },
  },
});

async function logIn(request, response) {
  const { params, prompt, session } = await provider.interactionDetails(request, response);
  const typed = new URL(request.url, issuer).searchParams.get("user");
  const accountId = prompt.name === "login" ? typed : session.accountId;
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end('<form><input name="user" aria-label="User"></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, "tools");
  const result = { consent: { grantId: await grant.save() }, ...(typed && { login: { accountId } }) };
  await provider.interactionFinished(request, response, result);
}

const rest = provider.callback();
server.on("request", (request, response) => (request.url.startsWith("/interaction/") ? logIn : rest)(request, response));
console.log(`issuer ${issuer}`);
process.stdin.on("end", () => process.exit()).resume();
