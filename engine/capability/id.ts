import { KINDS, type Kind } from "./types.ts";

const PREFIXES: Readonly<Record<Kind, string>> = {
  tool: "mcp",
  prompt: "prompt",
  resource: "resource",
  skill: "skill",
  command: "command",
  agent: "agent",
};

export function isServed(kind: Kind): boolean {
  return kind === "tool" || kind === "prompt" || kind === "resource";
}

/** `owner` is the server, or the plugin of a file-backed capability if it has one. */
export function capabilityId(kind: Kind, owner: string | undefined, name: string): string {
  if (owner === undefined) return `${PREFIXES[kind]}:${name}`;
  return `${PREFIXES[kind]}:${owner}${isServed(kind) ? "/" : ":"}${name}`;
}

/** Whether an id is that of a skill, command or agent. */
export function isAssetId(id: string): boolean {
  return KINDS.some((kind) => !isServed(kind) && id.startsWith(`${PREFIXES[kind]}:`));
}

/** The server that an id names: what stands between its first `:` and the next `/`. */
export function serverOfId(id: string): string | undefined {
  const [, prefix, server] = /^([^:]*):([^/]*)\//.exec(id) ?? [];
  return KINDS.some((kind) => isServed(kind) && PREFIXES[kind] === prefix) ? server : undefined;
}

/** A server's name as it stands in ids, where a slash would end it and a line break would split a listing. */
export function serverNameInIds(name: string): string {
  return name.replace(/[/\p{Cc}\u2028\u2029]/gu, "-");
}

/** How the id of a saved result starts. */
export const SAVED_RESULT = "result:";
