import { eitherSignal } from "../../base/abort.ts";
import { type Clock, systemClock, timeoutSignal } from "../../base/clock.ts";
import { problemOf, RouterError } from "../../base/errors.ts";
import { MIB } from "../../base/files/read.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { objectOf, stringOf } from "../../base/formats/json.ts";
import { boundedText, HttpClient, type HttpResponse } from "../../base/http/client.ts";
import { throughProxy } from "../../base/http/network.ts";
import { retryAfterMs, waitingOut } from "../../base/http/retry-after.ts";
import type { Env } from "../../base/machine.ts";
import { redact } from "../../base/redact.ts";
import { clip, oneLine } from "../../base/text.ts";
import { networkFor } from "../../config/server-network.ts";
import type { HttpSpec } from "../../config/server-spec.ts";

const REQUEST_TIMEOUT_MS = 20_000;
const MAX_REDIRECTS = 5;
const MAX_QUOTE_CHARS = 300;

/** What every OAuth request needs from its caller. */
export interface RequestContext {
  /** The server that is signed in to. Its authorization server is reached in the same way. */
  readonly spec: Pick<HttpSpec, "network" | "caFile">;
  readonly env: Env;
  readonly clock?: Clock;
  readonly signal?: AbortSignal;
}

/** With a body, the request is a POST. */
interface Sent {
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
}

export interface Answer {
  readonly status: number;
  readonly isOk: boolean;
  readonly text: string;
  /** Empty if the body is no object. */
  readonly json: JsonObject;
  /** From `Retry-After`. */
  readonly waitMs: number | undefined;
  /** See `HttpResponse.proxyNote`. */
  readonly proxyNote: string;
}

/** An authorization server's text, redacted and shortened for use in our own message. */
export function quoted(text: string, secrets: readonly string[] = []): string {
  const spellings = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
  return clip(oneLine(redact(text, spellings)), MAX_QUOTE_CHARS).replace(/\.$/, "");
}

/** Why a request was refused. A body that is neither an OAuth error nor a short phrase could hold a secret, so it is left out. */
export function reasonIn({ status, isOk, text, json, proxyNote }: Answer, secrets: readonly string[] = []): string {
  const words = [json.error, json.error_description].flatMap((part) => stringOf(part) || []).join(": ");
  const phrase = !isOk && /^[\p{L} ,.'!-]{1,120}$/u.test(text.trim()) ? `: ${text}` : "";
  return quoted(words || `HTTP ${status}${proxyNote}${phrase}`, secrets);
}

function fieldsIn(text: string): JsonObject {
  try {
    return objectOf(JSON.parse(text));
  } catch {
    // Some token endpoints answer with a form, whatever they are asked for.
    return /^\w+=\S*$/.test(text) ? Object.fromEntries(new URLSearchParams(text)) : {};
  }
}

/** Only a redirect within the origin, or from http to https on the same host, is followed: no other may get our credentials. */
function redirectOf({ status, headers }: HttpResponse, from: URL, isPost: boolean): URL | undefined {
  const isRedirect = [307, 308, ...(isPost ? [] : [301, 302, 303])].includes(status);
  const to = isRedirect && headers.location ? URL.parse(headers.location, from.href) : null;
  if (!to || to.username) return undefined;
  return to.origin === from.origin || (!from.port && to.origin === `https://${from.hostname}`) ? to : undefined;
}

async function exchange(
  http: HttpClient,
  address: URL,
  clock: Clock,
  signal: AbortSignal,
  { headers: own, body }: Sent,
): Promise<Answer> {
  // Each request gets a new socket. On a reused one that the server is closing, a refresh token could be spent and the
  // answer lost.
  const headers = { accept: "application/json", connection: "close", ...own };
  const isPost = body !== undefined;
  let url = address;
  for (let redirects = 0; ; redirects++) {
    const response = await waitingOut(
      () => http.send(url, { method: isPost ? "POST" : "GET", headers, body, signal }),
      { clock, signals: [signal], isHarmless: () => !isPost },
    );
    const text = await boundedText(response, MIB);
    const next = redirects < MAX_REDIRECTS && redirectOf(response, url, isPost);
    const { status, isOk, proxyNote } = response;
    if (!next) return { status, isOk, text, json: fieldsIn(text), waitMs: retryAfterMs(response, clock), proxyNote };
    url = next;
  }
}

/** One request of the OAuth exchange. */
export async function request(address: string, context: RequestContext, sent: Sent = {}): Promise<Answer> {
  const { spec, env, clock = systemClock, signal } = context;
  const url = URL.parse(address);
  if (!url || url.username || !/^https?:$/.test(url.protocol)) {
    throw new RouterError("login-failed", "The sign-in settings name an address that is not plain http(s).");
  }
  const timeout = timeoutSignal(clock, REQUEST_TIMEOUT_MS);
  const network = networkFor(spec, env);
  const http = new HttpClient(network, { hasNoTimeouts: true, clock });
  try {
    return await exchange(http, url, clock, eitherSignal(timeout, signal), sent);
  } catch (error) {
    signal?.throwIfAborted();
    const { message, fix } = problemOf(error);
    const reason = timeout.aborted ? `it does not answer${throughProxy(url, network)}` : message;
    throw new RouterError("server-failed", `${url.host} cannot be reached: ${quoted(reason || "no connection")}.`, {
      fix,
    });
  } finally {
    http.close();
  }
}
