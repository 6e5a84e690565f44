import { join } from "node:path";
import { build } from "esbuild";
import { type BenchOptions, type Finding, median, ratio, timesFaster } from "../finding.ts";
import { ScratchHome } from "../scratch-home.ts";
import { runNode } from "../speed/measurement.ts";
import type { IndexTask, Timings } from "./index-contender.ts";

const ROUNDS = 5;

/** Compares our index with MiniSearch. Each is built in a new process from bundled code, as in the product. */
export async function index({ dataDir }: BenchOptions): Promise<Finding[]> {
  const home = new ScratchHome();
  const outfile = join(home.dir, "contender.cjs");
  const run = (task: IndexTask): Timings => JSON.parse(runNode(home, [outfile, JSON.stringify(task)]));
  function race(source: string, from: string | undefined): Finding[] {
    const rounds = Array.from({ length: ROUNDS }, () => ({
      ours: run({ engine: "autorouter", toolCount: 10_000, dataDir: from }),
      theirs: run({ engine: "MiniSearch", toolCount: 10_000, dataDir: from }),
    }));
    const both = (key: keyof Timings): [number, number] => [
      median(rounds.map(({ ours }) => ours[key])),
      median(rounds.map(({ theirs }) => theirs[key])),
    ];
    const tenfold = from ? undefined : run({ engine: "autorouter", toolCount: 100_000 });
    return [
      timesFaster(
        `Warm query, 10,000 ${source} tools, times faster than MiniSearch`,
        both("queryMs"),
        from ? undefined : 100,
      ),
      timesFaster("Their index build, times faster", both("buildMs"), 1),
      ...(tenfold ? [ratio("The build of 100,000, against 10,000", [tenfold.buildMs, both("buildMs")[0]], 13)] : []),
    ];
  }
  try {
    // wasm/built-files.ts finds the kernels relative to its own folder, which bundling would change.
    const define = { "import.meta.dirname": JSON.stringify(join(import.meta.dirname, "..", "..", "wasm")) };
    const entryPoints = [join(import.meta.dirname, "index-contender.ts")];
    await build({ entryPoints, outfile, define, bundle: true, platform: "node", mainFields: ["module", "main"] });
    return [...race("generated", undefined), ...(dataDir ? race("real", dataDir) : [])];
  } finally {
    home.close();
  }
}
