// A call may be recorded on several lines and, after a fork or a resume, in several files. It must count once.
import { CallFlag, contextOf, EventKind, raiseUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Events, usageAt } from "../model/history.ts";
import { type Evidence, hasFlag, splitByCall } from "./reused-ids.ts";

export function setUsage(events: Events, event: number, usage: Usage): void {
  events.input[event] = usage.input;
  events.cacheWrite[event] = usage.cacheWrite;
  events.cacheWrite1h[event] = usage.cacheWrite1h;
  events.cacheRead[event] = usage.cacheRead;
  events.output[event] = usage.output;
  events.webSearches[event] = usage.webSearches ?? 0;
  events.size[event] = contextOf(usage);
}

export function erase(events: Events, event: number): void {
  events.kind[event] = EventKind.Nothing;
  events.counts[event] = 0;
}

/**
 * Gives every record of a call the largest usage recorded for it, or that of its `LastPass` record. The call is counted
 * in the session that made it, or else where it was first seen. A copy in another context remains an uncounted turn
 * there, because that context goes on to re-read it.
 */
function merge({ events, clues }: Evidence, records: readonly number[]): void {
  const [first = 0] = records;
  const lastPass = records.find((event) => hasFlag(clues, event, CallFlag.LastPass));
  const usage = usageAt(events, lastPass ?? first);
  const contexts = new Set<number | undefined>();
  let original: number | undefined;
  for (const event of records) {
    if (lastPass === undefined) raiseUsage(usage, usageAt(events, event));
    else events.model[event] = events.model[lastPass] ?? 0;
    if (contexts.has(events.context[event])) erase(events, event);
    else if (events.isOwn[event]) original ??= event;
    contexts.add(events.context[event]);
  }
  for (const event of records) {
    setUsage(events, event, usage);
    if (event !== (original ?? first)) events.counts[event] = 0;
  }
}

/** Finds the events that record the same call. */
export class CallRecords {
  /** The first record with each id. */
  readonly #firstRecords = new Map<number, number>();
  /** All records of each id that has more than one, keyed by the first. */
  readonly #repeated = new Map<number, number[]>();

  add(event: number, id: number): void {
    const first = this.#firstRecords.get(id);
    if (first === undefined) this.#firstRecords.set(id, event);
    else if (this.#repeated.has(first)) this.#repeated.get(first)?.push(event);
    else this.#repeated.set(first, [first, event]);
  }

  /** Reclassifies a call that was recorded as a turn, but turns out to have written a compaction's summary. */
  markCompactionCall(events: Events, id: number): void {
    const first = this.#firstRecords.get(id);
    if (first === undefined) return;
    for (const event of this.#repeated.get(first) ?? [first]) events.kind[event] = EventKind.CompactionCall;
  }

  /** Merges the records of each call, so that it is counted at most once. */
  deduplicate(evidence: Evidence): void {
    for (const [first, records] of this.#repeated) {
      if (!hasFlag(evidence.clues, first, CallFlag.IdMayRepeat)) merge(evidence, records);
      else for (const ofCall of splitByCall(evidence, records)) merge(evidence, ofCall);
    }
  }
}
