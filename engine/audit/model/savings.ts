// What smaller blocks would have saved. A replay is too noisy for this: a small cut moves every later compaction, and
// where those happen to fall changes the cost by more than the cut does. So each block gets a marginal price instead.
import { EventKind } from "../../harness/transcript-events.ts";
import { type Conversation, freshPriceOf, Opening, type Steps } from "./conversations.ts";
import { type History, NO_EVENT } from "./history.ts";
import type { Rates } from "./listed-prices.ts";
import { type Price, ratesAt } from "./prices.ts";
import type { Calibration, ReplayModel, Trace } from "./replay-model.ts";
import type { Source } from "./sources.ts";
import { sumOf } from "./statistics.ts";

export interface PricedBlock {
  readonly source: Source;
  readonly trace: Trace;
  readonly tokens: number;
  /** The total cost of one of its tokens: sending it once, plus the later re-reads or compactions that it caused. */
  readonly tokenCost: number;
  /** What one extra call would have cost at the point where the block entered the context. */
  readonly callCost: number;
}

/** Gives the blocks of some sources. */
export type PricedBlocks = (covers: (source: Source) => boolean) => PricedBlock[];

/** What a model does about a result that was kept out of its context. No transcript shows this, so it is assumed. */
export interface SpillHabits {
  /** The fraction of the rest of the result that the model reads anyway. */
  readonly readBack: number;
  /** The average number of extra calls that it makes to read one such result. */
  readonly followUps: number;
}

/** A setting that leaves `leftTokens` of each result of more than `overTokens`. */
export interface Limit {
  readonly overTokens: number;
  readonly leftTokens: number;
}

export interface Saving {
  /** How many blocks the limit shortens. */
  readonly blocks: number;
  readonly cost: number;
}

export const ASSUMED_HABITS: SpillHabits = { readBack: 0.1, followUps: 0.2 };

const FOLLOW_UP_OUTPUT_TOKENS = 100;
// Tool results of this size or less are not priced, since no advised limit is lower.
const MIN_RESULT_TOKENS = 500;

/** Blocks of this size or less are not priced, since no advice would shorten them. */
function minTokensOf({ kind }: Source): number {
  if (kind === "toolResult") return MIN_RESULT_TOKENS;
  return kind === "startHook" || kind === "skillList" ? 0 : Number.POSITIVE_INFINITY;
}

const ratesOf = (steps: Steps, step: number): Rates => ratesAt(steps.price[step] as Price, steps.size[step] ?? 0);

/** What a step pays for a token that the step before it had too. */
function rereadPrice(steps: Steps, step: number, rates: Rates): number {
  const resent = steps.resent[step] ?? 0;
  return resent * freshPriceOf(steps, step, rates) + (1 - resent) * rates.cacheRead;
}

/** The cost of a conversation's automatic compactions, for each token that they cleared. Undefined if it had none. */
function clearingCost({ compactions, steps }: Conversation, calibration: Calibration): number | undefined {
  const automatic = compactions.filter(({ isManual, before, after }) => !isManual && before > after);
  if (automatic.length === 0) return undefined;
  const cost = sumOf(automatic, ({ before, after, step }) => {
    const { cacheRead, output } = ratesAt(steps.price[step] as Price, before);
    const rewritten = Math.max(after - calibration.stillCached, 0) * freshPriceOf(steps, step, ratesOf(steps, step));
    return before * cacheRead + calibration.compactionOutput * output + rewritten;
  });
  return cost / sumOf(automatic, ({ before, after }) => before - after);
}

/**
 * Prices the blocks that each step was the first to read.
 *
 * A token is written to the cache once, and re-read until the next compaction. But a conversation that compacts by
 * itself fills up to its window whatever the size of its results. There a smaller result saves compactions instead of
 * re-reads, at `clearing` for each token. Text that opens every context, such as the skill list, also raises the size
 * that each context starts from, and so the average size by half as much: it costs half of its re-reads as well.
 */
function priceBlocks(
  { events, blocks, sources }: History,
  trace: Trace,
  clearing: number | undefined,
  minTokens: Float64Array,
  priced: ReadonlyMap<Source, PricedBlock[]>,
): void {
  const { steps, firstStep, calls } = trace.conversation;
  // What it costs to re-read one token in all later steps, up to the next compaction.
  let rereads = 0;
  for (let step = firstStep + calls - 1; step >= firstStep; step--) {
    const opensContext = steps.opening[step] !== Opening.None;
    const rates = ratesOf(steps, step);
    const sizeBefore = steps.size[Math.max(step - 1, firstStep)] ?? 0;
    const callCost = sizeBefore * rates.cacheRead + FOLLOW_UP_OUTPUT_TOKENS * rates.output;
    // A step's new blocks are all those since the previous turn, even if the audit does not cover that turn.
    let event = steps.event[step] ?? NO_EVENT;
    do {
      const blocksEnd = events.blocksEnd[event] ?? 0;
      for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
        const tokens = blocks.tokens[block] ?? 0;
        const source = sources[blocks.source[block] ?? 0];
        if (!source || tokens <= (minTokens[source.index] ?? 0)) continue;
        const isOpeningText = opensContext && source.kind !== "toolResult";
        const laterCost = clearing === undefined ? rereads : clearing + (isOpeningText ? rereads / 2 : 0);
        priced
          .get(source)
          ?.push({ source, trace, tokens, tokenCost: freshPriceOf(steps, step, rates) + laterCost, callCost });
      }
      event = events.previous[event] ?? NO_EVENT;
    } while (event !== NO_EVENT && (events.kind[event] ?? EventKind.Nothing) < EventKind.Tally);
    rereads = opensContext ? 0 : rereads + rereadPrice(steps, step, rates);
  }
}

/** The blocks that some advice could shorten, each with its price. */
export function pricedBlocksOf({ history, traces, calibration }: ReplayModel): PricedBlocks {
  const minTokens = Float64Array.from(history.sources, minTokensOf);
  const priced = new Map(history.sources.map((source): [Source, PricedBlock[]] => [source, []]));
  for (const trace of traces) {
    priceBlocks(history, trace, clearingCost(trace.conversation, calibration), minTokens, priced);
  }
  return (covers) => ([] as PricedBlock[]).concat(...history.sources.filter(covers).map((it) => priced.get(it) ?? []));
}

/** The cost of one token that is in every call of a conversation, as a tool's definition is. */
export function standingTokenCost({ conversation }: Trace, calibration: Calibration): number {
  const { steps, firstStep, calls, firstCacheRead } = conversation;
  const clearing = clearingCost(conversation, calibration);
  let cost = 0;
  for (let step = firstStep; step < firstStep + calls; step++) {
    const rates = ratesOf(steps, step);
    const reread = rereadPrice(steps, step, rates);
    if (steps.opening[step] === Opening.None) cost += clearing === undefined ? reread : reread / 2;
    else {
      const cached = step === firstStep ? firstCacheRead : calibration.stillCached;
      cost += (cached > 0 ? rates.cacheRead : freshPriceOf(steps, step, rates)) + (clearing ?? 0);
    }
  }
  return cost;
}

/** What a limit would have saved on some results, beyond the limit that `inForce` gives for each today. */
export function savingUnder(
  limit: Limit,
  results: readonly PricedBlock[],
  inForce: (result: PricedBlock) => Limit | undefined,
  { readBack, followUps } = ASSUMED_HABITS,
): Saving {
  let blocks = 0;
  let cost = 0;
  for (const result of results) {
    if (result.tokens <= limit.overTokens) continue;
    const today = inForce(result);
    if (today && today.overTokens <= limit.overTokens) continue;
    const tokens = today && result.tokens > today.overTokens ? today.leftTokens : result.tokens;
    if (tokens <= limit.overTokens) continue;
    cost += (tokens - limit.leftTokens) * (1 - readBack) * result.tokenCost - followUps * result.callCost;
    blocks++;
  }
  return { blocks, cost };
}
