import { isObject, type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import { type Layer, pick, present } from "../layers.ts";

// opencode also reads the format of its version 2: a table `mcp.servers`, a table `mcp.timeout`, and other spellings
// within an entry. It converts each file to the usual format before it merges them.

/** One file's entry for a server. */
export interface Entry {
  readonly layer: Layer;
  readonly name: string;
  readonly written: unknown;
  /** Whether it is under `mcp.servers`. */
  readonly isNested: boolean;
}

const LOCAL_KEYS = ["type", "command", "environment", "cwd", "enabled", "timeout"];
const REMOTE_KEYS = ["type", "url", "headers", "oauth", "enabled", "timeout"];
const NEWER_OAUTH_KEYS = ["client_id", "client_secret", "callback_port", "redirect_uri"];

/** The redirect of an entry without a `redirectUri`. */
export function usualRedirect(callbackPort: unknown = 19_876): string {
  return `http://127.0.0.1:${callbackPort}/mcp/oauth/callback`;
}

/** Whether `mcp.servers` or `mcp.timeout` is a table, and not a server that has this name. */
function isTable(value: unknown): value is JsonObject {
  return isObject(value) && ["type", "enabled"].every((key) => value[key] === undefined || isObject(value[key]));
}

/** A file's entries. Of two with one name, opencode uses the first. */
export function entriesIn(layer: Layer): Entry[] {
  const mcp = objectOf(layer.document.mcp);
  const flat = Object.entries(mcp).filter(([name, it]) => !(["servers", "timeout"].includes(name) && isTable(it)));
  const nested = isTable(mcp.servers) ? Object.entries(mcp.servers) : [];
  return [
    ...flat.map(([name, written]) => ({ layer, name, written, isNested: false })),
    ...nested.map(([name, written]) => ({ layer, name, written, isNested: true })),
  ];
}

/** The entries that count, by name, in the order in which they are merged. */
export function entriesByName(layers: readonly Layer[]): Map<string, Entry[]> {
  const found = new Map<string, Entry[]>();
  for (const entry of layers.flatMap(entriesIn)) {
    const earlier = found.get(entry.name) ?? [];
    if (earlier.at(-1)?.layer !== entry.layer) found.set(entry.name, [...earlier, entry]);
  }
  return found;
}

/** opencode ignores a table of limits that it cannot express as one number. */
export function millisecondsOf(timeout: unknown): unknown {
  if (!isObject(timeout)) return timeout;
  return timeout.startup === undefined && timeout.catalog === timeout.execution ? timeout.execution : undefined;
}

/** The limit for the servers that set none, in milliseconds, if this file has one. */
export function sharedTimeoutIn({ document }: Layer): number | undefined {
  const table = valueAt(document, ["mcp", "timeout"]);
  const ms = valueAt(document, ["experimental", "mcp_timeout"]) ?? (isTable(table) ? millisecondsOf(table) : undefined);
  return typeof ms === "number" ? ms : undefined;
}

/** Whether opencode takes an entry to be in the newer format. */
export function isNewer(entry: JsonObject, isNested: boolean): boolean {
  if (isNested) return typeof entry.enabled !== "boolean" || entry.disabled !== undefined;
  return (
    entry.disabled !== undefined ||
    entry.codemode !== undefined ||
    isObject(entry.timeout) ||
    NEWER_OAUTH_KEYS.some((key) => valueAt(entry, ["oauth", key]) !== undefined)
  );
}

function inUsualFormat(entry: JsonObject): JsonObject {
  const { disabled = false, oauth } = entry;
  return {
    ...entry,
    enabled: entry.enabled ?? (typeof disabled === "boolean" ? !disabled : disabled),
    timeout: millisecondsOf(entry.timeout),
    oauth: isObject(oauth)
      ? present({
          clientId: oauth.client_id,
          clientSecret: oauth.client_secret,
          scope: oauth.scope,
          callbackPort: oauth.callback_port,
          redirectUri: oauth.redirect_uri,
        })
      : oauth,
  };
}

/** An entry in the usual format, with only the keys that opencode keeps. One with `enabled` and no `type` is a switch. */
export function normalized(written: unknown, isNested = false): JsonObject {
  const given = objectOf(written);
  if (given.type === undefined && typeof given.enabled === "boolean") return pick(given, ["enabled"]);
  // The newer format has no such number, so the conversion fails. `disabled` is honoured all the same.
  const isConverted = isNewer(given, isNested) && (typeof given.timeout !== "number" || given.disabled);
  const entry = isConverted ? inUsualFormat(given) : given;
  return pick(entry, entry.type === "remote" || (entry.type !== "local" && entry.url) ? REMOTE_KEYS : LOCAL_KEYS);
}

/** The last entry that says whether the server is on decides. */
export function isOff(entries: readonly Entry[]): boolean {
  const switches = entries.map(({ written, isNested }) => normalized(written, isNested).enabled);
  return switches.findLast((isOn) => isOn !== undefined) === false;
}
