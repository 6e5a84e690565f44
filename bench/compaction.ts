import type { Scenario } from "../engine/audit/model/replay.ts";
import type { Calibration, ReplayModel, Trace } from "../engine/audit/model/replay-model.ts";
import { ASSUMED_HABITS, pricedBlocksOf, type Saving, type SpillHabits } from "../engine/audit/model/savings.ts";
import { SPILL_THRESHOLDS, spillableTools, spillSaving } from "../engine/audit/model/spills.ts";
import { ratio } from "../engine/audit/model/statistics.ts";
import { windowAdvice } from "../engine/audit/report/advice.ts";
import { adoptAction, MIN_CALLS, MIN_SAVING } from "../engine/audit/report/suggestion.ts";
import { callsOf, sweepWindows, type WindowReport } from "../engine/audit/report/window.ts";
import { groupBy } from "../engine/base/group.ts";
import type { Action } from "../engine/harness/tuning.ts";

/** Shown for comparison. It is barely more than the card that replaces a result, so it is never recommended. */
const LOWEST_THRESHOLD = 500;
const NOTHING_READ_BACK: SpillHabits = { readBack: 0, followUps: 0 };
const HALF_READ_BACK: SpillHabits = { readBack: 0.5, followUps: 1 };
const REREAD_TOKENS = 20_000;

/** Undefined for those that the audit chooses from. */
type Windows = readonly number[] | undefined;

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
  /** The relative change in total cost, compared with the thresholds in force. */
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

function sweepGroups(model: ReplayModel, windows: Windows, nameOf: (trace: Trace) => string): GroupSweep[] {
  return [...groupBy(model.traces, nameOf)]
    .flatMap(([name, traces]) => {
      const report = sweepWindows({ ...model, traces }, windows);
      return report ? [{ name, calls: callsOf(traces), ...report }] : [];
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
    ["Cache reads at half the price", { cacheReadFactor: 0.5 }],
    ["Cache reads at twice the price", { cacheReadFactor: 2 }],
  ];
}

function sensitivityOf(model: ReplayModel, windows: Windows, plain: WindowReport): Sensitivity[] {
  return assumptions(model.calibration).map(([assumption, assumed]) => {
    const report = sweepWindows(model, windows, assumed);
    const change = report?.sweep.find(({ window }) => window === plain.recommended)?.change ?? null;
    return { assumption, recommended: report?.recommended ?? null, change };
  });
}

/** `cost` is what the calls cost, of which each change is a fraction. */
function sweepSpills(model: ReplayModel, cost: number): Pick<CompactionReport, "spill" | "actions"> {
  const tools = spillableTools(model);
  // A tool with a threshold of its own does not follow `spillOverTokens`.
  const results = pricedBlocksOf(model)((source) => tools.has(source) && !tools.get(source)?.override);
  const sweep = [LOWEST_THRESHOLD, ...SPILL_THRESHOLDS].map((spillOverTokens) => {
    const under = (habits: SpillHabits): Saving => spillSaving(spillOverTokens, results, tools, habits);
    const assumed = under(ASSUMED_HABITS);
    return {
      spillOverTokens,
      spilled: assumed.blocks,
      change: ratio(-assumed.cost, cost),
      changeIfNothingReadBack: ratio(-under(NOTHING_READ_BACK).cost, cost),
      changeIfHalfReadBack: ratio(-under(HALF_READ_BACK).cost, cost),
    };
  });
  const cheapest = sweep.slice(1).reduce((best, row) => (row.change < best.change ? row : best));
  const calls = callsOf(model.traces);
  const recommended = calls >= MIN_CALLS && -cheapest.change >= MIN_SAVING ? cheapest.spillOverTokens : null;
  const spill = { habits: ASSUMED_HABITS, sweep, recommended };
  if (!recommended) return { spill, actions: [] };
  // The threshold applies only to servers behind the router, so directly connected ones must be adopted first.
  const adopt = results.some(({ source }) => !tools.get(source)?.isRouted) ? [adoptAction(model)] : [];
  return { spill, actions: [...adopt, { setting: `"spillOverTokens": ${recommended}`, file: model.router.path }] };
}

/** Sweeps the compaction window over all sessions, by project and by model, and then the spill threshold. */
export function benchCompaction(model: ReplayModel, cost: number, windows: Windows): CompactionReport {
  const window = sweepWindows(model, windows);
  const advice = window ? windowAdvice({ model, window }).filter(({ saving }) => saving >= MIN_SAVING) : [];
  const { spill, actions } = sweepSpills(model, cost);
  return {
    window,
    projects: sweepGroups(model, windows, ({ conversation }) => conversation.context.project),
    models: sweepGroups(model, windows, ({ conversation }) => conversation.model),
    sensitivity: window ? sensitivityOf(model, windows, window) : [],
    spill,
    actions: [...advice.flatMap((it) => it.actions), ...actions],
  };
}
