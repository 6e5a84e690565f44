// Every block of a context has a source, and every source a category. The report adds blocks up by both.
import { TextKind } from "../../harness/transcript-events.ts";
import type { OwnToolCategory, TranscriptFormat } from "../../harness/transcript-format.ts";

/** What can fill a context. The keys are part of the JSON report. */
export const CATEGORY_LABELS = {
  startup: "System prompt and tools",
  carried: "Carried through compaction",
  unexplained: "Not in the transcript",
  thinking: "Thinking",
  bash: "Shell output",
  toolInputs: "Tool inputs",
  read: "File reads and searches",
  summaries: "Compaction summaries",
  prompts: "Your prompts",
  replies: "Replies",
  mcp: "MCP results",
  router: "Router results",
  images: "Images",
  web: "Web results",
  agents: "Subagent reports",
  hooks: "Hooks and reminders",
  skills: "Skills",
  instructions: "Instruction files",
  sideCalls: "Compaction and side calls",
  other: "Other results",
} as const;
export type Category = keyof typeof CATEGORY_LABELS;

type TextKindName = keyof typeof TextKind;

const TEXT_CATEGORIES: Record<TextKindName, Category> = {
  prompt: "prompts",
  reply: "replies",
  thinking: "thinking",
  summary: "summaries",
  image: "images",
  agentReport: "agents",
  reminder: "hooks",
  startHook: "hooks",
  skill: "skills",
  skillList: "skills",
  instructions: "instructions",
  other: "other",
};

export interface Tool {
  /** The plain name of a harness's own tool, or `SERVER/TOOL` for an MCP tool. */
  readonly name: string;
  readonly server?: string;
  /** The category of its results. */
  readonly category: Category;
  /** A pattern for the router's config that matches this tool. Absent if the tool can never be behind the router. */
  readonly pattern?: string;
}

/** Where blocks come from. There is one source for each `TextKind`, at that index, and then three for each tool. */
export interface Source {
  readonly index: number;
  readonly kind: TextKindName | "toolUse" | "toolResult" | "toolImage";
  readonly category: Category;
  readonly tool: Tool | undefined;
}

/**
 * A tool is identified by the index of its `toolUse` source. Its `toolResult` and `toolImage` sources lie at these
 * offsets from that.
 */
export const RESULT_OFFSET = 1;
export const IMAGE_OFFSET = 2;

const ROUTER = "autorouter";

/** Whether the model wrote the source's blocks. */
export function isModelOutput({ kind }: Source): boolean {
  return kind === "reply" || kind === "toolUse";
}

/** Whether the source's tool may call MCP tools, as a script or an unresolved call through the router does. */
export function callsOtherTools({ tool }: Source): boolean {
  return tool?.category === "bash" || tool?.name === `${ROUTER}/call_capability`;
}

/**
 * The config pattern for a promoted tool. Promotion writes `_` for a character such as a plugin's colon, and ends a
 * shortened name in a hash, so the pattern has `*` in those places.
 */
function promotedPattern(server: string, tool: string): string {
  const [ours, uncut] = [server.replace(/(?<!_)_(?!_)/g, "*"), tool.replace(/_[\da-f]{6}$/, "")];
  return uncut === tool ? `mcp:${ours}/${tool}` : `mcp:${ours}*/${uncut}*`;
}

function routedTool(name: string, capabilityId: string): Tool {
  const [id, ...reached] = /^mcp:(.+?)\/(.+)$/s.exec(capabilityId) ?? [];
  // An account's server is `ACCOUNT__SERVER`, so a promoted tool's name splits at its last `__`.
  const [server, tool] = id ? reached : (/^(.+)__(.+)$/s.exec(name)?.slice(1) ?? []);
  if (!server || !tool) return { name: `${ROUTER}/${name}`, server: ROUTER, category: "router" };
  return { name: `${server}/${tool}`, server, category: "router", pattern: id ?? promotedPattern(server, tool) };
}

function toolOf(format: TranscriptFormat, name: string, capabilityId: string): Tool {
  const [, server, tool = ""] = /^mcp__(.+?)__(.+)$/s.exec(name) ?? [];
  if (server === ROUTER) return routedTool(tool, capabilityId);
  if (server) return { name: `${server}/${tool}`, server, category: "mcp", pattern: format.patternOf(server, tool) };
  const categories = Object.keys(format.ownTools) as OwnToolCategory[];
  return { name, category: categories.find((category) => format.ownTools[category]?.includes(name)) ?? "other" };
}

/** Numbers every source. A tool's sources are added when it is first used. */
export class Sources {
  readonly all: Source[] = [];
  /** The tool that a result is filed under when its file does not hold the matching tool use. */
  readonly unknownTool: number;
  readonly #format: TranscriptFormat;
  readonly #byKey = new Map<string, number>();

  constructor(format: TranscriptFormat) {
    this.#format = format;
    for (const kind of Object.keys(TEXT_CATEGORIES) as TextKindName[]) {
      this.all[TextKind[kind]] = { index: TextKind[kind], kind, category: TEXT_CATEGORIES[kind], tool: undefined };
    }
    this.unknownTool = this.#addTool(undefined);
  }

  /** Returns the index of a tool's `toolUse` source. `key` is an item of `EventLog.tools`. */
  ofTool(key: string): number {
    let index = this.#byKey.get(key);
    if (index === undefined) {
      const [name = "", capabilityId = ""] = key.split("\n");
      index = this.#addTool(toolOf(this.#format, name, capabilityId));
      this.#byKey.set(key, index);
    }
    return index;
  }

  #addTool(tool: Tool | undefined): number {
    const index = this.all.length;
    this.all.push(
      { index, kind: "toolUse", category: "toolInputs", tool },
      { index: index + RESULT_OFFSET, kind: "toolResult", category: tool?.category ?? "other", tool },
      { index: index + IMAGE_OFFSET, kind: "toolImage", category: "images", tool },
    );
    return index;
  }
}
