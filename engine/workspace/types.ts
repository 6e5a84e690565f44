import type { Problem } from "../base/errors.ts";
import type { Project } from "../base/files/project.ts";
import type { Machine } from "../base/machine.ts";
import type { GuardPatterns, ServerGuards } from "../capability/guards.ts";
import type { Settings } from "../config/load.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Plugin } from "../harness/claude/plugins.ts";
import type { Approvable } from "./approvals.ts";

export interface RoutedServer extends LaunchableServer, ServerGuards {
  /** The file that declares it. */
  readonly origin: string;
  readonly description?: string;
}

/** A server that a search does not cover, why, and what mends that. */
export interface Uncovered extends Problem {
  readonly server: string;
  readonly state: "indexing" | "needs-login" | "unapproved" | "failed" | "not-routed";
}

export interface RepositoryItem extends Approvable {
  /** Where it was approved, if it was: `autorouter`, `autorouter-mcp`, or the title of a harness. */
  readonly approvedBy: string | undefined;
}

/** All that applies in one project at one moment. It never changes: a changed file makes a new one. */
export interface Workspace {
  /** Its `cwd` is the project's folder. */
  readonly machine: Machine;
  readonly project: Project;
  readonly settings: Settings & GuardPatterns;
  readonly servers: ReadonlyMap<string, RoutedServer>;
  /** The secrets of every server. */
  readonly secrets: readonly string[];
  /** Declared, and not turned off, but not to be started. */
  readonly withheld: readonly Uncovered[];
  /** In order of precedence. A relative one is looked for in the project. */
  readonly skillPaths: readonly string[];
  readonly plugins: readonly Plugin[];
  readonly problems: readonly Problem[];
  /** What the repository carries that needs approval. */
  readonly repositoryItems: readonly RepositoryItem[];
  /** Whether the person routes accounts by folder, here or elsewhere. */
  readonly hasAccountRules: boolean;
  /** Whether every file that it was read from is as it was. */
  isCurrent(): boolean;
}
