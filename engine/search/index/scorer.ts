import { type Ask, Ranker } from "../../../wasm/ranker.ts";
import { Chunks } from "../text/chunks.ts";
import { KeyTable } from "./key-table.ts";
import { QueryPlanner } from "./query-planner.ts";
import type { IndexReader } from "./reader.ts";

// Both bounds are checked between queries, so what one query needs comes on top.
const MAX_STORED_BYTES = 16 * 1024 * 1024;
const MAX_PLANS = 32_768;

/** However often a query repeats a word, it is worth less than one plus this. */
const REPEAT_GAIN = 1;

/** Joining is the dearest step for known words, and matters least in a long query, which has other evidence. */
const MAX_JOINS = 4;

/** A plan is three numbers: its address, and the stem keys of the chunk's first and last words (0 for a stop word). */
const PLAN_SIZE = 3;

/** Scores every document for a query. Each chunk is planned once, and its plan stays in the ranker for later queries. */
export class Scorer {
  readonly ranker: Ranker;
  private readonly index: IndexReader;
  private planner: QueryPlanner;
  private chunkNumbers = new KeyTable();
  /** End to end, by the chunk's number. Objects would cost a warm query a third of its time in cache misses. */
  private plans: number[] = [];

  constructor(index: IndexReader) {
    this.index = index;
    this.ranker = new Ranker(index.docCount);
    this.planner = new QueryPlanner(index, this.ranker);
  }

  /** Leaves the scores in `ranker`. */
  score(query: string): void {
    const { ranker } = this;
    // A read that threw has left a chunk with a number but no plan.
    const isTorn = this.plans.length !== this.chunkNumbers.size * PLAN_SIZE;
    if (isTorn || ranker.storedBytes >= MAX_STORED_BYTES || this.chunkNumbers.size >= MAX_PLANS) this.forget();
    ranker.begin();
    for (const ask of this.askChunks(query)) ranker.ask(ask);
    ranker.score(REPEAT_GAIN, this.index.nameCoverBonus);
  }

  /** Asks for each chunk's plan, and returns what the chunks ask for together. */
  private askChunks(query: string): Ask[] {
    const { planner, plans } = this;
    const together: Ask[] = [];
    let count = 0;
    let joins = 0;
    let previousKey = 0;
    let joinable = "";
    for (const chunks = new Chunks(query); chunks.next(); count++) {
      const at = this.planOf(chunks);
      const first = plans[at + 1] as number;
      this.ranker.askPlan(plans[at] as number);
      if (previousKey !== 0 && first !== 0) planner.addPair(together, previousKey, first);
      previousKey = (plans[at + 2] as number) || previousKey;
      if (joins === MAX_JOINS) continue;
      const text = chunks.text();
      if (joinable && (first !== 0 || /^[io]n$/i.test(text))) {
        planner.addJoined(together, joinable + text);
        joins++;
      }
      joinable = first === 0 ? "" : text;
    }
    if (count > 1) planner.addSpacedName(together, query);
    return together;
  }

  private planOf(chunk: Chunks): number {
    const at = this.chunkNumbers.numberOf(chunk.key()) * PLAN_SIZE;
    if (at === this.plans.length) {
      const { asks, keys } = this.planner.planChunk(chunk.text());
      this.plans.push(this.ranker.storePlan(asks), keys[0] ?? 0, keys.at(-1) ?? 0);
    }
    return at;
  }

  private forget(): void {
    this.ranker.dropStored();
    this.planner = new QueryPlanner(this.index, this.ranker);
    this.chunkNumbers = new KeyTable();
    this.plans = [];
  }
}
