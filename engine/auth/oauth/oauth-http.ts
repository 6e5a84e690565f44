import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { eitherSignal } from "../../base/abort.ts";
import { messageOf, RouterError } from "../../base/errors.ts";
import { MIB } from "../../base/files/read.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { objectOf, stringOf } from "../../base/formats/json.ts";
import { boundedText } from "../../base/http/bounded-text.ts";
import type { Env } from "../../base/machine.ts";
import { redact } from "../../base/redact.ts";
import { clip, oneLine } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import { connectAttemptMs } from "../../config/environment.ts";

// Not `fetch`, whose first use costs a running router a quarter of a second and 40 MiB.

const REQUEST_TIMEOUT_MS = 20_000;
const MAX_REDIRECTS = 5;
const MAX_QUOTE_CHARS = 300;

/** What every request is made under. */
export interface Via {
  readonly env: Env;
  readonly signal?: AbortSignal;
}

interface Posted {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

export interface Answer {
  readonly status: number;
  readonly isOk: boolean;
  readonly text: string;
  /** Empty if the body is no object. */
  readonly json: JsonObject;
}

/** An authorization server's words, fit to stand in a message of ours. */
export function quoted(text: string, secrets: readonly string[] = []): string {
  const spellings = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
  return clip(oneLine(redact(text, spellings)), MAX_QUOTE_CHARS).replace(/\.$/, "");
}

/** Why a request was refused. A body that is neither an OAuth error nor a short phrase may hold anything, and stays out. */
export function reasonIn({ status, isOk, text, json }: Answer, secrets: readonly string[] = []): string {
  const words = [json.error, json.error_description].flatMap((part) => stringOf(part) || []).join(": ");
  const phrase = !isOk && /^[\p{L} ,.'!-]{1,120}$/u.test(text.trim()) ? `: ${text}` : "";
  return quoted(words || `HTTP ${status}${phrase}`, secrets);
}

function fieldsIn(text: string): JsonObject {
  try {
    return objectOf(JSON.parse(text));
  } catch {
    // Some token endpoints answer with a form, whatever they are asked for.
    return /^\w+=\S*$/.test(text) ? Object.fromEntries(new URLSearchParams(text)) : {};
  }
}

function send(url: URL, { env, signal }: Via, posted: Posted | undefined): Promise<IncomingMessage> {
  const options = {
    method: posted ? "POST" : "GET",
    // A kept socket that the server has closed would lose a request whose token may be spent.
    headers: {
      accept: "application/json",
      connection: "close",
      "user-agent": `autorouter/${VERSION}`,
      ...posted?.headers,
    },
    autoSelectFamilyAttemptTimeout: connectAttemptMs(env),
    signal,
  };
  return new Promise((resolve, reject) => {
    (url.protocol === "https:" ? https : http).request(url, options, resolve).on("error", reject).end(posted?.body);
  });
}

/** A redirect to another origin is not followed, so none gets our credentials. The same host's https is no other. */
function redirectOf({ statusCode = 0, headers }: IncomingMessage, from: URL, isPost: boolean): URL | undefined {
  const isRedirect = [307, 308, ...(isPost ? [] : [301, 302, 303])].includes(statusCode);
  const to = isRedirect && headers.location ? URL.parse(headers.location, from.href) : null;
  if (!to || to.username) return undefined;
  return to.origin === from.origin || (!from.port && to.origin === `https://${from.hostname}`) ? to : undefined;
}

async function exchange(url: URL, via: Via, posted: Posted | undefined, redirects = 0): Promise<Answer> {
  const response = await send(url, via, posted);
  const text = await boundedText(response, MIB);
  const next = redirects < MAX_REDIRECTS && redirectOf(response, url, !!posted);
  if (next) return exchange(next, via, posted, redirects + 1);
  const status = response.statusCode ?? 0;
  return { status, isOk: status >= 200 && status < 300, text, json: fieldsIn(text) };
}

/** One request of the OAuth exchange. */
export async function request(address: string, { env, signal }: Via, posted?: Posted): Promise<Answer> {
  const url = URL.parse(address);
  if (!url || url.username || !/^https?:$/.test(url.protocol)) {
    throw new RouterError("login-failed", "The sign-in settings name an address that is not plain http(s).");
  }
  const timeout = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  try {
    return await exchange(url, { env, signal: eitherSignal(timeout, signal) }, posted);
  } catch (error) {
    signal?.throwIfAborted();
    const reason = timeout.aborted ? "it does not answer" : messageOf(error);
    throw new RouterError("server-failed", `${url.host} cannot be reached: ${quoted(reason || "no connection")}.`);
  }
}
