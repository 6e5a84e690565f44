// A child process that builds one engine's index and times its queries, from query text to ranked ids. Its argument is
// an `IndexTask` as JSON, and it prints `Timings`.
import { join } from "node:path";
import { statIfPresent } from "../../engine/base/files/read.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { DEFAULT_RANKING } from "../../engine/config/ranking.ts";
import { median } from "../finding.ts";
import { generateCatalog, generateQueries } from "../generated/catalog.ts";
import { QUERIES_FILE, readSet, readTools, toolFolders } from "../retrieval/data.ts";
import { lexicalSearch, type Search } from "../retrieval/set-report.ts";
import { miniSearch } from "./minisearch.ts";

export interface IndexTask {
  readonly engine: "autorouter" | "MiniSearch";
  readonly toolCount: number;
  /** A folder of retrieval sets. If it is absent, the tools and queries are generated. */
  readonly dataDir?: string;
}

export interface Timings {
  readonly buildMs: number;
  /** The median time of a query. No timed query was asked during the warm-up. */
  readonly queryMs: number;
}

interface Workload {
  readonly tools: readonly Capability[];
  /** No query appears twice. */
  readonly queries: readonly string[];
}

const WARM_UP_MS = 500;
const TIMED_QUERIES = 200;
const GENERATED_QUERIES = 3000;

function generated(toolCount: number): Workload {
  const tools = generateCatalog(toolCount, 1);
  return { tools, queries: [...new Set(generateQueries(tools, GENERATED_QUERIES, 2))] };
}

/** The tools of every set, repeated under new ids if they are too few, and the sets' queries mixed evenly. */
function real(dir: string, toolCount: number): Workload {
  const folders = toolFolders(dir);
  const pool = folders.flatMap((folder) => readTools(folder).capabilities);
  const tools = Array.from({ length: toolCount }, (_, at) => {
    const tool = pool[at % pool.length] as Capability;
    return { ...tool, id: `${tool.id}#${at}` };
  });
  const all = folders
    .filter((folder) => statIfPresent(join(folder, QUERIES_FILE)))
    .flatMap((folder) => readSet(folder).queries);
  const mixed = all.map(({ query }, at) => ({ query, place: (at * Math.SQRT2) % 1 })).sort((a, b) => a.place - b.place);
  const queries = mixed.length > 1 ? mixed.map(({ query }) => query) : generateQueries(tools, GENERATED_QUERIES, 2);
  return { tools, queries: [...new Set(queries)] };
}

function timed<Result>(work: () => Result): [ms: number, result: Result] {
  const start = performance.now();
  const result = work();
  return [performance.now() - start, result];
}

function measure(build: () => Search, queries: readonly string[]): Timings {
  const [buildMs, search] = timed(build);
  const timedCount = Math.min(TIMED_QUERIES, Math.ceil(queries.length / 4));
  // The warm-up is limited by time, since a slow engine is fully optimised long before it has answered every query.
  const deadline = performance.now() + WARM_UP_MS;
  for (const query of queries.slice(timedCount)) if (performance.now() < deadline) search(query);
  return { buildMs, queryMs: median(queries.slice(0, timedCount).map((query) => timed(() => search(query))[0])) };
}

const { engine, toolCount, dataDir }: IndexTask = JSON.parse(process.argv[2] ?? "");
const { tools, queries } = dataDir ? real(dataDir, toolCount) : generated(toolCount);
const ours = (): Search => lexicalSearch({ capabilities: tools, serverAbout: new Map() }, DEFAULT_RANKING);
console.log(JSON.stringify(measure(engine === "autorouter" ? ours : () => miniSearch(tools), queries)));
