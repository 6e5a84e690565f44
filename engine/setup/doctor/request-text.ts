import type { JsonObject } from "../../base/formats/json.ts";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { isSwitchOn } from "../../config/environment.ts";
import { claudeToolName } from "../../harness/targets/claude.ts";
import type { TargetName } from "../../harness/targets/target.ts";

// What each harness puts into every model request for its servers and skills. docs/doctor.md says which were measured.

export interface SentTool {
  readonly name: string;
  readonly description: string;
  readonly schemaText?: string;
}

export interface SentServer {
  readonly name: string;
  readonly tools: readonly SentTool[];
  readonly instructions?: string;
  /** Its entry in the harness. */
  readonly entry?: JsonObject;
}

/** A skill or a command, or with `isAgent` a subagent. Without a description only its name is listed. */
export interface SentAsset {
  readonly name: string;
  readonly description?: string;
  readonly isAgent?: boolean;
}

export interface Sent {
  readonly servers: readonly SentServer[];
  readonly assets: readonly SentAsset[];
}

export interface RequestModel {
  /** The name that it gives an MCP server in the handshake. */
  readonly client: string;
  readonly isMeasured: boolean;
  /** Whether it keeps schemas out of the request by itself. `toolSearch` is Claude Code's ENABLE_TOOL_SEARCH. */
  hidesSchemas(toolSearch?: string): boolean;
  text(sent: Sent, toolSearch?: string): string[];
}

const CLAUDE_TEXT_CHARS = 4096;
const CLAUDE_SKILL_CHARS = 1536;
/** What its own skills leave of the skill list's budget. Past that, skills are listed by name. */
const CLAUDE_SKILL_LIST_CHARS = 23_700;
const CODEX_INSTRUCTION_CHARS = 250;
const GEMINI_ADDED_WORDS = 47;

export function definition(name: string, { description, schemaText = "{}" }: SentTool, more = ""): string {
  return `{"name":${JSON.stringify(name)},"description":${JSON.stringify(description)},"input_schema":${schemaText}${more}},`;
}

function claudeDefers(toolSearch = "true"): boolean {
  return isSwitchOn(toolSearch) && !toolSearch.startsWith("auto");
}

function claudeSkillList(skills: readonly SentAsset[]): string {
  let room = CLAUDE_SKILL_LIST_CHARS - skills.reduce((sum, { name }) => sum + `- ${name}\n`.length, 0);
  const lines = skills.map(({ name, description }) => {
    const rest = description ? `: ${description.slice(0, CLAUDE_SKILL_CHARS)}` : "";
    if (rest.length > room) return `- ${name}\n`;
    room -= rest.length;
    return `- ${name}${rest}\n`;
  });
  return lines.join("");
}

const claude: RequestModel = {
  client: "claude-code",
  isMeasured: true,
  hidesSchemas: claudeDefers,
  text: ({ servers, assets }, toolSearch) => [
    ...servers.map(({ name, tools, instructions, entry }) => {
      const isWhole = entry?.alwaysLoad === true || !claudeDefers(toolSearch);
      const listed = tools.map((tool) => {
        const full = claudeToolName(name, tool.name);
        return isWhole
          ? definition(full, { ...tool, description: tool.description.slice(0, CLAUDE_TEXT_CHARS) })
          : `${full}\n`;
      });
      return listed.join("") + (instructions ? `## ${name}\n${instructions.slice(0, CLAUDE_TEXT_CHARS)}\n\n` : "");
    }),
    claudeSkillList(assets.filter(({ isAgent }) => !isAgent)),
    ...assets
      .filter(({ isAgent }) => isAgent)
      .map(({ name, description }) => `- ${name}: ${description} (Tools: All tools)\n`),
  ],
};

const codex: RequestModel = {
  client: "codex-mcp-client",
  isMeasured: true,
  hidesSchemas: () => true,
  text: ({ servers }) =>
    servers.map(({ name, tools, instructions = "", entry }) => {
      const isShown = stringsOf(valueAt(entry, ["omit_tools_from"])).includes("deferred");
      if (!isShown) return `- mcp__${name}: ${instructions.slice(0, CODEX_INSTRUCTION_CHARS)}\n`;
      // It rewrites each schema as a TypeScript declaration, of about the same size.
      return `## mcp__${name}\n${instructions}\n${tools.map((tool) => `### mcp__${name}__${tool.name}\n${definition(`mcp__${name}__${tool.name}`, tool)}`).join("")}`;
    }),
};

interface Plain {
  toolName(server: string, tool: string): string;
  /** What it adds to each definition. */
  readonly more?: string;
  framed?(server: string, instructions: string): string;
}

/** A harness that sends every schema. */
function plain(client: string, isMeasured: boolean, { toolName, more, framed }: Plain): RequestModel {
  return {
    client,
    isMeasured,
    hidesSchemas: () => false,
    text: ({ servers }) =>
      servers.map(({ name, tools, instructions }) => {
        const definitions = tools.map((tool) => definition(toolName(name, tool.name), tool, more));
        return definitions.join("") + (instructions ? (framed?.(name, instructions) ?? instructions) : "");
      }),
  };
}

const prefixed = (server: string, tool: string): string => `mcp_${server}_${tool}`;

export const REQUEST_MODELS: Readonly<Record<TargetName, RequestModel>> = {
  claude,
  codex,
  gemini: plain("gemini-cli-mcp-client", true, {
    toolName: prefixed,
    // It gives every tool one more argument, whose description has about this many words.
    more: `,"wait_for_previous":{"type":"boolean","description":"${"word ".repeat(GEMINI_ADDED_WORDS)}"}`,
    framed: (server, text) =>
      `The following are instructions provided by the tool server '${server}':\n---[start of server instructions]---\n${text}\n---[end of server instructions]---\n\n`,
  }),
  opencode: plain("opencode", true, {
    toolName: (server, tool) => `${server}_${tool}`,
    more: ',"additionalProperties":false,"eager_input_streaming":true',
    framed: (server, text) => `  <server name="${server}">\n${text.replace(/^/gm, "    ")}\n  </server>\n`,
  }),
  cursor: plain("cursor-vscode", false, { toolName: prefixed }),
  vscode: plain("Visual Studio Code", false, { toolName: prefixed }),
  "claude-desktop": plain("claude-ai", false, { toolName: (server, tool) => `${server}:${tool}` }),
};
