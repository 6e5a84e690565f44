// Splits the input that was processed among its sources. Each block is charged once for every later call that re-reads
// it, until the next compaction.
import { EventKind, TextKind } from "../../harness/transcript-events.ts";
import { type Context, type History, NO_EVENT } from "./history.ts";
import { type CallPrices, freshInputCost, type Price, ratesAt } from "./prices.ts";
import { isModelOutput, type Source } from "./sources.ts";
import { ratio } from "./statistics.ts";

/** The blocks that one source added to contexts, and the input tokens that re-reading them took. */
export interface Charge {
  readonly source: Source;
  /**
   * The number and total size of its blocks. A block is included if the turn before it is one that the audit covers.
   */
  readonly blocks: number;
  readonly blockTokens: number;
  /** The tokens of its blocks, summed over every call that read them. */
  readonly charged: number;
  /** What that input cost in US dollars, in the calls that have a price. */
  readonly usd: number;
}

/** The input that no block accounts for. docs/audit.md explains each category. */
type Rest = Record<"startup" | "carried" | "unexplained" | "sideCalls", { charged: number; usd: number }>;

/** The tokens in `bySource` and in `rest` add up to all the input that was processed. */
export interface Attribution {
  readonly bySource: readonly Charge[];
  readonly rest: Readonly<Rest>;
}

/** What is found out about each call that the audit counts. Any other event has zeros. */
function newWeights(eventCount: number) {
  return {
    /** The fraction of each earlier block that a turn is charged for, which is usually 1. */
    reread: new Float64Array(eventCount),
    /** The tokens that a turn is the first to read. */
    added: new Float64Array(eventCount),
    /** The dollars that a call pays for each of those, and for each of its other tokens. */
    newUsd: new Float64Array(eventCount),
    oldUsd: new Float64Array(eventCount),
    /** The thinking of the previous turn, which joins the context just before this one. Also for an uncounted turn. */
    thinking: new Float64Array(eventCount),
    /** The call's tokens in each category of `Rest`. */
    startup: new Float64Array(eventCount),
    carried: new Float64Array(eventCount),
    unexplained: new Float64Array(eventCount),
    sideCalls: new Float64Array(eventCount),
    /** For any event, 1 if the audit counts the last turn before it. */
    followsCounted: new Uint8Array(eventCount),
  };
}
type Weights = ReturnType<typeof newWeights>;

/** The totals of a `Charge`, each as an array indexed by source. */
type Sums = Record<Exclude<keyof Charge, "source">, Float64Array>;

/** Walks a context forward: weighs each turn, and finds the input that its blocks do not explain. */
function weigh({ events, blocks }: History, context: Context, isOutput: Uint8Array, weights: Weights): void {
  // The size of all blocks since the last compaction, and of those since the last turn.
  let live = 0;
  let added = 0;
  // `startup` is the input that no block explains at the first turn. `carried` is the further unexplained input at the
  // first turn after the latest compaction. A value of -1 means that the next turn sets it.
  let startup = -1;
  let carried = 0;
  // The latest turn's output tokens minus its visible blocks, which leaves its thinking.
  let hidden = 0;
  let lastSize = 0;
  let turnCounts = 0;
  for (let event = context.firstEvent; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) {
    const blocksEnd = events.blocksEnd[event] ?? 0;
    for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
      const tokens = blocks.tokens[block] ?? 0;
      added += tokens;
      if (isOutput[blocks.source[block] ?? 0]) hidden -= tokens;
    }
    weights.followsCounted[event] = turnCounts;
    const kind = events.kind[event] ?? EventKind.Nothing;
    const size = events.size[event] ?? 0;
    if (kind >= EventKind.Tally) {
      turnCounts = events.counts[event] ?? 0;
      // Thinking stayed in the context only as far as the context grew.
      const thinking = Math.max(Math.min(hidden, size - lastSize - added), 0);
      weights.thinking[event] = thinking;
      added += thinking;
      live += added;
      if (startup < 0) startup = Math.max(size - live, 0);
      // Every turn reads the system prompt and tools. If the blocks do not fit beside those, they are scaled down.
      const ofStartup = Math.min(startup, size);
      const excess = Math.max(size - ofStartup - live, 0);
      if (carried < 0) carried = excess;
      const reread = turnCounts * Math.min((size - ofStartup) / Math.max(live, 1), 1);
      weights.reread[event] = reread;
      weights.added[event] = reread * added;
      weights.startup[event] = turnCounts * ofStartup;
      weights.carried[event] = turnCounts * Math.min(excess, carried);
      weights.unexplained[event] = turnCounts * Math.max(excess - carried, 0);
      hidden = events.output[event] ?? 0;
      lastSize = size;
      added = 0;
    } else if (kind === EventKind.Compaction) {
      live = 0;
      added = 0;
      hidden = 0;
      carried = -1;
    } else weights.sideCalls[event] = (events.counts[event] ?? 0) * size;
  }
}

/**
 * Splits a call's dollars between its new tokens and the others. The cache holds the start of a context, so the new
 * tokens are the first to be uncached.
 */
function priceInput({ events }: History, call: number, price: Price, weights: Weights): void {
  const size = events.size[call] ?? 0;
  const rates = ratesAt(price, size);
  const cached = events.cacheRead[call] ?? 0;
  const added = weights.added[call] ?? 0;
  const freshUsd = freshInputCost(
    rates,
    events.input[call] ?? 0,
    events.cacheWrite[call] ?? 0,
    events.cacheWrite1h[call] ?? 0,
  );
  const addedFresh = Math.min(added, size - cached);
  const ofNew = ratio(freshUsd, size - cached) * addedFresh + (added - addedFresh) * rates.cacheRead;
  weights.newUsd[call] = ratio(ofNew, added);
  weights.oldUsd[call] = ratio(freshUsd + cached * rates.cacheRead - ofNew, size - added);
}

/** Walks a context backward, so that the re-reads after each block are already summed when the block is reached. */
function charge({ events, blocks }: History, context: Context, weights: Weights, sums: Sums): void {
  let rereads = 0;
  // The dollars for one token of a block that stands here, and for re-reading one in all the turns from here on.
  let usdEach = 0;
  let laterUsd = 0;
  for (let event = context.lastEvent; event !== NO_EVENT; event = events.previous[event] ?? NO_EVENT) {
    const kind = events.kind[event] ?? EventKind.Nothing;
    if (kind === EventKind.Compaction) {
      rereads = 0;
      usdEach = 0;
      laterUsd = 0;
    } else if (kind >= EventKind.Tally) {
      const reread = weights.reread[event] ?? 0;
      rereads += reread;
      usdEach = reread * (weights.newUsd[event] ?? 0) + laterUsd;
      laterUsd += reread * (weights.oldUsd[event] ?? 0);
      const thinking = weights.thinking[event] ?? 0;
      sums.charged[TextKind.thinking] = (sums.charged[TextKind.thinking] ?? 0) + rereads * thinking;
      sums.usd[TextKind.thinking] = (sums.usd[TextKind.thinking] ?? 0) + usdEach * thinking;
    }
    const isCovered = weights.followsCounted[event] ?? 0;
    const blocksEnd = events.blocksEnd[event] ?? 0;
    for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
      const source = blocks.source[block] ?? 0;
      const tokens = blocks.tokens[block] ?? 0;
      sums.charged[source] = (sums.charged[source] ?? 0) + rereads * tokens;
      sums.usd[source] = (sums.usd[source] ?? 0) + usdEach * tokens;
      sums.blocks[source] = (sums.blocks[source] ?? 0) + isCovered;
      sums.blockTokens[source] = (sums.blockTokens[source] ?? 0) + isCovered * tokens;
    }
  }
}

function restOf(tokens: Float64Array, usdEach: Float64Array): Rest[keyof Rest] {
  let charged = 0;
  let usd = 0;
  for (let call = 0; call < tokens.length; call++) {
    charged += tokens[call] ?? 0;
    usd += (tokens[call] ?? 0) * (usdEach[call] ?? 0);
  }
  return { charged, usd };
}

export function attribute(history: History, prices: CallPrices): Attribution {
  const { contexts, sources, eventCount } = history;
  const isOutput = Uint8Array.from(sources, (source) => Number(isModelOutput(source)));
  const weights = newWeights(eventCount);
  const sums = {
    blocks: new Float64Array(sources.length),
    blockTokens: new Float64Array(sources.length),
    charged: new Float64Array(sources.length),
    usd: new Float64Array(sources.length),
  };
  for (const context of contexts) weigh(history, context, isOutput, weights);
  prices.forEach((price, call) => {
    if (price.isKnown) priceInput(history, call, price, weights);
  });
  for (const context of contexts) charge(history, context, weights, sums);
  const bySource = sources.map((source, at) => ({
    source,
    blocks: sums.blocks[at] ?? 0,
    blockTokens: sums.blockTokens[at] ?? 0,
    charged: sums.charged[at] ?? 0,
    usd: sums.usd[at] ?? 0,
  }));
  const rest = (category: keyof Rest): Rest[keyof Rest] => restOf(weights[category], weights.oldUsd);
  return {
    bySource,
    rest: {
      startup: rest("startup"),
      carried: rest("carried"),
      unexplained: rest("unexplained"),
      sideCalls: rest("sideCalls"),
    },
  };
}
