import type { JsonObject } from "../../base/formats/json.ts";
import { listOf, objectOf } from "../../base/formats/json.ts";
import { postJson } from "../../base/http/provider-request.ts";
import type { Embedder, RemoteModel, Role } from "./model.ts";

interface Dialect {
  readonly batchSize: number;
  options(role: Role): JsonObject;
  vectors(reply: JsonObject): unknown[];
}

/** Each item says which text it is for, and their order is not promised. */
function indexedVectors({ data }: JsonObject): unknown[] {
  const items = listOf(data).map(objectOf);
  const byIndex = new Map(items.map(({ index, embedding }, at) => [index ?? at, embedding]));
  return items.map((_, at) => byIndex.get(at));
}

// Batch sizes allow for texts of 800 characters, which in Chinese can take more than 800 tokens.
const DIALECTS: Record<RemoteModel["provider"], Dialect> = {
  // At most 128 texts, and for some models 120,000 tokens.
  voyage: { batchSize: 64, options: (role) => ({ input_type: role, truncation: true }), vectors: indexedVectors },
  // At most 2,048 texts and 300,000 tokens.
  openai: { batchSize: 128, options: () => ({ encoding_format: "float" }), vectors: indexedVectors },
  // Servers that people run themselves often stop at 32.
  "openai-compatible": { batchSize: 32, options: () => ({ encoding_format: "float" }), vectors: indexedVectors },
  ollama: { batchSize: 32, options: () => ({ truncate: true }), vectors: ({ embeddings }) => listOf(embeddings) },
};

/** A search waits for its query's vector. Documents are embedded in the background, which can wait out a rate limit. */
const RETRIES = { query: { retries: 1, timeoutMs: 10_000 }, document: { retries: 4, timeoutMs: 120_000 } };

export function remoteEmbedder({ provider, endpoint, name }: RemoteModel): Embedder {
  const { batchSize, options, vectors } = DIALECTS[provider];
  return {
    batchSize,
    embed: async (input, role, signal) =>
      vectors(await postJson(endpoint, { model: name, input, ...options(role) }, { ...RETRIES[role], signal })),
  };
}
