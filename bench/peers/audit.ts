// Times whole audit processes on a warm page cache, and checks the totals of every run. It needs GNU time, and installs
// ccusage.
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { type BenchOptions, type Finding, median, ratio, timesFaster } from "../finding.ts";
import type { TrueUsage, Truth } from "../generated/session.ts";
import { type Corpus, generated, inOneFile, projectsOf, TOKEN_KINDS, tenfoldOf } from "./audit-corpora.ts";

type Tokens = Omit<TrueUsage, "calls">;

interface Contender {
  readonly name: string;
  readonly corpus: Corpus;
  readonly command: readonly string[];
  readonly runs: number;
  readonly tokensOf: (printed: string) => Tokens;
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
function installCcusage(dir: string): string {
  const binary = join(dir, "node_modules", "@ccusage", `ccusage-${process.platform}-${process.arch}`, "bin", "ccusage");
  if (!fs.existsSync(binary)) execFileSync("npm", ["install", "--prefix", dir, "--ignore-scripts", CCUSAGE]);
  if (!fs.existsSync(binary)) throw new Error(`${CCUSAGE} brought no program for this platform.`);
  fs.chmodSync(binary, 0o755);
  return binary;
}

function runOnce({ name, corpus, command, tokensOf }: Contender): Figures {
  const options = { env: { HOME: corpus.home, PATH: "" }, encoding: "utf8", maxBuffer: 2 ** 28 } as const;
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(GNU_TIME, ["-f", "%M", ...command], options);
  const ms = performance.now() - start;
  if (status !== 0) throw new Error(`${name} failed: ${stderr ?? `${GNU_TIME} is missing`}`);
  const tokens = tokensOf(stdout);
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
      const figures = runOnce(contender);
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

function autorouter(corpus: Corpus): Contender {
  const command = [process.execPath, ENTRY, "audit", "--days", "all", "--json"];
  return { name: "autorouter audit", corpus, command, runs: RUNS, tokensOf: JSON.parse };
}

export async function audit({ workDir }: BenchOptions): Promise<Finding[]> {
  const corpus = generated(workDir, MEGABYTES);
  const [ours, oneFile, ccusage, readline] = race([
    autorouter(corpus),
    autorouter(inOneFile(corpus)),
    {
      name: CCUSAGE,
      corpus,
      command: [installCcusage(join(workDir, "ccusage")), "claude", "daily", "--offline", "--json"],
      runs: RUNS,
      tokensOf: (printed) => ccusageTokens(printed, corpus.truth),
    },
    {
      name: "readline and JSON.parse",
      corpus,
      command: [process.execPath, join(import.meta.dirname, "readline-audit.mjs"), projectsOf(corpus.home)],
      runs: READLINE_RUNS,
      tokensOf: JSON.parse,
    },
  ]) as [Figures, Figures, Figures, Figures];
  const [peakMib, detail] = [Math.max(ours.peakMib, oneFile.peakMib), `ccusage has ${ccusage.peakMib.toFixed(0)} MiB`];
  return [
    ratio(`Audit of 1 GB, against ${CCUSAGE}`, [ours.ms, ccusage.ms], 0.6),
    timesFaster("Times faster than readline with JSON.parse", [ours.ms, readline.ms], 10),
    ratio("The same 1 GB in one file, against many", [oneFile.ms, ours.ms], 1.3),
    { name: "Peak memory, in many files or one", value: peakMib, unit: "MiB", atMost: 150, detail },
  ];
}

export async function auditTenfold({ workDir }: BenchOptions): Promise<Finding[]> {
  const corpus = generated(workDir, MEGABYTES);
  const [ours, tenfold] = race([autorouter(corpus), autorouter(tenfoldOf(corpus))]) as [Figures, Figures];
  return [
    ratio("Audit of 10 GB, against 1 GB", [tenfold.ms, ours.ms], 11),
    { name: "Peak memory", value: tenfold.peakMib, unit: "MiB", atMost: 500 },
  ];
}
