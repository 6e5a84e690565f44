// Translates the tool names in a transcript into the audit's spelling, `mcp__SERVER__TOOL`.
import type { Field, Row } from "../../wasm/transcript-scanner.ts";

const ROUTER_CALL = /^mcp__autorouter__call_(capability|allowed)$/;

/** Reads `SERVER_TOOL`. A server's own underscores cannot be told from the separator, so its name ends at the first. */
export function splitAtUnderscore(name: string): string {
  return /^[^_]+_./s.test(name) ? `mcp__${name.replace("_", "__")}` : name;
}

/** The config pattern for a tool whose name was split in that way, wherever its server's name really ends. */
export function looselySplitPattern(server: string, tool: string): string {
  return `mcp:${server}_${tool}`.replace(/_+|\.{3}/g, "*");
}

/** The config pattern for a tool in whose name, or whose server's, an underscore may stand for another character. */
export function underscoredPattern(server: string, tool: string): string {
  return `mcp:${server}/${tool}`.replace(/_+/g, "*");
}

/** The MCP tool that a call through the router names in its argument `id`. It is empty for any other call. */
export function routedToolId(name: string, use: Row, id: Field<"string">): string {
  const capabilityId = ROUTER_CALL.test(name) ? use.string(id) : "";
  return capabilityId.startsWith("mcp:") ? capabilityId : "";
}
