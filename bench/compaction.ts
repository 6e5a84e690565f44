import { type Action, adoptAction, spillAction, windowAction } from "../engine/audit/actions.ts";
import type { Calibration } from "../engine/audit/calibration.ts";
import { ASSUMED_HABITS, isSpillable, type SpillHabits, spilling } from "../engine/audit/limits.ts";
import { replay, type Scenario, type Track } from "../engine/audit/replay.ts";
import type { Study } from "../engine/audit/replay-model.ts";
import { shrinkingOf } from "../engine/audit/savings.ts";
import { groupBy, ratio, sumOf } from "../engine/audit/statistics.ts";
import { sweepWindows, type WindowReport } from "../engine/audit/window.ts";
import type { Shrinking } from "../wasm/history-walks.ts";

/** Every 20k from 100k to 400k. */
const FINE_WINDOWS = Array.from({ length: 16 }, (_, at) => 100_000 + at * 20_000);
const SPILL_THRESHOLDS = [500, 1000, 2000, 3000, 5000, 10_000, 20_000];
const NOTHING_READ_BACK: SpillHabits = { readBack: 0, followUps: 0 };
const HALF_READ_BACK: SpillHabits = { readBack: 0.5, followUps: 1 };
// Spilling hides results from the model, which a smaller saving is not worth.
const MIN_SPILL_SAVING = 0.005;
const REREAD_TOKENS = 20_000;

export interface GroupSweep extends WindowReport {
  readonly name: string;
  readonly calls: number;
}

export interface Sensitivity {
  readonly assumption: string;
  readonly recommended: number | null;
  /** What the window that is recommended under the plain assumptions changes under this one. */
  readonly change: number | null;
}

export interface SpillRow {
  readonly spillOverTokens: number;
  readonly spilled: number;
  /** In cost, against the results as they were recorded. */
  readonly change: number;
  readonly changeIfNothingReadBack: number;
  readonly changeIfHalfReadBack: number;
}

export interface CompactionReport {
  readonly window: WindowReport | null;
  readonly projects: readonly GroupSweep[];
  readonly models: readonly GroupSweep[];
  readonly sensitivity: readonly Sensitivity[];
  readonly spill: {
    readonly habits: SpillHabits;
    readonly sweep: readonly SpillRow[];
    readonly recommended: number | null;
  };
  readonly actions: readonly Action[];
}

function sweepGroups(study: Study, windows: readonly number[], nameOf: (track: Track) => string): GroupSweep[] {
  return [...groupBy(study.tracks, nameOf)]
    .flatMap(([name, tracks]) => {
      const report = sweepWindows({ ...study, tracks }, windows);
      return report ? [{ name, calls: sumOf(tracks, ({ session }) => session.calls), ...report }] : [];
    })
    .sort((a, b) => b.calls - a.calls);
}

function assumptions(calibration: Calibration): [string, Scenario][] {
  const { summary, keptFraction, compactionOutput } = calibration;
  const changed = (change: Partial<Calibration>): Scenario => ({ calibration: { ...calibration, ...change } });
  return [
    ["Summaries half as long", changed({ summary: summary / 2, compactionOutput: compactionOutput / 2 })],
    ["Summaries twice as long", changed({ summary: summary * 2, compactionOutput: compactionOutput * 2 })],
    ["A tenth more context is kept", changed({ keptFraction: keptFraction + 0.1 })],
    ["20k is re-read after a compaction", changed({ summary: summary + REREAD_TOKENS })],
    ["A compaction empties the cache", changed({ stillCached: 0 })],
    ["Cache reads at half the price", { cacheReadPrice: 0.05 }],
    ["Cache reads at twice the price", { cacheReadPrice: 0.2 }],
  ];
}

function sensitivityOf(study: Study, windows: readonly number[], plain: WindowReport): Sensitivity[] {
  return assumptions(study.calibration).map(([assumption, assumed]) => {
    const report = sweepWindows(study, windows, assumed);
    const change = report?.sweep.find(({ window }) => window === plain.recommended)?.change ?? null;
    return { assumption, recommended: report?.recommended ?? null, change };
  });
}

function sweepSpills(study: Study): CompactionReport["spill"] {
  const { cost } = replay(study);
  const shrinkUnder = shrinkingOf(study);
  const sweep = SPILL_THRESHOLDS.map((spillOverTokens) => {
    const under = (habits: SpillHabits): Shrinking => shrinkUnder(spilling(isSpillable, spillOverTokens, habits));
    return {
      spillOverTokens,
      spilled: under(ASSUMED_HABITS).blocks,
      change: ratio(-under(ASSUMED_HABITS).saved, cost),
      changeIfNothingReadBack: ratio(-under(NOTHING_READ_BACK).saved, cost),
      changeIfHalfReadBack: ratio(-under(HALF_READ_BACK).saved, cost),
    };
  });
  const cheapest = sweep.reduce((best, row) => (row.change <= best.change ? row : best));
  const recommended = cheapest.change <= -MIN_SPILL_SAVING ? cheapest.spillOverTokens : null;
  return { habits: ASSUMED_HABITS, sweep, recommended };
}

/** Sweeps the compaction window over all sessions, by project and by model, and then the spill threshold. */
export function benchCompaction(study: Study, windows: readonly number[] = FINE_WINDOWS): CompactionReport {
  const window = sweepWindows(study, windows);
  const spill = sweepSpills(study);
  const actions: Action[] = [];
  if (window?.recommended && window.recommended !== window.baseline) {
    actions.push(windowAction(study, window.model, window.recommended));
  }
  if (spill.recommended) {
    // A threshold of ours does nothing for a server that is still the harness's own.
    if (study.sources.some((source) => source.category === "mcp" && isSpillable(source)))
      actions.push(adoptAction(study));
    actions.push(spillAction(study, spill.recommended));
  }
  return {
    window,
    projects: sweepGroups(study, windows, ({ session }) => session.project),
    models: sweepGroups(study, windows, ({ session }) => session.model),
    sensitivity: window ? sensitivityOf(study, windows, window) : [],
    spill,
    actions,
  };
}
