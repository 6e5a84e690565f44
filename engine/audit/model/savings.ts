// What smaller blocks would have saved. A replay is too noisy for this: a small cut moves every later compaction, and
// where those happen to fall changes the cost by more than the cut does. So each block gets a marginal price instead.
import { EventKind } from "../../harness/transcript-events.ts";
import { type Conversation, Opening } from "./conversations.ts";
import { type History, NO_EVENT } from "./history.ts";
import { PRICES } from "./prices.ts";
import type { Calibration, ReplayModel } from "./replay-model.ts";
import type { Source } from "./sources.ts";
import { sumOf } from "./statistics.ts";

/** A setting that makes blocks smaller. A block of more than `overTokens` shrinks by `(tokens - leftTokens) * part`. */
export interface Limit {
  readonly covers: (source: Source) => boolean;
  readonly overTokens: number;
  readonly leftTokens: number;
  readonly part: number;
  /** The extra calls that each such block causes. */
  readonly followUps: number;
}

export interface Saving {
  /** How many blocks the limit shortens. */
  readonly blocks: number;
  readonly cost: number;
}

/** What a model does about a result that was kept out of its context. No transcript shows this, so it is assumed. */
export interface SpillHabits {
  /** The fraction of the result that the model reads from the file anyway. */
  readonly readBack: number;
  /** The average number of extra calls that it makes to read one such result. */
  readonly followUps: number;
}

export const ASSUMED_HABITS: SpillHabits = { readBack: 0.25, followUps: 0.5 };

const CARD_TOKENS = 400;
const FOLLOW_UP_OUTPUT_TOKENS = 100;
// Tool results of this size or less are not priced, since no advised limit is lower.
const MIN_RESULT_TOKENS = 500;

/** The limit that saves each result over `overTokens` to a file, and leaves a short card in its place. */
export function spilling(covers: Limit["covers"], overTokens: number, habits = ASSUMED_HABITS): Limit {
  return { covers, overTokens, leftTokens: CARD_TOKENS, part: 1 - habits.readBack, followUps: habits.followUps };
}

/** The limit that cuts each result down to `tokens`. */
export function truncating(covers: Limit["covers"], tokens: number): Limit {
  return { ...spilling(covers, tokens), leftTokens: tokens };
}

/**
 * The limit that removes the fraction `part` of whatever a block of this kind has beyond `leftTokens`. It causes no
 * extra calls.
 */
export function trimming(kind: Source["kind"], leftTokens: number, part: number): Limit {
  return { covers: (source) => source.kind === kind, overTokens: leftTokens, leftTokens, part, followUps: 0 };
}

/** Whether the source is the results of a tool that is behind the router, or could be. */
export function isSpillable({ kind, tool }: Source): boolean {
  return kind === "toolResult" && tool?.pattern !== undefined;
}

interface PricedBlock {
  readonly tokens: number;
  /** The total cost of one of its tokens: sending it once, plus the later re-reads or compactions that it caused. */
  readonly tokenCost: number;
  /** What one extra call would have cost at the point where the block entered the context. */
  readonly callCost: number;
}

interface PricedSource {
  readonly source: Source;
  /** Blocks of this size or less are not priced, since no limit would shorten them. */
  readonly minTokens: number;
  readonly blocks: PricedBlock[];
}

function minTokensOf({ kind }: Source): number {
  if (kind === "toolResult") return MIN_RESULT_TOKENS;
  return kind === "startHook" || kind === "skillList" ? 0 : Number.POSITIVE_INFINITY;
}

/** The cost of a conversation's automatic compactions, for each token that they cleared. Undefined if it had none. */
function clearingCost({ compactions }: Conversation, calibration: Calibration): number | undefined {
  const automatic = compactions.filter(({ isManual, before, after }) => !isManual && before > after);
  if (automatic.length === 0) return undefined;
  const cost = sumOf(
    automatic,
    ({ before, after }) =>
      before * PRICES.cacheRead +
      calibration.compactionOutput * PRICES.output +
      Math.max(after - calibration.stillCached, 0) * PRICES.cacheWrite5m,
  );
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
  { events, blocks }: History,
  { steps, firstStep, calls }: Conversation,
  clearing: number | undefined,
  bySource: readonly PricedSource[],
): void {
  // What it costs to re-read one token in all later steps, up to the next compaction.
  let rereads = 0;
  for (let step = firstStep + calls - 1; step >= firstStep; step--) {
    const opensContext = steps.opening[step] !== Opening.None;
    const freshPrice = steps.freshPrice[step] ?? 0;
    const sizeBefore = steps.size[Math.max(step - 1, firstStep)] ?? 0;
    const callCost = sizeBefore * PRICES.cacheRead + FOLLOW_UP_OUTPUT_TOKENS * PRICES.output;
    // A step's new blocks are all those since the previous turn, even if the audit does not cover that turn.
    let event = steps.event[step] ?? NO_EVENT;
    do {
      const blocksEnd = events.blocksEnd[event] ?? 0;
      for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
        const tokens = blocks.tokens[block] ?? 0;
        const priced = bySource[blocks.source[block] ?? 0];
        if (!priced || tokens <= priced.minTokens) continue;
        const isOpeningText = opensContext && priced.source.kind !== "toolResult";
        const laterCost = clearing === undefined ? rereads : clearing + (isOpeningText ? rereads / 2 : 0);
        priced.blocks.push({ tokens, tokenCost: freshPrice + laterCost, callCost });
      }
      event = events.previous[event] ?? NO_EVENT;
    } while (event !== NO_EVENT && (events.kind[event] ?? EventKind.Nothing) < EventKind.Tally);
    const resent = steps.resent[step] ?? 0;
    rereads = opensContext ? 0 : rereads + resent * freshPrice + (1 - resent) * PRICES.cacheRead;
  }
}

function savingUnder(limit: Limit, bySource: readonly PricedSource[]): Saving {
  const { covers, overTokens, leftTokens, part, followUps } = limit;
  let count = 0;
  let cost = 0;
  for (const { source, blocks } of bySource) {
    if (!covers(source)) continue;
    for (const { tokens, tokenCost, callCost } of blocks) {
      if (tokens <= overTokens) continue;
      cost += (tokens - leftTokens) * part * tokenCost - followUps * callCost;
      count++;
    }
  }
  return { blocks: count, cost };
}

/** Prices the blocks once, and returns a function that says what any limit would have saved. */
export function savingsOf({ history, traces, calibration }: ReplayModel): (limit: Limit) => Saving {
  const bySource = history.sources.map(
    (source): PricedSource => ({ source, minTokens: minTokensOf(source), blocks: [] }),
  );
  for (const { conversation } of traces) {
    priceBlocks(history, conversation, clearingCost(conversation, calibration), bySource);
  }
  return (limit) => savingUnder(limit, bySource);
}
