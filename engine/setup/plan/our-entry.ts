import { isObject, type JsonObject, objectOf } from "../../base/formats/json.ts";
import { issueText } from "../../config/issues.ts";
import { comparable } from "../../config/keychain-record.ts";
import { ownEntryReader } from "../../config/own-servers.ts";
import { entryIssue, type ServerEntry } from "../../config/server-entry.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { identityOf } from "../../workspace/merge.ts";
import { quietSecOf, startupSecOf } from "./call-limits.ts";
import type { PlanContext } from "./plan-context.ts";
import { isSameData } from "./same-data.ts";
import type { UserEntry } from "./user-entries.ts";

// What a harness's entry becomes in our config, and how it is joined with an entry that is already there.

/** The keys of our entries that say what is started or reached. */
export const LAUNCH_KEYS = ["type", "command", "args", "env", "cwd", "url", "headers", "bearerTokenEnv", "expand"];

export function specIn({ machine, project }: HarnessContext, entry: unknown): ServerSpec | undefined {
  const parsed = ownEntryReader(machine, project)(entry as ServerEntry);
  return parsed.state === "ready" ? parsed.spec : undefined;
}

/**
 * A server's identity, with `${NAME}` and `$NAME` made equal: an unset variable stays in the text as it was written.
 */
export function launchKey(spec: ServerSpec): string {
  return identityOf(spec).replace(/\$\{(\w+)\}/g, "$$$1");
}

export function isSameLaunch(a: ServerSpec | undefined, b: ServerSpec): boolean {
  return a !== undefined && launchKey(a) === launchKey(b);
}

/** The keys of our entry for what a harness gives a server besides its launch. */
export function termsOf({ startupTimeoutSec, toolTimeoutSec, maxCallSec, roots }: ServerSpec): JsonObject {
  return { startupTimeoutSec, toolTimeoutSec, maxCallSec, roots };
}

/** Translates a harness's entry to our config's format. Throws if the result would not launch the same server. */
export function translated(
  { harness, machine }: PlanContext,
  { value, harnessContext }: UserEntry,
  spec: ServerSpec,
): JsonObject {
  const entry = JSON.parse(
    JSON.stringify({ ...harness.translate(objectOf(value), machine, harnessContext), ...termsOf(spec) }),
  );
  const issue = entryIssue(entry);
  if (issue) throw new Error(issueText(issue));
  if (isSameLaunch(specIn(harnessContext, entry), spec)) return entry;
  throw new Error("it would not mean the same in our config");
}

/** Where two launches differ, as in `env.TOKEN`. It gives no value, since one may be a secret. */
export function differences(one: ServerSpec, other: ServerSpec): string[] {
  const [a, b] = [one, other].map(comparable).map(objectOf) as [JsonObject, JsonObject];
  return ["transport", "command", "args", "cwd", "url", "env", "unset", "headers"].flatMap((key) => {
    if (isSameData(a[key], b[key])) return [];
    const [left, right] = [a[key], b[key]];
    if (!isObject(left) || !isObject(right)) return key;
    return Object.keys({ ...left, ...right }).flatMap((name) => (left[name] === right[name] ? [] : `${key}.${name}`));
  });
}

/** The union of two `inheritEnv` values. True means the whole environment. */
function widest(a: unknown, b: unknown): unknown {
  if (Array.isArray(a) && Array.isArray(b)) return [...new Set([...a, ...b])];
  return a === b || a === false ? a : true;
}

/**
 * The keys to set on an existing entry so that it also does what `ours` does: variables, time limits, roots and OAuth. An
 * undefined value removes its key.
 */
export function widening(present: JsonObject, ours: JsonObject): JsonObject {
  const startupSec = startupSecOf(present);
  const isCutShort = Number(present.maxCallSec ?? Infinity) < Number(ours.maxCallSec ?? Infinity);
  const quietSec = Math.max(quietSecOf(present), quietSecOf(ours));
  const widened = { ...present, ...(isCutShort && { maxCallSec: ours.maxCallSec }) };
  return {
    ...(present.inheritEnv !== undefined && { inheritEnv: widest(present.inheritEnv, ours.inheritEnv) }),
    ...(Number(ours.startupTimeoutSec) > startupSec && { startupTimeoutSec: ours.startupTimeoutSec }),
    ...(isCutShort && { maxCallSec: ours.maxCallSec }),
    ...(quietSecOf(widened) < quietSec && { toolTimeoutSec: quietSec }),
    ...(present.roots === undefined && ours.roots === true && { roots: true }),
    ...(present.oauth === undefined && isObject(ours.oauth) && { oauth: ours.oauth }),
  };
}

/** The keys to set on an existing entry so that it starts what `ours` starts. */
export function replacement(present: JsonObject, ours: JsonObject): JsonObject {
  const keys = [...LAUNCH_KEYS, "inheritEnv", "oauth"].filter((key) => !isSameData(present[key], ours[key]));
  return Object.fromEntries(keys.map((key) => [key, ours[key]]));
}
