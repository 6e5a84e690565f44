import { dirname, join } from "node:path";
import { statIfPresent } from "../../base/files/read.ts";
import { type JsonObject, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { memoize } from "../../base/memoize.ts";
import type { DeclaredServer, ParsedEntry } from "../../config/declared-server.ts";
import { projectRecordPath } from "../adopt-records.ts";
import type { HarnessContext, Judge, Uncarried } from "../harness.ts";
import { declareServers, type Layer, OFF, pick, serverLayers, serverTable } from "../layers.ts";
import { staying } from "../staying.ts";
import { inheritance, readUnderSettings, variableFault } from "./entry.ts";
import { nameFault } from "./entry-schema.ts";
import { type ClaudeRecords, hiddenProjectServers, readClaudeRecords, statesOfFolder } from "./files.ts";
import { claudePolicyDir } from "./managed-settings.ts";
import { claudeRuling } from "./rules.ts";

/** Whether the server was turned off with `/mcp disable`, or gives way to an administrator's of the same name. */
export function isDisabledInClaude({ projectStates, managed }: ClaudeRecords, name: string): boolean {
  return (
    projectStates.some((state) => stringsOf(state.disabledMcpServers).includes(name)) ||
    managed.inForce.some(({ document }) => Object.hasOwn(objectOf(document.managedMcpServers), name))
  );
}

/**
 * Whether the user declined the server in Claude Code's dialog. `adopt --project` hides servers with the same setting,
 * so those listed in projects.json do not count.
 */
function isDeclined({ machine, project, files }: HarnessContext, records: ClaudeRecords, name: string): boolean {
  if (!hiddenProjectServers(records).includes(name)) return false;
  const routed = files.document(projectRecordPath(machine));
  return ![project.mainRoot, ...project.folders].some((dir) => stringsOf(objectOf(routed[dir]).servers).includes(name));
}

/** Whether `adopt --project` hid a server of this name in a folder that has gone. It may be this one, moved. */
function mayHaveMoved({ machine, files }: HarnessContext, name: string): boolean {
  return Object.entries(files.document(projectRecordPath(machine))).some(
    ([dir, record]) => stringsOf(objectOf(record).servers).includes(name) && !statIfPresent(dir),
  );
}

function isApproved({ isTrusted, projectStates, settings, canGrant }: ClaudeRecords, name: string): boolean {
  const approves = (document: JsonObject): boolean =>
    document.enableAllProjectMcpServers === true || stringsOf(document.enabledMcpjsonServers).includes(name);
  if (!isTrusted) return false;
  return projectStates.some(approves) || settings.some((layer) => approves(layer.document) && canGrant(layer));
}

/** The administrator's `managed-mcp.json`, if it exists. Claude Code then loads no other servers. */
export function fixedServerFile({ machine, files }: HarnessContext): string | undefined {
  const path = join(claudePolicyDir(machine), "managed-mcp.json");
  return files.watch(path) ? path : undefined;
}

/** Whether the user's environment can change what an entry starts, or where it connects. */
function hasVariables(entry: unknown): boolean {
  return JSON.stringify(pick(objectOf(entry), ["command", "args", "url", "headers"])).includes("${");
}

function hasServer(states: readonly JsonObject[], name: string): boolean {
  return states.some(({ mcpServers }) => Object.hasOwn(objectOf(mcpServers), name));
}

export function hasPrivateServer({ projectStates }: ClaudeRecords, name: string): boolean {
  return hasServer(projectStates, name);
}

/** The folder whose private server of this name Claude Code starts here. */
function privateFolder(
  { machine, project }: HarnessContext,
  { state }: ClaudeRecords,
  name: string,
): string | undefined {
  const dirs = [...new Set([project.mainRoot, ...project.folders])];
  return dirs.findLast((dir) => hasServer(statesOfFolder(machine, state.document, dir), name));
}

const repositoryFiles = memoize((context: HarnessContext) =>
  serverLayers(context, { user: [], project: [".mcp.json"] }),
);

/** The `.mcp.json` files in a folder and in every folder above it, all of which Claude Code loads. Nearest first. */
export function serverFilesFrom(context: HarnessContext, dir: string): Layer[] {
  const above = dirname(dir) === dir ? [] : serverFilesFrom(context, dirname(dir));
  return [...serverLayers(context, { user: [join(dir, ".mcp.json")] }), ...above];
}

/** Whether a repository's server that Claude Code starts takes the place of the user's global one of the same name. */
function isReplaced(context: HarnessContext, records: ClaudeRecords, name: string): boolean {
  return (
    repositoryFiles(context).some(({ document }) => Object.hasOwn(objectOf(document.mcpServers), name)) &&
    !hiddenProjectServers(records).includes(name) &&
    isApproved(records, name)
  );
}

/** The servers of the `.mcp.json` files at and above the working folder, and those of an administrator's settings. */
export function claudeUncarried(context: HarnessContext): Uncarried[] {
  const inTable = (layers: readonly Layer[], key: string): Uncarried[] =>
    layers.flatMap(({ path, document }) =>
      Object.keys(objectOf(document[key])).map((name): Uncarried => ({ kind: "server", name, file: path })),
    );
  const ofFolders = fixedServerFile(context) ? [] : serverFilesFrom(context, context.machine.cwd);
  return [
    ...inTable(ofFolders, "mcpServers"),
    ...inTable(readClaudeRecords(context).managed.inForce, "managedMcpServers"),
  ];
}

export function claudeServers(context: HarnessContext): DeclaredServer[] {
  const { files } = context;
  const records = readClaudeRecords(context);
  // A server that is private to this project replaces a global one of the same name.
  const tables = [records.state.document, ...records.projectStates].map((document) =>
    files.attempt(() => serverTable({ ...records.state, document }, "mcpServers"), {}),
  );
  const own = {
    path: records.state.path,
    document: { mcpServers: Object.fromEntries(tables.flatMap(Object.entries)) },
  };
  const fixed = fixedServerFile(context);
  const layers = fixed ? serverLayers(context, { user: [fixed] }) : [own, ...repositoryFiles(context)];

  const read = (entry: JsonObject, { folder }: Layer): ParsedEntry =>
    // A repository's server is read in place even when it is routed, so its variables keep their meaning.
    staying(readUnderSettings(context, entry, { folder }), folder === undefined && variableFault(context, entry));

  const declared = declareServers(context, layers, {
    source: "claude",
    key: "mcpServers",
    read,
    restrict: (name, parsed) =>
      claudeRuling(context, {
        name,
        parsed,
        owner: fixed ? "administrator" : "user",
        skipsAllowList: !!fixed && !hasVariables(valueAt(layers[0]?.document, ["mcpServers", name])),
      }),
  });
  const nearest = new Map(declared.map((server) => [server.name, server]));
  return declared.map((server) => {
    const { name, fromRepository } = server;
    const folder = fixed || fromRepository ? undefined : privateFolder(context, records, name);
    const isPrivate = folder !== undefined;
    // Of servers with one name Claude Code starts the private one, or else the nearest repository's, or else the global.
    const isLeftOut = fromRepository
      ? hasPrivateServer(records, name) || nearest.get(name) !== server
      : !fixed && !isPrivate && isReplaced(context, records, name);
    if (isLeftOut) return { ...server, parsed: OFF };
    if (fromRepository && isDeclined(context, records, name)) {
      // It may really have been declined, so Claude Code's approval does not count for it.
      const isInDoubt = !isDisabledInClaude(records, name) && mayHaveMoved(context, name);
      return isInDoubt
        ? { ...server, fromRepository: { ...fromRepository, wasInUse: true } }
        : { ...server, parsed: OFF };
    }
    const harnessTrust = {
      title: "Claude Code",
      isTrusted: records.isTrusted,
      isApproved: () => isApproved(records, name),
    };
    const parsed = isDisabledInClaude(records, name) ? OFF : staying(server.parsed, nameFault(name));
    const trusted = fromRepository && { ...fromRepository, harnessTrust };
    return { ...server, parsed, isPrivate, folder, fromRepository: trusted };
  });
}

export function claudeJudge(context: HarnessContext): Judge {
  const records = readClaudeRecords(context);
  const fixed = fixedServerFile(context);
  return (name, parsed, isPrivate) => ({
    ...claudeRuling(context, { name, parsed, owner: name.startsWith("plugin:") ? "plugin" : "user" }),
    ...inheritance(context, parsed),
    ...(fixed && { barredBy: `${fixed} fixes the set of servers`, isBanned: true }),
    isOff:
      isDisabledInClaude(records, name) ||
      (!isPrivate && (hasPrivateServer(records, name) || isReplaced(context, records, name))),
  });
}
