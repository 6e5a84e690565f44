import { instantiate } from "./kernel.ts";
import { bestOf, type DocRange, type HeapKernel, type Scored } from "./score-heap.ts";

export type { DocRange, Scored };

interface Kernel extends HeapKernel {
  readonly memory: WebAssembly.Memory;
  listHeadSize(): number;
  initList(listPtr: number, count: number, sumsPtr: number): void;
  begin(): void;
  ask(listPtr: number, weight: number): void;
  askPlan(planPtr: number): void;
  score(size: number, repeatGain: number, coverBonus: number): void;
}

/** The two totals that are kept for each document: its score, and how much of its name the query covers. */
export type Sum = "score" | "cover";

/** One term of a query: its stored list, and the weight that a document with the maximum impact gains from it. */
export interface Ask {
  readonly listPtr: number;
  readonly weight: number;
}

/** An impact is a term's quantised weight in a document, from 1 up to this. */
export const MAX_IMPACT = 255;

const PAGE_BYTES = 65_536;

/** The bytes of a dense column, which the kernel reads 16 documents at a time. */
export function columnSize(docCount: number): number {
  return Math.ceil(docCount / 16) * 16;
}

/**
 * Drives the ranking kernel. The kernel's memory holds the scores, the name coverage, a heap for the top hits, and then
 * the stored lists and plans.
 */
export class Ranker {
  private readonly kernel = instantiate<Kernel>("ranker");
  private readonly docCount: number;
  private readonly coversPtr: number;
  private readonly heapPtr: number;
  private readonly storePtr: number;
  private freePtr: number;
  private view = new DataView(this.kernel.memory.buffer);
  private bytes = new Uint8Array(this.view.buffer);

  constructor(docCount: number) {
    this.docCount = docCount;
    this.coversPtr = columnSize(docCount) * 4;
    this.heapPtr = this.coversPtr * 2;
    this.storePtr = this.heapPtr + columnSize(docCount) * 8;
    this.freePtr = this.storePtr;
    this.reserve(this.storePtr);
  }

  get storedBytes(): number {
    return this.freePtr - this.storePtr;
  }

  /**
   * Stores a sparse list and returns its address. It must hold at least one posting, each a little-endian u32: `doc *
   * 256 + impact`.
   */
  storePostings(sum: Sum, postings: Uint8Array): number {
    return this.storeList(sum, postings, postings.length / 4);
  }

  /**
   * Stores a dense list and returns its address. It holds `columnSize` impacts of one byte each, with 0 for a document
   * that lacks the term.
   */
  storeColumn(sum: Sum, column: Uint8Array): number {
    return this.storeList(sum, column, 0);
  }

  /** Stores a plan, which is a group of weighted lists that many queries use together, and returns its address. */
  storePlan(asks: readonly Ask[]): number {
    const ptr = this.allocate(4 + asks.length * 8);
    this.view.setUint32(ptr, asks.length, true);
    for (const [at, { listPtr, weight }] of asks.entries()) {
      this.view.setUint32(ptr + 4 + at * 8, listPtr, true);
      this.view.setFloat32(ptr + 8 + at * 8, weight, true);
    }
    return ptr;
  }

  /** Frees every stored list and plan, which makes their addresses invalid, and starts a new query. */
  dropStored(): void {
    this.begin();
    this.freePtr = this.storePtr;
  }

  /** Starts a query. */
  begin(): void {
    this.kernel.begin();
  }

  ask({ listPtr, weight }: Ask): void {
    this.kernel.ask(listPtr, weight);
  }

  askPlan(planPtr: number): void {
    this.kernel.askPlan(planPtr);
  }

  /**
   * Each list asked for since `begin` adds `weight * impact / MAX_IMPACT` to its documents, where `weight` is the
   * greatest asked. For a score, repeats raise that by `n * (1 + repeatGain) / (n + repeatGain)`, where `n` is the sum of
   * the weights over the greatest. Last, each score is multiplied by `1 + coverBonus * min(cover, 1) ** 2`.
   */
  score(repeatGain: number, coverBonus: number): void {
    this.kernel.score(columnSize(this.docCount), repeatGain, coverBonus);
  }

  scoreOf(doc: number): number {
    return this.view.getFloat32(doc * 4, true);
  }

  top(limit: number, within: readonly DocRange[] = [[0, this.docCount]]): Scored[] {
    const { kernel, heapPtr, view, docCount } = this;
    return bestOf({ kernel, heapPtr, docCount }, view, limit, within);
  }

  private storeList(sum: Sum, bytes: Uint8Array, count: number): number {
    const headSize = this.kernel.listHeadSize();
    const ptr = this.allocate(headSize + bytes.length);
    this.kernel.initList(ptr, count, sum === "score" ? 0 : this.coversPtr);
    this.bytes.set(bytes, ptr + headSize);
    return ptr;
  }

  private allocate(size: number): number {
    this.freePtr += size;
    this.reserve(this.freePtr);
    return this.freePtr - size;
  }

  private reserve(endPtr: number): void {
    const missing = endPtr - this.bytes.length;
    if (missing <= 0) return;
    // Growing is slow and untouched pages are free, so take more than is needed.
    this.kernel.memory.grow(Math.ceil(missing / PAGE_BYTES) + 16);
    this.view = new DataView(this.kernel.memory.buffer);
    this.bytes = new Uint8Array(this.view.buffer);
  }
}
