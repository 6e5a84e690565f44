// The entry file that Pi loads. It is kept small because Pi may transpile it, and it loads the same bundle as the
// command line does.
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadProgram } from "../bytecode.ts";
import type { Pi } from "./pi-api.ts";

const dist = dirname(fileURLToPath(import.meta.url));
// The program is loaded at the top level. Pi may reuse this module on a reload, which must work even if an upgrade has
// removed the program's file.
const { program, saveBytecode } = loadProgram(dist, "pi");

export default function autorouter(pi: Pi): Promise<void> {
  return program.extendPi(pi, join(dist, "autorouter.cjs"), saveBytecode);
}
