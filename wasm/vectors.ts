import { instantiate } from "./kernel.ts";
import { columnSize } from "./ranker.ts";
import { bestOf, type DocRange, type HeapKernel, type Scored, type ScoreHeap } from "./score-heap.ts";

interface Kernel extends HeapKernel {
  readonly memory: WebAssembly.Memory;
  dot(queryPtr: number, rowPtr: number, width: number): number;
  scan(queryPtr: number, rowsPtr: number, scalesPtr: number, width: number, start: number, end: number): void;
}

/** One unit vector per document. Each is its row of `values` times its scale. */
export interface Matrix {
  readonly dimensions: number;
  readonly scales: Float32Array;
  /** Rows of `rowWidth(dimensions)` values, padded with zeros. */
  readonly values: Int8Array;
}

/** With more dimensions, a dot product could overflow 32 bits. */
export const MAX_DIMENSIONS = 16_384;
const QUERY_SCALE = 32_767;
const PAGE_BYTES = 65_536;

export function rowWidth(dimensions: number): number {
  return Math.ceil(dimensions / 16) * 16;
}

/**
 * Computes the cosines between one query and every document. The kernel's memory holds the scores, a heap, the scales,
 * the query and then the rows.
 */
export class VectorScan {
  readonly docCount: number;
  readonly dimensions: number;
  readonly #kernel = instantiate<Kernel>("vectors");
  readonly #heap: ScoreHeap;
  readonly #view: DataView;
  readonly #scales: Float32Array;
  readonly #query: Int16Array;
  readonly #rowsPtr: number;

  constructor({ dimensions, scales, values }: Matrix) {
    const size = columnSize(scales.length);
    const width = rowWidth(dimensions);
    const [heapPtr, scalesPtr, queryPtr] = [size * 4, size * 12, size * 16];
    this.docCount = scales.length;
    this.dimensions = dimensions;
    this.#rowsPtr = queryPtr + width * 2;
    this.#kernel.memory.grow(Math.ceil((this.#rowsPtr + size * width) / PAGE_BYTES));
    const { buffer } = this.#kernel.memory;
    this.#heap = { kernel: this.#kernel, heapPtr, docCount: this.docCount };
    this.#view = new DataView(buffer);
    this.#query = new Int16Array(buffer, queryPtr, width);
    this.#scales = new Float32Array(buffer, scalesPtr, size);
    this.#scales.set(scales.map((scale) => scale / QUERY_SCALE));
    new Int8Array(buffer, this.#rowsPtr).set(values);
  }

  /** Starts a query with a unit vector of `dimensions` values. */
  begin(vector: Float32Array): void {
    for (let at = 0; at < this.dimensions; at++) this.#query[at] = Math.round((vector[at] as number) * QUERY_SCALE);
  }

  cosineOf(doc: number): number {
    const { byteOffset, length: width } = this.#query;
    return this.#kernel.dot(byteOffset, this.#rowsPtr + doc * width, width) * (this.#scales[doc] as number);
  }

  /** The documents with the greatest cosines above 0, best first. */
  top(limit: number, within: readonly DocRange[] = [[0, this.docCount]]): Scored[] {
    const { byteOffset, length: width } = this.#query;
    for (const [start, end] of within) {
      this.#kernel.scan(byteOffset, this.#rowsPtr, this.#scales.byteOffset, width, start, Math.min(end, this.docCount));
    }
    return bestOf(this.#heap, this.#view, limit, within);
  }
}
