/**
 * The top-k functions that both kernels export. They expect the memory to start with one non-negative f32 score per
 * document.
 */
export interface HeapKernel {
  clearHeap(heapPtr: number, size: number): void;
  collect(heapPtr: number, size: number, start: number, end: number): void;
  sort(heapPtr: number, size: number): void;
}

export type DocRange = readonly [start: number, end: number];

export interface Scored {
  readonly doc: number;
  readonly score: number;
}

export interface ScoreHeap {
  readonly kernel: HeapKernel;
  /** The address of the heap, which needs 8 bytes per document. */
  readonly heapPtr: number;
  readonly docCount: number;
}

/**
 * Returns the top documents with a score above 0, best first. In a tie the earlier one wins. `within` must be sorted
 * and disjoint.
 */
export function bestOf(heap: ScoreHeap, memory: DataView, limit: number, within: readonly DocRange[]): Scored[] {
  const { kernel, heapPtr, docCount } = heap;
  const size = Math.min(Math.floor(limit), docCount);
  if (!(size > 0)) return [];
  kernel.clearHeap(heapPtr, size);
  for (const [start, end] of within) kernel.collect(heapPtr, size, Math.max(start, 0), Math.min(end, docCount));
  kernel.sort(heapPtr, size);
  const best: Scored[] = [];
  for (let ptr = heapPtr; best.length < size; ptr += 8) {
    const score = memory.getFloat32(ptr + 4, true);
    if (score === 0) break;
    best.push({ doc: ~memory.getInt32(ptr, true), score });
  }
  return best;
}
