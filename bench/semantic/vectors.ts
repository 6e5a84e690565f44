import { unitVector } from "../../engine/search/embedding/vector.ts";
import { Random } from "../generated/random.ts";

/** The largest weight with which each of two other vectors is blended into a real one. */
const STRAY = 0.6;

/**
 * Returns `count` realistically distributed vectors: first `real` itself, then blends of three real ones. Embedding
 * that many texts would take a quarter of an hour, and random vectors have no meaningful nearest neighbours.
 */
export function variationsOf(real: readonly Float32Array[], count: number): Float32Array[] {
  const random = new Random(1);
  return Array.from({ length: count }, (_, at) => {
    if (at < real.length) return real[at] as Float32Array;
    const [own, first, second] = [random.pick(real), random.pick(real), random.pick(real)];
    const [a, b] = [random.next() * STRAY, random.next() * STRAY];
    return unitVector(
      own.map((value, n) => value + a * (first[n] as number) + b * (second[n] as number)),
    ) as Float32Array;
  });
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

/** The documents with the `limit` highest scores, best first. An insertion sort is quick here, since few are kept. */
export function bestDocs(count: number, limit: number, scoreOf: (doc: number) => number): number[] {
  const best: { doc: number; score: number }[] = [];
  let floor = Number.NEGATIVE_INFINITY;
  for (let doc = 0; doc < count; doc++) {
    const score = scoreOf(doc);
    if (score <= floor) continue;
    best.splice(best.findLastIndex((one) => one.score >= score) + 1, 0, { doc, score });
    if (best.length > limit) best.pop();
    if (best.length === limit) floor = best.at(-1)?.score ?? floor;
  }
  return best.map(({ doc }) => doc);
}

/** The true nearest neighbours, from a floating-point scan. Recall is measured against these. */
export function exactTop(vectors: readonly Float32Array[], query: Float32Array, limit: number): number[] {
  return bestDocs(vectors.length, limit, (doc) => dot(vectors[doc] as Float32Array, query));
}

export function recall(truths: readonly number[][], found: readonly number[][]): number {
  return truths.flatMap((truth, at) => truth.filter((doc) => found[at]?.includes(doc))).length / truths.flat().length;
}
