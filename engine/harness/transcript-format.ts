// All that the audit needs to know about one harness. The harness's own folder implements it.
import type { Row, Shape } from "../../wasm/transcript-scanner.ts";
import type { Problem } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";
import type { Recorder, TokenMeter } from "./transcript-events.ts";

export interface FoundFile {
  readonly path: string;
  /** The segments of its path, relative to the folder that was searched. */
  readonly names: readonly string[];
  /** Its size when it was found. Lines that start later are left for the next audit. */
  readonly bytes: number;
  readonly modifiedMs: number;
}

export interface FileFilter {
  isTranscript(name: string): boolean;
  /** Whether to look inside the folder at the end of `names`. */
  enters(names: readonly string[]): boolean;
}

/** Finds the files under `root` that may hold records from the audit's period. It reports what it cannot read. */
export type FindFiles = (root: string, filter: FileFilter) => Promise<FoundFile[]>;

export interface TranscriptFile extends FoundFile {
  /** The harness's id of the session that the file belongs to. */
  readonly sessionId: string;
  /** Files that share this belong to one project. Without it, the project is the working folder that the file names. */
  readonly projectFolder: string | undefined;
  readonly isSubagent: boolean;
  /** Whether it may be cut at line feeds into ranges that are read separately. */
  readonly isSplittable: boolean;
  /** The paths of other files that are read with it, such as a database's log. They need not exist. */
  readonly companions?: readonly string[];
}

/** A part of a file to read, or the whole of a file that is not splittable. */
export interface TranscriptRange {
  readonly path: string;
  readonly sessionId: string;
  readonly recorder: Recorder;
  readonly tokens: TokenMeter;
  /** Where a format that reads `path` by itself counts its broken records, and says why it stopped early. */
  readonly problems: { unparsedLines: number; failure: string | undefined };
  /**
   * Calls `onLine` for each JSON line of the range, and counts the broken ones. It decompresses a `.zst` file. A format
   * that is not JSON lines reads `path` by itself instead.
   */
  scanLines(shape: Shape, onLine: (line: Row) => void): Promise<void>;
}

/** The categories of a harness's built-in tools. A tool's results are reported under its category. */
export type OwnToolCategory = "bash" | "read" | "web" | "agents" | "skills";

/** A compaction window that a person chose. */
export interface WindowSetting {
  readonly tokens: number;
  /** The setting's path of keys, or the name of an environment variable. */
  readonly keys: readonly string[];
  /** Undefined for an environment variable. */
  readonly file: string | undefined;
}

export interface WindowSettings {
  forModel(model: string): WindowSetting | undefined;
  /** The file in which a new setting goes. */
  readonly userFile: string;
  readonly problems: readonly Problem[];
}

/** What a conversation's transcript reveals about its model, from which the model's windows are inferred. */
export interface ModelUse {
  readonly model: string;
  /** The model's context window if the transcript gives it, or else 0. */
  readonly modelWindow: number;
  readonly peakContext: number;
}

export interface ModelWindows {
  /** The compaction window when none is set. */
  readonly usual: number;
  /** The largest window that the model allows. A larger setting has no effect. */
  readonly largest: number;
}

/** When a harness compacts, and how a person changes that. */
export interface CompactionRules {
  /** Compaction starts this far below the window. */
  readonly reserveTokens: number;
  readonly smallestWindow: number;
  readonly windowKey: string;
  readSettings(machine: Machine, project: string | undefined): WindowSettings;
  windowsOf(use: ModelUse): ModelWindows;
  /** Formats a setting as a line of the harness's settings file. */
  spell(keys: readonly string[], value: number): string;
}

/** What a person can change in a harness. The audit gives no advice about a part that is absent. */
export interface Remedies {
  /** The line of its settings file that keeps shell output to about this many tokens. */
  readonly shellLimit?: (tokens: number) => string;
  /** The line of its settings file that keeps the prompt cache for an hour. */
  readonly hourCache?: string;
  /** Its command that shows where each hook is set. */
  readonly hooksCommand?: string;
  /** The tokens that its built-in skills take in the skill list. Those skills cannot go behind the router. */
  readonly builtInSkillTokens?: number;
}

/** What it takes to replay a harness's sessions under other settings, and to advise on them. */
export interface Tuning {
  readonly compaction: CompactionRules;
  readonly remedies: Remedies;
}

export interface TranscriptFormat {
  /** The folder to name when no transcript is found. */
  transcriptFolder(machine: Machine): string;
  /**
   * Lists the transcript files. `projects` holds the one project folder to cover, both as given and with links
   * resolved. It is empty to cover all projects.
   */
  list(machine: Machine, projects: readonly string[], find: FindFiles): Promise<TranscriptFile[]>;
  /**
   * Records the events of a range. It may run on any thread, and a range may start at any line, so it must not depend
   * on earlier lines. It records an MCP tool as `mcp__SERVER__TOOL`. Pool threads load it by path: it must be the export
   * `readTranscript` of `transcript-reader.ts`, in a folder that has the harness's name.
   */
  read(range: TranscriptRange): Promise<void>;
  /** Whether a call's usage is written after its reply, and not with it. */
  readonly usageFollowsReply: boolean;
  readonly ownTools: Readonly<Partial<Record<OwnToolCategory, readonly string[]>>>;
  /**
   * The pattern of the router's config that would match a tool which the harness calls directly, with `*` wherever the
   * harness has changed the spelling. Undefined if the tool cannot go behind the router.
   */
  patternOf(server: string, tool: string): string | undefined;
  /** Without it, the audit gives the bill and what fills the context, but no advice. */
  readonly tuning?: Tuning;
}
