export { ToolClient } from "./client.ts";
export type { CallOptions, ClientOptions, EventOptions, RequestOptions } from "./client.ts";
export { ProblemError } from "./errors.ts";
export type * from "./types.ts";
