import { replay, type Scenario } from "../engine/audit/model/replay.ts";
import type { Calibration, ReplayModel, Trace } from "../engine/audit/model/replay-model.ts";
import {
  ASSUMED_HABITS,
  isSpillable,
  type Saving,
  type SpillHabits,
  savingsOf,
  spilling,
} from "../engine/audit/model/savings.ts";
import { ratio, sumOf } from "../engine/audit/model/statistics.ts";
import { type Action, adoptAction, spillAction, windowAction } from "../engine/audit/report/advice.ts";
import { sweepWindows, type WindowReport } from "../engine/audit/report/window.ts";
import { groupBy } from "../engine/base/group.ts";

/** Every 20k from 100k to 400k. */
const FINE_WINDOWS = Array.from({ length: 16 }, (_, at) => 100_000 + at * 20_000);
const SPILL_THRESHOLDS = [500, 1000, 2000, 3000, 5000, 10_000, 20_000];
const NOTHING_READ_BACK: SpillHabits = { readBack: 0, followUps: 0 };
const HALF_READ_BACK: SpillHabits = { readBack: 0.5, followUps: 1 };
// Spilling hides results from the model, so it is not recommended for a saving below this.
const MIN_SPILL_SAVING = 0.005;
const REREAD_TOKENS = 20_000;

export interface GroupSweep extends WindowReport {
  readonly name: string;
  readonly calls: number;
}

export interface Sensitivity {
  readonly assumption: string;
  readonly recommended: number | null;
  /** The relative change in cost under this assumption, at the window that the default assumptions recommend. */
  readonly change: number | null;
}

export interface SpillRow {
  readonly spillOverTokens: number;
  readonly spilled: number;
  /** The relative change in total cost, compared with the results as they were recorded. */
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

function sweepGroups(model: ReplayModel, windows: readonly number[], nameOf: (trace: Trace) => string): GroupSweep[] {
  return [...groupBy(model.traces, nameOf)]
    .flatMap(([name, traces]) => {
      const report = sweepWindows({ ...model, traces }, windows);
      return report ? [{ name, calls: sumOf(traces, ({ conversation }) => conversation.calls), ...report }] : [];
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

function sensitivityOf(model: ReplayModel, windows: readonly number[], plain: WindowReport): Sensitivity[] {
  return assumptions(model.calibration).map(([assumption, assumed]) => {
    const report = sweepWindows(model, windows, assumed);
    const change = report?.sweep.find(({ window }) => window === plain.recommended)?.change ?? null;
    return { assumption, recommended: report?.recommended ?? null, change };
  });
}

function sweepSpills(model: ReplayModel): CompactionReport["spill"] {
  const { cost } = replay(model);
  const savingUnder = savingsOf(model);
  const sweep = SPILL_THRESHOLDS.map((spillOverTokens) => {
    const under = (habits: SpillHabits): Saving => savingUnder(spilling(isSpillable, spillOverTokens, habits));
    return {
      spillOverTokens,
      spilled: under(ASSUMED_HABITS).blocks,
      change: ratio(-under(ASSUMED_HABITS).cost, cost),
      changeIfNothingReadBack: ratio(-under(NOTHING_READ_BACK).cost, cost),
      changeIfHalfReadBack: ratio(-under(HALF_READ_BACK).cost, cost),
    };
  });
  const cheapest = sweep.reduce((best, row) => (row.change <= best.change ? row : best));
  const recommended = cheapest.change <= -MIN_SPILL_SAVING ? cheapest.spillOverTokens : null;
  return { habits: ASSUMED_HABITS, sweep, recommended };
}

/** Sweeps the compaction window over all sessions, by project and by model, and then the spill threshold. */
export function benchCompaction(model: ReplayModel, windows: readonly number[] = FINE_WINDOWS): CompactionReport {
  const window = sweepWindows(model, windows);
  const spill = sweepSpills(model);
  const actions: Action[] = [];
  if (window?.recommended && window.recommended !== window.baseline) {
    actions.push(windowAction(model, window.model, window.recommended));
  }
  if (spill.recommended) {
    // The spill threshold applies only to servers behind the router, so directly connected ones must be adopted first.
    if (model.history.sources.some((source) => source.category === "mcp" && isSpillable(source)))
      actions.push(adoptAction(model));
    actions.push(spillAction(model, spill.recommended));
  }
  return {
    window,
    projects: sweepGroups(model, windows, ({ conversation }) => conversation.context.project),
    models: sweepGroups(model, windows, ({ conversation }) => conversation.model),
    sensitivity: window ? sensitivityOf(model, windows, window) : [],
    spill,
    actions,
  };
}
