import { join } from "node:path";
import { digest } from "../../engine/base/digest.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { Runtime } from "../../engine/runtime/runtime.ts";
import type { Model } from "../../engine/search/embedding/model.ts";
import { documentText } from "../../engine/search/embedding/text.ts";
import { matrixOf, quantize } from "../../engine/search/embedding/vector.ts";
import { writeVectorFile } from "../../engine/search/embedding/vector-file.ts";
import { Session } from "../../engine/session/session.ts";
import type { Pool } from "../../workers/pool.ts";
import { routerJobs } from "../../workers/router-jobs.ts";
import type { ScratchHome } from "../scratch-home.ts";
import { elapsedMs, sideBySide } from "../speed/measurement.ts";

export interface HybridOptions {
  /** A home folder whose config already has the catalog's servers and the model. */
  readonly home: ScratchHome;
  readonly pool: Pool;
  readonly model: Model;
  /** One vector for each capability. They are written to the cache, so that the catalog need not be embedded. */
  readonly vectors: readonly Float32Array[];
  readonly queries: readonly string[];
}

function seedVectors({ model, vectors }: HybridOptions, capabilities: readonly Capability[]): void {
  const keys = Buffer.from(capabilities.map((one) => digest(documentText(one))).join(""), "hex");
  writeVectorFile(join(model.vectorsDir, "seed.vectors"), { ...matrixOf(vectors.map(quantize)), keys });
}

/**
 * Times a whole search in a running router, from its config check to decoded hits, and times embedding the same query
 * alone.
 */
export async function measureHybrid(options: HybridOptions): Promise<{ searchMs: number; embeddingMs: number }> {
  const { home, pool, model, queries } = options;
  const runtime = new Runtime({ machine: home.machine, jobs: routerJobs(pool), isLongLived: true });
  const session = new Session(runtime);
  try {
    seedVectors(options, (await session.list()).value);
    await session.embedCatalog(() => {});
    const jobs = await pool.embeddings();
    const search = async (query: string): Promise<void> => {
      const { hits, notes } = (await session.find(query)).value;
      if (notes[0] || !hits.some(({ semantic }) => semantic !== 0))
        throw new Error(notes[0]?.message ?? "No hit by meaning.");
    };
    const half = queries.length >> 1;
    for (const query of queries.slice(half)) await search(query);
    const [searchMs, embeddingMs] = await sideBySide(
      half - 1,
      (at) => elapsedMs(() => search(queries[at] as string)),
      (at) => elapsedMs(() => jobs.embedQuery(model, queries[at] as string)),
    );
    return { searchMs, embeddingMs };
  } finally {
    await runtime.close();
  }
}
