// `tests-integration/js/test_typescript.py` starts `server.py`, and runs these against it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ProblemError, ToolClient, type ClientOptions, type Pending } from "../src/index.ts";

interface Shop {
  add: { arguments: { a: number; b: number }; result: number };
  count: { arguments: Record<string, never>; result: number };
  pay: { arguments: { amount: number }; result: string };
  seat: { arguments: Record<string, never>; result: string };
}

const baseUrl = `${process.env.SERVER_URL}/v1/`;
const client = (options: Partial<ClientOptions>) =>
  new ToolClient<Shop>({ baseUrl, token: "ann", ...options });
const ann = client({});
const rita = client({ token: async () => "rita" });

test("it lists tools, calls one and reads the run's ledger", async () => {
  assert.deepEqual((await ann.tools()).map((tool) => tool.name), ["add", "count", "pay", "seat"]);
  const sum: number = await ann.run("add", { a: 1, b: 2 }, { runId: "sums" });
  assert.equal(sum, 3);
  assert.equal((await ann.ledger("sums")).entries[0]?.model, "add");
  await assert.rejects(rita.ledger("sums"), { status: 403, kind: "forbidden" });
});

test("the compiler and the server both refuse bad calls", async () => {
  // @ts-expect-error `b` is missing
  const error = await ann.call("add", { a: 1 }).catch((error: unknown) => error);
  assert(error instanceof ProblemError);
  assert.deepEqual([error.status, error.problem.errors?.[0]?.field], [422, "b"]);
  // @ts-expect-error there is no such tool
  await assert.rejects(ann.call("nope", {}), { kind: "tool-not-found" });
  await assert.rejects(client({ token: "wrong" }).tools(), { kind: "unauthorized" });
});

test("a page in place of an answer is a clear error", async () => {
  const lost = client({ fetch: () => fetch(`${baseUrl}review`) });
  await assert.rejects(lost.tools(), { kind: "unexpected-response" });
});

test("a call whose answer is lost is sent again, and runs once", async () => {
  let sent = 0;
  const flaky = client({
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (sent++ === 0) throw new TypeError("fetch failed");
      return response;
    },
  });
  assert.deepEqual([await flaky.run("count", {}), sent, await ann.run("count", {})], [1, 2, 2]);
});

test("an approver lists, edits and decides a call", async () => {
  const call = await ann.call("pay", { amount: 5 });
  assert(call.status === "pending");
  const id = call.approval_id;
  const { approvals } = await rita.approvals({ runId: call.run_id });
  assert.deepEqual(approvals.map((approval) => approval.arguments), [{ amount: 5 }]);
  assert.equal((await ann.resume(id)).status, "pending");
  await assert.rejects(ann.decide(id, { approved: true }), { status: 403 });
  assert.equal((await rita.decide(id, { approved: true, edited_args: { amount: 4 } })).state, "ok");
  await assert.rejects(rita.decide(id, { approved: false }), { kind: "approval-already-decided" });
  assert.equal((await ann.approval(id)).result, "paid 4");
});

test("run waits for the decision, or until it is aborted", async () => {
  const pay = (onPending: (call: Pending) => unknown, signal?: AbortSignal) =>
    ann.run("pay", { amount: 7 }, { onPending, pollMs: 5, signal });
  assert.equal(await pay((call) => rita.decide(call.approval_id, { approved: true })), "paid 7");
  const denied = pay((call) => rita.decide(call.approval_id, { approved: false, reason: "dear" }));
  await assert.rejects(denied, { kind: "approval-denied", message: /dear/ });
  const stop = new AbortController();
  await assert.rejects(pay(() => stop.abort(), stop.signal), { name: "AbortError" });
});

test("run goes on after each question is answered", async () => {
  const answers: Record<string, unknown> = { "Which row?": 12, "Which seat?": "C" };
  const onPending = async ({ approval_id: id, question }: Pending) => {
    await assert.rejects(rita.answer(id, 1), { status: 403 });
    await assert.rejects(ann.answer(id, []), { kind: "tool-args-invalid" });
    await ann.answer(id, answers[question!.text]);
  };
  assert.equal(await ann.run("seat", {}, { onPending, pollMs: 5 }), "row 12, seat C");
});

test("a grant covers later calls until it is revoked, and lists are paged", async () => {
  const pay = (amount: number) => ann.call("pay", { amount }, { runId: "granted" });
  const first = await pay(1);
  assert(first.status === "pending");
  const { grant } = await rita.decide(first.approval_id, { approved: true, grant: { covers: "run" } });
  assert.deepEqual([(await pay(2)).status, await rita.grants(), await ann.grants()], ["ok", [grant], []]);
  await rita.revoke(grant!.id);
  assert.equal((await pay(3)).status, "pending");
  const filters = { status: "decided", runId: "granted", order: "newest", limit: 1 } as const;
  const latest = await rita.approvals(filters);
  const earlier = await rita.approvals({ ...filters, after: latest.next! });
  assert.deepEqual([latest, earlier].map((page) => page.approvals[0]?.arguments.amount), [2, 1]);
  await assert.rejects(rita.settle(first.approval_id, { rerun: true }), { kind: "not-in-doubt" });
});

test("events go on across a reconnection, with none lost or repeated", async () => {
  const add = () => ann.run("add", { a: 1, b: 1 }, { runId: "followed" });
  const follower = client({
    async fetch(url, init) {
      await add();
      return fetch(url, init);
    },
  });
  const seen = [];
  for await (const event of follower.events("followed")) {
    if (seen.push(event) === 6) break;
  }
  assert.deepEqual(seen.map((event) => event.id), [1, 2, 3, 4, 5, 6]);
  assert.equal(seen[1]?.data.message, "räknar");
  const rest = [];
  for await (const event of ann.events("followed", { after: 5, follow: false })) rest.push(event.type);
  assert.deepEqual(rest, ["tool.finish"]);
  await assert.rejects(rita.events("followed").next(), { status: 403 });
});
