import { errorFor, ProblemError } from "./errors.ts";
import { eventsIn } from "./sse.ts";
import type { AnyTools, Approval, ApprovalFilters, Decision, Done, Grant, Ledger } from "./types.ts";
import type { Outcome, Pending, RunEvent, Settlement, Tool, ToolTypes } from "./types.ts";

export interface ClientOptions {
  /** With the server's prefix or mount point, if it has one. */
  baseUrl: string;
  /** A bearer token, or a function that gives the current one. */
  token?: string | (() => string | Promise<string>);
  headers?: Record<string, string>;
  /** How often to send again a request that is safe to repeat; 3 by default. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface RequestOptions {
  signal?: AbortSignal;
}

export interface CallOptions extends RequestOptions {
  runId?: string;
  threadId?: string;
  /** By default a random one, which makes this client's own retries safe. */
  idempotencyKey?: string;
}

export interface EventOptions extends RequestOptions {
  /** The `id` of the last event that you have. */
  after?: number;
  /** False ends at the last event so far. */
  follow?: boolean;
}

/** Give `Tools`, such as `{ add: { arguments: { a: number }; result: number } }`, to type calls. */
export class ToolClient<Tools extends ToolTypes<Tools> = AnyTools> {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#options = { ...options, baseUrl: options.baseUrl.replace(/\/+$/, "") };
  }

  /** The tools that this caller may use. */
  async tools(options: RequestOptions = {}): Promise<Tool[]> {
    return (await this.#get<{ tools: Tool[] }>("/tools", options)).tools;
  }

  /** Make a call, which may be left `pending`. A failure or a denial is a `ProblemError`. */
  call<Name extends keyof Tools & string>(
    name: Name,
    args: Tools[Name]["arguments"],
    options: CallOptions = {},
  ): Promise<Outcome<Tools[Name]["result"]>> {
    const body = { arguments: args, run_id: options.runId, thread_id: options.threadId };
    const headers = { "idempotency-key": options.idempotencyKey ?? randomKey() };
    const send = () => this.#post(path`/tools/${name}/call`, body, options, headers);
    return this.#retrying(send, options) as Promise<Outcome<Tools[Name]["result"]>>;
  }

  /** Make a call and give its result, waiting for as long as it runs or needs approval. */
  async run<Name extends keyof Tools & string>(
    name: Name,
    args: Tools[Name]["arguments"],
    options: CallOptions & { onPending?: (call: Pending) => unknown; pollMs?: number } = {},
  ): Promise<Tools[Name]["result"]> {
    const same = { ...options, idempotencyKey: options.idempotencyKey ?? randomKey() };
    const unchanged = JSON.parse(JSON.stringify(args));
    let told = "";
    for (;;) {
      const outcome = await this.call(name, unchanged, same).catch((error: unknown) => {
        if (error instanceof ProblemError && error.kind === "request-in-progress") return undefined;
        throw error;
      });
      if (outcome?.status === "ok") return outcome.result;
      if (outcome && outcome.approval_id !== told) {
        told = outcome.approval_id;
        await options.onPending?.(outcome);
      }
      await pause(options.pollMs ?? 1000, options.signal);
    }
  }

  /** The calls that this caller made or may decide, oldest first; by default, the pending ones. */
  approvals(
    options: RequestOptions & ApprovalFilters = {},
  ): Promise<{ approvals: Approval[]; more: boolean; next: string | null }> {
    const { status, runId, tool, caller, search, order, after, limit } = options;
    const filters = { status, run_id: runId, tool, caller, q: search, order, after, limit };
    const given = Object.entries(filters).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    return this.#get(`/approvals?${query}`, options);
  }

  approval(id: string, options: RequestOptions = {}): Promise<Approval> {
    return this.#get(path`/approvals/${id}`, options);
  }

  /** Decide a call. It stays `pending` if it needs more approvers. */
  decide(id: string, decision: Decision, options: RequestOptions = {}): Promise<Approval> {
    return this.#post(path`/approvals/${id}/decision`, decision, options);
  }

  /** Answer a question that a tool has put to you. The call goes on in `run`, or with `resume`. */
  answer(id: string, answer: unknown, options: RequestOptions = {}): Promise<Approval> {
    return this.#post(path`/approvals/${id}/decision`, { approved: true, answer }, options);
  }

  /** Say what became of a call in doubt. */
  settle(id: string, settlement: Settlement, options: RequestOptions = {}): Promise<Approval> {
    return this.#post(path`/approvals/${id}/settle`, settlement, options);
  }

  /** The grants in force that you may revoke. */
  async grants(options: RequestOptions = {}): Promise<Grant[]> {
    return (await this.#get<{ grants: Grant[] }>("/grants", options)).grants;
  }

  async revoke(grantId: string, options: RequestOptions = {}): Promise<void> {
    await this.#post(path`/grants/${grantId}/revoke`, {}, options);
  }

  /** Run your own call that was decided outside this server, or whose question you have answered. */
  resume(id: string, options: RequestOptions = {}): Promise<Done | Pending> {
    return this.#post(path`/approvals/${id}/resume`, {}, options);
  }

  ledger(runId: string, options: RequestOptions = {}): Promise<Ledger> {
    return this.#get(path`/runs/${runId}/ledger`, options);
  }

  /** A run's events so far, and then new ones until you stop; it reconnects where it was. */
  async *events(runId: string, options: EventOptions = {}): AsyncGenerator<RunEvent> {
    const { follow = true, signal } = options;
    const url = `${path`/runs/${runId}/events`}?follow=${follow}`;
    for (let after = options.after ?? 0; ; await pause(250, signal)) {
      const init = { headers: { "last-event-id": String(after) }, signal };
      const response = await this.#retrying(() => this.#send(url, init, "text/event-stream"), init);
      try {
        for await (const event of eventsIn(response.body!)) {
          after = event.id;
          yield event;
        }
        if (!follow) return;
      } catch (error) {
        if (!follow || !isTransient(error)) throw error;
      }
    }
  }

  #get<T>(url: string, { signal }: RequestOptions): Promise<T> {
    return this.#retrying(async () => (await this.#send(url, { signal })).json(), { signal });
  }

  async #post<T>(url: string, body: object, { signal }: RequestOptions, more = {}): Promise<T> {
    const headers = { "content-type": "application/json", ...more };
    const init = { method: "POST", body: JSON.stringify(body), headers, signal };
    return (await this.#send(url, init)).json();
  }

  async #send(url: string, init: RequestInit, accept = "application/json"): Promise<Response> {
    const { baseUrl, token, fetch: send = fetch } = this.#options;
    const headers = new Headers({ ...this.#options.headers, ...init.headers, accept });
    const bearer = typeof token === "function" ? await token() : token;
    if (bearer) headers.set("authorization", `Bearer ${bearer}`);
    const response = await send(baseUrl + url, { ...init, headers });
    if (response.ok && response.headers.get("content-type")?.startsWith(accept)) return response;
    throw await errorFor(response);
  }

  async #retrying<T>(attempt: () => Promise<T>, { signal }: RequestOptions): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (failures >= (this.#options.retries ?? 3) || !isTransient(error)) throw error;
      }
      await pause(100 * 2 ** failures * (1 + Math.random()), signal);
    }
  }
}

function isTransient(error: unknown): boolean {
  // `fetch` reports a lost connection as a TypeError.
  return error instanceof ProblemError ? error.problem.retryable : error instanceof TypeError;
}

function path(texts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(texts, ...values.map(encodeURIComponent));
}

function randomKey(): string {
  // Not `randomUUID`, which a page served over plain HTTP lacks.
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", stop);
      resolve();
    }, ms);
    signal?.addEventListener("abort", stop, { once: true });
  });
}
