import { usualSpelling } from "../../harness/folder-keys.ts";
import { type CompactionNote, EventKind, type HookNote, type Usage } from "../../harness/transcript-events.ts";
import type { TranscriptFormat } from "../../harness/transcript-format.ts";
import {
  type BilledModel,
  type Compaction,
  type Context,
  type Events,
  type History,
  isInPeriod,
  NO_EVENT,
  newBlockColumns,
  newEventColumns,
  type Period,
  usageAt,
} from "../model/history.ts";
import { Sources } from "../model/sources.ts";
import { CallRecords } from "./call-records.ts";
import { newClueColumns } from "./reused-ids.ts";
import type { Thread } from "./threads.ts";

/** A note, and where it stands in the history. */
interface Placed<Note> {
  readonly note: Note;
  readonly context: Context;
  readonly event: number;
  /** The note's own time, or else that of the call before it. */
  readonly timeMs: number;
}

const FIRST_CAPACITY = 1024;

function numberIn(numbers: Map<string, number>, name: string): number {
  return numbers.get(name) ?? numbers.set(name, numbers.size).size - 1;
}

/** Copies each column into the longer one of the same name. */
function copyInto<Name extends string, Columns extends Record<Name, Uint8Array | Int32Array | Float64Array>>(
  longer: Columns,
  columns: Columns,
): Columns {
  for (const name of Object.keys(columns) as Name[]) longer[name].set(columns[name]);
  return longer;
}

/**
 * The size of the context before a compaction: the input plus output of the last turn, or the input of a later side
 * call if that is larger.
 */
function sizeBefore({ kind, previous, size, output }: Events, compaction: number): number {
  let largest = 0;
  for (let event = previous[compaction] ?? NO_EVENT; event !== NO_EVENT; event = previous[event] ?? NO_EVENT) {
    const eventKind = kind[event] ?? EventKind.Nothing;
    if (eventKind === EventKind.Compaction) break;
    if (eventKind >= EventKind.Tally) return Math.max(largest, (size[event] ?? 0) + (output[event] ?? 0));
    if (eventKind !== EventKind.Nothing) largest = Math.max(largest, size[event] ?? 0);
  }
  return 0;
}

/** The usage of the first turn after a compaction, unless another compaction comes first. */
function usageAfter(events: Events, compaction: number): Usage | undefined {
  for (let event = events.next[compaction] ?? NO_EVENT; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) {
    const kind = events.kind[event] ?? EventKind.Nothing;
    if (kind === EventKind.Compaction) break;
    if (kind >= EventKind.Tally) return usageAt(events, event);
  }
  return undefined;
}

/** Collects the events of all files. It holds every record, duplicates included, until `finish`. */
export class HistoryBuilder {
  events = newEventColumns(FIRST_CAPACITY);
  clues = newClueColumns(FIRST_CAPACITY);
  eventCount = NO_EVENT + 1;
  blocks = newBlockColumns(FIRST_CAPACITY);
  blockCount = 0;
  readonly period: Period;
  readonly sources: Sources;
  readonly calls = new CallRecords();
  readonly compactions: Placed<CompactionNote>[] = [];
  readonly startHooks: Placed<HookNote>[] = [];
  readonly threads: Thread[] = [];
  /** The ids of the turns that wrote the summaries of compactions. */
  readonly summaryCallIds: number[] = [];
  /** For a spawned agent that has a session id of its own, the id of its parent. */
  readonly parentSessions = new Map<string, string>();
  readonly #contexts: Context[] = [];
  readonly #models: BilledModel[] = [];
  readonly #modelNumbers = new Map<string, number>();
  readonly #threadNumbers = new Map<string, number>();

  constructor(format: TranscriptFormat, period: Period) {
    this.sources = new Sources(format);
    this.period = period;
  }

  /** Makes room for this many more events and blocks, which may replace the columns. */
  reserve(moreEvents: number, moreBlocks: number): void {
    const [events, blocks] = [this.eventCount + moreEvents, this.blockCount + moreBlocks];
    if (events > this.events.kind.length) {
      this.events = copyInto(newEventColumns(2 * events), this.events);
      this.clues = copyInto(newClueColumns(2 * events), this.clues);
    }
    if (blocks > this.blocks.source.length) this.blocks = copyInto(newBlockColumns(2 * blocks), this.blocks);
  }

  newContext(sessionId: string, isSubagent: boolean): Context {
    const index = this.#contexts.length;
    const context = {
      index,
      firstEvent: NO_EVENT,
      lastEvent: NO_EVENT,
      project: "",
      sessionId,
      isSubagent,
      modelWindow: 0,
      ownTotalUsd: 0,
      sent: { tools: [], instructions: [] },
    };
    this.#contexts.push(context);
    return context;
  }

  numberOfModel(name: string, tier = ""): number {
    const number = numberIn(this.#modelNumbers, `${tier}\n${name}`);
    this.#models[number] ??= { name, tier };
    return number;
  }

  numberOfThread(id: string): number {
    return numberIn(this.#threadNumbers, id);
  }

  /** Keeps each call, compaction and hook run once, and leaves out other projects. The builder cannot be used again. */
  finish(hasProject: (project: string) => boolean): History {
    const { events, clues, blocks } = this;
    for (const id of this.summaryCallIds) this.calls.markCompactionCall(events, id);
    this.calls.deduplicate({ events, clues, blocks, sources: this.sources.all, contexts: this.#contexts });
    const threadsById = new Map(this.threads.map((thread) => [thread.id, thread]));
    for (const thread of this.threads) thread.disownCopies(events, threadsById);
    for (const context of this.#contexts) {
      context.sessionId = this.#rootSession(context.sessionId);
      context.project = usualSpelling(context.project);
    }
    for (const { firstEvent } of this.#contexts.filter(({ project }) => !hasProject(project))) {
      for (let event = firstEvent; event !== NO_EVENT; event = events.next[event] ?? NO_EVENT) events.counts[event] = 0;
    }
    const isCovered = ({ timeMs, context }: Placed<unknown>): boolean =>
      isInPeriod(this.period, timeMs) && hasProject(context.project);
    const hooks = new Map(
      this.startHooks
        .filter(isCovered)
        .map(({ note, context, timeMs }) => [note.id || note, { ...note, context, timeMs }]),
    );
    return {
      events,
      eventCount: this.eventCount,
      blocks: this.blocks,
      contexts: this.#contexts,
      sources: this.sources.all,
      models: this.#models,
      ...this.#mergeCompactions(isCovered),
      startHooks: [...hooks.values()],
    };
  }

  /** The session that a person started. A damaged transcript may name a loop of parents. */
  #rootSession(sessionId: string): string {
    const line = new Set([sessionId]);
    for (const id of line) line.add(this.parentSessions.get(id) ?? id);
    return [...line].at(-1) ?? sessionId;
  }

  #mergeCompactions(isCovered: (placed: Placed<unknown>) => boolean): Pick<History, "compactions" | "compactionAt"> {
    const byId = new Map<number, Compaction>();
    const compactionAt = new Map<number, Compaction>();
    const compactions: Compaction[] = [];
    for (const placed of this.compactions) {
      const { note, event } = placed;
      let compaction = byId.get(note.id);
      if (!compaction) {
        const preTokens = note.preTokens || sizeBefore(this.events, event);
        compaction = { trigger: note.trigger, preTokens, postTokens: note.postTokens, next: undefined };
        if (note.id !== 0) byId.set(note.id, compaction);
        if (isCovered(placed)) compactions.push(compaction);
      }
      compaction.next ??= usageAfter(this.events, event);
      compactionAt.set(event, compaction);
    }
    return { compactions, compactionAt };
  }
}
