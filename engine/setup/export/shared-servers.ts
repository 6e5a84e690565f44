import { locateProject } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, resolveUserPath } from "../../base/machine.ts";
import type { ToolPolicy } from "../../capability/guards.ts";
import type { ConfigFile } from "../../config/config-file.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { ownEntryReader } from "../../config/own-servers.ts";
import { leadsToRouter } from "../../config/router-command.ts";
import { looksSecret } from "../../config/secrets.ts";
import { type ServerEntry, serverEntrySchema } from "../../config/server-entry.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { underHarnessRules } from "../../harness/imported-rules.ts";
import { pick } from "../../harness/layers.ts";
import { HARNESSES, harnessOfSource, sourcesNamed } from "../../harness/registry.ts";
import { importFrom } from "../../workspace/imports.ts";
import { type Candidate, type Merged, mergeServers } from "../../workspace/merge.ts";
import { outsideProjects } from "../plan/handover.ts";
import { isSameLaunch, specIn, termsOf } from "../plan/our-entry.ts";

// The servers that a person has outside any repository, as entries of our config. Their secrets are still in them.

export interface SharedServer {
  readonly name: string;
  /** The folder, if it is for one project only. */
  readonly project?: string;
  readonly entry: JsonObject;
  /** The other names by which a guard may know it. */
  readonly aliases: readonly string[];
  readonly policies: readonly ToolPolicy[];
  /** Its launch, if it can be started here. */
  readonly spec?: ServerSpec;
}

export interface LeftOut {
  readonly name: string;
  readonly reason: string;
}

const ENTRY_KEYS = Object.keys(serverEntrySchema.shape).filter((key) => key !== "adoptedFrom");
/** Shorter values of variables are too common to tell where they came from. */
const MIN_VALUE_CHARS = 8;

/** For an entry that our config cannot spell. Its variables have been filled in, so they are put back by their values. */
function entryOfSpec(spec: ServerSpec, { env }: Machine): JsonObject {
  const values = Object.entries(env).filter(
    ([name, value = ""]) => looksSecret(name) && value.length >= MIN_VALUE_CHARS,
  );
  const text = (value: string): string =>
    values.reduce((next, [name, its = ""]) => next.replaceAll(its, () => `\${${name}}`), value);
  const texts = (table: Readonly<Record<string, string>>): JsonObject =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [name, text(value)]));
  if (spec.transport !== "stdio")
    return { type: spec.transport, url: text(spec.url), headers: texts(spec.headers), oauth: spec.oauth };
  const own = Object.entries(spec.env).filter(([name]) => !/^CLAUDE_(PLUGIN|PROJECT)_/.test(name));
  const inheritEnv = spec.inherit === "all" ? undefined : spec.inherit;
  return {
    command: spec.command,
    args: spec.args.map(text),
    env: texts(Object.fromEntries(own)),
    cwd: spec.cwd,
    inheritEnv,
  };
}

function importedEntry(
  context: HarnessContext,
  { name, source, file, spec, parsed }: Candidate,
  within: readonly string[],
): JsonObject {
  const { machine, files } = context;
  const harness = HARNESSES.find((it) => it.name === source);
  const written =
    harness && files.attempt(() => valueAt(files.document(file), [...within, harness.key, name]), undefined);
  const translated =
    harness && written
      ? new SourceFiles().attempt(() => harness.translate(objectOf(written), machine, context), undefined)
      : undefined;
  const entry = translated && isSameLaunch(specIn(context, translated), spec) ? translated : entryOfSpec(spec, machine);
  const description = parsed.state === "ready" ? parsed.description : undefined;
  return JSON.parse(JSON.stringify({ ...entry, description, ...termsOf(spec) }));
}

interface Scope {
  readonly context: HarnessContext;
  readonly own: Readonly<Record<string, ServerEntry>>;
  readonly project?: string;
  /** The keys that lead to this folder's table in a harness's file. */
  readonly within: readonly string[];
}

/** Our own config, and a scope for each folder that it or a harness keeps servers for. */
function scopesOf(machine: Machine, { config }: ConfigFile, files: SourceFiles): Scope[] {
  const anywhere = outsideProjects(machine, files);
  const tables = HARNESSES.filter(({ name }) => config.import.includes(name)).flatMap((harness) =>
    files.attempt(() => harness.privateTables?.(anywhere) ?? [], []),
  );
  const own = Object.entries(config.projects).map(
    ([key, { servers }]) => [resolveUserPath(key, machine, machine.home), servers] as const,
  );
  const ofProjects = [...new Set([...own.map(([dir]) => dir), ...tables.map(({ dir }) => dir)])].map((dir): Scope => {
    const project = new SourceFiles().attempt(() => locateProject(dir), anywhere.project);
    return {
      context: { machine, files, project },
      own: Object.assign({}, ...own.flatMap(([its, servers]) => (its === dir ? servers : []))),
      project: dir,
      within: tables.find((table) => table.dir === dir)?.within ?? [],
    };
  });
  return [{ context: anywhere, own: config.servers, within: [] }, ...ofProjects];
}

function declaredIn({ context, own, project }: Scope, { path, config }: ConfigFile): DeclaredServer[] {
  const read = ownEntryReader(context.machine, context.project);
  const isPrivate = project !== undefined;
  const ours = Object.entries(own).map(
    ([name, entry]): DeclaredServer => ({
      name,
      source: "config",
      file: path,
      parsed: read(entry),
      adoptedFrom: entry.adoptedFrom,
      isPrivate,
    }),
  );
  const isOff = (name: string): boolean => ours.some((it) => it.name === name && it.parsed.state === "off");
  const imported = sourcesNamed(config.import)
    .filter(({ name }) => harnessOfSource(name))
    .flatMap((source) => importFrom(context, source).servers)
    .filter((it) => !it.fromRepository && !!it.isPrivate === isPrivate && it.parsed.state !== "off" && !isOff(it.name));
  return [...underHarnessRules(context, ours), ...imported].filter((it) => !leadsToRouter(it));
}

/** Whether a plugin's server runs files of the plugin, which a teammate gets only by installing it. */
function needsPluginFiles({ spec }: Candidate, entry: JsonObject): boolean {
  const { CLAUDE_PLUGIN_ROOT: root, CLAUDE_PLUGIN_DATA: data } = spec.transport === "stdio" ? spec.env : {};
  const text = JSON.stringify(entry);
  return [root, data].some((folder) => folder && text.includes(JSON.stringify(folder).slice(1, -1)));
}

function sharedOf(scope: Scope, { name, members }: Merged): SharedServer | LeftOut {
  const reason = members.find(({ barredBy }) => barredBy)?.barredBy;
  if (reason) return { name, reason };
  const primary = members.find(({ source }) => source === "config") ?? (members[0] as Candidate);
  const isOwn = primary.source === "config";
  const entry = isOwn
    ? pick(scope.own[primary.name] ?? {}, ENTRY_KEYS)
    : importedEntry(scope.context, primary, scope.within);
  if (needsPluginFiles(primary, entry))
    return { name, reason: "it runs files of its plugin, which the reader must install" };
  const aliases = members.map((it) => it.name).filter((it) => it !== name);
  return {
    name,
    project: scope.project,
    entry,
    aliases,
    policies: members.flatMap(({ policies = [] }) => policies),
    spec: primary.spec,
  };
}

/** Every server outside repositories, from our config and read in place. Those that cannot be shared come with a reason. */
export function sharedServers(machine: Machine, user: ConfigFile, files: SourceFiles): (SharedServer | LeftOut)[] {
  return scopesOf(machine, user, files).flatMap((scope) => {
    const declared = declaredIn(scope, user);
    const ready = declared.flatMap((it) => (it.parsed.state === "ready" ? { ...it, spec: it.parsed.spec } : []));
    // An entry of ours may be unusable only because a variable is not set in this shell.
    const others = declared.flatMap(({ name, source, parsed, barredBy, policies = [] }): (SharedServer | LeftOut)[] => {
      if (parsed.state === "ready") return [];
      const reason = barredBy ?? (source !== "config" && parsed.state === "unusable" ? parsed.reason : undefined);
      if (reason) return [{ name, reason }];
      return [{ name, project: scope.project, entry: pick(scope.own[name] ?? {}, ENTRY_KEYS), aliases: [], policies }];
    });
    return [...mergeServers(ready).map((merged) => sharedOf(scope, merged)), ...others];
  });
}
