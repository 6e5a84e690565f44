#!/usr/bin/env node
import { loadProgram } from "./bytecode.ts";
import { runWithinAddressLimit } from "./restart.ts";

runWithinAddressLimit(() => {
  const argv = process.argv.slice(2);
  // At a terminal, no command means `status` and more, which must not be saved as the bytecode of `serve`.
  const command = argv[0] ?? (process.stdin.isTTY ? "bare" : "serve");
  const { program, saveBytecode } = loadProgram(import.meta.dirname, command);
  // Nor must that of `serve --http`, which runs other code under other V8 flags.
  void program.main(argv, argv.includes("--http") ? undefined : saveBytecode);
});
