import type { JsonObject } from "../base/formats/json.ts";
import { clip, oneLine } from "../base/text.ts";
import { KINDS } from "../capability/types.ts";
import type { Settings } from "../config/load.ts";

// Every word here is sent with every request of every session.

/** The settings and traits of the host that shape the router's own tools. */
export interface Mode {
  readonly exposesAll: boolean;
  readonly canPromote: boolean;
  readonly canAddServers: boolean;
}

/** Whether the config lists any of the servers' tools from the start. */
export function hasStandingTools({ expose, alwaysExpose }: Settings): boolean {
  return expose === "all" || alwaysExpose.length > 0;
}

export function instructions({ exposesAll }: Mode): string {
  return exposesAll
    ? "Your MCP servers' tools are listed here as SERVER__TOOL. For skills, prompts, resources and any tool not listed, use find_capabilities, then call_capability."
    : "Your MCP tools and skills are behind this router. Before you decide that you lack one, use find_capabilities, then call_capability with the id of a hit.";
}

/** Keeps a tool out of Claude Code's own deferral. */
export const ALWAYS_LOAD = { "anthropic/alwaysLoad": true };

const MAX_NAMED_SERVERS = 12;
const MAX_NAME_CHARS = 32;
/** Bytes bound tokens in any script, so long names cannot grow the surface without limit. */
const MAX_NAMES_BYTES = 125;

const TEXT = { type: "string" };
const TEXTS = { type: "array", items: TEXT };
const FLAG = { type: "boolean" };
const OPEN_OBJECT = { type: "object", additionalProperties: true };

function tool(name: string, description: string, properties: JsonObject, required?: string): JsonObject {
  return { name, description, inputSchema: { type: "object", properties, ...(required && { required: [required] }) } };
}

/** Names let a host's own tool search find the router by a server's name. */
function serverNames(servers: readonly string[]): string {
  if (servers.length === 0) return "";
  const named = servers.slice(0, MAX_NAMED_SERVERS).map((name) => clip(oneLine(name), MAX_NAME_CHARS));
  while (Buffer.byteLength(named.join(", ")) > MAX_NAMES_BYTES) named.pop();
  const more = servers.length - named.length;
  return ` Servers: ${named.join(", ")}${more > 0 ? ` and ${more} more` : ""}.`;
}

const DESCRIBE = {
  ...tool("describe_capability", "Get a full schema, or a skill's whole text.", { id: TEXT }, "id"),
  annotations: { readOnlyHint: true },
};

const CALL = tool(
  "call_capability",
  "Call a tool, get a prompt, read a resource or load a skill, by id.",
  { id: TEXT, arguments: OPEN_OBJECT, confirm: { ...FLAG, description: "Only when asked to" } },
  "id",
);

const ACTIVATE = tool("activate_capabilities", "Pin tools as real tools; off unpins.", { ids: TEXTS, off: FLAG });

const ADD_SERVER = tool(
  "add_server",
  "Register an MCP server. The first call only reports.",
  {
    name: TEXT,
    url: TEXT,
    command: TEXT,
    args: TEXTS,
    env: OPEN_OBJECT,
    headers: OPEN_OBJECT,
    json: TEXT,
    confirm: FLAG,
  },
  "name",
);

export function routerTools(servers: readonly string[], { exposesAll, canPromote, canAddServers }: Mode): JsonObject[] {
  const find = tool(
    "find_capabilities",
    `Search all tools, prompts, resources and skills by what you want to do. With auto and arguments, runs a clear best hit.${serverNames(servers)}`,
    {
      query: TEXT,
      kind: { ...TEXT, enum: KINDS },
      server: TEXT,
      limit: { type: "integer" },
      arguments: OPEN_OBJECT,
      auto: FLAG,
    },
    "query",
  );
  const tools = [find, DESCRIBE, CALL, ...(canPromote ? [ACTIVATE] : []), ...(canAddServers ? [ADD_SERVER] : [])];
  return exposesAll ? tools : tools.map((one) => ({ ...one, _meta: ALWAYS_LOAD }));
}
