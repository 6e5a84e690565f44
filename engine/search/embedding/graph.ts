import { createReadStream, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { crc32 } from "node:zlib";
import { readChecked, withChecksums } from "../../base/cache/checked-file.ts";
import { removeCacheFile, writeCacheFile } from "../../base/cache/folder.ts";
import { moveFile } from "../../base/files/in-use.ts";
import { findPackage, HNSW } from "./model.ts";
import { rowOf } from "./vector.ts";
import { bytesOf, keysIn, type VectorFile } from "./vector-file.ts";

interface NativeGraph {
  initIndex(options: { maxElements: number; m: number; efConstruction: number }): void;
  resizeIndex(maxElements: number): void;
  readIndexSync(path: string): void;
  writeIndexSync(path: string): void;
  addPoint(point: number[], label: number): void;
  setEf(ef: number): void;
  searchKnn(point: number[], count: number): { neighbors: number[] };
}

export type GraphLibrary = new (space: "ip", dimensions: number) => NativeGraph;

/** HNSW's `M`: the links of each point. */
const LINKS = 16;
const EF_CONSTRUCTION = 128;
/** A query lies far from every document, so it takes a much wider search than finding one document from another. */
const EF_SEARCH = 512;
/** Points cannot be removed from a graph, so it is rebuilt once this share of them is stale. */
const MAX_STALE_SHARE = 0.1;
const POINTS_PER_TURN = 4;
const SAVE_EVERY_POINTS = 20_000;

/** Undefined if `hnswlib-node` is absent or was not compiled. */
export function graphLibrary(runtimeDir: string): GraphLibrary | undefined {
  const path = findPackage(HNSW, runtimeDir);
  try {
    return path && createRequire(path)(path).HierarchicalNSW;
  } catch {
    // Without a compiler, or after a change of machine, the exact scan is used.
    return undefined;
  }
}

async function checksumOf(path: string): Promise<number> {
  let checksum = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) checksum = crc32(chunk, checksum);
  return checksum;
}

/**
 * An HNSW graph over one catalog's vectors. A point's label stands for a text, not a document, so the graph that a
 * model's folder keeps serves the next catalog too, with only the new texts added.
 */
export class Graph {
  readonly #file: VectorFile;
  readonly #graphPath: string;
  /** The graph file's checksum, then the key of each label. */
  readonly #labelsPath: string;
  readonly #docsByKey = new Map<string, number[]>();
  readonly #native: NativeGraph;
  #labels: string[] = [];

  constructor(Library: GraphLibrary, file: VectorFile, folder: string) {
    this.#file = file;
    this.#graphPath = join(folder, `${file.dimensions}.graph`);
    this.#labelsPath = join(folder, `${file.dimensions}.labels`);
    this.#native = new Library("ip", file.dimensions);
    for (const [doc, key] of keysIn(file.keys).entries()) {
      if (!this.#docsByKey.get(key)?.push(doc)) this.#docsByKey.set(key, [doc]);
    }
  }

  /** Takes a millisecond for each new text, and leaves the thread free for queries meanwhile. */
  async build(signal: AbortSignal): Promise<void> {
    if (!(await this.#load())) this.#native.initIndex({ maxElements: 1, m: LINKS, efConstruction: EF_CONSTRUCTION });
    const known = new Set(this.#labels);
    const missing = [...this.#docsByKey].filter(([key]) => !known.has(key));
    this.#native.resizeIndex(this.#labels.length + missing.length);
    for (const [at, [key, [doc = 0]]] of missing.entries()) {
      if (at % POINTS_PER_TURN === 0) await nextTurn(undefined, { signal });
      const { scale, values } = rowOf(this.#file, doc);
      this.#native.addPoint(
        Array.from(values, (value) => value * scale),
        this.#labels.push(key) - 1,
      );
      if ((at + 1) % SAVE_EVERY_POINTS === 0 || at + 1 === missing.length) await this.#save();
    }
    this.#native.setEf(EF_SEARCH);
  }

  /** The documents of about the `count` nearest texts. */
  nearest(vector: Float32Array, count: number): number[] {
    const { neighbors } = this.#native.searchKnn(Array.from(vector), Math.min(count, this.#labels.length));
    return neighbors.flatMap((label) => this.#docsByKey.get(this.#labels[label] as string) ?? []);
  }

  async #load(): Promise<boolean> {
    try {
      const stored = bytesOf(readChecked(this.#labelsPath));
      const labels = keysIn(stored.subarray(4));
      const stale = labels.filter((key) => !this.#docsByKey.has(key)).length;
      if (stale > labels.length * MAX_STALE_SHARE) return false;
      // The library trusts its file, and a damaged one could crash the process.
      if ((await checksumOf(this.#graphPath)) !== stored.readUInt32LE()) return false;
      this.#native.readIndexSync(this.#graphPath);
      this.#labels = labels;
      return true;
    } catch {
      // It is missing, damaged or unreadable, or the library found it cut short.
      return false;
    }
  }

  /** Returns whether it was saved. A graph that was not still serves this process. */
  async #save(): Promise<boolean> {
    const draft = `${this.#graphPath}.${Math.random().toString(36).slice(2)}.tmp`;
    try {
      this.#native.writeIndexSync(draft);
      // The library does not report a full disk.
      if (statSync(draft).size < this.#labels.length * this.#file.dimensions * Float32Array.BYTES_PER_ELEMENT)
        return false;
      const checksum = bytesOf(Uint32Array.of(await checksumOf(draft)));
      moveFile(draft, this.#graphPath);
      writeCacheFile(this.#labelsPath, withChecksums([checksum, Buffer.from(this.#labels.join(""), "hex")]));
      return true;
    } catch {
      return false;
    } finally {
      removeCacheFile(draft);
    }
  }
}
