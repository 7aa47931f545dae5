export type JsonObject = Record<string, unknown>;

/** Each tool's arguments and result, by name. */
export type ToolTypes<T> = { [Name in keyof T]: { arguments: object; result: unknown } };
export type AnyTools = Record<string, { arguments: object; result: unknown }>;

export interface Tool {
  name: string;
  description: string;
  input_schema: JsonObject;
  output_schema: JsonObject;
  may_need_approval: boolean;
  effects: "read" | "write" | "destructive" | null;
  idempotent: boolean | null;
  tags: string[];
}

interface CallIds {
  tool: string;
  run_id: string;
  call_id: string;
}

export interface Media {
  type: "image" | "file";
  media_type: string;
  name: string;
  /** Base64. */
  data: string;
}

export interface Done<Result = unknown> extends CallIds {
  status: "ok";
  result: Result;
  cached: boolean;
  parts?: Media[];
}

export interface Pending extends CallIds {
  status: "pending";
  approval_id: string;
  /** Set when the tool asks you something; reply with `answer`. */
  question?: Question;
}

export interface Question {
  text: string;
  answer_schema: JsonObject;
}

export type Outcome<Result = unknown> = Done<Result> | Pending;

export interface Decision {
  approved: boolean;
  /** Replaces all the arguments; a value left as `***` keeps its original. */
  edited_args?: JsonObject;
  reason?: string;
  /** The `revision` that the reviewer was shown. An approval of an older one is refused. */
  seen?: number;
  /** Later calls of this caller and tool that the approval covers too. */
  grant?: { covers: "run" } | { covers: "like"; for_s?: number; any_of?: string[]; up_to?: string[] };
}

export interface Vote {
  decided_by: string;
  reason: string;
  decided_at: number;
}

export interface Grant {
  id: string;
  tool: string;
  caller: string;
  /** What it covers, in words. */
  terms: string;
  granted_by: string;
  expires_at: number;
}

/** What became of a call in doubt. */
export type Settlement = { value: unknown } | { error: string } | { rerun: true };

export interface ApprovalFilters {
  status?: Approval["status"] | "decided" | "in_doubt";
  runId?: string;
  tool?: string;
  caller?: string;
  /** Words that must all be in the arguments, the reasons or the names. */
  search?: string;
  order?: "oldest" | "newest";
  /** The `next` of the page before. */
  after?: string;
  limit?: number;
}

export interface Approval extends CallIds {
  approval_id: string;
  status: "pending" | "approved" | "denied";
  state: Approval["status"] | "expired" | "started" | "ok" | "error";
  kind: "tool" | "node" | "question";
  question?: Question;
  requested_by: string;
  /** With the secret ones masked. */
  arguments: JsonObject;
  /** The same as text, with long numbers intact and invisible characters escaped. */
  arguments_text: string;
  hint: string;
  created_at: number;
  expires_at: number | null;
  can_decide: boolean;
  can_settle: boolean;
  /** How often an approver has edited the waiting call. */
  revision: number;
  /** Who must approve it, in words, and who has so far. */
  approvers: string[];
  votes: Vote[];
  decision?: Vote & { approved: boolean; edited_args?: JsonObject; grant_id: string };
  /** In the reply to a decision that asked for a grant: the grant, or why there is none. */
  grant?: Grant;
  grant_error?: string;
  /** Only for the caller who made the call. */
  result?: unknown;
  error?: { kind: string; message: string };
}

export interface RunEvent {
  /** Its position in the run; pass it as `after` to go on from here. */
  id: number;
  type: string;
  run_id: string;
  call_id: string;
  parent_id: string;
  ts: number;
  data: JsonObject;
}

export interface Ledger {
  run_id: string;
  total_usd: number;
  entries: (JsonObject & { call_id: string; kind: string; model: string; cost_usd: number | null })[];
}

export interface Problem extends Partial<CallIds> {
  type: string;
  title: string;
  status: number;
  detail: string;
  kind: string;
  retryable: boolean;
  approval_id?: string;
  errors?: { field: string; message: string }[];
}
