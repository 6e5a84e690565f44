import { basename } from "node:path";
import { readRouting } from "../../accounts/routing.ts";
import type { Problem } from "../../base/errors.ts";
import { isWithin } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type JsonObject, objectOf, stringOf, stringsOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import type { ConfigFile } from "../../config/config-file.ts";
import { plainSettings, readConfigFiles } from "../../config/load.ts";
import { keyVariable } from "../../config/provider-variables.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { looksSecret } from "../../config/secrets.ts";
import { pick } from "../../harness/layers.ts";
import { CONFIG_SCHEMA } from "../../harness/registry.ts";
import { outsideProjects, withDifferences } from "../plan/handover.ts";
import { Scrubber, type Variable } from "./scrubber.ts";
import { sharedGuards, withAliases } from "./shared-guards.ts";
import { type SharedServer, sharedServers } from "./shared-servers.ts";

export interface Export {
  readonly config: JsonObject;
  readonly variables: readonly Variable[];
  readonly notes: readonly Problem[];
}

/** What a person has let run without a prompt is theirs alone. */
const APPROVALS = ["allow", "allowReadOnly"];
const PROVIDERS = ["selector", "embeddings"] as const;
/** A teammate has these programs on the PATH, and not in the folder of the version that is installed here. */
const RUNNERS = /^(node|npx|npm|pnpm|yarn|bun|bunx|deno|uv|uvx|pipx|docker)(\.exe|\.cmd)?$/;

function portable(entry: JsonObject, { home }: Machine): JsonObject {
  const command = stringOf(entry.command)?.replace(/^(~|\$\{HOME\})(?=\/)/, () => home) ?? "";
  const isInstalledHere = command.startsWith(home) && isWithin(home, command) && RUNNERS.test(basename(command));
  return isInstalledHere ? { ...entry, command: basename(command) } : entry;
}

/** No variable is expanded in these settings. An address that holds a secret is left to the variable that overrides it. */
function providerSettings(
  key: (typeof PROVIDERS)[number],
  { config, written }: ConfigFile,
  scrubber: Scrubber,
): JsonObject {
  const { baseUrl, apiKeyEnv, provider = "" } = config[key];
  const known = pick(objectOf(written[key]), Object.keys(config[key]));
  const settings = Object.entries(known).flatMap(([name, value]): [string, unknown][] => {
    if (name === "apiKeyEnv" && apiKeyEnv) return [[name, scrubber.variableName(key, name, apiKeyEnv)]];
    if (name !== "baseUrl" || !baseUrl) return [[name, typeof value === "string" ? scrubber.path(value) : value]];
    if (scrubber.prose(baseUrl) === baseUrl) return [[name, value]];
    scrubber.need(`AUTOROUTER_${key.toUpperCase()}_BASE_URL`, `${key}: baseUrl`);
    return [];
  });
  const usual = apiKeyEnv ? undefined : keyVariable(provider);
  if (usual) scrubber.need(usual, `${key}: provider`);
  return Object.fromEntries(settings);
}

function settingsOf(user: ConfigFile, scrubber: Scrubber): JsonObject {
  const { written, config } = user;
  const shared = Object.entries({ ...plainSettings(user), ...pick(written, ["pinTools", "sharing"]) });
  return {
    ...Object.fromEntries(shared.filter(([key]) => !APPROVALS.includes(key))),
    ...(written.skillPaths !== undefined && { skillPaths: config.skillPaths.map((path) => scrubber.path(path)) }),
    ...(config.resultsDir && { resultsDir: scrubber.path(config.resultsDir) }),
    ...(written.alwaysExpose !== undefined && { alwaysExpose: config.alwaysExpose.map((it) => scrubber.pattern(it)) }),
    ...Object.fromEntries(
      PROVIDERS.flatMap((key) => (written[key] ? [[key, providerSettings(key, user, scrubber)]] : [])),
    ),
  };
}

function notesOn(servers: readonly SharedServer[], config: JsonObject): Problem[] {
  const about = (some: readonly string[], message: string, fix?: string): Problem[] =>
    some.length > 0 ? [{ message: `${message}: ${fewOf([...new Set(some)])}.`, fix }] : [];
  const named = (isMeant: (server: SharedServer) => boolean): string[] =>
    servers.filter(isMeant).map(({ name }) => name);
  const inHome = Object.entries(objectOf(config.servers)).filter(([, entry]) =>
    /\$\{(HOME|USERPROFILE)\}[\\/]/.test(JSON.stringify(entry)),
  );
  const sources = [config, ...[config.projects, config.accounts].flatMap((it) => Object.values(objectOf(it)))]
    .flatMap((it) => Object.values(objectOf(objectOf(it).servers)))
    .flatMap((entry) => sourcesIn(entry).map(([, source]) => source));
  return [
    ...about(
      inHome.map(([name]) => name),
      "These servers name files in the home folder, which the reader must have too",
    ),
    ...about(
      sources.flatMap(({ keychain }) => stringsOf(keychain)),
      "The reader must put their own values in the keychain for these names",
      'They do so with "autorouter secret set NAME".',
    ),
    ...about(
      sources.flatMap(({ command }) => stringsOf(command).slice(0, 1)),
      "These commands fetch secrets, and must work for the reader too",
    ),
    ...about(
      Object.keys(objectOf(config.projects)),
      'Under "projects", the reader must put their own paths for these folders',
    ),
    ...about(
      Object.keys(objectOf(config.accounts)),
      "No folder may use these accounts yet",
      'The reader gives them folders with "autorouter route allow".',
    ),
    ...about(
      named(({ policies }) => policies.some(({ isTransient, rules }) => isTransient && rules.length > 0)),
      "A hook or a session's flag restricts these servers here, and is not in the export",
    ),
  ];
}

/** The user's set-up as a config for somebody else. It starts no server and writes nothing. */
export function exportSetup(machine: Machine): Export {
  const files = new SourceFiles();
  const { user } = readConfigFiles(machine, outsideProjects(machine, files).project, files, CONFIG_SCHEMA);
  const all = sharedServers(machine, user, files);
  const servers = all.flatMap((it) => ("entry" in it ? { ...it, entry: portable(it.entry, machine) } : []));
  const ofAccounts = files
    .attempt(() => readRouting(machine).servers, [])
    .map((it) => ({
      label: `${it.account} ${it.name}`,
      path: ["accounts", it.account, "servers", it.name],
      entry: portable(it.entry, machine),
    }));
  const scrubber = new Scrubber(machine, [
    ...servers.map(({ name, entry }) => [name, entry] as const),
    ...ofAccounts.map(({ label, entry }) => [label, entry] as const),
  ]);

  const guards = servers.map((server) => sharedGuards(machine, server));
  const entries = servers.map(({ name, project, entry }, at) => {
    const policies = guards[at]?.policies ?? [];
    for (const variable of stringsOf(entry.inheritEnv).filter(looksSecret)) {
      if (Array.isArray(entry.inheritEnv) && !/CERT/.test(variable)) scrubber.need(variable, `${name}: inheritEnv`);
    }
    // No harness has this name, so only these rules apply, and nothing that the reader's harness allows.
    const value = {
      ...scrubber.entry(name, entry),
      ...(policies.length > 0 && { adoptedFrom: { export: { name, policies } } }),
    };
    return [[...(project === undefined ? [] : ["projects", scrubber.path(project)]), "servers", name], value] as const;
  });
  const lists = (["exclude", "confirm", "ask"] as const).flatMap((list) => {
    const brought = list === "confirm" ? [] : guards.flatMap((it) => it[list]);
    const patterns = [...withAliases(user.config[list], servers).map((it) => scrubber.pattern(it)), ...brought];
    return patterns.length > 0 ? [[[list], [...new Set(patterns)]] as const] : [];
  });
  const config = withDifferences(settingsOf(user, scrubber), [
    ...lists,
    ...entries,
    ...ofAccounts.map(({ label, path, entry }) => [path, scrubber.entry(label, entry)] as const),
  ]);
  const leftOut = all.flatMap((it) => ("reason" in it ? { message: `${it.name} is left out: ${it.reason}.` } : []));
  return { config, variables: scrubber.variables, notes: [...files.problems, ...leftOut, ...notesOn(servers, config)] };
}
