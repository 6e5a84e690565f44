// A `Tally` has no id. It is repeated, it may stand beside a `Turn` of the same call, and a fork or a spawned agent
// begins with copies of its parent's. This works out which tallies of a thread are calls that the thread made.
import {
  CallFlag,
  contextOf,
  narrowId,
  noUsage,
  type ThreadNote,
  type Usage,
} from "../../harness/transcript-events.ts";
import { type Events, NO_EVENT, usageAt } from "../model/history.ts";
import { erase, setUsage } from "./call-records.ts";
import { type Clues, hasFlag } from "./reused-ids.ts";

/** A parent's history is copied within milliseconds, while a call to a model takes longer than this. */
const MAX_COPY_GAP_MS = 1000;

const COUNTS = ["input", "cacheWrite", "cacheRead", "output"] as const;

/** A record that may be a copy from the parent. */
interface Candidate {
  readonly event: number;
  readonly id: number;
  /** Whether its time, or that of its turn, says that it was copied. */
  readonly seemsCopied: boolean;
}

/** Equal for the turn and the tally of one call. */
function inputKey({ size, cacheRead }: Events, event: number): number {
  return narrowId((size[event] ?? 0) + 1, cacheRead[event] ?? 0);
}

/** What one file recorded of a thread. Its events must be given in order. */
export class Thread {
  readonly id: string;
  /** Whether the current turn began before the thread did. Undefined if the file does not say. */
  isTurnInherited: boolean | undefined;
  readonly #isFork: boolean;
  readonly #startMs: number;
  #parentId: string;
  /** When each tally, and each turn that came from an ancestor, was first written here. Keyed by id. */
  readonly #writtenMs = new Map<number, number>();
  readonly #turnInputs = new Set<number>();
  readonly #candidates: Candidate[] = [];
  #lastTally = NO_EVENT;
  #total: Usage = noUsage();
  /** The time of the latest record in the burst of copies that may open the file. */
  #burstEndMs: number;

  constructor({ id, parentId, isFork, timeMs }: ThreadNote) {
    this.id = id;
    this.#parentId = parentId;
    this.#isFork = isFork;
    this.#startMs = timeMs;
    this.#burstEndMs = timeMs;
  }

  /** The heading of another thread in this one's file was copied with that thread's history. */
  addCopiedHeading({ id }: ThreadNote): void {
    if (id !== this.id) this.#parentId ||= id;
  }

  addTurn(events: Events, event: number, id: number): void {
    const input = inputKey(events, event);
    this.#turnInputs.add(input);
    if (this.#lastTally !== NO_EVENT && inputKey(events, this.#lastTally) === input) erase(events, this.#lastTally);
    const timeMs = events.timeMs[event] ?? 0;
    // A copy that kept its time can stand for the original, since its id keeps it from counting twice.
    if (events.isOwn[event] || this.#parentId === "" || timeMs < this.#startMs) return;
    this.#writtenMs.set(id, timeMs);
    this.#addCandidate(events, event, id);
  }

  /** Returns false for a tally that repeats an earlier tally or turn. */
  addTally(events: Events, clues: Clues, event: number, id: number): boolean {
    const total = clues.request[event];
    if (this.#writtenMs.has(id)) return false;
    this.#writtenMs.set(id, events.timeMs[event] ?? 0);
    if (total !== 0 && total === clues.request[this.#lastTally]) return false;
    this.#lastTally = event;
    const usage = usageAt(events, event);
    if (hasFlag(clues, event, CallFlag.RunningTotal)) setUsage(events, event, this.#advanceTo(usage));
    else for (const count of COUNTS) this.#total[count] += usage[count];
    if (this.#turnInputs.has(inputKey(events, event))) return false;
    this.#addCandidate(events, event, id);
    return true;
  }

  /**
   * Stops the copies from the parent from counting. They remain turns, because the thread goes on to re-read them. A
   * parent that was deleted, or is too old to have been read, leaves only the times to go by.
   */
  disownCopies(events: Events, threads: ReadonlyMap<string, Thread>): void {
    const parent = threads.get(this.#parentId);
    for (const { event, id, seemsCopied } of this.#candidates) {
      if (parent ? this.#isCopyFrom(parent, id, seemsCopied) : seemsCopied) events.counts[event] = 0;
    }
  }

  /** A child's own call can reach the same total as one of its parent's, so the match alone is not enough. */
  #isCopyFrom(parent: Thread, id: number, seemsCopied: boolean): boolean {
    const writtenMs = parent.#writtenMs.get(id);
    return writtenMs !== undefined && (seemsCopied || (this.#isFork && writtenMs <= this.#startMs));
  }

  #addCandidate(events: Events, event: number, id: number): void {
    if (this.#parentId === "") return;
    const timeMs = events.timeMs[event] ?? 0;
    const isInBurst = timeMs < this.#burstEndMs + MAX_COPY_GAP_MS;
    if (isInBurst) this.#burstEndMs = Math.max(this.#burstEndMs, timeMs);
    this.#candidates.push({ event, id, seemsCopied: this.isTurnInherited ?? isInBurst });
  }

  /** Returns what a running total has grown by. One that has fallen was started again. */
  #advanceTo(total: Usage): Usage {
    const before = contextOf(total) < contextOf(this.#total) ? noUsage() : this.#total;
    const growth = noUsage();
    for (const count of COUNTS) growth[count] = Math.max(total[count] - before[count], 0);
    this.#total = total;
    return growth;
  }
}
