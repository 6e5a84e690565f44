import { join, resolve } from "node:path";
import { type JsonObject, listOf, merged, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { parseToml } from "../../base/formats/toml.ts";
import { type Machine, policyDir } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { isSessionProcess } from "../../base/windows-ancestors.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import { devicePolicyPlace } from "../device-policy.ts";
import { keysOfFolder } from "../folder-keys.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";
import { type CommandLine, codexCommandLine } from "./command-line.ts";

const SYSTEM_DIRS = { linux: "/etc/codex", darwin: "/etc/codex", win32: "C:\\ProgramData\\OpenAI\\Codex" };
export const PROFILE_SUFFIX = ".config.toml";

export function codexDir({ env, home, cwd }: Machine): string {
  return env.CODEX_HOME ? resolve(cwd, env.CODEX_HOME) : join(home, ".codex");
}

export function codexConfigPath(machine: Machine): string {
  return join(codexDir(machine), "config.toml");
}

/** The files that `--profile NAME` adds. */
export function profilePaths({ machine, files }: HarnessContext): string[] {
  const dir = codexDir(machine);
  return files.names(dir).flatMap((name) => (name.endsWith(PROFILE_SUFFIX) ? join(dir, name) : []));
}

function fileLayers(context: HarnessContext, ...paths: string[]): Layer[] {
  return ruleLayers(context, { user: paths });
}

export function systemPath(machine: Machine, name: string): string {
  return join(policyDir(machine, SYSTEM_DIRS), name);
}

/** What a workspace's administrator set in the cloud, as Codex last fetched it. Lowest precedence first. */
function cloudLayers({ machine, files }: HarnessContext, kind: "config_toml" | "requirements_toml"): Layer[] {
  const path = join(codexDir(machine), "cloud-config-bundle-cache.json");
  const groups = objectOf(valueAt(files.document(path), ["signed_payload", "bundle", kind]));
  return Object.values(groups)
    .flatMap((fragments) => listOf(fragments).toReversed())
    .map((fragment) => ({ path, document: parseToml(path, stringOf(objectOf(fragment).contents) ?? "") }));
}

/** The user's `config.toml`, and then the project's. These are the files whose servers the router imports. */
export const ownLayers = memoize((context: HarnessContext): Layer[] =>
  ruleLayers(context, { user: [codexConfigPath(context.machine)], project: [".codex/config.toml"] }),
);

function layersUnder(context: HarnessContext, commandLine?: CommandLine): Layer[] {
  const { machine } = context;
  const own = ownLayers(context);
  const profiles = commandLine?.profile ? [join(codexDir(machine), commandLine.profile + PROFILE_SUFFIX)] : [];
  const managedOnWindows = machine.platform === "win32" ? [join(codexDir(machine), "managed_config.toml")] : [];
  return [
    ...fileLayers(context, systemPath(machine, "config.toml")),
    ...cloudLayers(context, "config_toml"),
    ...own.filter(({ folder }) => folder === undefined),
    ...fileLayers(context, ...profiles),
    ...own.filter(({ folder }) => folder !== undefined),
    ...(commandLine?.overrides ?? []).map((document) => ({ path: "Codex's command line", document })),
    ...fileLayers(context, ...managedOnWindows, systemPath(machine, "managed_config.toml")),
  ];
}

/** The config layers of a Codex that is started without flags, lowest precedence first. Untrusted ones are among them. */
export const storedLayers = memoize((context: HarnessContext): Layer[] => layersUnder(context));

/** The command line of the Codex that started this process, if one did. */
export const commandLineOf = memoize((context: HarnessContext): CommandLine | undefined => {
  // Off Linux this starts `ps` or PowerShell, which is not worth its time where Codex cannot have started us.
  const { platform } = context.machine;
  if (platform === "win32" && !isSessionProcess()) return undefined;
  const isWorthReading = platform === "linux" || ROUTER_NAME in mergedAt(storedLayers(context), ["mcp_servers"]);
  return isWorthReading ? codexCommandLine(context.machine) : undefined;
});

/** The stored layers, with the profile and the overrides of that command line. */
export const sessionLayers = memoize((context: HarnessContext): Layer[] => {
  const commandLine = commandLineOf(context);
  return commandLine ? layersUnder(context, commandLine) : storedLayers(context);
});

/** Combines values as Codex combines its layers: tables key by key, and of anything else the last. */
export function mergedTable(tables: readonly unknown[]): JsonObject {
  return tables.map(objectOf).reduce(merged, {});
}

export function mergedAt(layers: readonly Layer[], path: readonly string[]): JsonObject {
  return mergedTable(layers.map(({ document }) => valueAt(document, path)));
}

export function outsideProject(layers: readonly Layer[]): Layer[] {
  return layers.filter(({ folder }) => folder === undefined);
}

/** The layers that Codex applies. It ignores those of a project that the user has not marked as trusted. */
export function activeLayers({ machine, project }: HarnessContext, layers: readonly Layer[]): Layer[] {
  const isTrusted = (folder: string): boolean => {
    const projects = mergedAt(outsideProject(layers), ["projects"]);
    const levelsOf = (dir: string): unknown[] =>
      keysOfFolder(machine, projects, dir).flatMap((key) => objectOf(projects[key]).trust_level || []);
    const nearest = [folder, project.root, project.mainRoot].map(levelsOf).find((levels) => levels.length > 0);
    return !!nearest?.every((level) => level === "trusted");
  };
  return layers.filter(({ folder }) => folder === undefined || isTrusted(folder));
}

/** The administrator's requirements, from `requirements.toml` and from the cloud. */
export const codexRequirements = memoize((context: HarnessContext): Layer[] => [
  ...fileLayers(context, systemPath(context.machine, "requirements.toml")),
  ...cloudLayers(context, "requirements_toml"),
]);

/** The file of a macOS profile that manages Codex, if there is one. Only the system's own library can read it. */
export function managedPreferences(context: HarnessContext): string | undefined {
  return devicePolicyPlace(context, { domain: "com.openai.codex" });
}
