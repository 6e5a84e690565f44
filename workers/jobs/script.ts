import { readFileSync } from "node:fs";
import type { MessagePort } from "node:worker_threads";
import { wrap } from "comlink";
import nodeEndpoint from "comlink/dist/esm/node-adapter.mjs";
import type { Exchange } from "../../engine/script/messages.ts";
import { runInSandbox } from "../../engine/script/sandbox.ts";
import { freeUnusedMemories } from "../../wasm/address-space.ts";
import { builtFile } from "../../wasm/built-files.ts";
import { job } from "../job.ts";

let quickJs: WebAssembly.Module | undefined;

export default job(({ code, port }: { code: string; port: MessagePort }) => {
  quickJs ??= new WebAssembly.Module(readFileSync(builtFile("quickjs.wasm")));
  freeUnusedMemories();
  return runInSandbox(quickJs, code, wrap<Exchange>(nodeEndpoint(port)));
});
