import type { JsonObject } from "../../engine/base/formats/json.ts";

// The part of Pi's extension API that we use, common to Pi 0.74.2 and 1.10. It is declared here so that Pi need not be
// a dependency.

export interface DialogOptions {
  readonly timeout?: number;
  readonly signal?: AbortSignal;
}

export interface PiUi {
  notify(message: string, level: "info" | "warning" | "error"): void;
  confirm(title: string, text: string, options?: DialogOptions): Promise<boolean>;
  input(title: string, placeholder?: string, options?: DialogOptions): Promise<string | undefined>;
  select(title: string, choices: string[], options?: DialogOptions): Promise<string | undefined>;
  editor(title: string, text: string): Promise<string | undefined>;
}

export interface PiContext {
  readonly cwd: string;
  readonly hasUI: boolean;
  readonly ui: PiUi;
  /** Not in Pi 0.74.2. */
  isProjectTrusted?(): boolean;
}

export type PiContent = { type: "text"; text: string } | { type: "image"; data: string; mimeType: string };

export interface PiToolResult {
  readonly content: PiContent[];
  readonly details: JsonObject;
}

export interface PiTool {
  readonly name: string;
  readonly label: string;
  readonly description: string;
  readonly parameters: unknown;
  /** Runs the tool. Pi reports the call to the model as failed if this throws. */
  execute(
    id: string,
    input: JsonObject,
    signal?: AbortSignal,
    onUpdate?: (update: PiToolResult) => void,
  ): Promise<PiToolResult>;
}

export interface PiCompletion {
  /** It replaces all that follows the command. */
  readonly value: string;
  readonly label: string;
  readonly description?: string;
}

export interface PiCommand {
  readonly description: string;
  handler(line: string, context: PiContext): Promise<void>;
  getArgumentCompletions?(prefix: string): Promise<PiCompletion[] | null>;
}

type PiEvent = "session_start" | "input" | "before_agent_start" | "session_shutdown";

export interface Pi {
  /** Only in a Pi that has MCP support of its own. */
  readonly registerMcpServer?: unknown;
  on(event: PiEvent, handler: (event: unknown, context: PiContext) => Promise<void>): void;
  registerTool(tool: PiTool): void;
  registerCommand(name: string, command: PiCommand): void;
  registerFlag(name: string, flag: { type: "string"; description: string }): void;
  getActiveTools(): string[];
  setActiveTools(names: string[]): void;
  getCommands(): { name: string; source?: string; sourceInfo?: { path?: string } }[];
}
