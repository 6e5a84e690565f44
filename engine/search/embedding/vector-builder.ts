import { basename, dirname, join } from "node:path";
import { cacheFilesIn, modifiedAtMs, removeCacheFile, sweep } from "../../base/cache/folder.ts";
import { digest } from "../../base/digest.ts";
import { RouterError } from "../../base/errors.ts";
import { matrixOf, quantize, type Row, rowOf } from "./vector.ts";
import { keysIn, readVectorFile, writeVectorFile } from "./vector-file.ts";

// A model's folder holds a `.vectors` file for each catalog, and `.part` files from builds that have not ended. Every
// row in them carries the digest of its text, so together they are also the cache that keeps a text from being embedded twice.

export interface BuildRequest {
  /** The `.vectors` file to write, with a row for each text. */
  readonly path: string;
  readonly texts: readonly string[];
  readonly batchSize: number;
  /** Unit vectors, all of one length. */
  embed(texts: readonly string[]): Promise<Float32Array[]>;
  onProgress(done: number, total: number): void;
}

const SAVE_EVERY_MS = 2000;
const MAX_SPARE_CATALOGS = 16;
const MAX_PARTS = 2000;
const MAX_SPARE_MODELS = 2;

function save(path: string, keys: readonly string[], rows: ReadonlyMap<string, Row>): void {
  const matrix = matrixOf(keys.map((key) => rows.get(key) as Row));
  writeVectorFile(path, { ...matrix, keys: Buffer.from(keys.join(""), "hex") });
}

/** The rows on disk for `wanted`. `spent` lists the `.part` files that hold only such rows, and can be removed after the build. */
function gather(folder: string, wanted: ReadonlyMap<string, string>): { rows: Map<string, Row>; spent: string[] } {
  const rows = new Map<string, Row>();
  const spent: string[] = [];
  const newestFirst = cacheFilesIn(folder)
    .filter((name) => /\.(vectors|part)$/.test(name))
    .map((name) => ({ path: join(folder, name), atMs: modifiedAtMs(join(folder, name)) }))
    .sort((a, b) => b.atMs - a.atMs);
  let dimensions = 0;
  for (const { path } of newestFirst) {
    if (rows.size === wanted.size) break;
    const file = readVectorFile(path);
    dimensions ||= file?.dimensions ?? 0;
    if (file?.dimensions !== dimensions) continue;
    const keys = keysIn(file.keys);
    for (const [at, key] of keys.entries()) if (wanted.has(key)) rows.set(key, rowOf(file, at));
    if (path.endsWith(".part") && keys.every((key) => wanted.has(key))) spent.push(path);
  }
  return { rows, spent };
}

function tidy(path: string, spent: readonly string[]): void {
  const folder = dirname(path);
  spent.forEach(removeCacheFile);
  sweep(folder, MAX_SPARE_CATALOGS, (name) => name === basename(path) || !name.endsWith(".vectors"));
  sweep(folder, MAX_PARTS, (name) => !name.endsWith(".part"));
  sweep(dirname(folder), MAX_SPARE_MODELS, (name) => name === basename(folder));
}

/**
 * Embeds the texts that the folder lacks, and writes the file. What it has done is kept even if it is stopped. Vectors of
 * another length than the kept ones throw `corrupt-cache`.
 */
export async function buildVectors({ path, texts, batchSize, embed, onProgress }: BuildRequest): Promise<void> {
  const keys = texts.map(digest);
  const textByKey = new Map(keys.map((key, at) => [key, texts[at] as string]));
  const { rows, spent } = gather(dirname(path), textByKey);
  const missing = [...textByKey.keys()].filter((key) => !rows.has(key));
  let [done, saved, savedAtMs] = [0, 0, Date.now()];

  function savePart(): void {
    if (done === saved) return;
    const part = join(dirname(path), `${missing[saved]}.part`);
    save(part, missing.slice(saved, done), rows);
    spent.push(part);
    [saved, savedAtMs] = [done, Date.now()];
  }

  try {
    while (done < missing.length) {
      onProgress(rows.size, textByKey.size);
      const batch = missing.slice(done, done + batchSize);
      const vectors = await embed(batch.map((key) => textByKey.get(key) as string));
      const kept = rows.values().next().value?.values.length;
      if (kept && kept !== vectors[0]?.length) {
        throw new RouterError(
          "corrupt-cache",
          `The model's vectors went from ${kept} to ${vectors[0]?.length} dimensions.`,
        );
      }
      for (const [at, key] of batch.entries()) rows.set(key, quantize(vectors[at] as Float32Array));
      done += batch.length;
      if (Date.now() - savedAtMs >= SAVE_EVERY_MS) savePart();
    }
  } catch (error) {
    savePart();
    throw error;
  }
  save(path, keys, rows);
  tidy(path, spent);
}
