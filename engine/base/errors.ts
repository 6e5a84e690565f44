export type ErrorCode =
  | "usage"
  | "bad-file"
  | "bad-config"
  | "cannot-write"
  | "too-large"
  | "corrupt-cache"
  | "unknown-id"
  | "refused"
  | "declined"
  | "rejected"
  | "needs-login"
  | "login-failed"
  | "reauthenticated_retry_required"
  | "secret-unavailable"
  | "server-failed"
  | "provider-failed"
  | "timeout";

/** A failure that a person or a model can act on: what happened, and what to do next. */
export class RouterError extends Error {
  readonly code: ErrorCode;
  readonly fix: string | undefined;

  constructor(code: ErrorCode, message: string, options: { fix?: string; cause?: unknown } = {}) {
    super(message, { cause: options.cause });
    this.name = "RouterError";
    this.code = code;
    this.fix = options.fix;
  }
}

/** Something that went wrong without stopping the work. */
export interface Problem {
  readonly message: string;
  readonly fix?: string;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  return { message: messageOf(error), fix: error instanceof RouterError ? error.fix : undefined };
}

/** Whether `error` carries one of `codes`, ours or the operating system's. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as { code?: string } | null)?.code ?? "");
}

/** A missing file is a value, not a failure. */
export function isMissing(error: unknown): boolean {
  return hasCode(error, "ENOENT", "ENOTDIR");
}

/** Undefined if `attempt` throws. It is for what we can do without, such as a cache file or a fact from /proc. */
export function unlessItFails<Value>(attempt: () => Value): Value | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
