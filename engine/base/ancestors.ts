import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import type { Machine } from "./machine.ts";
import { areAncestorsPending, MAX_ANCESTORS, windowsCommandLines } from "./windows-ancestors.ts";

export interface Ancestor {
  readonly argv: readonly string[];
  readonly cwd?: string;
  /** Whether its standard input and output are both a terminal, where that can be seen. */
  readonly hasTerminal?: boolean;
}

interface Row extends Ancestor {
  readonly parent: string;
}

const MAX_WORDS_IN_PATH = 8;
/** The name of a router that `cli/restart.ts` started. Its parent is part of the router, and counts as no ancestor. */
export const RESTARTED_ARGV0 = "autorouter-restarted";

function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    // The process has ended, or is another user's.
    return undefined;
  }
}

function fromProc(proc: string, pid: string): Row | undefined {
  return orUndefined(() => ({
    parent: /^PPid:\s*(\d+)/m.exec(readFileSync(join(proc, pid, "status"), "utf8"))?.[1] ?? "0",
    argv: readFileSync(join(proc, pid, "cmdline"), "utf8").split("\0"),
    cwd: orUndefined(() => readlinkSync(join(proc, pid, "cwd"))),
    hasTerminal: orUndefined(() =>
      ["0", "1"].every((fd) => /^\/dev\/(pts|tty|console)/.test(readlinkSync(join(proc, pid, "fd", fd)))),
    ),
  }));
}

/**
 * Puts together the paths that `ps` has split at their spaces, as under `Application Support`. Only the program, its
 * script and the values of flags are tried, so that no path in a prompt is touched.
 */
function withWholePaths(words: readonly string[]): string[] {
  const argv: string[] = [];
  for (let at = 0; at < words.length; ) {
    const joined = (count: number): string => words.slice(at, at + count).join(" ");
    const mayBePath = joined(1).startsWith("/") && (argv.length < 2 || argv.at(-1)?.startsWith("-"));
    let count = mayBePath ? Math.min(MAX_WORDS_IN_PATH, words.length - at) : 1;
    while (count > 1 && !existsSync(joined(count))) count--;
    argv.push(joined(count));
    at += count;
  }
  return argv;
}

/** `ps` joins the arguments with spaces, so a JSON argument is recovered by looking for its closing brace. */
function fromPs(pid: string): Row | undefined {
  // Loaded here, because nothing else on the way to a handshake needs child processes.
  const { stdout } = process
    .getBuiltinModule("node:child_process")
    .spawnSync("/bin/ps", ["-ww", "-o", "ppid=", "-o", "args=", "-p", pid], {
      encoding: "utf8",
      timeout: 5000,
      // A harness may pass on no locale, and `ps` then prints "é" as "M-CM-)".
      env: { LC_ALL: "en_US.UTF-8" },
    });
  const [, parent, printed = ""] = /^\s*(\d+)\s+(.*)/s.exec(stdout ?? "") ?? [];
  // In any locale it prints a tab as \011 and a line break as \012.
  const line = printed.replace(/(?<!\\)\\01[12]/g, " ");
  const words = line.match(/\{.*?\}(?=\s+-|\s*$)|\S+/gs) ?? [];
  return parent === undefined ? undefined : { parent, argv: withWholePaths(words) };
}

/**
 * The command lines of the processes that started this one, nearest first, as far as the first for which `goesOn` is false.
 * `AUTOROUTER_SYSTEM_ROOT` moves `/proc`.
 */
export function readAncestors(
  { env, platform }: Machine,
  max = MAX_ANCESTORS,
  goesOn: (argv: readonly string[]) => boolean = () => true,
): Ancestor[] {
  const hasProc = platform === "linux" || !!env.AUTOROUTER_SYSTEM_ROOT;
  if (!hasProc && platform === "win32") {
    const lines = windowsCommandLines(env).slice(0, max);
    const last = lines.findIndex((argv) => !goesOn(argv));
    return lines.slice(0, last < 0 ? max : last + 1).map((argv) => ({ argv }));
  }
  const read = hasProc
    ? (pid: string): Row | undefined => fromProc(join(env.AUTOROUTER_SYSTEM_ROOT || "/", "proc"), pid)
    : fromPs;
  const ancestors: Row[] = [];
  const self = hasProc ? read("self") : { parent: String(process.ppid), argv: [] };
  let parent = self?.argv[0] === RESTARTED_ARGV0 ? read(self.parent)?.parent : self?.parent;
  while (parent && parent !== "0" && ancestors.length < max) {
    const row = read(parent);
    if (row) ancestors.push(row);
    parent = row && goesOn(row.argv) ? row.parent : undefined;
  }
  return ancestors;
}

/** Enough for `npx`, which puts npm and a shell between a harness and the router. */
const MAX_LAUNCH_DEPTH = 3;

/**
 * The command line of `program`, if that started this process, directly or through launchers of the router. A copy
 * further up started something else, such as another harness, whose servers its flags do not govern.
 */
export function startedBy(machine: Machine, program: RegExp): readonly string[] | undefined {
  const isLauncher = (argv: readonly string[]): boolean =>
    !program.test(argv[0] ?? "") && argv.some((word) => word.includes("autorouter"));
  const argv = readAncestors(machine, MAX_LAUNCH_DEPTH, isLauncher).at(-1)?.argv ?? [];
  return program.test(argv[0] ?? "") ? argv : undefined;
}

/** Whether a command line's words are as they were given. `ps` does not show where one ends. */
export function hasExactArguments({ platform }: Machine): boolean {
  return platform === "linux" || platform === "win32";
}

/** As `memoize`, for what is made from the ancestors. A result from before they were known is not kept. */
export function memoizeOnAncestors<Result>(work: (machine: Machine) => Result): (machine: Machine) => Result {
  const results = new WeakMap<Machine, Result>();
  return (machine) => {
    const result = results.has(machine) ? (results.get(machine) as Result) : work(machine);
    if (!areAncestorsPending()) results.set(machine, result);
    return result;
  };
}
