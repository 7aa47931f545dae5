// Usage: a2a_client.mjs URL TOKEN
import { randomUUID } from "node:crypto";
import { SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
} from "@a2a-js/sdk/client";

const [url, token] = process.argv.slice(2);
function fetchImpl(input, init = {}) {
  const headers = new Headers(init.headers);
  headers.set("Authorization", `Bearer ${token}`);
  return fetch(input, { ...init, headers });
}
const client = await new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
}).createFromUrl(url);

const request = (data, taskId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ data }], taskId },
  });
const send = async (data, taskId) => Task.toJSON(await client.sendMessage(request(data, taskId)));

const add = { tool: "add", arguments: { a: 1, b: 2 } };
const streamed = [];
for await (const event of client.sendMessageStream(request(add))) {
  streamed.push(...Object.keys(StreamResponse.toJSON(event)));
}
const parked = await send({ tool: "pay", arguments: { amount: 5 } });
const seen = {
  skills: (await client.getAgentCard()).skills.map((skill) => skill.id),
  sum: await send(add),
  picture: await send({ tool: "picture" }),
  approved: await send({ approve: true }, parked.id),
};
console.log(JSON.stringify({ ...seen, parked, streamed }));
