import type { SourceFiles } from "../base/files/source-files.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { isObject, objectOf, stringOf } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { nearest } from "../base/text.ts";
import { type ParsedEntry, readEntry } from "../config/declared-server.ts";
import { bracedVariables, serverEntrySchema } from "../config/server-entry.ts";

// Routing files, and those of `--mcp-config`, hold entries that were written for pi-mcp-adapter.

const TRANSLATED = [
  "authOnSessionStart",
  "auth",
  "bearerToken",
  "bearerTokenEnv",
  "lifecycle",
  "requestTimeoutMs",
  "httpTransport",
];
const KEYS = [...TRANSLATED, ...Object.keys(serverEntrySchema.shape)];
const MAX_WARNINGS = 20;
/** These only say how tools are presented. */
const PRESENTING = ["directTools", "toolPrefix"];

function isHonoured(key: string, value: unknown): boolean {
  if (key === "auth") return value === false || value === "oauth" || value === "bearer";
  if (key === "lifecycle") return value !== "eager";
  return KEYS.includes(key);
}

/** Guesses from the key's name, because ignoring a misspelt or newer tool filter would expose every tool. */
function restrictsTools(key: string, value: unknown): boolean {
  if (key === "exposeResources") return value === false;
  if (!/tool|exclude|include|approve|allow|deny/i.test(key) || PRESENTING.includes(key)) return false;
  const isEmpty = value === false || (Array.isArray(value) && value.length === 0);
  return !(isEmpty && /exclude|approve|disabled|deny/i.test(key));
}

function translated(entry: JsonObject): JsonObject {
  const { auth, bearerToken, bearerTokenEnv, lifecycle, requestTimeoutMs, httpTransport, ...rest } = entry;
  const token = stringOf(bearerToken) ?? (typeof bearerTokenEnv === "string" ? `\${${bearerTokenEnv}}` : undefined);
  const header = isObject(bearerToken)
    ? { prefix: "Bearer ", ...bearerToken }
    : token !== undefined && `Bearer ${token}`;
  const hasToken = header !== false && auth !== "oauth" && auth !== false;
  return {
    ...(httpTransport === "sse" && { type: "sse" }),
    ...(stringOf(lifecycle)?.endsWith("keep-alive") && { keepAlive: true }),
    ...(Number(requestTimeoutMs) > 0 && { toolTimeoutSec: Number(requestTimeoutMs) / 1000 }),
    ...rest,
    ...(hasToken && { headers: { ...objectOf(rest.headers), Authorization: header } }),
    ...((auth === false || auth === "bearer") && { oauth: false }),
  };
}

function respelt(text: string): string {
  return text.replace(/\$env:(\w+)/g, "${$1}");
}

/** An entry in our config's format and its syntax for variables. */
export function inOurFormat(entry: JsonObject): unknown {
  return JSON.parse(respelt(JSON.stringify(translated(entry))));
}

/** Keys that have no effect here are reported to `files`. */
export function readAdapterEntry(
  { name, file, entry }: { name: string; file: string; entry: JsonObject },
  machine: Machine,
  files: SourceFiles,
): ParsedEntry {
  const foreign = Object.keys(entry).filter((key) => !isHonoured(key, entry[key]));
  const restricting = foreign.find((key) => restrictsTools(key, entry[key]));
  const braced = bracedVariables(machine.env);
  const expand = (text: string): string => braced(respelt(text));
  const parsed = readEntry(translated(entry), { machine, expand, allowsSources: true });
  if (parsed.state === "off") return parsed;
  for (const key of foreign.slice(0, MAX_WARNINGS)) {
    const guess = KEYS.includes(key) ? undefined : nearest(key, KEYS);
    const effect = restrictsTools(key, entry[key]) ? "so the server is left out" : "and is ignored";
    files.report({
      message: `${file}: ${name}: "${key}" cannot be honoured, ${effect}${guess ? ` (did you mean "${guess}"?)` : ""}.`,
    });
  }
  const reason = `its "${restricting}" restricts tools in a way that we cannot honour; say it with "exclude" or "ask" in the config`;
  return restricting === undefined ? parsed : { state: "unusable", reason };
}
