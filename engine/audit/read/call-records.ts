// A call may be recorded on several lines and, after a fork or a resume, in several files. It must count once.
import { contextOf, EventKind, raiseUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Events, usageAt } from "../model/history.ts";

function setUsage(events: Events, event: number, usage: Usage): void {
  events.input[event] = usage.input;
  events.cacheWrite[event] = usage.cacheWrite;
  events.cacheWrite1h[event] = usage.cacheWrite1h;
  events.cacheRead[event] = usage.cacheRead;
  events.output[event] = usage.output;
  events.size[event] = contextOf(usage);
}

function erase(events: Events, event: number): void {
  events.kind[event] = EventKind.Nothing;
  events.counts[event] = 0;
}

/**
 * Gives every record of a call the largest usage recorded for it. The call counts in the session that made it, or else
 * where it was first seen. A copy in another context stays a turn there, because that context goes on to re-read it.
 */
function merge(events: Events, first: number, records: readonly number[]): void {
  const largest = usageAt(events, first);
  const contexts = new Set<number | undefined>();
  let original: number | undefined;
  for (const event of records) {
    raiseUsage(largest, usageAt(events, event));
    if (contexts.has(events.context[event])) erase(events, event);
    else if (events.isOwn[event]) original ??= event;
    contexts.add(events.context[event]);
  }
  for (const event of records) {
    const usage = event === first ? largest : usageAt(events, event);
    raiseUsage(usage, largest);
    setUsage(events, event, usage);
    if (event !== (original ?? first)) events.counts[event] = 0;
  }
}

/** The scope of the ids that are unique across all transcripts. */
export const EVERYWHERE = 0;

/** Finds the events that record the same call. */
export class CallRecords {
  /** By scope and then by id: the first record of each call. */
  readonly #firstRecords = new Map<number, Map<number, number>>();
  /** By first record: all records of each call that has more than one. */
  readonly #repeated = new Map<number, number[]>();
  /** The first records of the calls that count nowhere, not even in a fork's copy. */
  readonly #dropped = new Set<number>();

  /** `id` is unique within `scope`. With `isDropped`, every record of the call is erased in the end. */
  add(event: number, scope: number, id: number, isDropped: boolean): void {
    let byId = this.#firstRecords.get(scope);
    if (!byId) {
      byId = new Map();
      this.#firstRecords.set(scope, byId);
    }
    const first = byId.get(id);
    if (first === undefined) byId.set(id, event);
    else if (this.#repeated.has(first)) this.#repeated.get(first)?.push(event);
    else this.#repeated.set(first, [first, event]);
    if (isDropped) this.#dropped.add(first ?? event);
  }

  /** For a call that was recorded as a turn, and turns out to have written a compaction's summary. */
  markCompactionCall(events: Events, id: number): void {
    const first = this.#firstRecords.get(EVERYWHERE)?.get(id);
    if (first !== undefined) for (const event of this.#recordsOf(first)) events.kind[event] = EventKind.CompactionCall;
  }

  /** Leaves at most one record of each call counting. */
  deduplicate(events: Events): void {
    for (const first of this.#dropped) for (const event of this.#recordsOf(first)) erase(events, event);
    for (const [first, records] of this.#repeated) if (!this.#dropped.has(first)) merge(events, first, records);
  }

  #recordsOf(first: number): readonly number[] {
    return this.#repeated.get(first) ?? [first];
  }
}
