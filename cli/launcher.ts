#!/usr/bin/env node
import { loadProgram } from "./bytecode.ts";
import { runWithinAddressLimit } from "./restart.ts";

runWithinAddressLimit(() => {
  const argv = process.argv.slice(2);
  // Neither `serve --http` nor `status`, which no command means at a terminal, must be saved as the bytecode of `serve`.
  const command = argv.includes("--http") ? "http" : (argv[0] ?? (process.stdin.isTTY ? "bare" : "serve"));
  const { program, saveBytecode } = loadProgram(import.meta.dirname, command);
  void program.main(argv, saveBytecode);
});
