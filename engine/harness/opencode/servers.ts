import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject, listOf, merged, objectOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { type DeclaredServer, type ParsedEntry, readEntry } from "../../config/declared-server.ts";
import { unsetIn } from "../../config/missing-variables.ts";
import { isRouter } from "../../config/router-command.ts";
import { MAX_LIMIT_SEC } from "../../config/server-spec.ts";
import type { CallLimits, EntrySetting, HarnessContext, Uncarried } from "../harness.ts";
import { declareServers, type Layer, oauthOf, pick, present } from "../layers.ts";
import { orEmpty, respell, untranslatable } from "../translation.ts";
import { listedPlugins } from "./agents.ts";
import { configDirs, configLayers, opencodeUserFiles, PLACEHOLDER, substitute } from "./config.ts";
import {
  type Entry,
  entriesByName,
  entriesIn,
  isNewer,
  millisecondsOf,
  normalized,
  sharedTimeoutIn,
  usualRedirect,
} from "./entries.ts";
import { opencodeJudge } from "./rules.ts";

/** The limit on silence during a call. Progress starts it again. */
const DEFAULT_CALL_MS = 60_000;

export const ENTRY_KEYS = [
  ...["type", "command", "environment", "cwd", "url", "headers", "enabled", "disabled"],
  ...["timeout.catalog", "timeout.execution"],
  ...["oauth.clientId", "oauth.clientSecret", "oauth.scope", "oauth.client_id", "oauth.client_secret"],
  ...["oauth.redirectUri", "oauth.callbackPort", "oauth.redirect_uri", "oauth.callback_port"],
];

/** Converts the launch of a normalized entry to our config's format. */
function launchOf(entry: JsonObject): JsonObject {
  const { clientId, clientSecret, scope: scopes, callbackPort, redirectUri } = objectOf(entry.oauth);
  if (entry.type !== "local" && entry.url !== undefined) {
    const client = {
      clientId,
      clientSecret,
      scopes,
      redirectUri: redirectUri || (callbackPort && usualRedirect(callbackPort)),
    };
    const oauth = entry.oauth === false ? { oauth: false } : oauthOf(client, usualRedirect());
    return { ...pick(entry, ["url", "headers"]), ...oauth };
  }
  const [command, ...args] = listOf(entry.command);
  // opencode's own program then acts as Bun.
  const env = command === "opencode" ? { BUN_BE_BUN: "1", ...objectOf(entry.environment) } : entry.environment;
  return present({ command, args: command === undefined ? undefined : args, env, cwd: entry.cwd });
}

function substituted(value: unknown, fill: (text: string) => string): unknown {
  if (typeof value === "string") return fill(value);
  if (Array.isArray(value)) return value.map((item) => substituted(item, fill));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [fill(key), substituted(item, fill)]));
}

function seconds(ms: number): number {
  return Math.min(ms / 1000, MAX_LIMIT_SEC);
}

function sharedCallMs(layers: readonly Layer[]): number {
  return layers.map(sharedTimeoutIn).findLast((ms) => ms !== undefined) ?? DEFAULT_CALL_MS;
}

/** Describes a second entry of this name. opencode merges the two, or would use the other if the first moved. */
export function secondEntry(layers: readonly Layer[], name: string, file?: string): string | undefined {
  const all = layers.flatMap(entriesIn).filter((it) => it.name === name);
  const other = all.length > 1 ? (all.findLast(({ layer }) => layer.path !== file) ?? all[1]) : undefined;
  return other && `${other.layer.path} also has an entry for it, which builds on this one`;
}

/** Describes a project's limit that is longer than the one that a server would take with it to our config. */
export function longerLimit(layers: readonly Layer[], name: string): string | undefined {
  const own = layers.filter(({ folder }) => folder === undefined);
  const hasLimit = entriesByName(own)
    .get(name)
    ?.some(({ written }) => normalized(written).timeout !== undefined);
  if (hasLimit || sharedCallMs(layers) <= sharedCallMs(own)) return undefined;
  return `${layers.findLast(sharedTimeoutIn)?.path} gives its calls more time in that project`;
}

/** A server, with the entries that opencode merges for it. `document` has them as one, for approval. */
interface Merged extends Layer {
  readonly name: string;
  readonly parts: readonly Entry[];
}

function hasLaunch({ written, isNested }: Entry): boolean {
  const { command, url } = normalized(written, isNested);
  return command !== undefined || url !== undefined;
}

function mergedAt({ layer, name, written, isNested }: Entry, parts: readonly Entry[]): Merged {
  const whole = parts.map((it) => normalized(it.written, it.isNested)).reduce(merged);
  // An approval covers the entry as it is written, for as long as no other file adds to it.
  const isAlone = isDeepStrictEqual({ enabled: true, ...whole }, { enabled: true, ...normalized(written, isNested) });
  const entry = isAlone ? written : whole;
  return { path: layer.path, folder: layer.folder, document: { mcp: { [name]: entry } }, name, parts };
}

/**
 * The user's server is made of the files outside the project, so that a repository cannot change it. If a project's file
 * has a launch under that name, all files together make a second server, which needs approval.
 */
function serversOf(machine: Machine, all: readonly Entry[]): Merged[] {
  const own = all.filter(({ layer }) => layer.folder === undefined);
  const launching = own.filter(hasLaunch);
  const editable = launching.findLast(({ layer }) => opencodeUserFiles(machine).includes(layer.path));
  const ofProject = all.findLast((it) => it.layer.folder !== undefined && hasLaunch(it));
  const ofUser = editable ?? launching.at(-1);
  // An entry without a launch is declared too, so that it is reported.
  if (!ofUser && !ofProject) return all.slice(0, 1).map((it) => mergedAt(it, own.length > 0 ? own : all));
  return [...(ofUser ? [mergedAt(ofUser, own)] : []), ...(ofProject ? [mergedAt(ofProject, all)] : [])];
}

function refuseIgnored({ name, written, isNested }: Entry): void {
  const entry = objectOf(written);
  if (name.search(PLACEHOLDER) >= 0) throw new RouterError("bad-config", "its name is a variable");
  if (isNested && isNewer(entry, true) && typeof entry.timeout === "number") {
    throw new RouterError("bad-config", "opencode ignores it, since a timeout under mcp.servers must be an object");
  }
}

function read(context: HarnessContext, server: Merged, callMs: number, include: (path: string) => string): ParsedEntry {
  const { machine } = context;
  const { parts, folder, name, path } = server;
  parts.slice(-1).forEach(refuseIgnored);
  const entry = parts
    .map(({ layer, written, isNested }) =>
      objectOf(substituted(normalized(written, isNested), (text) => substitute(text, machine, layer.path, include))),
    )
    .reduce(merged);
  const ms = typeof entry.timeout === "number" ? entry.timeout : undefined;
  const limits = present({ startupTimeoutSec: ms && seconds(ms), toolTimeoutSec: seconds(ms ?? callMs) });
  const missing = parts.flatMap(({ written }) => unsetIn(written, /\{env:(\w+)\}/g, machine.env));
  const parsed = readEntry(
    { ...launchOf(entry), ...limits, roots: true },
    { machine, folder, missing, expand: (text) => text },
  );
  const staysBecause =
    parts.length > 1
      ? secondEntry(
          parts.map(({ layer }) => layer),
          name,
          path,
        )
      : undefined;
  return parsed.state === "ready" ? { ...parsed, staysBecause } : parsed;
}

/** A table of another type would be read as empty, which would lift the rules in it. */
function refuseWrongTypes({ path, document }: Layer): void {
  const wrong = ["mcp", "tools"].find((key) => !isObject(document[key] ?? {}));
  if (wrong) throw new RouterError("bad-file", `${path}: "${wrong}" must be an object.`);
}

export function opencodeServers(context: HarnessContext): DeclaredServer[] {
  const layers = configLayers(context);
  if (layers.length === 0) return [];
  layers.forEach(refuseWrongTypes);
  const [restrict, callMs] = [opencodeJudge(context), sharedCallMs(layers)];
  return [...entriesByName(layers).values()]
    .flatMap((entries) => serversOf(context.machine, entries))
    .flatMap((server) =>
      declareServers(context, [server], {
        source: "opencode",
        key: "mcp",
        read: (_entry, _layer, include) => read(context, server, callMs, include),
        restrict,
        // We edit the router's entry only at the top of `mcp`, where it replaces one under `mcp.servers`.
      }).filter((it) => !(server.parts.every(({ isNested }) => isNested) && isRouter(it))),
    );
}

/** The servers under `mcp.servers`, and the plugins, which can add servers of their own. */
export function opencodeUncarried(context: HarnessContext): Uncarried[] {
  const layers = configLayers(context);
  const nested = layers.flatMap(entriesIn).filter(({ isNested }) => isNested);
  const listed = layers.flatMap((layer) => {
    const { paths, packages } = listedPlugins(context, [layer]);
    return [...packages, ...paths].map((name) => ({ name, file: layer.path }));
  });
  const found = configDirs(context)
    .flatMap((dir) => [join(dir, "plugin"), join(dir, "plugins")])
    .flatMap((dir) => context.files.names(dir).map((name) => ({ name, file: join(dir, name) })))
    .filter(({ name }) => /\.[jt]s$/.test(name));
  return [
    ...nested.map(({ name, layer }): Uncarried => ({ kind: "server", name, file: layer.path })),
    ...[...listed, ...found].map((it): Uncarried => ({ kind: "plugin", ...it })),
  ];
}

export function translate(written: JsonObject): JsonObject {
  const launch = launchOf(normalized(written));
  const name = Object.keys({ ...objectOf(launch.env), ...objectOf(launch.headers) }).find(
    (key) => key.search(PLACEHOLDER) >= 0,
  );
  if (name) throw untranslatable(`it has ${name} as a name, and our config has variables only in values`);
  if (written.timeout !== undefined && millisecondsOf(written.timeout) === undefined) {
    throw untranslatable("its timeout has parts that differ, which only version 2 of opencode applies");
  }
  return respell(launch, PLACEHOLDER, (variable) => {
    if (variable.startsWith("{env:")) return orEmpty(variable.slice(5, -1));
    throw untranslatable(`it uses ${variable}, and our config cannot refer to a file`);
  });
}

/** The router passes progress on, and progress extends opencode's limit. So only the longest silence matters. */
export function raiseLimits(entry: JsonObject, { quietSec }: CallLimits, context: HarnessContext): EntrySetting[] {
  const ms = Math.ceil(quietSec * 1000);
  const limit = Number(millisecondsOf(entry.timeout) ?? sharedCallMs(configLayers(context)));
  return ms > limit ? [[["timeout"], ms]] : [];
}
