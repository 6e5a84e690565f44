import { randomUUID } from "node:crypto";
import { copyFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { messageOf, RouterError } from "../../base/errors.ts";
import { removeFile } from "../../base/files/in-use.ts";
import { clip, oneLine } from "../../base/text.ts";
import { type Embedder, findPackage, INSTALL, type LocalModel, TRANSFORMERS } from "./model.ts";

type Extractor = (text: string, options: { pooling: string }) => Promise<{ data: Float32Array }>;

interface Transformers {
  readonly env: { localModelPath: string; allowRemoteModels: boolean; useFSCache: boolean };
  pipeline(task: string, model: string, options: { quantized: boolean }): Promise<Extractor>;
}

interface Sessions {
  create(model: unknown, options: object): Promise<unknown>;
}

const limited = new WeakSet<Sessions>();

/**
 * The ONNX runtime's native addon registers itself only the first time that the process loads it, so it fails in a worker
 * that replaces a lost one. That worker loads a copy instead, placed beside the original so that it finds its libraries.
 */
function loadAddon(runtimePath: string): void {
  const require = createRequire(runtimePath);
  const path = require.resolve(`../bin/napi-v3/${process.platform}/${process.arch}/onnxruntime_binding.node`);
  try {
    require(path);
  } catch (error) {
    if (!messageOf(error).includes("self-register")) throw error;
    const copy = `${path}.${randomUUID()}.node`;
    copyFileSync(path, copy);
    try {
      require(copy);
      require.cache[path] = require.cache[copy];
    } finally {
      // Windows does not let go of a library that is loaded.
      if (process.platform !== "win32") removeFile(copy);
    }
  }
}

/** Loads the ONNX runtime and limits it to one thread. By default it uses every core, and the library has no option for this. */
function prepareRuntime(libraryPath: string): void {
  const runtimePath = findPackage("onnxruntime-node", dirname(libraryPath));
  if (!runtimePath) return;
  loadAddon(runtimePath);
  const sessions: Sessions = createRequire(libraryPath)(runtimePath).InferenceSession;
  if (limited.has(sessions)) return;
  const create = sessions.create.bind(sessions);
  sessions.create = (model, options) => create(model, { ...options, intraOpNumThreads: 1, interOpNumThreads: 1 });
  limited.add(sessions);
}

async function load({ name, folder, isQuantized, runtimeDir }: LocalModel): Promise<Extractor> {
  const path = findPackage(TRANSFORMERS, runtimeDir);
  if (!path) throw new RouterError("bad-config", `${TRANSFORMERS} is not installed.`, { fix: `Run: ${INSTALL}` });
  try {
    prepareRuntime(path);
    const { env, pipeline }: Transformers = await import(pathToFileURL(path).href);
    Object.assign(env, { localModelPath: dirname(folder), allowRemoteModels: false, useFSCache: false });
    return await pipeline("feature-extraction", basename(folder), { quantized: isQuantized });
  } catch (error) {
    throw new RouterError("provider-failed", `${name} does not load (${clip(oneLine(messageOf(error)), 240)}).`, {
      fix: `Run: ${INSTALL} --force`,
    });
  }
}

/** Runs a model on the calling thread, and never uses the network. */
export async function localEmbedder(model: LocalModel): Promise<Embedder> {
  const extract = await load(model);
  const pooling = /\bbge-|mxbai-embed/i.test(model.name) ? "cls" : "mean";
  return {
    // Batches would be padded, and a quantized model would give a text a vector that depends on its neighbours.
    batchSize: 1,
    async embed([text = ""], role, signal): Promise<unknown[]> {
      // Lets a query in between two documents.
      if (role === "document") await nextTurn(undefined, { signal });
      return [(await extract(text, { pooling })).data];
    },
  };
}
