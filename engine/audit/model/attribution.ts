// Splits the input that was processed among its sources. Each block is charged once for every later call that re-reads
// it, until the next compaction.
import { EventKind, TextKind } from "../../harness/transcript-events.ts";
import { type Context, type History, NO_EVENT } from "./history.ts";
import { isModelOutput, type Source } from "./sources.ts";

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
}

/** The input that no block accounts for. docs/audit.md explains each category. */
type Rest = Record<"startup" | "carried" | "unexplained" | "sideCalls", number>;

/** The tokens in `bySource` and in `rest` add up to all the input that was processed. */
export interface Attribution {
  readonly bySource: readonly Charge[];
  readonly rest: Readonly<Rest>;
}

/** What the forward walk finds out about each event, for the backward walk. */
interface Weights {
  /**
   * The fraction of each earlier block that a turn is charged for: 0 if the audit does not count the turn, and usually
   * 1 if it does.
   */
  readonly reread: Float64Array;
  /** The thinking of the previous turn, which joins the context just before this one. */
  readonly thinking: Float64Array;
  /** 1 if the audit counts the last turn before this event. */
  readonly followsCounted: Uint8Array;
}

/** The totals of a `Charge`, each as an array indexed by source. */
type Sums = Record<Exclude<keyof Charge, "source">, Float64Array>;

/** Walks a context forward: weighs each turn, and adds to `rest` the input that its blocks do not explain. */
function weigh(
  { events, blocks }: History,
  context: Context,
  isOutput: Uint8Array,
  weights: Weights,
  rest: Rest,
): void {
  // The estimated size of all blocks since the last compaction.
  let live = 0;
  // `startup` is the input that no block explains at the first turn. `carried` is the further unexplained input at the
  // first turn after the latest compaction. A value of -1 means that the next turn sets it.
  let startup = -1;
  let carried = 0;
  // The latest turn's output tokens minus its visible blocks, which leaves its thinking.
  let hidden = 0;
  let turnCounts = 0;
  for (let event = context.firstEvent; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) {
    const blocksEnd = events.blocksEnd[event] ?? 0;
    for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
      const tokens = blocks.tokens[block] ?? 0;
      live += tokens;
      if (isOutput[blocks.source[block] ?? 0]) hidden -= tokens;
    }
    weights.followsCounted[event] = turnCounts;
    const kind = events.kind[event] ?? EventKind.Nothing;
    const size = events.size[event] ?? 0;
    if (kind >= EventKind.Tally) {
      turnCounts = events.counts[event] ?? 0;
      const thinking = Math.max(hidden, 0);
      weights.thinking[event] = thinking;
      live += thinking;
      hidden = events.output[event] ?? 0;
      // If the estimates come to more than the turn really read, they are scaled down to it.
      weights.reread[event] = turnCounts * Math.min(size / Math.max(live, 1), 1);

      const residual = Math.max(size - live, 0);
      if (startup < 0) startup = residual;
      const excess = Math.max(residual - startup, 0);
      if (carried < 0) carried = excess;
      rest.startup += turnCounts * (residual - excess);
      rest.carried += turnCounts * Math.min(excess, carried);
      rest.unexplained += turnCounts * Math.max(excess - carried, 0);
    } else if (kind === EventKind.Compaction) {
      live = 0;
      hidden = 0;
      carried = -1;
    } else if (events.counts[event]) rest.sideCalls += size;
  }
}

/** Walks a context backward, so that the re-reads after each block are already summed when the block is reached. */
function charge({ events, blocks }: History, context: Context, weights: Weights, sums: Sums): void {
  let rereads = 0;
  for (let event = context.lastEvent; event !== NO_EVENT; event = events.previous[event] ?? NO_EVENT) {
    rereads = events.kind[event] === EventKind.Compaction ? 0 : rereads + (weights.reread[event] ?? 0);
    sums.charged[TextKind.thinking] = (sums.charged[TextKind.thinking] ?? 0) + rereads * (weights.thinking[event] ?? 0);
    const isCovered = weights.followsCounted[event] ?? 0;
    const blocksEnd = events.blocksEnd[event] ?? 0;
    for (let block = events.blocksEnd[event - 1] ?? 0; block < blocksEnd; block++) {
      const source = blocks.source[block] ?? 0;
      const tokens = blocks.tokens[block] ?? 0;
      sums.charged[source] = (sums.charged[source] ?? 0) + rereads * tokens;
      sums.blocks[source] = (sums.blocks[source] ?? 0) + isCovered;
      sums.blockTokens[source] = (sums.blockTokens[source] ?? 0) + isCovered * tokens;
    }
  }
}

export function attribute(history: History): Attribution {
  const { contexts, sources, eventCount } = history;
  const isOutput = Uint8Array.from(sources, (source) => Number(isModelOutput(source)));
  const weights = {
    reread: new Float64Array(eventCount),
    thinking: new Float64Array(eventCount),
    followsCounted: new Uint8Array(eventCount),
  };
  const sums = {
    blocks: new Float64Array(sources.length),
    blockTokens: new Float64Array(sources.length),
    charged: new Float64Array(sources.length),
  };
  const rest = { startup: 0, carried: 0, unexplained: 0, sideCalls: 0 };
  for (const context of contexts) {
    weigh(history, context, isOutput, weights, rest);
    charge(history, context, weights, sums);
  }
  const bySource = sources.map((source, at) => ({
    source,
    blocks: sums.blocks[at] ?? 0,
    blockTokens: sums.blockTokens[at] ?? 0,
    charged: sums.charged[at] ?? 0,
  }));
  return { bySource, rest };
}
