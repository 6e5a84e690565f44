// A history holds what the transcripts recorded: events (calls, compactions and notes), and the blocks of text between
// them. Both come by the hundred thousand, so they are kept in columns of typed arrays and named by their index.

import { groupBy } from "../../base/group.ts";
import type { HookNote, SentKind, SentPart, Trigger, Usage } from "../../harness/transcript-events.ts";
import type { Source } from "./sources.ts";
import { median } from "./statistics.ts";

/** Event 0 is a placeholder, so that 0 can end a chain of events and every real event has one before it. */
export const NO_EVENT = 0;

export function newEventColumns(capacity: number) {
  return {
    /** An `EventKind`. */
    kind: new Uint8Array(capacity),
    /** 1 if the event is a call in the audit's period and project. Of several records of one call, only one has a 1. */
    counts: new Uint8Array(capacity),
    /** 1 if the call was made in the session of the file that holds this record. */
    isOwn: new Uint8Array(capacity),
    /** Indexes into `History.contexts` and `History.models`. */
    context: new Int32Array(capacity),
    model: new Int32Array(capacity),
    /** The neighbouring events of the same context. */
    previous: new Int32Array(capacity),
    next: new Int32Array(capacity),
    /** The blocks that lead up to event `e` are those from `blocksEnd[e - 1]` up to `blocksEnd[e]`. */
    blocksEnd: new Int32Array(capacity),
    timeMs: new Float64Array(capacity),
    /** A call's `Usage`. `size` is its whole input: `input + cacheWrite + cacheRead`. */
    input: new Float64Array(capacity),
    cacheWrite: new Float64Array(capacity),
    cacheWrite1h: new Float64Array(capacity),
    cacheRead: new Float64Array(capacity),
    output: new Float64Array(capacity),
    webSearches: new Float64Array(capacity),
    size: new Float64Array(capacity),
  };
}
export type Events = ReturnType<typeof newEventColumns>;

export function newBlockColumns(capacity: number) {
  return {
    /** An index into `History.sources`. */
    source: new Int32Array(capacity),
    tokens: new Int32Array(capacity),
  };
}
export type Blocks = ReturnType<typeof newBlockColumns>;

export function usageAt(events: Events, event: number): Usage {
  const { input, cacheWrite, cacheWrite1h, cacheRead, output, webSearches } = events;
  return {
    input: input[event] ?? 0,
    cacheWrite: cacheWrite[event] ?? 0,
    cacheWrite1h: cacheWrite1h[event] ?? 0,
    cacheRead: cacheRead[event] ?? 0,
    output: output[event] ?? 0,
    webSearches: webSearches[event] ?? 0,
  };
}

export interface Compaction {
  readonly trigger: Trigger;
  /** The size of the context just before the compaction. */
  readonly preTokens: number;
  /** The size of the conversation after the compaction, without the system prompt and tools. */
  readonly postTokens: number;
  /** The usage of the first turn after the compaction, which gives the size of the whole new context. */
  next: Usage | undefined;
}

/** The context window of one agent: a session's own, or a subagent's. */
export interface Context {
  readonly index: number;
  firstEvent: number;
  lastEvent: number;
  project: string;
  /** The harness's id of the session. A subagent has that of the session that started it. */
  sessionId: string;
  isSubagent: boolean;
  /** The model's window if the transcript gives it, or else 0. */
  modelWindow: number;
  /** The latest `ownTotal` that its file has, or 0. */
  ownTotalUsd: number;
  /** What its calls were sent besides the conversation, as far as the transcript says. */
  readonly sent: Record<SentKind, readonly SentPart[]>;
}

export interface HookRun extends HookNote {
  readonly context: Context;
}

/** A model, and the tier at which its calls were sold. The standard tier is "". */
export interface BilledModel {
  readonly name: string;
  readonly tier: string;
}

/** The time that an audit covers: from `sinceMs` up to, but not including, `untilMs`. */
export interface Period {
  readonly sinceMs: number;
  readonly untilMs?: number;
}

export function isInPeriod({ sinceMs, untilMs = Number.POSITIVE_INFINITY }: Period, timeMs: number): boolean {
  return timeMs >= sinceMs && timeMs < untilMs;
}

/**
 * A history also holds records from before the audit's period, since those may still fill a context during the period.
 */
export interface History {
  readonly events: Events;
  /** The number of events, including placeholder event 0. The columns may be longer than this. */
  readonly eventCount: number;
  readonly blocks: Blocks;
  readonly contexts: readonly Context[];
  readonly sources: readonly Source[];
  readonly models: readonly BilledModel[];
  /** Maps a compaction's event to its details. Copies of one compaction in several files share the same object. */
  readonly compactionAt: ReadonlyMap<number, Compaction>;
  /** `compactions` and `startHooks` hold only what is in the audit's period and project, without duplicates. */
  readonly compactions: readonly Compaction[];
  readonly startHooks: readonly HookRun[];
}

export interface StartHook {
  readonly command: string;
  readonly runs: number;
  readonly medianStdoutBytes: number;
  /** The events that ran it, such as `SessionStart:compact`. */
  readonly events: readonly string[];
}

/** Summarises the runs of each SessionStart hook, sorted by output size, largest first. */
export function startHooksOf({ startHooks }: History): StartHook[] {
  return [...groupBy(startHooks, ({ command }) => command)]
    .map(([command, runs]) => ({
      command,
      runs: runs.length,
      medianStdoutBytes: Math.round(median(runs.map(({ stdoutBytes }) => stdoutBytes)) ?? 0),
      events: [...new Set(runs.map(({ event }) => event))].sort(),
    }))
    .sort((a, b) => b.medianStdoutBytes - a.medianStdoutBytes);
}
