import { join } from "node:path";
import { bytesInMemory } from "../../engine/base/cache/checked-file.ts";
import { digest } from "../../engine/base/digest.ts";
import { RouterError } from "../../engine/base/errors.ts";
import type { Capability } from "../../engine/capability/types.ts";
import type { Settings } from "../../engine/config/load.ts";
import type { Ranking } from "../../engine/config/ranking.ts";
import type { Model } from "../../engine/search/embedding/model.ts";
import type { EmbeddingJobs, OnProgress } from "../../engine/search/embedding/service.ts";
import { documentText } from "../../engine/search/embedding/text.ts";
import { readVectorFile } from "../../engine/search/embedding/vector-file.ts";
import { type RankedDoc, rank } from "../../engine/search/fusion.ts";
import { buildIndex } from "../../engine/search/index/builder.ts";
import { type LexicalIndex, openIndex } from "../../engine/search/index/lexical-index.ts";
import type { LessonIndex } from "../../engine/search/learning/lesson-index.ts";
import { VectorScan } from "../../wasm/vectors.ts";
import { median } from "../finding.ts";
import type { RetrievalSet } from "./data.ts";
import { RANKS_JUDGED } from "./metrics.ts";

export type Weights = Pick<Settings, "ranking" | "lexicalWeight">;

export interface Trial extends Weights {
  readonly isByMeaning?: boolean;
  readonly lessons?: LessonIndex;
}

export interface TrialHit extends RankedDoc {
  readonly capability: Capability;
}

/**
 * Ranks the queries of one set with the router's own code. They are embedded only once, so trying other weights is
 * cheap.
 */
export class Testbed {
  readonly set: RetrievalSet;
  /** The median time to embed one query. */
  embeddingMs = 0;
  readonly #docs: ReadonlyMap<string, number>;
  readonly #vectors = new Map<string, Float32Array>();
  #scan: VectorScan | undefined;
  #built: { readonly ranking: Ranking; readonly index: LexicalIndex } | undefined;

  constructor(set: RetrievalSet) {
    this.set = set;
    this.#docs = new Map(set.capabilities.map(({ id }, doc) => [id, doc]));
  }

  async embed(jobs: EmbeddingJobs, model: Model, onProgress: OnProgress): Promise<void> {
    const texts = this.set.capabilities.map(documentText);
    const queries = [...new Set(this.set.queries.map(({ query }) => query))];
    const total = texts.length + queries.length;
    const path = join(model.vectorsDir, `${digest(JSON.stringify(texts))}.vectors`);
    await jobs.embedCatalog(model, texts, path, (done) => onProgress(done, total));
    const file = readVectorFile(path);
    const times: number[] = [];
    for (const query of queries) {
      onProgress(texts.length + times.length, total);
      const start = performance.now();
      const { vector } = await jobs.embedQuery(model, query);
      times.push(performance.now() - start);
      if (vector.length !== file?.dimensions) {
        throw new RouterError("corrupt-cache", "The kept vectors do not fit the model.", {
          fix: "Run: autorouter reindex",
        });
      }
      this.#vectors.set(query, vector);
    }
    this.#scan = file && new VectorScan(file);
    this.embeddingMs = median(times);
  }

  /** Returns the index for `ranking`. Only the latest index is kept, so another ranking rebuilds it. */
  indexFor(ranking: Ranking): LexicalIndex {
    const { capabilities, serverAbout } = this.set;
    if (this.#built?.ranking !== ranking) {
      this.#built = { ranking, index: openIndex(bytesInMemory(buildIndex(capabilities, ranking, serverAbout))) };
    }
    return this.#built.index;
  }

  hits(query: string, { ranking, lexicalWeight, isByMeaning, lessons }: Trial): TrialHit[] {
    const catalog = { index: this.indexFor(ranking), docOf: (id: string) => this.#docs.get(id) };
    const vector = isByMeaning ? this.#vectors.get(query) : undefined;
    const semantics = vector && this.#scan && { scan: this.#scan, vector };
    return rank(catalog, query, { limit: RANKS_JUDGED, lexicalWeight, lessons, semantics }).map((hit) => ({
      ...hit,
      capability: this.set.capabilities[hit.doc] as Capability,
    }));
  }

  ids(query: string, trial: Trial): string[] {
    return this.hits(query, trial).map(({ capability }) => capability.id);
  }
}
