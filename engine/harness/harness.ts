import type { Project } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import type { Machine } from "../base/machine.ts";
import type { AssetPolicy } from "../capability/asset-rules.ts";
import type { DeclaredServer, Reading, Restrictions } from "../config/declared-server.ts";

export interface HarnessContext {
  readonly machine: Machine;
  readonly project: Project;
  /** Every file is read through this, so that a change to any of them is noticed. */
  readonly files: SourceFiles;
}

export interface Ruling extends Restrictions {
  readonly isOff?: boolean;
  /** `barredBy` stops the server in the harness too. Otherwise it is a rule that only the router cannot honour. */
  readonly isBanned?: boolean;
}

/** What a harness's files say of a server that they need not declare. A private server is one for this project only. */
export type Judge = (name: string, reading: Reading, isPrivate?: boolean) => Ruling;

/** One source in `import`. */
export interface Harness {
  /** Throws if a file that may hold rules cannot be read: without the rules, none of its servers is routed. */
  servers(context: HarnessContext): DeclaredServer[];
  /** For the servers that an adopt moved out of it. Throws as `servers` does. */
  judge?(context: HarnessContext): Judge;
  /** Its own skill folders. A relative one is looked for in the project. */
  skillPaths?(machine: Machine): string[];
  /** What its files say of skills. Throws as `servers` does. */
  skillRules?(context: HarnessContext): AssetPolicy[];
}
