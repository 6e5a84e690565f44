// A conversation holds the turns of one context that the audit covers (those in its period and project), in the form
// that a replay needs. Each of those turns is called a step.
import { EventKind } from "../../harness/transcript-events.ts";
import type { ModelUse } from "../../harness/tuning.ts";
import { type Context, type Events, type History, NO_EVENT } from "./history.ts";
import type { Rates } from "./listed-prices.ts";
import type { CallPrices, Price } from "./prices.ts";

/** What comes just before a step. */
export enum Opening {
  None,
  /** The start of the conversation, or an automatic compaction. */
  New,
  /** A compaction that a person asked for. */
  Manual,
}

function newStepColumns(capacity: number) {
  return {
    /** The turn's index among the history's events. */
    event: new Int32Array(capacity),
    /** An `Opening`. */
    opening: new Uint8Array(capacity),
    /** The tokens in the turn's context. */
    size: new Float64Array(capacity),
    /**
     * How many tokens the context grew by since the step before. Across a compaction, only the growth up to that
     * compaction.
     */
    growth: new Float64Array(capacity),
    /** The fraction of the earlier context that was not read from the cache, as happens after the cache expires. */
    resent: new Float64Array(capacity),
    /** `resent` as it would have been if the cache had lasted an hour. */
    hourResent: new Float64Array(capacity),
    /** Of the input that was not read from the cache, the fraction that was written to it, and written for an hour. */
    written: new Float64Array(capacity),
    written1h: new Float64Array(capacity),
    price: [] as Price[],
    output: new Float64Array(capacity),
  };
}
export type Steps = ReturnType<typeof newStepColumns>;

/** The average price of a step's input that was not read from the cache. With `hourCache`, all writes last an hour. */
export function freshPriceOf({ written, written1h }: Steps, step: number, rates: Rates, hourCache = false): number {
  const all = written[step] ?? 0;
  const hourly = hourCache ? all : (written1h[step] ?? 0);
  return (1 - all) * rates.input + (all - hourly) * rates.cacheWrite + hourly * rates.cacheWrite1h;
}

/** A compaction between two steps, with the size of the context on each side. */
export interface RecordedCompaction {
  readonly before: number;
  readonly after: number;
  readonly isManual: boolean;
  /** The step after it. */
  readonly step: number;
}

export interface Conversation extends ModelUse {
  readonly context: Context;
  /** The columns that all conversations share. This one's steps are the `calls` rows from `firstStep` on. */
  readonly steps: Steps;
  readonly firstStep: number;
  readonly calls: number;
  /**
   * Whether its first step is the real start of the session. False if a fork's copied turns, uncovered turns or a
   * compaction come before it.
   */
  readonly isFresh: boolean;
  readonly startMs: number;
  readonly firstCacheRead: number;
  readonly compactions: readonly RecordedCompaction[];
}

// The cache is taken to have expired if a call's uncached input is more than this multiple of its growth, plus the
// slack.
const EXPIRY_GROWTH_MULTIPLE = 1.5;
const EXPIRY_SLACK_TOKENS = 4000;
const SHORT_CACHE_MS = 5 * 60_000;
const LONG_CACHE_MS = 60 * 60_000;
// If a harness does not record what triggered a compaction, it is taken as manual when the context was below this
// fraction of the conversation's peak.
const MANUAL_BELOW_PEAK = 0.75;

/** Fills in a step as if no compaction came before it. `previous` is the turn of the step before, if there is one. */
function fillStep(steps: Steps, step: number, events: Events, turn: number, previous: number): void {
  const size = events.size[turn] ?? 0;
  const growth = size - (events.size[previous] ?? 0);
  const added = Math.max(growth, 0);
  const input = events.input[turn] ?? 0;
  const written = events.cacheWrite[turn] ?? 0;
  const fresh = input + written;
  const resent = fresh > EXPIRY_GROWTH_MULTIPLE * added + EXPIRY_SLACK_TOKENS ? (fresh - added) / (size - added) : 0;
  const pauseMs = previous === NO_EVENT ? 0 : (events.timeMs[turn] ?? 0) - (events.timeMs[previous] ?? 0);

  steps.event[step] = turn;
  steps.opening[step] = previous === NO_EVENT ? Opening.New : Opening.None;
  steps.size[step] = size;
  steps.growth[step] = growth;
  steps.resent[step] = resent;
  steps.hourResent[step] = pauseMs >= SHORT_CACHE_MS && pauseMs < LONG_CACHE_MS ? 0 : resent;
  steps.written[step] = fresh > 0 ? written / fresh : 1;
  steps.written1h[step] = fresh > 0 ? (events.cacheWrite1h[turn] ?? 0) / fresh : 0;
  steps.output[step] = events.output[turn] ?? 0;
}

interface Outline {
  readonly endStep: number;
  readonly peakContext: number;
  readonly isFresh: boolean;
  readonly callsByModel: Int32Array;
  /**
   * Maps a step to the compaction event just before it. Of several compactions in a row it keeps the first, which has
   * the size that the context reached.
   */
  readonly compactionBefore: ReadonlyMap<number, number>;
}

/** Fills in the steps of a context, from `firstStep` on. */
function fillSteps({ events, models }: History, context: Context, steps: Steps, firstStep: number): Outline {
  const callsByModel = new Int32Array(models.length);
  const compactionBefore = new Map<number, number>();
  let step = firstStep;
  let previous = NO_EVENT;
  let peakContext = 0;
  let isFresh = true;
  for (let event = context.firstEvent; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) {
    const kind = events.kind[event] ?? EventKind.Nothing;
    if (kind >= EventKind.Tally && events.counts[event]) {
      fillStep(steps, step++, events, event, previous);
      previous = event;
      peakContext = Math.max(peakContext, events.size[event] ?? 0);
      const model = events.model[event] ?? 0;
      callsByModel[model] = (callsByModel[model] ?? 0) + 1;
    } else if (previous === NO_EVENT) isFresh &&= kind < EventKind.Tally && kind !== EventKind.Compaction;
    else if (kind === EventKind.Compaction && !compactionBefore.has(step)) compactionBefore.set(step, event);
  }
  return { endStep: step, peakContext, isFresh, callsByModel, compactionBefore };
}

/** Corrects the steps that follow compactions, and returns those compactions. */
function applyCompactions({ compactionAt }: History, steps: Steps, outline: Outline): RecordedCompaction[] {
  const recorded: RecordedCompaction[] = [];
  for (const [step, event] of outline.compactionBefore) {
    const compaction = compactionAt.get(event);
    if (!compaction || step === outline.endStep) continue;
    const { preTokens: before, trigger } = compaction;
    const isManual =
      trigger === "manual" || (trigger === "unknown" && before < MANUAL_BELOW_PEAK * outline.peakContext);
    recorded.push({ before, after: steps.size[step] ?? 0, isManual, step });
    steps.opening[step] = isManual ? Opening.Manual : Opening.New;
    steps.growth[step] = Math.max(before - (steps.size[step - 1] ?? 0), 0);
    // The step writes a new context to the cache, which is not an expiry.
    steps.resent[step] = 0;
    steps.hourResent[step] = 0;
  }
  return recorded;
}

/** Makes a conversation of each context that has at least one turn that the audit covers. */
export function conversationsOf(history: History, prices: CallPrices): Conversation[] {
  const { events, models } = history;
  const steps = newStepColumns(history.eventCount);
  const conversations: Conversation[] = [];
  let firstStep = 0;
  for (const context of history.contexts) {
    const outline = fillSteps(history, context, steps, firstStep);
    const { endStep, peakContext, isFresh, callsByModel } = outline;
    if (endStep === firstStep) continue;
    for (let step = firstStep; step < endStep; step++) steps.price.push(prices[steps.event[step] ?? NO_EVENT] as Price);
    const firstTurn = steps.event[firstStep] ?? NO_EVENT;
    conversations.push({
      context,
      // The model that made most of its turns.
      model: models[callsByModel.indexOf(callsByModel.reduce((most, calls) => Math.max(most, calls)))]?.name ?? "",
      modelWindow: context.modelWindow,
      peakContext,
      steps,
      firstStep,
      calls: endStep - firstStep,
      isFresh,
      startMs: events.timeMs[firstTurn] ?? 0,
      firstCacheRead: events.cacheRead[firstTurn] ?? 0,
      compactions: applyCompactions(history, steps, outline),
    });
    firstStep = endStep;
  }
  return conversations;
}

/** The context size at the first call of each conversation that a person started. */
export function startingContexts(conversations: readonly Conversation[]): number[] {
  return conversations
    .filter(({ isFresh, context }) => isFresh && !context.isSubagent)
    .map(({ steps, firstStep }) => steps.size[firstStep] ?? 0);
}
