import { promises as fs } from "node:fs";
import { RouterError } from "../base/errors.ts";
import { MIB } from "../base/files/read.ts";
import { parseExact, stringifyExact } from "../base/formats/exact-json.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { UnparsedResult } from "../base/formats/unparsed-result.ts";
import { notice } from "../base/notice.ts";
import { clip, oneLine } from "../base/text.ts";
import type { FilterOutcome, FilterRequest } from "./filter.ts";
import { pageBlocks, pageChars } from "./pages.ts";
import { parseReading, type Reading } from "./reading.ts";
import { endOf, type Saved } from "./saved.ts";
import { SessionFolder } from "./session-folder.ts";
import type { SpillOutcome, SpillRequest } from "./spill.ts";
import { type ToolResult, textBlock } from "./tool-result.ts";

export const LIMITS = {
  diskBytes: 2048 * MIB,
  /** For results that could not be written. */
  memoryBytes: 256 * MIB,
  results: 10_000,
  filterSec: 20,
};

/** The engine declares these jobs and the worker pool runs them. Aborting one ends its thread. */
export interface ResultJobs {
  spill(request: SpillRequest): Promise<SpillOutcome>;
  filter(request: FilterRequest, signal: AbortSignal): Promise<FilterOutcome>;
}

type SpillRule = Pick<SpillRequest, "label" | "name" | "thresholdTokens" | "mode">;

interface Entry {
  readonly saved: Saved;
  readonly thresholdTokens: number;
}

/** One session's large results. */
export class ResultStore {
  readonly #folder: SessionFolder;
  readonly #jobs: ResultJobs;
  readonly #limits: typeof LIMITS;
  /** By handle, oldest first. */
  readonly #entries = new Map<string, Entry>();

  constructor(root: () => string, jobs: ResultJobs, limits = LIMITS) {
    this.#folder = new SessionFolder(root);
    this.#jobs = jobs;
    this.#limits = limits;
  }

  /** The result itself if it is within the threshold, else its card. */
  async present(raw: JsonObject | UnparsedResult, rule: SpillRule): Promise<ToolResult> {
    const result = raw instanceof UnparsedResult ? raw.bytes : stringifyExact(raw);
    const { resultText, saved } = await this.#jobs.spill({ ...rule, result, destination: this.#folder.destination() });
    await this.#keep(saved, rule.thresholdTokens);
    return parseExact(resultText) as ToolResult;
  }

  /** Answers a call on `result:HANDLE`: a page, or what a filter finds. */
  async read(handle: string, args: JsonObject, signal?: AbortSignal): Promise<ToolResult> {
    const entry = this.#entries.get(handle);
    if (!entry) {
      const message = `There is no result:${clip(oneLine(handle), 40)}. Saved results last for one session, and the oldest make room for new ones.`;
      throw new RouterError("unknown-id", message, { fix: "Make the call again." });
    }
    const reading = parseReading(args);
    const { warning } = entry.saved;
    const caution = warning ? [textBlock(notice(`Server's warning: ${JSON.stringify(warning)}`))] : [];
    const limit = pageChars(entry.thresholdTokens, reading.limit);
    const blocks = reading.filter
      ? await this.#filter(entry, reading.filter, limit, signal)
      : page(entry.saved, reading.offset, limit);
    return { content: [...caution, ...blocks], isError: false };
  }

  close(): void {
    this.#entries.clear();
    this.#folder.close();
  }

  async #filter(
    entry: Entry,
    filter: NonNullable<Reading["filter"]>,
    limit: number,
    signal?: AbortSignal,
  ): Promise<JsonObject[]> {
    const { filterSec } = this.#limits;
    const deadline = AbortSignal.timeout(filterSec * 1000);
    const request = { ...filter, saved: entry.saved, inlineChars: limit, destination: this.#folder.destination() };
    const { summary, output } = await this.#jobs
      .filter(request, signal ? AbortSignal.any([signal, deadline]) : deadline)
      .catch((error) => {
        if (!deadline.aborted) throw error;
        throw new RouterError("timeout", `${filter.kind} was stopped after ${filterSec} s.`, { fix: "Simplify it." });
      });
    const heading = textBlock(notice(summary));
    if (typeof output === "string") return output ? [heading, textBlock(output)] : [heading];
    await this.#keep([output], entry.thresholdTokens);
    return [heading, ...pageBlocks(output, 0, limit)];
  }

  /** Makes room by dropping the oldest results, never the new ones. */
  async #keep(added: readonly Saved[], thresholdTokens: number): Promise<void> {
    if (added.length === 0) return;
    const older = [...this.#entries.values()].map(({ saved }) => saved);
    const room = { disk: this.#limits.diskBytes, memory: this.#limits.memoryBytes };
    const removals: Promise<void>[] = [];
    for (const [rank, saved] of [...older, ...added].reverse().entries()) {
      const medium = "path" in saved.place ? "disk" : "memory";
      room[medium] -= endOf(saved).byte;
      if (rank < added.length || (room[medium] >= 0 && rank < this.#limits.results)) continue;
      this.#entries.delete(saved.handle);
      if ("path" in saved.place) removals.push(fs.rm(saved.place.path, { force: true }));
    }
    for (const saved of added) this.#entries.set(saved.handle, { saved, thresholdTokens });
    await Promise.allSettled(removals);
  }
}

function page(saved: Saved, offset: number, limit: number): JsonObject[] {
  const total = endOf(saved).char;
  if (offset > total)
    throw new RouterError("usage", `offset ${offset} is past the end: result:${saved.handle} has ${total} characters.`);
  return pageBlocks(saved, offset, limit);
}
