// Prepares a history for replay: estimates what a compaction does, and when each conversation would compact under
// today's settings.
import { contextOf, EventKind } from "../../harness/transcript-events.ts";
import type { HarnessSettings, TokenSetting } from "../../harness/tuning.ts";
import type { TunableFormat } from "../formats.ts";
import { type Conversation, startingContexts } from "./conversations.ts";
import type { Compaction, History } from "./history.ts";
import type { RouterSettings } from "./router-settings.ts";
import { median, quantile } from "./statistics.ts";

/** A model of compaction: a context of x tokens shrinks to `startup + summary + keptFraction * x`. */
export interface Calibration {
  readonly startup: number;
  readonly summary: number;
  readonly keptFraction: number;
  /** The output tokens of the call that writes the summary. */
  readonly compactionOutput: number;
  /** How many tokens the first call after a compaction still reads from the cache. */
  readonly stillCached: number;
}

/** A recorded conversation to replay, with the context sizes at which its harness compacts it. */
export interface Trace {
  readonly conversation: Conversation;
  /** The settings of its project today, and the compaction window among them that applies to its model. */
  readonly settings: HarnessSettings;
  readonly windowSetting: TokenSetting;
  /** Whether its project's folder is on this machine, so that all its settings are known. */
  readonly isHere: boolean;
  /** The window that it would run with today. */
  readonly window: number;
  /** The context size above which it compacts under today's settings. */
  readonly trigger: number;
  /** No setting can raise the trigger above this. */
  readonly maxTrigger: number;
  /** Added to the size after a compaction, since projects differ in how much they start with. */
  readonly offset: number;
}

export type ProjectSettings = Pick<Trace, "settings" | "isHere">;

export interface ReplayModel {
  readonly history: History;
  readonly traces: readonly Trace[];
  readonly calibration: Calibration;
  readonly format: TunableFormat;
  readonly router: RouterSettings;
}

/** The defaults for any parameter that the history has no data for. */
const ASSUMED = { startup: 25_000, summary: 22_000, keptFraction: 0, compactionOutput: 15_000 };
const MAX_KEPT_FRACTION = 0.3;

/** The size of the whole context after each compaction. One that no call followed is left out. */
export function sizesAfter(compactions: readonly Compaction[]): number[] {
  return compactions.flatMap(({ next }) => (next ? [contextOf(next)] : []));
}

function compactionOutputs({ events: { kind, counts, output } }: History): number[] {
  const outputs: number[] = [];
  const nextFrom = (event: number): number => kind.indexOf(EventKind.CompactionCall, event);
  for (let call = nextFrom(0); call >= 0; call = nextFrom(call + 1)) if (counts[call]) outputs.push(output[call] ?? 0);
  return outputs;
}

/**
 * Estimates the calibration from the recorded compactions. `startup`, `summary` and the kept tokens are capped, so that
 * together they do not exceed the median context after a compaction.
 */
function calibrate(history: History, conversations: readonly Conversation[]): Calibration {
  const { compactions } = history;
  const followed = compactions.filter(({ next }) => next);
  const before = median(followed.map(({ preTokens }) => preTokens));
  const after = median(sizesAfter(followed)) ?? Number.POSITIVE_INFINITY;
  const startup = Math.min(quantile(startingContexts(conversations), 0.25) ?? ASSUMED.startup, after);
  const summaries = compactions.map(({ postTokens }) => postTokens).filter((tokens) => tokens > 0);
  const summary = Math.min(median(summaries) ?? ASSUMED.summary, after - startup);
  return {
    startup,
    summary,
    keptFraction: before ? Math.min((after - startup - summary) / before, MAX_KEPT_FRACTION) : ASSUMED.keptFraction,
    compactionOutput: median(compactionOutputs(history)) ?? ASSUMED.compactionOutput,
    // A compaction leaves the system prompt and tools as they were, so the cache still has them.
    stillCached: median(followed.map(({ next }) => next?.cacheRead ?? 0)) ?? startup,
  };
}

/** How much larger a conversation's own compactions came out than the calibration predicts. */
function offsetOf({ compactions }: Conversation, { startup, summary, keptFraction }: Calibration): number {
  return median(compactions.map(({ before, after }) => after - (startup + summary + keptFraction * before))) ?? 0;
}

export function replayModelOf(
  history: History,
  conversations: readonly Conversation[],
  format: TunableFormat,
  settingsIn: (project: string) => ProjectSettings,
  router: RouterSettings,
): ReplayModel {
  const calibration = calibrate(history, conversations);
  const traces = conversations.map((conversation): Trace => {
    const { settings, isHere } = settingsIn(conversation.context.project);
    const windowSetting = settings.windowOf(conversation.model);
    const { usual, largest } = format.windowsOf(conversation);
    const isOff = settings.compactionOn.length > 0;
    const window = isOff ? largest : Math.min(windowSetting.tokens ?? usual, largest);
    return {
      conversation,
      settings,
      isHere,
      windowSetting,
      window,
      trigger: window - format.reserveTokens,
      maxTrigger: largest - format.reserveTokens,
      offset: offsetOf(conversation, calibration),
    };
  });
  return { history, traces, calibration, format, router };
}
