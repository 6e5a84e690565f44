// What smaller blocks would have saved. A replay is too noisy for this: a small cut moves every later compaction, and
// where those happen to fall changes the cost by more than the cut does. So each block is priced at the margin.
import type { Shrinking } from "../../wasm/history-walks.ts";
import type { Calibration } from "./calibration.ts";
import type { Limit } from "./limits.ts";
import type { Study } from "./replay-model.ts";
import type { Session } from "./sessions.ts";
import { sumOf } from "./statistics.ts";
import { PRICES } from "./usage.ts";

/** The cost of a session's automatic compactions, for each token that they cleared. Undefined if it had none. */
function clearingCost({ resets }: Session, { compactionOutput, stillCached }: Calibration): number | undefined {
  const automatic = resets.filter(({ isManual, before, after }) => !isManual && before > after);
  if (automatic.length === 0) return undefined;
  const cost = sumOf(
    automatic,
    ({ before, after }) =>
      before * PRICES.cacheRead +
      compactionOutput * PRICES.output +
      Math.max(after - stillCached, 0) * PRICES.cacheWrite5m,
  );
  return cost / sumOf(automatic, ({ before, after }) => before - after);
}

/** Prices the blocks that a setting could make smaller, and gives what any limit would do to them. */
export function shrinkingOf({ walks, tracks, sources, calibration }: Study): (limit: Limit) => Shrinking {
  const priced = walks.price(
    tracks.map(({ session }) => ({ steps: session.steps, clearing: clearingCost(session, calibration) })),
  );
  return (limit) =>
    walks.cut(
      priced,
      Uint8Array.from(sources, (source) => Number(limit.covers(source))),
      limit,
    );
}
