// Runs the `*.test.ts` files under the paths given, or all but the slow suites. Node 20 does not expand globs.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";

/** Each of their files has a process to itself, since it may start itself again in a network namespace. */
const SLOW_SUITES = ["hosts", "install", "model", "windows"].map((name) => join("test", name));
/** Their files start few processes and take much memory, which would make every later fork slower. */
const STARTED_LAST = ["audit", "fuzz", "harness", "results", "search", "wasm", "workers"].map((name) =>
  join("test", name),
);
const FILE_QUEUE = new URL("../test/support/file-queue.ts", import.meta.url);

function isSlow(path: string): boolean {
  return SLOW_SUITES.some((suite) => path.startsWith(suite));
}

function testsUnder(path: string): string[] {
  if (path.endsWith(".test.ts")) return [relative(".", path)];
  return readdirSync(path, { withFileTypes: true }).flatMap((entry) => {
    const isSearched = entry.isDirectory() && entry.name !== "node_modules" && !entry.name.startsWith(".");
    return isSearched || entry.name.endsWith(".test.ts") ? testsUnder(join(path, entry.name)) : [];
  });
}

/** Large files come before small ones, so that none is left to run alone at the end. */
function inOrder(files: readonly string[]): string[] {
  const lateness = (file: string): number => Number(STARTED_LAST.includes(dirname(file)));
  return files.toSorted((a, b) => lateness(a) - lateness(b) || statSync(b).size - statSync(a).size);
}

/**
 * Loading the engine through tsx takes four seconds, which is more than most files' tests do. So there are only a few
 * processes, and each takes the next file when it is free. Returns the source of one entry point for each.
 */
function sharedEntries(files: readonly string[], claimsDir: string, maxProcesses: number): string[] {
  const source = `import { runUnclaimed } from ${JSON.stringify(FILE_QUEUE)};
await runUnclaimed(${JSON.stringify(inOrder(files))}, ${JSON.stringify(claimsDir)});\n`;
  return Array<string>(Math.min(maxProcesses, new Set(files.map(dirname)).size)).fill(source);
}

const chosen = process.argv.slice(2);
const files = chosen.length > 0 ? chosen.flatMap(testsUnder) : testsUnder("test").filter((file) => !isSlow(file));
if (files.length === 0) throw new Error(`No test file under ${chosen.join(", ")}`);

const dir = mkdtempSync(join(tmpdir(), "autorouter-tests-"));
try {
  const slowFiles = files.filter(isSlow);
  const quickFiles = files.filter((file) => !isSlow(file));
  // Most tests wait on child processes, so more run at once than there are cores.
  const concurrency = availableParallelism() + (slowFiles.length > 0 ? 1 : 2);
  const entries = sharedEntries(quickFiles, dir, concurrency).map((source, at) => {
    const entry = join(dir, `process-${at}.mjs`);
    writeFileSync(entry, source);
    return entry;
  });
  const flags = ["--import", "tsx", "--test", "--test-reporter=spec", `--test-concurrency=${concurrency}`];
  process.exitCode =
    spawnSync(process.execPath, [...flags, ...entries, ...slowFiles], { stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(dir, { recursive: true, force: true });
}
