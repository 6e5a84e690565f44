// Some relays give every answer the same id. This tells apart the calls that share an id, while the lines of one call
// and their copies in other files stay together.
import { groupBy } from "../../base/group.ts";
import { CallFlag, narrowId } from "../../harness/transcript-events.ts";
import { type Blocks, type Context, type Events, NO_EVENT } from "../model/history.ts";
import { isModelOutput, type Source } from "../model/sources.ts";

/** What `Recorder.describeCall` was told of each event. */
export function newClueColumns(capacity: number) {
  return { flags: new Uint8Array(capacity), request: new Float64Array(capacity), line: new Float64Array(capacity) };
}
export type Clues = ReturnType<typeof newClueColumns>;

export function hasFlag({ flags }: Clues, event: number, flag: CallFlag): boolean {
  return ((flags[event] ?? 0) & flag) !== 0;
}

export interface Evidence {
  readonly events: Events;
  readonly clues: Clues;
  readonly blocks: Blocks;
  readonly sources: readonly Source[];
  readonly contexts: readonly Context[];
}

/** Disjoint sets of events. */
class Partition {
  readonly #parents = new Map<number, number>();

  rootOf(event: number): number {
    let root = event;
    for (let up = this.#parents.get(root); up !== undefined; up = this.#parents.get(root)) root = up;
    if (root !== event) this.#parents.set(event, root);
    return root;
  }

  areJoined(a: number, b: number): boolean {
    return this.rootOf(a) === this.rootOf(b);
  }

  join(a: number, b: number): void {
    const [rootA, rootB] = [this.rootOf(a), this.rootOf(b)];
    if (rootA !== rootB) this.#parents.set(Math.max(rootA, rootB), Math.min(rootA, rootB));
  }
}

/** The values that a record shares with its copies. A fork may give the lines new ids, but it keeps their times. */
function marksOf({ events, clues }: Evidence, event: number): number[] {
  const size = events.size[event] ?? 0;
  const request = clues.request[event] ?? 0;
  if (request !== 0) return [narrowId(request, size)];
  return [clues.line[event] ?? 0, narrowId(events.timeMs[event] ?? 0, size)].filter((mark) => mark !== 0);
}

/** What the model was given between two events of a context. It is "prompt" only if no tool result came as well. */
function inputBetween({ events, blocks, sources }: Evidence, from: number, to: number): "none" | "prompt" | "other" {
  let input: "none" | "prompt" | "other" = "none";
  for (let event = to; event > from; event = events.previous[event] ?? NO_EVENT) {
    for (let block = events.blocksEnd[event - 1] ?? 0; block < (events.blocksEnd[event] ?? 0); block++) {
      const source = sources[blocks.source[block] ?? 0];
      if (!source || isModelOutput(source)) continue;
      if (source.kind === "toolResult") return "other";
      if (input !== "prompt") input = source.kind === "prompt" ? "prompt" : "other";
    }
  }
  return input;
}

/**
 * Whether two successive records of a context are of different calls. Tools run while an answer is still being written,
 * so their results also fall between the lines of one call. But a new call reads a context of another size.
 */
function startsNewCall(evidence: Evidence, earlier: number, later: number): boolean {
  const { events, clues } = evidence;
  const hasRequests = clues.request[earlier] !== 0 && clues.request[later] !== 0;
  if (hasRequests && clues.request[earlier] !== clues.request[later]) return true;
  const input = inputBetween(evidence, earlier, later);
  if (input === "prompt") return true;
  if (events.size[earlier] === events.size[later]) return false;
  const hasEnded = hasFlag(clues, earlier, CallFlag.Ended);
  if (input === "other") return hasEnded || !hasRequests;
  return hasEnded && !hasRequests && !hasFlag(clues, later, CallFlag.LastPass);
}

/** Some providers give the size of the input only at the end of an answer, and 0 or an estimate before. */
function mayBeEarlyLine({ events, clues }: Evidence, earlier: number, later: number): boolean {
  if (hasFlag(clues, earlier, CallFlag.Ended) || clues.request[earlier] !== clues.request[later]) return false;
  return events.size[earlier] === 0 || hasFlag(clues, later, CallFlag.Ended);
}

/** Whether the id stands in two sessions for records that are no copies of each other. */
function isSharedBySessions(
  { events, clues, contexts }: Evidence,
  records: readonly number[],
  calls: Partition,
): boolean {
  const [first = NO_EVENT] = records;
  const sessionOf = (event: number): string | undefined => contexts[events.context[event] ?? 0]?.sessionId;
  const isSameRequest = (event: number): boolean =>
    clues.request[event] !== 0 && clues.request[event] === clues.request[first];
  const ofFirstSession = records.filter((event) => sessionOf(event) === sessionOf(first));
  const known = new Set(ofFirstSession.map((event) => calls.rootOf(event)));
  return records.some((event) => !known.has(calls.rootOf(event)) && !isSameRequest(event));
}

/** Groups the records of one id by call. They are all one call, unless they show that the id was used again. */
export function splitByCall(evidence: Evidence, records: readonly number[]): Iterable<readonly number[]> {
  const { events, clues } = evidence;
  const [first = NO_EVENT] = records;
  const isLikeFirst = (event: number): boolean =>
    clues.request[event] === clues.request[first] && events.size[event] === events.size[first];
  // The usual case: one request, written on several lines.
  if (clues.request[first] !== 0 && records.every(isLikeFirst)) return [records];

  const calls = new Partition();
  const byMark = new Map<number, number>();
  const latestByContext = new Map<number | undefined, number>();
  const breaks: [number, number][] = [];
  for (const event of records) {
    for (const mark of marksOf(evidence, event)) {
      calls.join(byMark.get(mark) ?? event, event);
      byMark.set(mark, event);
    }
    const earlier = latestByContext.get(events.context[event]);
    latestByContext.set(events.context[event], event);
    if (earlier === undefined || calls.areJoined(earlier, event)) continue;
    if (!startsNewCall(evidence, earlier, event)) calls.join(earlier, event);
    else if (!mayBeEarlyLine(evidence, earlier, event)) breaks.push([earlier, event]);
  }
  const isReused =
    breaks.some(([earlier, later]) => !calls.areJoined(earlier, later)) || isSharedBySessions(evidence, records, calls);
  return isReused ? groupBy(records, (event) => calls.rootOf(event)).values() : [records];
}
