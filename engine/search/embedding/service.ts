import { dirname } from "node:path";
import { removeCacheFile } from "../../base/cache/folder.ts";
import { hasCode, RouterError } from "../../base/errors.ts";
import { SHORTLIST } from "../fusion.ts";
import { Graph, graphLibrary } from "./graph.ts";
import { localEmbedder } from "./local.ts";
import { type Embedder, type Model, prefixOf, type Role } from "./model.ts";
import { remoteEmbedder } from "./remote.ts";
import { queryText } from "./text.ts";
import { unitVector } from "./vector.ts";
import { buildVectors } from "./vector-builder.ts";
import { readVectorFile } from "./vector-file.ts";

export type OnProgress = (done: number, total: number) => void;

export interface EmbeddedQuery {
  readonly vector: Float32Array;
  /** If there is a graph: its vector file, and the nearest documents in that. */
  readonly neighbours?: { readonly path: string; readonly docs: readonly number[] };
}

/** The work that the engine hands to the embedding worker. */
export interface EmbeddingJobs {
  embedQuery(model: Model, query: string): Promise<EmbeddedQuery>;
  /** Writes the vector file `path` for a snapshot, given by its path, or for texts. It stops an earlier build. */
  embedCatalog(model: Model, source: string | readonly string[], path: string, onProgress: OnProgress): Promise<void>;
  /** Gives later queries a graph over the vector file `path`. False if the library is missing. */
  useGraph(model: Model, path: string): Promise<boolean>;
}

/**
 * Holds one model and one graph, and runs one build at a time, whichever session asked for it. It blocks its thread for
 * long periods, so it runs in the embedding worker.
 */
export class EmbeddingService implements EmbeddingJobs {
  readonly #textsOf: (snapshotPath: string) => string[];
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  #background = new AbortController();
  #embedder: { readonly key: string; readonly loaded: Promise<Embedder> } | undefined;
  #graph: { readonly path: string; readonly graph: Graph; readonly dimensions: number } | undefined;

  constructor(textsOf: (snapshotPath: string) => string[]) {
    this.#textsOf = textsOf;
  }

  async embedQuery(model: Model, query: string): Promise<EmbeddedQuery> {
    const vectors = await this.#track(this.#embed(model, [queryText(query)], "query", this.#closing.signal));
    const vector = vectors[0] as Float32Array;
    if (this.#graph?.dimensions !== vector.length) return { vector };
    return { vector, neighbours: { path: this.#graph.path, docs: this.#graph.graph.nearest(vector, SHORTLIST) } };
  }

  embedCatalog(model: Model, source: string | readonly string[], path: string, onProgress: OnProgress): Promise<void> {
    const signal = this.#replaceBackground();
    const build = async (): Promise<void> => {
      const texts = typeof source === "string" ? this.#textsOf(source) : source;
      const { batchSize } = await this.#embedderOf(model);
      const embed = (some: readonly string[]): Promise<Float32Array[]> => this.#embed(model, some, "document", signal);
      const request = { path, texts, batchSize, embed, onProgress };
      await buildVectors(request).catch((error) => {
        if (!hasCode(error, "corrupt-cache")) throw error;
        removeCacheFile(model.vectorsDir);
        return buildVectors(request);
      });
    };
    return this.#track(build());
  }

  async useGraph(model: Model, path: string): Promise<boolean> {
    const signal = this.#replaceBackground();
    const Library = graphLibrary(model.runtimeDir);
    const file = Library && readVectorFile(path);
    if (!Library || !file) return false;
    const graph = new Graph(Library, file, dirname(path));
    await this.#track(graph.build(signal));
    this.#graph = { path, graph, dimensions: file.dimensions };
    return true;
  }

  /** Stops all work, saving what is done. Ending a thread that is inside native code would crash the process. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#background.abort();
    await Promise.allSettled(this.#running);
  }

  #track<Value>(work: Promise<Value>): Promise<Value> {
    this.#running.add(work);
    return work.finally(() => this.#running.delete(work));
  }

  #replaceBackground(): AbortSignal {
    this.#background.abort();
    this.#background = new AbortController();
    this.#graph = undefined;
    return this.#background.signal;
  }

  async #embedderOf(model: Model): Promise<Embedder> {
    if (model.provider !== "local") return remoteEmbedder(model);
    if (this.#embedder?.key !== model.vectorsDir)
      this.#embedder = { key: model.vectorsDir, loaded: localEmbedder(model) };
    return this.#embedder.loaded.catch((error) => {
      // The person may yet install what is missing.
      this.#embedder = undefined;
      throw error;
    });
  }

  async #embed(model: Model, texts: readonly string[], role: Role, signal: AbortSignal): Promise<Float32Array[]> {
    const embedder = await this.#embedderOf(model);
    const prefixed = texts.map((text) => prefixOf(model, role) + text);
    const vectors = (await embedder.embed(prefixed, role, signal)).map(unitVector);
    const isSound = vectors.length === texts.length && vectors.every((one) => one && one.length === vectors[0]?.length);
    if (isSound) return vectors as Float32Array[];
    throw new RouterError("provider-failed", `${model.name} did not give one vector of numbers for each text.`);
  }
}
