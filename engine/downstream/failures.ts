import { hasCode, messageOf, RouterError } from "../base/errors.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import { tryAgainIn } from "../base/http/retry-after.ts";
import { redact } from "../base/redact.ts";
import { clip, oneLine } from "../base/text.ts";
import type { LaunchableServer } from "../config/server-spec.ts";

const MAX_QUOTE_CHARS = 2000;

interface RpcError {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

/** The server answered a request with a JSON-RPC error. */
export class ServerRefusal extends RouterError {
  readonly rpcCode: number;
  readonly reason: string;
  readonly data: unknown;
  /** The server's whole error text, if it is too long for `message`. */
  readonly unabridged: string | undefined;

  constructor(server: LaunchableServer, error: RpcError) {
    const [opening, words] = [
      `${server.name} answered with error ${error.code}:`,
      error.message + dataText(error.data),
    ];
    super("server-failed", `${opening} ${quote(server, words)}`);
    this.unabridged = words.length > MAX_QUOTE_CHARS ? `${opening}\n${redact(words, server.secrets)}` : undefined;
    this.rpcCode = error.code;
    this.reason = error.message;
    this.data = error.data;
  }
}

function dataText(data: unknown): string {
  try {
    return data === undefined || data === null ? "" : ` ${stringifyExact(data)}`;
  } catch {
    return " (its data is nested too deep to show)";
  }
}

/** The error for an error response: the server's own, or the one that a transport put there with `failedResponse`. */
export function failureOf(server: LaunchableServer, { code, message, data }: RpcError): RouterError {
  if (data instanceof RouterError) return data;
  return new ServerRefusal(server, { code, message: message.replace(/^(MCP error -?\d+: )+/, ""), data });
}

/** The server no longer knows our session, and did not run the request. So the request can safely be sent again. */
export class SessionExpired extends RouterError {
  constructor(server: LaunchableServer) {
    super("server-failed", `${server.name} does not recognise the session that it opened.`);
  }
}

const NO_SESSION =
  /not initiali[sz]ed|\b(no|invalid|unknown|expired)\b.{0,20}\bsession|session.{0,60}\b(not found|expired|invalid)/i;

/** Whether an HTTP status and body say that a session is unknown. The protocol asks for 404; many servers give 400. */
export function isSessionRefusal(status: number, body: string): boolean {
  return status === 404 || (status === 400 && speaksOfLostSession(body));
}

export function speaksOfLostSession(text: string): boolean {
  return NO_SESSION.test(text.slice(0, MAX_QUOTE_CHARS));
}

export class HttpFailure extends RouterError {
  readonly status: number;

  constructor(server: LaunchableServer, status: number, body: string) {
    super(
      "server-failed",
      `${server.name} answered HTTP ${status}${body.trim() ? `: ${quote(server, body, 300)}` : "."}`,
    );
    this.status = status;
  }
}

/** No connection could be made, so the request did not leave this machine or its proxy. */
export class Unreachable extends RouterError {
  constructor(server: LaunchableServer, reason: string, options: { fix?: string; cause?: unknown }) {
    super("server-failed", `${server.name} cannot be reached: ${quote(server, reason)}.`, options);
  }
}

/** The server turned a request away without running it, and asks us to wait. */
export class RateLimited extends RouterError {
  /** Undefined if it does not say how long. */
  readonly waitMs: number | undefined;

  constructor(server: LaunchableServer, status: number, body: string, waitMs: number | undefined) {
    super("server-failed", new HttpFailure(server, status, body).message, {
      fix: tryAgainIn(waitMs) ?? "Try again later.",
    });
    this.waitMs = waitMs;
  }
}

/** A server wants the person to visit some pages before it runs a request. Its `data` lists them. */
export const URL_REQUIRED = -32042;

/** Whether a failure shows what became of its request: the server answered it, or turned it away, or never got it. */
export function isConclusive(error: unknown): boolean {
  if (error instanceof HttpFailure) return error.status >= 400 && error.status < 500 && error.status !== 408;
  const isTurnedAway = [ServerRefusal, SessionExpired, RateLimited, Unreachable].some((it) => error instanceof it);
  return isTurnedAway || hasCode(error, "needs-login", "secret-unavailable", "too-large");
}

/** The failure of a tool's call, saying so if the tool may have run all the same. */
export function withOutcome(error: unknown): unknown {
  if (!(error instanceof RouterError) || isConclusive(error)) return error;
  const unknown = "The outcome of the call is unknown: it may have been carried out. Check that before you repeat it.";
  return new RouterError(error.code, error.message, { fix: [unknown, error.fix].join(" ").trim(), cause: error.cause });
}

export function connectionLost(server: LaunchableServer, cause?: unknown): RouterError {
  const reason = cause === undefined ? "" : ` (${quote(server, messageOf(cause))})`;
  return new RouterError("server-failed", `The connection to ${server.name} was lost${reason}.`, { cause });
}

/** A server's text, redacted, shortened and on one line, for use in our own message. */
export function quote(server: LaunchableServer, text: string, maxChars = MAX_QUOTE_CHARS): string {
  return clip(oneLine(redact(text, server.secrets).slice(0, maxChars * 4)), maxChars);
}
