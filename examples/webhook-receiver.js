// Receives an owner's alerts, checks their signatures, and prints each as a line of JSON.
//
//   WEBHOOK_SECRET=whsec_… PORT=8080 node webhook-receiver.js

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

/** @typedef {{ id: string, data: { incident: { kind: string, status: string, next_step: string } } }} Alert */

const MAX_BODY_BYTES = 64 * 1024;
const webhook = new Webhook(process.env.WEBHOOK_SECRET ?? "");

/**
 * Throws unless the request is signed with the secret, and recently.
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Alert>}
 */
async function verified(request) {
  if (!(Number(request.headers["content-length"]) <= MAX_BODY_BYTES)) throw new Error("too long");
  const headers = /** @type {Record<string, string>} */ (request.headers);
  return /** @type {Alert} */ (webhook.verify(await text(request), headers));
}

const server = createServer(async (request, response) => {
  try {
    // An alert can arrive twice, with the same `id`. Answer 2xx only once it is safely handed on.
    console.log(JSON.stringify(await verified(request)));
    response.writeHead(204).end();
  } catch (error) {
    console.error(`refused: ${error}`);
    response.writeHead(401).end();
  }
});

server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.error(`listening on port ${port}`);
});
