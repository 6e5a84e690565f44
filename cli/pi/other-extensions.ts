import { dirname, join } from "node:path";
import { MERGING_BY_VERSION, piAgentDir, readSandboxRules, type Sandbox } from "../../engine/accounts/sandbox-rules.ts";
import type { Problem } from "../../engine/base/errors.ts";
import { realPathIfPresent } from "../../engine/base/files/project.ts";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { objectOf, stringOf } from "../../engine/base/formats/json.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { isTurnedOff } from "../../engine/config/server-entry.ts";
import type { Pi } from "./pi-api.ts";

// Detects the other extensions in this Pi process. Pi reveals them only through the commands that they register.

/** A JSON file's content. One that is missing or broken is empty. */
export function documentAt(path: string): JsonObject {
  const files = new SourceFiles();
  return files.attempt(() => files.document(path), {});
}

/** The manifest of the package that a file is in. */
function manifestAbove(file: string): JsonObject {
  for (let path = realPathIfPresent(file); path && path !== dirname(path); path = dirname(path)) {
    const manifest = documentAt(join(dirname(path), "package.json"));
    if (manifest.name) return manifest;
  }
  return {};
}

/**
 * The files of the extensions that register a command. When two register the same name, Pi calls them `NAME:1` and
 * `NAME:2`.
 */
function sourcesOf(pi: Pi, command: string): string[] {
  return pi
    .getCommands()
    .filter(({ name, source }) => source === "extension" && name.replace(/:\d+$/, "") === command)
    .map(({ sourceInfo }) => sourceInfo?.path ?? "");
}

/**
 * Detects pi-sandbox, if it is loaded and enabled. For a sandbox or a version whose rules we do not know, it returns a
 * warning instead.
 */
export function sandboxIn(pi: Pi, machine: Machine, argv: readonly string[]): { sandbox?: Sandbox; warning?: Problem } {
  const [source] = sourcesOf(pi, "sandbox");
  if (source === undefined || argv.includes("--no-sandbox")) return {};
  if (!readSandboxRules(machine, { merging: "unknown" }).isEnabled) return {};
  const { name, version } = manifestAbove(source);
  const found = name === "pi-sandbox" ? stringOf(version) : undefined;
  const merging = found && Object.hasOwn(MERGING_BY_VERSION, found) ? MERGING_BY_VERSION[found] : undefined;
  if (merging) return { sandbox: { merging } };
  const known = Object.keys(MERGING_BY_VERSION).join(" and ");
  return {
    warning: {
      message: `MCP hosts are not checked against the sandbox: it is ${found ? `pi-sandbox ${found}` : "not pi-sandbox"}, and only the rules of pi-sandbox ${known} are known.`,
    },
  };
}

/** Warnings about anything else that loads MCP servers, since no route covers those. */
export function otherLoadersIn(pi: Pi, machine: Machine): Problem[] {
  const sources = sourcesOf(pi, "mcp");
  const hasServers = (path: string): boolean =>
    Object.values(objectOf(documentAt(path).mcpServers)).some((entry) => !isTurnedOff(objectOf(entry)));
  const isBuiltIn = (source: string): boolean => /^<?builtin:/.test(source);
  const ownFiles = [piAgentDir(machine), join(machine.cwd, ".pi")].map((dir) => join(dir, "mcp.json"));
  const problems: Problem[] = (sources.some(isBuiltIn) ? ownFiles.filter(hasServers) : []).map((path) => ({
    message: `Pi itself loads the MCP servers in ${path}, and no route covers them.`,
    fix: "Move them into an account.",
  }));
  if (sources.some((source) => manifestAbove(source).name === "pi-mcp-adapter")) {
    problems.push({
      message: "pi-mcp-adapter is loaded too, and no route covers its servers.",
      fix: "Remove it: autorouter does not need it.",
    });
  }
  return problems;
}
