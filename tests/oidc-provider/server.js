// An OAuth server that we did not write, with rotation on: reusing a refresh token revokes its grant.
// Usage: node server.js CLIENT_ID CLIENT_SECRET REDIRECT_URI
// Prints its issuer once it listens. GET /record gives its own count of refresh requests.

import { once } from "node:events";
import { createServer } from "node:http";
import { argv } from "node:process";
import Provider from "oidc-provider";

const [clientId, clientSecret, redirectUri] = argv.slice(2);

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: clientId,
      client_secret: clientSecret,
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  features: { introspection: { enabled: true }, revocation: { enabled: true } },
  rotateRefreshToken: true,
});

const record = { exchanges: 0, refusals: 0, revoked_grants: 0 };
provider.on("grant.success", ({ oidc }) => {
  if (oidc.params.grant_type === "refresh_token") record.exchanges += 1;
});
provider.on("grant.error", () => (record.refusals += 1));
provider.on("grant.revoked", () => (record.revoked_grants += 1));
provider.use(async (context, next) => {
  if (context.path === "/record") context.body = record;
  else await next();
});

server.on("request", provider.callback());
console.log(`oidc-provider listening on ${issuer}`);
