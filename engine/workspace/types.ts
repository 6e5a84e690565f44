import type { Problem } from "../base/errors.ts";
import type { Project } from "../base/files/project.ts";
import type { Machine } from "../base/machine.ts";
import type { Allows, GuardPatterns, ServerGuards } from "../capability/guards.ts";
import type { Capability } from "../capability/types.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { Settings } from "../config/load.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Plugin } from "../harness/claude/plugins.ts";
import type { Harness } from "../harness/harness.ts";
import type { Approvable } from "./approvals.ts";
import type { FolderServer } from "./folder-servers.ts";
import type { RouterRules } from "./harness-permissions.ts";

export interface RoutedServer extends LaunchableServer, ServerGuards {
  /** The file that declares it. */
  readonly origin: string;
  readonly entry: string;
  /** What declares it: names in `import`, and `config` for our own files. */
  readonly sources: readonly string[];
  /** Equal only for the same launch or address with the same login. */
  readonly identity: string;
  /** The other names that mean this server. Its `aliases`, which guards go by, also hold those of other logins to its address. */
  readonly otherNames: readonly string[];
  readonly description?: string;
  /** By each harness that it came from: what that harness runs of it without a prompt. */
  readonly allowances: ReadonlyMap<string, Allows>;
}

/** What is to be called. A skill, command or agent has no server. */
export interface Callee {
  readonly capability: Capability;
  readonly server?: RoutedServer;
}

/** A server that is missing from search results, with the reason and the fix. */
export interface Uncovered extends Problem {
  readonly server: string;
  readonly state: "indexing" | "needs-login" | "unapproved" | "failed" | "not-routed" | "disabled";
}

/** What `disable` or `enable` recorded. One for a project wins over the one for every project, which has no `project`. */
export interface Choice {
  readonly name: string;
  readonly project?: string;
  readonly disabled: boolean;
}

/** An entry that is turned off in a file. That is meant to last, so a search does not mention it unless asked for it. */
export interface TurnedOff extends Uncovered {
  /** `config` is the user's own, which alone `enable` may edit. */
  readonly by: "config" | "file" | "harness";
  readonly entry: DeclaredServer;
}

export interface RepositoryItem extends Approvable {
  /** Where it was approved, if it was: `autorouter`, `autorouter-mcp`, or the title of a harness. */
  readonly approvedBy: string | undefined;
}

/** The settings, servers and skills of one project at one moment. It is immutable: a changed file makes a new one. */
export interface Workspace {
  /** Its `cwd` is the project's folder. */
  readonly machine: Machine;
  readonly project: Project;
  readonly settings: Settings & GuardPatterns;
  /** Those of the `allow` patterns that were written for this project. */
  readonly projectAllow: readonly string[];
  readonly servers: ReadonlyMap<string, RoutedServer>;
  /** The servers that would be among `servers`, but for `disable`. Each is in `withheld` too, and must not be started. */
  readonly disabled: ReadonlyMap<string, RoutedServer>;
  /** What `disable` and `enable` have recorded, for any project. */
  readonly choices: readonly Choice[];
  /** The entries that are this folder's own, whether or not they can be used. Those of its accounts are not among them. */
  readonly folderServers: readonly FolderServer[];
  /** Whether a fault, or a doubt about the project, may have kept back an account's servers. */
  readonly mayLackAccounts: boolean;
  /** The secrets of every server. */
  readonly secrets: readonly string[];
  /** Servers that are declared and turned on, but may not be started. */
  readonly withheld: readonly Uncovered[];
  /** By name, the file that declares each of those. */
  readonly origins: ReadonlyMap<string, string>;
  /** In order of precedence. A relative one is looked for in the project. */
  readonly skillPaths: readonly string[];
  readonly plugins: readonly Plugin[];
  readonly problems: readonly Problem[];
  /** The repository's servers and settings that need approval, whether or not they have it. */
  readonly repositoryItems: readonly RepositoryItem[];
  /** Whether the user has any rule that assigns accounts to folders, even if none matches this project. */
  readonly hasAccountRules: boolean;
  /** Read at first use, since only the handshake tells which harness a session serves. */
  routerRules(harness: Harness): RouterRules;
  /** Another entry may have the name of one, and be in use. */
  turnedOff(): readonly TurnedOff[];
  /** The files that are broken or lost. Any refusal may be due to one of them. */
  faults(): readonly Problem[];
  /** Records in the cache which servers the harnesses' files declare, for a later process that finds a file broken. */
  saveDeclarations(): void;
  /** Whether the files that it was read from are all unchanged. */
  isCurrent(): boolean;
}
