// Times whole audit processes on a warm page cache, and checks the totals of every run. It needs GNU time, and installs
// ccusage.
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { type BenchOptions, type Finding, median, ratio, timesFaster } from "../finding.ts";
import type { TrueUsage, Truth } from "../generated/session.ts";
import {
  type Corpus,
  generated,
  inOneFile,
  projectsOf,
  TOKEN_KINDS,
  tenfoldOf,
  withCallsAdded,
} from "./audit-corpora.ts";

type Tokens = Omit<TrueUsage, "calls">;

interface Program {
  readonly name: string;
  readonly command: readonly string[];
  readonly tokensOf: (printed: string, truth: Truth) => Tokens;
}

interface Contender {
  readonly runs: number;
  readonly run: () => Figures;
}

interface Figures {
  readonly ms: number;
  readonly peakMib: number;
}

const CCUSAGE = "ccusage@20.0.24";
const GNU_TIME = "/usr/bin/time";
const ENTRY = join(import.meta.dirname, "..", "..", "dist", "autorouter.cjs");
const MEGABYTES = 1000;
const RUNS = 9;
const READLINE_RUNS = 1;

/** Installs ccusage and returns the path of its native binary, so that its Node wrapper script is not timed. */
export function installCcusage(dir: string): string {
  const binary = join(dir, "node_modules", "@ccusage", `ccusage-${process.platform}-${process.arch}`, "bin", "ccusage");
  if (!fs.existsSync(binary)) execFileSync("npm", ["install", "--prefix", dir, "--ignore-scripts", CCUSAGE]);
  if (!fs.existsSync(binary)) throw new Error(`${CCUSAGE} brought no program for this platform.`);
  fs.chmodSync(binary, 0o755);
  return binary;
}

function runOnce({ name, command, tokensOf }: Program, corpus: Corpus): Figures {
  const options = { env: { HOME: corpus.home, PATH: "" }, encoding: "utf8", maxBuffer: 2 ** 28 } as const;
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(GNU_TIME, ["-f", "%M", ...command], options);
  const ms = performance.now() - start;
  if (status !== 0) throw new Error(`${name} failed: ${stderr ?? `${GNU_TIME} is missing`}`);
  const tokens = tokensOf(stdout, corpus.truth);
  const wrong = TOKEN_KINDS.find((kind) => tokens[kind] !== corpus.truth.usage[kind]);
  if (wrong) throw new Error(`${name} has ${wrong} ${tokens[wrong]}, and the truth is ${corpus.truth.usage[wrong]}.`);
  return { ms, peakMib: Number(stderr.trim().split(/\s+/).at(-1)) / 1024 };
}

/**
 * Runs the contenders in turns, so that background load affects all alike. Returns each one's median time and highest
 * peak memory.
 */
function race(contenders: readonly Contender[]): Figures[] {
  const samples = contenders.map((): Figures[] => []);
  for (let round = 0; round <= RUNS; round++) {
    for (const [at, contender] of contenders.entries()) {
      if (round > contender.runs) continue;
      const figures = contender.run();
      // Round 0 warms the page cache and saves our bytecode, so it is not counted.
      if (round > 0) samples[at]?.push(figures);
    }
  }
  return samples.map((own) => ({
    ms: median(own.map(({ ms }) => ms)),
    peakMib: Math.max(...own.map(({ peakMib }) => peakMib)),
  }));
}

/** ccusage does not read the compaction calls, so they are added to what it reports. */
function ccusageTokens(printed: string, { compactionCalls }: Truth): Tokens {
  const { totals } = JSON.parse(printed);
  return {
    uncachedInput: totals.inputTokens + compactionCalls.uncachedInput,
    cacheRead: totals.cacheReadTokens + compactionCalls.cacheRead,
    cacheWrite: totals.cacheCreationTokens + compactionCalls.cacheWrite,
    output: totals.outputTokens + compactionCalls.output,
  };
}

export const AUTOROUTER: Program = {
  name: "autorouter audit",
  command: [process.execPath, ENTRY, "audit", "--days", "all", "--json"],
  tokensOf: (printed) => JSON.parse(printed),
};

/** An audit that finds its cache empty, and writes it. */
function firstAudit(corpus: Corpus): Contender {
  const run = (): Figures => {
    fs.rmSync(join(corpus.home, ".cache", "autorouter", "audit"), { recursive: true, force: true });
    return runOnce(AUTOROUTER, corpus);
  };
  return { runs: RUNS, run };
}

/** An audit after a few lines were added. It must follow the `firstAudit` of its corpus, whose cache it finds. */
function secondAudit(corpus: Corpus): Contender {
  return { runs: RUNS, run: () => withCallsAdded(corpus, (grown) => runOnce(AUTOROUTER, grown)) };
}

export async function audit({ workDir }: BenchOptions): Promise<Finding[]> {
  const corpus = generated(workDir, MEGABYTES);
  const joined = inOneFile(corpus);
  const ccusageProgram: Program = {
    name: CCUSAGE,
    command: [installCcusage(join(workDir, "ccusage")), "claude", "daily", "--offline", "--json"],
    tokensOf: ccusageTokens,
  };
  const readlineProgram: Program = {
    name: "readline and JSON.parse",
    command: [process.execPath, join(import.meta.dirname, "readline-audit.mjs"), projectsOf(corpus.home)],
    tokensOf: (printed) => JSON.parse(printed),
  };
  const [first, second, oneFile, oneFileSecond, ccusage, readline] = race([
    firstAudit(corpus),
    secondAudit(corpus),
    firstAudit(joined),
    secondAudit(joined),
    { runs: RUNS, run: () => runOnce(ccusageProgram, corpus) },
    { runs: READLINE_RUNS, run: () => runOnce(readlineProgram, corpus) },
  ]) as [Figures, Figures, Figures, Figures, Figures, Figures];
  const peakOf = (which: string, ...figures: Figures[]): Finding => ({
    name: `Peak memory of the ${which} audit, in many files or one`,
    value: Math.max(...figures.map(({ peakMib }) => peakMib)),
    unit: "MiB",
    atMost: 150,
    detail: `ccusage has ${ccusage.peakMib.toFixed(0)} MiB`,
  });
  return [
    ratio(`First audit of 1 GB, against ${CCUSAGE}`, [first.ms, ccusage.ms], 0.6),
    ratio(`Second audit, with lines added, against ${CCUSAGE}`, [second.ms, ccusage.ms], 0.3),
    timesFaster("Times faster than readline with JSON.parse", [first.ms, readline.ms], 10),
    ratio("The same 1 GB in one file, against many", [oneFile.ms, first.ms], 1.3),
    ratio("Second audit of that one file, against its first", [oneFileSecond.ms, oneFile.ms]),
    peakOf("first", first, oneFile),
    peakOf("second", second, oneFileSecond),
  ];
}

export async function auditTenfold({ workDir }: BenchOptions): Promise<Finding[]> {
  const corpus = generated(workDir, MEGABYTES);
  const large = tenfoldOf(corpus);
  const contenders = [firstAudit(corpus), firstAudit(large), secondAudit(large)];
  const [ours, first, second] = race(contenders) as [Figures, Figures, Figures];
  return [
    ratio("First audit of 10 GB, against 1 GB", [first.ms, ours.ms], 11),
    ratio("Second audit of 10 GB, against its first", [second.ms, first.ms]),
    { name: "Peak memory of either", value: Math.max(first.peakMib, second.peakMib), unit: "MiB", atMost: 500 },
  ];
}
