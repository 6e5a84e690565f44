import { readAdapterEntry } from "../../engine/accounts/adapter-entry.ts";
import { RouterError } from "../../engine/base/errors.ts";
import type { SourceFiles } from "../../engine/base/files/source-files.ts";
import { isObject, listOf, objectOf } from "../../engine/base/formats/json.ts";
import { placeOfKey } from "../../engine/base/formats/jsonc.ts";
import { type Machine, resolveUserPath } from "../../engine/base/machine.ts";
import type { DeclaredServer } from "../../engine/config/declared-server.ts";
import { parseOwnJson } from "../../engine/config/own-json.ts";

export const MCP_CONFIG = "mcp-config";
const TABLE_KEYS = ["mcpServers", "mcp-servers", "servers"];

/** The value of `--mcp-config`: undefined if the flag is absent, and empty if it has no value. */
export function mcpConfigIn(argv: readonly string[]): string | undefined {
  const own = argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
  const at = own.findLastIndex((arg) => arg === `--${MCP_CONFIG}` || arg.startsWith(`--${MCP_CONFIG}=`));
  if (at < 0) return undefined;
  const [arg = "", next = ""] = own.slice(at);
  return arg.includes("=") ? arg.slice(arg.indexOf("=") + 1) : next.startsWith("-") ? "" : next;
}

/**
 * Reads the servers in the file that `--mcp-config` names. The person chose that file, so its servers need no approval.
 */
export function serversInMcpConfig(given: string, machine: Machine, files: SourceFiles): DeclaredServer[] {
  const file = resolveUserPath(given, machine, process.cwd());
  if (!given) throw new RouterError("usage", `--${MCP_CONFIG} needs a file, so no server is loaded.`);
  if (!files.watch(file)) throw new RouterError("usage", `--${MCP_CONFIG} names ${file}, which does not exist.`);
  const text = files.text(file) ?? "";
  const document = parseOwnJson(file, text);
  const key = TABLE_KEYS.find((it) => Object.hasOwn(document, it)) ?? "mcpServers";
  const table = document[key];
  if (!isObject(table)) {
    const message = `${placeOfKey(file, text, [key])}: expected "${key}", an object in braces, so no server is loaded.`;
    throw new RouterError("bad-config", message);
  }
  if (listOf(document.imports).length > 0) files.report({ message: `${file}: "imports" is ignored.` });
  return Object.entries(table).map(([name, entry]) => ({
    name,
    source: "config",
    file,
    parsed: readAdapterEntry({ name, file, entry: objectOf(entry) }, machine, files),
  }));
}
