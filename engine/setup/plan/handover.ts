import { joinedEnv } from "../../base/environment.ts";
import { bareProject } from "../../base/files/project.ts";
import { type SourceFiles, SubstitutedFiles } from "../../base/files/source-files.ts";
import { isObject, type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import { type Env, type Machine, resolveUserPath, stateDir } from "../../base/machine.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { comparable } from "../../config/keychain-record.ts";
import { oauthSettingsOf } from "../../config/oauth-entry.ts";
import { ownEntryReader } from "../../config/own-servers.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { entryIssue, type ServerEntry } from "../../config/server-entry.ts";
import { MAX_LIMIT_SEC, type ServerSpec } from "../../config/server-spec.ts";
import type { Harness, HarnessContext } from "../../harness/harness.ts";
import { pick } from "../../harness/layers.ts";
import type { OutgoingEntry } from "../../harness/outgoing-entry.ts";
import { looksLikeSse, referencesIn } from "../../harness/translation.ts";
import { asAdopted, asRestored } from "../secrets/plain-values.ts";
import { Draft } from "./draft.ts";
import { LAUNCH_KEYS } from "./our-entry.ts";
import { isSameData, storable } from "./same-data.ts";

// Writes an entry of our config in a harness's syntax. No result is used until that harness's reader has read it back as
// the same server.

/** The keys of our entry that a harness is given again. */
export const HANDED_KEYS = [...LAUNCH_KEYS, "oauth"];

/** A value to set at a path. Undefined removes it. */
export type Difference = readonly [path: Path, value: unknown];

/** What turns `before` into `after`. Objects are compared key by key, and lists as a whole. */
export function differences(before: unknown, after: unknown): Difference[] {
  if (isSameData(before, after)) return [];
  if (![before, after].every((it) => it === undefined || isObject(it))) return [[[], after]];
  const [a, b] = [objectOf(before), objectOf(after)];
  return Object.keys({ ...a, ...b }).flatMap((key) =>
    differences(a[key], b[key]).map(([path, value]): Difference => [[key, ...path], value]),
  );
}

export function withDifferences(entry: unknown, changes: readonly Difference[]): JsonObject {
  const draft = new Draft(
    "an entry",
    JSON.stringify(entry, (_, item) => storable(item)),
  );
  for (const [path, value] of changes) draft.set(path, value);
  return objectOf(draft.get([]));
}

/** A harness's view outside any project. */
export function outsideProjects(machine: Machine, files: SourceFiles): HarnessContext {
  return { machine, project: bareProject(stateDir(machine), []), files };
}

/** `entry` must be valid in our config. A value from a command or the keychain is left out. */
export function outgoingEntry(entry: JsonObject, machine: Machine): OutgoingEntry {
  const { type, command, args, env, cwd, url, headers, bearerTokenEnv, oauth, expand, ...more } = entry as ServerEntry;
  const hasVariables = expand !== false;
  // Not every harness has variables, and this one does not change.
  const text = (value: unknown): string =>
    hasVariables ? String(value).replaceAll("${HOME}", () => machine.env.HOME ?? "${HOME}") : String(value);
  const path = (value: string): string =>
    /^~($|[/\\])/.test(value) ? resolveUserPath(value, machine, "") : text(value);
  const texts = (table: JsonObject = {}): Record<string, string> | undefined => {
    const set = Object.entries(table).filter(([, value]) => typeof value !== "object");
    return set.length > 0 ? Object.fromEntries(set.map(([name, value]) => [name, text(value)])) : undefined;
  };
  const common = {
    hasVariables,
    inherited: stringsOf(Array.isArray(more.inheritEnv) ? more.inheritEnv : []),
    startupSec: more.startupTimeoutSec ?? more.startup_timeout_sec,
    callSec: [more.maxCallSec, more.toolTimeoutSec].find((seconds) => seconds && seconds < MAX_LIMIT_SEC),
  };
  if (!url) {
    const launch = {
      command: path(command ?? ""),
      args: args?.length ? args.map(text) : undefined,
      env: texts(env),
      cwd: cwd && path(cwd),
    };
    return { type: "stdio", ...launch, ...common };
  }
  const client = oauthSettingsOf(oauth, text);
  return {
    type: (type ? type === "sse" : looksLikeSse(url)) ? "sse" : "http",
    url: text(url),
    headers: texts({ ...headers, ...(bearerTokenEnv && { Authorization: `Bearer \${${bearerTokenEnv}}` }) }),
    oauth: client && { ...client, scopes: client.scopes?.length ? client.scopes : undefined },
    ...common,
  };
}

/** An entry as the harness writes it, without the keys that are not set. */
export function spelt(harness: Harness, entry: OutgoingEntry, original: JsonObject = {}): JsonObject {
  return JSON.parse(JSON.stringify(harness.spell?.(entry, original) ?? {}));
}

/**
 * Two environments in which equal launches prove equal entries: each variable has a value of its own, and then those that
 * have a default are unset. Digits fit wherever a variable can stand, a port included.
 */
function probingEnvironments(harness: Harness, machine: Machine, entry: JsonObject): Env[] {
  const { hasVariables, ...outgoing } = outgoingEntry(entry, machine);
  const variables = [...referencesIn(outgoing)].filter(([name]) => name !== harness.homeVariable);
  const withValues = (isUnset: (fallback?: string) => boolean): Env => {
    const values = variables.map(([name, fallback], at) => {
      const scheme = outgoing.url?.startsWith(`\${${name}`) ? "http://" : "";
      return [name, isUnset(fallback) ? undefined : `${scheme}${10_000 + at}`] as const;
    });
    return joinedEnv(machine, machine.env, Object.fromEntries(values));
  };
  return [withValues(() => false), ...(variables.some(([, fallback]) => fallback) ? [withValues(Boolean)] : [])];
}

/** Whether `theirs` starts the same server as `ours`. A harness may add variables and a folder of its own. */
function covers(theirs: ServerSpec, ours: ServerSpec, env: Env): boolean {
  if (ours.fetched) return false;
  if (ours.transport !== "stdio" || theirs.transport !== "stdio") {
    if (ours.transport === "stdio" || theirs.transport === "stdio") return false;
    const client = Object.entries(objectOf(ours.oauth)).filter(([, value]) => listOf(value).length > 0);
    return (
      isSameData([theirs.transport, theirs.url, theirs.headers], [ours.transport, ours.url, ours.headers]) &&
      client.every(([key, value]) => isSameData(objectOf(theirs.oauth)[key], value))
    );
  }
  const given = (name: string): string | undefined =>
    theirs.env[name] ?? (Array.isArray(theirs.inherit) && theirs.inherit.includes(name) ? env[name] : undefined);
  return (
    isSameData([theirs.command, theirs.args], [ours.command, ours.args]) &&
    (ours.cwd === undefined || ours.cwd === theirs.cwd) &&
    Object.entries(ours.env).every(([name, value]) => given(name) === value)
  );
}

/** The harness's server, out of those that `isWanted` picks, that starts the same thing as an entry of ours. */
export function sameServerIn(
  harness: Harness,
  context: HarnessContext,
  entry: JsonObject,
  isWanted: (server: DeclaredServer) => boolean,
): DeclaredServer | undefined {
  if (entryIssue(entry)) return undefined;
  const found = probingEnvironments(harness, context.machine, entry).map((env) => {
    const machine = { ...context.machine, env };
    const ours = ownEntryReader(machine, context.project)(pick(entry, HANDED_KEYS) as ServerEntry);
    return context.files
      .attempt(() => harness.servers({ ...context, machine }), [])
      .filter(isWanted)
      .find(
        ({ parsed }) =>
          parsed.state === "ready" &&
          ours.state === "ready" &&
          covers(comparable(parsed.spec), comparable(ours.spec), env),
      );
  });
  return found.every(Boolean) ? found[0] : undefined;
}

/** The server that the harness would have with `value` in the user's file, if that is the same as our `entry`. */
export function readBack(
  harness: Harness,
  context: HarnessContext,
  { name, value }: { readonly name: string; readonly value: unknown },
  entry: JsonObject,
): DeclaredServer | undefined {
  const { machine, files } = context;
  const [file] = harness.files(machine);
  const document = { ...files.attempt(() => files.document(file), {}), [harness.key]: { [name]: value } };
  const text = JSON.stringify(document, (_, item) => storable(item));
  const probe = new SubstitutedFiles(files, new Map([[file, { document, text }]]));
  return sameServerIn(harness, { ...context, files: probe }, entry, (it) => it.name === name && it.file === file);
}

/** An adopted server: its entry as the harness had it, and ours as it was after the adopt and as it is now. */
export interface AdoptedEntries {
  readonly name: string;
  readonly original: JsonObject;
  readonly adopted: JsonObject;
  readonly present: JsonObject;
}

/**
 * The edits that bring a harness's original entry up to date with ours, so that a token that was rotated behind the router
 * is not lost. Undefined if the harness's syntax cannot express them, or if ours now starts another program.
 */
export function newerValues(
  harness: Harness,
  context: HarnessContext,
  { name, original, ...ours }: AdoptedEntries,
): Difference[] | undefined {
  if (entryIssue(ours.present)) return undefined;
  const { machine, files } = context;
  const theirs =
    sourcesIn(ours.present).length > 0 ? files.attempt(() => harness.translate(original, machine), {}) : {};
  const [adopted, present] = [asAdopted(ours.adopted, theirs), asRestored(ours.present, theirs, machine)];
  if (sourcesIn(present).length > 0) return undefined;
  const launchOf = (entry: JsonObject): OutgoingEntry => outgoingEntry(pick(entry, HANDED_KEYS), context.machine);
  const [before, after] = [launchOf(adopted), launchOf(present)];
  if (isSameData(before, after)) return [];
  if (before.command !== after.command) return undefined;
  const changes = differences(spelt(harness, before, original), spelt(harness, after, original));
  const value = withDifferences(original, changes);
  return readBack(harness, context, { name, value }, present) && changes;
}
