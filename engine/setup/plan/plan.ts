import type { Problem } from "../../base/errors.ts";
import type { Listing } from "../../capability/listing.ts";
import type { Capability } from "../../capability/types.ts";
import type { Failure } from "../../catalog/listing-store.ts";
import type { Footprint } from "../../processes/process-table.ts";
import type { RoutedServer } from "../../workspace/types.ts";
import type { Change, FileEdit } from "./change.ts";
import type { KeepEntry } from "./keep-list.ts";

/** Why something stays where it is. `message` completes "skip NAME: …". */
export interface Refusal extends Problem {
  readonly isUnreachable?: true;
  /** It cannot be checked while it is disabled, which says nothing against its being behind the router. */
  readonly isDisabled?: true;
}

/** One line of a plan. */
export interface Step {
  readonly action: "move" | "route" | "hide" | "register" | "update" | "write" | "remove" | "restore" | "skip";
  readonly kind: "server" | "skill" | "plugin" | "router" | "primer" | "rule" | "file" | "secret";
  readonly name: string;
  /** Set if the step applies to one project only. */
  readonly project?: string;
  readonly reason?: string;
  readonly fix?: string;
  readonly isUnreachable?: true;
}

export interface Plan {
  readonly steps: readonly Step[];
  /** Ordered so that no server is lost if the run stops after any one of them. */
  readonly edits: readonly FileEdit[];
  /** Names to add to the keep list. */
  readonly keepEntries?: readonly KeepEntry[];
  readonly notes?: readonly Problem[];
  /** Set if it only supplies the router's allow rules, to the command that does so. */
  readonly supplement?: "init" | "project";
  /** Set if the launcher has to be written, which may be so with no edit at all. */
  readonly writesLauncher?: boolean;
}

export const NO_PLAN: Plan = { steps: [], edits: [] };

export type Health =
  | { readonly failure: Failure }
  | {
      readonly failure?: undefined;
      readonly listing: Listing;
      readonly tools: readonly Capability[];
      readonly footprint?: Footprint;
      /** It has a sign-in, and we have no grant for it. */
      readonly mayNeedLogin?: boolean;
    };

/** What a planner is told besides the files: the health of servers, and which skills the catalog has. */
export interface Findings {
  /** Undefined for a server that has not been checked. */
  healthOf(server: RoutedServer): Health | undefined;
  /** Whether the catalog offers the skill in this file. */
  offers(skillPath: string): boolean;
}

export function skip(subject: Pick<Step, "kind" | "name" | "project">, { message, fix, isUnreachable }: Refusal): Step {
  return { action: "skip", ...subject, reason: message, fix, isUnreachable };
}

export function editOf(path: string, role: FileEdit["role"], ...changes: Change[]): FileEdit {
  return { path, role, changes };
}

/**
 * Merges plans, with one edit for each file. Our own files come first, so we gain a server before a harness loses it.
 */
export function combined(plans: readonly Plan[]): Plan {
  const byPath = new Map<string, FileEdit & { changes: Change[] }>();
  for (const edit of plans.flatMap(({ edits }) => edits)) {
    const changes = byPath.get(edit.path)?.changes ?? [];
    for (const change of edit.changes) changes.push(change);
    byPath.set(edit.path, { ...edit, changes });
  }
  const rank = ({ role }: FileEdit): number => (role === "config" ? 0 : role === "state" ? 1 : 2);
  return {
    steps: plans.flatMap(({ steps }) => steps),
    edits: [...byPath.values()].sort((a, b) => rank(a) - rank(b)),
    writesLauncher: plans.some(({ writesLauncher }) => writesLauncher),
    keepEntries: plans.flatMap(({ keepEntries = [] }) => keepEntries),
    notes: [...new Map(plans.flatMap(({ notes = [] }) => notes).map((note) => [note.message, note])).values()],
  };
}
