import type { Listing, Scope } from "../audit/listing.ts";
import type { AuditedHarness } from "../audit/scan-job.ts";
import type { Session } from "../audit/sessions.ts";
import type { Problem } from "../base/errors.ts";
import type { Machine } from "../base/machine.ts";

/** A compaction window that a person chose. */
export interface WindowSetting {
  readonly tokens: number;
  /** The setting's path of keys, or the name of a variable. */
  readonly keys: readonly string[];
  /** Undefined for a variable of the environment. */
  readonly file: string | undefined;
}

export interface WindowSettings {
  forModel(model: string): WindowSetting | undefined;
  /** The file in which a new setting goes. */
  readonly userFile: string;
  readonly problems: readonly Problem[];
}

export interface ModelWindows {
  /** The window when none is set. */
  readonly usual: number;
  /** A larger setting has no effect. */
  readonly largest: number;
}

/** Where a harness keeps its transcripts, when it compacts, and how its settings are spelt. */
export interface Host {
  readonly name: AuditedHarness;
  readonly title: string;
  /** Whether a call's usage is written after its reply, and not with it. */
  readonly usageFollowsReply: boolean;
  /** Whether it writes `_` for a hyphen in the name of an MCP server or tool. */
  readonly dropsHyphens: boolean;
  /** Compaction starts this far below the window. */
  readonly reserveTokens: number;
  readonly smallestWindow: number;
  readonly windowKey: string;
  transcriptFolder(machine: Machine): string;
  /** `projects` are the spellings of the one folder to cover, or empty for all. */
  list(machine: Machine, projects: readonly string[], scope: Scope): Promise<Listing>;
  readSettings(machine: Machine, project: string | undefined): WindowSettings;
  windowsOf(session: Session): ModelWindows;
  /** A line of its settings file. */
  spell(keys: readonly string[], value: number | string): string;
  /** The line that keeps shell output to about this size. */
  spellShellLimit(tokens: number): string;
}
