import { digest } from "../../engine/base/digest.ts";
import { Graph, type GraphLibrary } from "../../engine/search/embedding/graph.ts";
import { matrixOf, quantize } from "../../engine/search/embedding/vector.ts";
import { SHORTLIST } from "../../engine/search/fusion.ts";
import { type Matrix, rowWidth, VectorScan } from "../../wasm/vectors.ts";
import { median } from "../finding.ts";
import { bestDocs, exactTop, recall } from "./vectors.ts";

export interface Contender {
  readonly name: string;
  readonly ms: number;
  readonly recall: number;
}

type Nearest = (query: Float32Array) => number[];

const TOP = 30;

/** The same 8-bit rows, scanned by a plain loop over typed arrays. */
function typeScriptScan({ dimensions, scales, values }: Matrix): Nearest {
  const width = rowWidth(dimensions);
  return (query) => {
    const own = quantize(query).values;
    return bestDocs(scales.length, TOP, (doc) => {
      let sum = 0;
      for (let at = 0, from = doc * width; at < dimensions; at++, from++)
        sum += (own[at] as number) * (values[from] as number);
      return sum * (scales[doc] as number);
    });
  };
}

function wasmScan(scan: VectorScan): Nearest {
  return (query) => {
    scan.begin(query);
    return scan.top(TOP).map(({ doc }) => doc);
  };
}

function race(
  contenders: Record<string, Nearest>,
  vectors: readonly Float32Array[],
  queries: readonly Float32Array[],
): Contender[] {
  const truths = queries.map((query) => exactTop(vectors, query, TOP));
  return Object.entries(contenders).map(([name, nearest]) => {
    const found = queries.map(nearest);
    const times = queries.map((query) => {
      const start = performance.now();
      nearest(query);
      return performance.now() - start;
    });
    return { name, ms: median(times), recall: recall(truths, found) };
  });
}

export function raceScans(vectors: readonly Float32Array[], queries: readonly Float32Array[]): Contender[] {
  const matrix = matrixOf(vectors.map(quantize));
  return race(
    { "WASM scan": wasmScan(new VectorScan(matrix)), "TypeScript scan": typeScriptScan(matrix) },
    vectors,
    queries,
  );
}

/**
 * Compares the HNSW graph with the full scan. As in a real search, the graph gives a shortlist, which the kernel's
 * cosines then sort.
 */
export async function raceGraph(
  Library: GraphLibrary,
  folder: string,
  vectors: readonly Float32Array[],
  queries: readonly Float32Array[],
): Promise<{ contenders: Contender[]; buildCpuMs: number }> {
  const matrix = matrixOf(vectors.map(quantize));
  const keys = Buffer.from(vectors.map((_, doc) => digest(String(doc))).join(""), "hex");
  const graph = new Graph(Library, { ...matrix, keys }, folder);
  const start = process.cpuUsage();
  await graph.build(new AbortController().signal);
  const buildCpuMs = process.cpuUsage(start).user / 1000;
  const scan = new VectorScan(matrix);
  const hnsw: Nearest = (query) => {
    const docs = graph.nearest(query, SHORTLIST);
    scan.begin(query);
    return bestDocs(docs.length, TOP, (at) => scan.cosineOf(docs[at] as number)).map((at) => docs[at] as number);
  };
  return { contenders: race({ HNSW: hnsw, "WASM scan": wasmScan(scan) }, vectors, queries), buildCpuMs };
}
