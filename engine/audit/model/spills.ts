// What the router's spill thresholds would save, given those that are in force.
import { matchesGlob } from "../../capability/pattern.ts";
import type { ReplayModel } from "./replay-model.ts";
import { hasServerOf, overrideOf } from "./router-settings.ts";
import { type Limit, type PricedBlock, type Saving, type SpillHabits, savingUnder } from "./savings.ts";
import type { Source } from "./sources.ts";

/** The thresholds that the audit and `bench` may recommend. */
export const SPILL_THRESHOLDS = [1000, 2000, 3000, 5000, 10_000, 20_000];

const CARD_TOKENS = 400;

/** How one tool's results are spilled today. */
export interface Spilling {
  readonly pattern: string;
  /** Whether its server is behind the router now, wherever it was when the tool was called. */
  readonly isRouted: boolean;
  /** The key of `spillOverrides` that decides for it. */
  readonly override: string | undefined;
  readonly inForce: Limit | undefined;
}

const spilling = (overTokens: number): Limit => ({ overTokens, leftTokens: CARD_TOKENS });

/** By the source of their results, the tools that are behind the router or could be, unless their spills are turned off. */
export function spillableTools({ history: { sources }, router }: ReplayModel): Map<Source, Spilling> {
  const tools = new Map<Source, Spilling>();
  const routed = sources.flatMap(({ category, tool }) => (category === "router" && tool?.pattern) || []);
  for (const source of sources) {
    const pattern = source.kind === "toolResult" && source.tool?.pattern;
    if (!pattern) continue;
    const wasRouted = source.category === "router";
    const isRouted = wasRouted || hasServerOf(router, pattern) || routed.some((id) => matchesGlob(pattern, id));
    const [override, tokens = router.config.spillOverTokens] = overrideOf(router, pattern) ?? [];
    if (tokens === 0 || router.config.resultsMode === "off") continue;
    // A result that came through the router whole shows that the default threshold did not apply to it.
    const isKnown = wasRouted ? override !== undefined || router.hasOwnThreshold : isRouted;
    tools.set(source, { pattern, isRouted, override, inForce: isKnown ? spilling(tokens) : undefined });
  }
  return tools;
}

export function spillSaving(
  overTokens: number,
  results: readonly PricedBlock[],
  tools: ReadonlyMap<Source, Spilling>,
  habits?: SpillHabits,
): Saving {
  return savingUnder(spilling(overTokens), results, ({ source }) => tools.get(source)?.inForce, habits);
}
