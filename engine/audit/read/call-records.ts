// A call may be recorded on several lines and, after a fork or a resume, in several files. It must count once.
import { contextOf, EventKind, raiseUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Events, usageAt } from "../model/history.ts";

function setUsage(events: Events, event: number, usage: Usage): void {
  events.input[event] = usage.input;
  events.cacheWrite[event] = usage.cacheWrite;
  events.cacheWrite1h[event] = usage.cacheWrite1h;
  events.cacheRead[event] = usage.cacheRead;
  events.output[event] = usage.output;
  events.webSearches[event] = usage.webSearches ?? 0;
  events.size[event] = contextOf(usage);
}

function erase(events: Events, event: number): void {
  events.kind[event] = EventKind.Nothing;
  events.counts[event] = 0;
}

/**
 * Gives every record of a call the largest usage recorded for it. The call is counted in the session that made it, or
 * else where it was first seen. A copy in another context remains an uncounted turn there, because that context goes on
 * to re-read it.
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
  /** The first record of each call, keyed by scope and then by id. */
  readonly #firstRecords = new Map<number, Map<number, number>>();
  /** All records of each call that has more than one, keyed by its first record. */
  readonly #repeated = new Map<number, number[]>();
  /** The first record of each call that is to be erased everywhere, including its copies in forks. */
  readonly #dropped = new Set<number>();

  /**
   * Registers a record of a call. `id` is unique within `scope`. With `isDropped`, `deduplicate` erases every record of
   * that call.
   */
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

  /** Reclassifies a call that was recorded as a turn, but turns out to have written a compaction's summary. */
  markCompactionCall(events: Events, id: number): void {
    const first = this.#firstRecords.get(EVERYWHERE)?.get(id);
    if (first !== undefined) for (const event of this.#recordsOf(first)) events.kind[event] = EventKind.CompactionCall;
  }

  /** Merges the records of each call, so that it is counted at most once. */
  deduplicate(events: Events): void {
    for (const first of this.#dropped) for (const event of this.#recordsOf(first)) erase(events, event);
    for (const [first, records] of this.#repeated) if (!this.#dropped.has(first)) merge(events, first, records);
  }

  #recordsOf(first: number): readonly number[] {
    return this.#repeated.get(first) ?? [first];
  }
}
