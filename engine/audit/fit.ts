import { type Outcome, replay, type Track } from "./replay.ts";
import type { Study } from "./replay-model.ts";
import { median, quantile, ratio } from "./statistics.ts";

/** How well the replay reproduces what happened. It counts automatic compactions that a call followed. */
export interface Fit {
  readonly actualCompactions: number;
  /** At the baseline window. */
  readonly replayedCompactions: number;
  readonly error: number;
  /** The window that the real compactions point to; null without any. */
  readonly observedWindow: number | null;
  /** With each session at the window that its own compactions point to. */
  readonly asRunCompactions: number;
  readonly asRunError: number;
}

const MAX_ERROR = 0.15;

export function fitOf(study: Study, baseline: Outcome): Fit {
  const { tracks, host } = study;
  // A context overshoots the trigger by its last step, so the smaller sizes lie nearest to it.
  const triggers = new Map<Track, number>();
  let actualCompactions = 0;
  for (const track of tracks) {
    const sizes = track.session.resets.filter(({ isManual }) => !isManual).map(({ before }) => before);
    const lowest = sizes.reduce((least, size) => Math.min(least, size), Number.POSITIVE_INFINITY);
    const trigger = lowest >= track.session.peakContext ? lowest : (quantile(sizes, 0.25) ?? lowest);
    if (sizes.length > 0) triggers.set(track, trigger - 1);
    actualCompactions += sizes.length;
  }
  const asRun = replay(study, { triggerOf: (track) => triggers.get(track) ?? Number.POSITIVE_INFINITY });
  const observed = median([...triggers.values()]);
  const errorOf = ({ autoCompactions }: Outcome): number =>
    ratio(autoCompactions - actualCompactions, Math.max(actualCompactions, 1));
  return {
    actualCompactions,
    replayedCompactions: baseline.autoCompactions,
    error: errorOf(baseline),
    observedWindow: observed === undefined ? null : Math.round((observed + host.reserveTokens) / 1000) * 1000,
    asRunCompactions: asRun.autoCompactions,
    asRunError: errorOf(asRun),
  };
}

/** Whether a replayed count is within 15% of the real one. Small counts may be off by one. */
export function isClose(replayed: number, actual: number): boolean {
  return Math.abs(replayed - actual) <= Math.max(MAX_ERROR * actual, 1);
}
