import { readFileSync } from "node:fs";
import { builtFile } from "./built-files.ts";

const modules = new Map<string, WebAssembly.Module>();

/** A fresh instance, with its own memory, of `kernels/NAME.ts`. */
export function instantiate<Exports>(name: string, imports?: WebAssembly.Imports): Exports {
  let module = modules.get(name);
  if (!module) {
    module = new WebAssembly.Module(readFileSync(builtFile(`${name}.wasm`)));
    modules.set(name, module);
  }
  return new WebAssembly.Instance(module, imports).exports as Exports;
}
