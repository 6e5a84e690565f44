// What the advisers share: what they are given, and what they give back.
import type { Action } from "../../harness/tuning.ts";
import type { Attribution } from "../model/attribution.ts";
import type { ReplayModel } from "../model/replay-model.ts";
import type { PricedBlocks } from "../model/savings.ts";
import type { WindowReport } from "./window.ts";

export interface Findings {
  readonly model: ReplayModel;
  readonly window: WindowReport;
  readonly attribution: Attribution;
  readonly blocksOf: PricedBlocks;
  /** All the input of the calls, and their cost at the prices that the replay uses. */
  readonly processed: number;
  readonly cost: number;
}

/** A change that an adviser has weighed. */
export interface Suggestion {
  readonly kind:
    | "window"
    | "spill"
    | "shell"
    | "read"
    | "cache"
    | "hook"
    | "skills"
    | "tools"
    | "servers"
    | "instructions";
  readonly title: string;
  readonly reason: string;
  /** The fraction of the total cost that this change alone would have saved. */
  readonly saving: number;
  readonly actions: readonly Action[];
  /** What could make the saving smaller, or what the change costs besides money. */
  readonly caveat?: string;
}

/** A change that saves less than this is not worth a person's time. */
export const MIN_SAVING = 0.01;
/** Fewer calls say too little about how a person works. */
export const MIN_CALLS = 20;

export function adoptAction({ format }: ReplayModel): Action {
  return { command: `autorouter adopt --target ${format.name}` };
}
