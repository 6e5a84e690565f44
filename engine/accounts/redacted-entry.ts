import { isObject, type JsonObject } from "../base/formats/json.ts";

// Only what is known to be harmless is shown. Any other text or number in an entry may be, or hold, a secret.

const REDACTED = "[redacted]";
const FLAG = /^(-[a-z]|--[a-z-]+)$/;
const ANY_TEXT = /^/;

/** By key: the texts that are shown. */
const SHOWN = new Map([
  ["description", ANY_TEXT],
  ["cwd", ANY_TEXT],
  ["scope", ANY_TEXT],
  ["scopes", ANY_TEXT],
  // People also write a whole command line here.
  ["command", /^[^\s=]+$/],
  ["args", FLAG],
  ["authOnSessionStart", ANY_TEXT],
  ["type", /^(stdio|sse|(streamable-?)?http)$/i],
  ["auth", /^(oauth|bearer)$/],
  ["lifecycle", /^(lazy|eager|(lazy-)?keep-alive)$/],
  ["bearerTokenEnv", /^[A-Z][A-Z\d]*(_[A-Z\d]+)+$|^[A-Z]+$/],
]);
const OAUTH_SHOWN = ["scope", "scopes", "callbackPort"];
const MEASURE = /[a-z](Sec|_sec|Ms|Port|Timeout)$/;

function withoutUrls(text: string): string {
  return text.replace(/\S+/g, (word) => (word.includes("://") ? REDACTED : word));
}

function redactedScalar(key: string, value: unknown): unknown {
  if (typeof value === "boolean" || value === null || (typeof value === "number" && MEASURE.test(key))) return value;
  return typeof value === "string" && SHOWN.get(key)?.test(value) ? withoutUrls(value) : REDACTED;
}

function redactedMembers(object: JsonObject, redacted: (key: string, value: unknown) => unknown): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [withoutUrls(key), redacted(key, value)]));
}

function redactedValue(key: string, value: unknown): unknown {
  return Array.isArray(value) ? value.map((item) => redactedScalar(key, item)) : redactedScalar(key, value);
}

/** A server's entry as `route show` gives it. */
export function redactedEntry(entry: JsonObject): JsonObject {
  return redactedMembers(entry, (key, value) => {
    if (!isObject(value)) return redactedValue(key, value);
    return redactedMembers(value, (inner, its) =>
      key === "oauth" && OAUTH_SHOWN.includes(inner) ? redactedValue(inner, its) : REDACTED,
    );
  });
}
