import type { Problem } from "./types.ts";

/** The server refused a request, or the call failed; `kind` tells which. */
export class ProblemError extends Error {
  override readonly name = "ProblemError";
  readonly status: number;
  readonly kind: string;
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.detail || problem.title);
    this.status = problem.status;
    this.kind = problem.kind;
    this.problem = problem;
  }
}

/** The error for a response that is not what was asked for, such as a proxy's error page. */
export async function errorFor(response: Response): Promise<ProblemError> {
  const { status } = response;
  const text = await response.text();
  if (response.headers.get("content-type")?.startsWith("application/problem+json")) {
    return new ProblemError(JSON.parse(text) as Problem);
  }
  return new ProblemError({
    type: "about:blank",
    title: "Unexpected response",
    status,
    detail: `the answer (${status}) is not from a tool server: check baseUrl, and any proxy or login`,
    kind: "unexpected-response",
    retryable: [502, 503, 504].includes(status),
  });
}
