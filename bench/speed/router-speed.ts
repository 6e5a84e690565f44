import { utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeCacheFile } from "../../engine/base/cache/folder.ts";
import { removeTree } from "../../engine/base/files/in-use.ts";
import { cacheDir } from "../../engine/base/machine.ts";
import type { Listed } from "../../engine/capability/listing.ts";
import { pinOf } from "../../engine/capability/pin.ts";
import type { CountTokens } from "../../engine/capability/token-counter.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { ListingStore } from "../../engine/catalog/listing-store.ts";
import { pinsPath, pinsText } from "../../engine/catalog/pin-store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import type { Launch } from "../../engine/harness/harness.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { generateCatalog, generateQueries } from "../generated/catalog.ts";
import { ScratchHome } from "../scratch-home.ts";
import { StdioClient } from "../stdio-client.ts";
import { elapsedMs, type Measurement, residentMib, runNode, type SpeedOptions, sideBySide } from "./measurement.ts";

type RouterOptions = Omit<SpeedOptions, "megabytes">;

/** A scratch home with a generated catalog, whose servers' lists are already cached. */
interface Seeded extends RouterOptions {
  readonly home: ScratchHome;
  readonly tools: readonly Capability[];
}

const BARE = "a bare Node server";
const BARE_SERVER = `
let rest = "";
process.stdin.on("data", (chunk) => {
  const lines = (rest + chunk).split("\\n");
  rest = lines.pop();
  for (const { id } of lines.map((line) => JSON.parse(line))) {
    if (id !== undefined) process.stdout.write(JSON.stringify({ jsonrpc: "2.0", id, result: { tools: [] } }) + "\\n");
  }
});`;
const PARSE_ALL = `JSON.parse(require("fs").readFileSync(process.argv[2], "utf8"));`;
const SETTLE_MS = 500;
const INDEXING_RUNS = 3;

/** Starts a server, waits for its handshake and tool list, and then calls `use` with the time that those took. */
async function withServer<Value>(
  home: ScratchHome,
  { command, args }: Launch,
  use: (client: StdioClient, startMs: number) => Promise<Value>,
): Promise<Value> {
  const start = performance.now();
  const client = new StdioClient(home, args, { command });
  try {
    await client.open();
    await client.request("tools/list");
    return await use(client, performance.now() - start);
  } finally {
    await client.close();
  }
}

function inNode(script: string): Launch {
  return { command: process.execPath, args: [script] };
}

function bareServer(home: ScratchHome): Launch {
  return inNode(home.write("bare.cjs", BARE_SERVER));
}

export async function startTime({ home, runs }: Seeded, router: Launch): Promise<Measurement> {
  const bare = bareServer(home);
  const startMs = (launch: Launch): Promise<number> => withServer(home, launch, async (_, ms) => ms);
  const [ms, floorMs] = await sideBySide(
    runs,
    () => startMs(router),
    () => startMs(bare),
  );
  return { name: "Start to tools/list", value: ms, unit: "ms", floor: { name: BARE, value: floorMs } };
}

export async function startUp(seeded: Seeded): Promise<[time: Measurement, memory: Measurement]> {
  const { home, entry } = seeded;
  const idleMib = (launch: Launch): Promise<number> =>
    withServer(home, launch, (client) => sleep(SETTLE_MS).then(() => residentMib(client.pid)));
  return [
    await startTime(seeded, inNode(entry)),
    {
      name: "Idle memory",
      value: await idleMib(inNode(entry)),
      unit: "MiB",
      floor: { name: BARE, value: await idleMib(bareServer(home)) },
    },
  ];
}

function search(home: ScratchHome, entry: string, query: string): void {
  if (!runNode(home, [entry, "search", query]).startsWith("1. ")) throw new Error(`"${query}" found nothing.`);
}

/** Times the `search` command from launch to exit. `prepare` runs before each launch, and is not timed. */
export async function searchProcess({ home, entry, runs, tools }: Seeded, prepare?: () => void): Promise<Measurement> {
  const empty = home.write("empty.cjs", "");
  const queries = generateQueries(tools, runs + 1, 1);
  const [value, floorMs] = await sideBySide(
    runs,
    (at) => {
      prepare?.();
      return elapsedMs(() => search(home, entry, queries[at] ?? ""));
    },
    () => elapsedMs(() => runNode(home, [empty])),
  );
  return { name: "Whole search process", value, unit: "ms", floor: { name: "an empty Node process", value: floorMs } };
}

/** This costs the same as any other search. It is measured because a row of `bench speed --json` may not be removed. */
async function searchAfterConfigChange(seeded: Seeded): Promise<Measurement> {
  const touchConfig = (): void => utimesSync(userConfigPath(seeded.home.machine), new Date(), new Date());
  return { ...(await searchProcess(seeded, touchConfig)), name: "Search after a config file changed" };
}

async function indexing({ home, entry, runs, tools }: Seeded): Promise<Measurement> {
  const parseAll = [home.write("parse.cjs", PARSE_ALL), home.write("catalog.json", JSON.stringify(tools))];
  const [value, floorMs] = await sideBySide(
    Math.min(runs, INDEXING_RUNS),
    () => {
      removeTree(join(cacheDir(home.machine), "catalogs"));
      return elapsedMs(() => search(home, entry, tools[0]?.name ?? ""));
    },
    () => elapsedMs(() => runNode(home, parseAll)),
  );
  const floor = { name: "parsing the tools as JSON", value: floorMs };
  return { name: "Search that first builds the index", value, unit: "ms", floor };
}

export async function withCatalog<Value>(
  options: RouterOptions,
  use: (seeded: Seeded) => Promise<Value>,
): Promise<Value> {
  const home = new ScratchHome();
  try {
    const tools = generateCatalog(options.toolCount, 1);
    seedCatalog(home, tools);
    search(home, options.entry, tools[0]?.name ?? "");
    return await use({ ...options, home, tools });
  } finally {
    home.close();
  }
}

/** Measures the start-up, search and indexing of the built command. */
export function measureRouter(options: RouterOptions): Promise<Measurement[]> {
  return withCatalog(options, async (seeded) => [
    ...(await startUp(seeded)),
    await searchProcess(seeded),
    await searchAfterConfigChange(seeded),
    await indexing(seeded),
  ]);
}

/**
 * Counts the tokens that the router adds to every model request (its tool list and instructions), with six servers
 * behind it.
 */
export async function measureSurface({ entry }: SpeedOptions, countTokens: CountTokens): Promise<Measurement> {
  const home = new ScratchHome();
  const names = ["everything", "filesystem", "memory", "github", "playwright", "notion"];
  home.configure({ servers: Object.fromEntries(names.map((name) => [name, { command: name }])) });
  const client = new StdioClient(home, [entry]);
  try {
    const { instructions } = await client.open();
    const { tools } = await client.request("tools/list");
    const [value = 0] = await countTokens([`${JSON.stringify(tools)}\n${instructions}`]);
    return { name: "Router surface, six servers", value, unit: "tokens" };
  } finally {
    await client.close();
    home.close();
  }
}

/**
 * Configures the servers of `tools`, caches their lists and pins their tools. The servers' commands do not exist, so
 * any attempt to start one fails visibly. `others` are more entries, which get no list.
 */
export function seedCatalog(home: ScratchHome, tools: readonly Capability[], others: object = {}): void {
  const lists = new Map<string, Listed[]>();
  for (const { id, server = "", ...item } of tools) lists.set(server, [...(lists.get(server) ?? []), item]);
  const entries = [...lists.keys()].map((name) => [name, { command: `${name}-never-started`, args: ["--stdio"] }]);
  home.configure({ servers: { ...Object.fromEntries(entries), ...others } });
  const store = new ListingStore(cacheDir(home.machine));
  for (const server of resolveWorkspace(home.machine, home.dir).servers.values()) {
    const items = lists.get(server.name);
    if (!items) continue;
    store.save(server, { items, warnings: [] });
    writeCacheFile(pinsPath(home.machine, server), pinsText(server.name, items.map(pinOf)));
  }
}
