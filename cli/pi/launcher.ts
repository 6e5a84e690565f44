// What Pi loads. It is small, since Pi may compile it; the rest is the command's own program.
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { loadProgram } from "../bytecode.ts";
import type { Pi } from "./pi-api.ts";

// Loaded once, so that a reload after an upgrade, for which Pi may reuse this module, still has its program.
const { program, saveBytecode } = loadProgram(dirname(fileURLToPath(import.meta.url)), "pi");

export default function autorouter(pi: Pi): Promise<void> {
  return program.extendPi(pi, saveBytecode);
}
