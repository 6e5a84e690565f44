// Ten sessions on five real servers, directly and shared. It needs Linux, and installs three of the servers.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { findHolders, retireHolder } from "../../engine/downstream/sharing/holders.ts";
import { family, readProcessTable } from "../../engine/processes/process-table.ts";
import { ENTRY, EVERYTHING, officialServer, type Rig, withRigs } from "../calls/rig.ts";
import { echoing } from "../calls/small-calls.ts";
import { type BenchOptions, type Finding, ratio } from "../finding.ts";
import { type Call, directly, ECHO_SERVER, echoMs, throughRouter } from "../speed/call-speed.ts";
import { sideBySide } from "../speed/measurement.ts";
import type { StdioClient } from "../stdio-client.ts";

const SESSIONS = 10;
const STARTS = 7;
const CALL_RUNS = 81;
/** Memory is read this long after the last call. By the second time, V8 has shrunk the heap of each idle process. */
const BUSY_MS = 2000;
const RESTED_MS = 30_000;
const ASIDES = "page file comment block entity image search tree relation user".split(" ");
const INSTALLED = [
  "@notionhq/notion-mcp-server@2.5.2",
  "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
  "@playwright/mcp@0.0.86",
];

/** A server, and how a session uses it. */
interface Use {
  readonly args: readonly string[];
  readonly query: string;
  readonly tool: string;
  readonly input: JsonObject;
  /** The error with which the tool must answer, if it cannot succeed here. */
  readonly error?: RegExp;
}

export function sharingLacks(): string | undefined {
  return process.platform === "linux" ? undefined : "use Linux, which reports PSS";
}

/** Notion's server gets a stand-in for its service on loopback. */
function usesIn({ home }: Rig, installDir: string, service: Server): Record<string, Use> {
  const installed = (path: string): string => join(installDir, "node_modules", path);
  home.env.BASE_URL = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
  home.env.MEMORY_FILE_PATH = join(home.dir, "memory.jsonl");
  const thought = { thought: "first", nextThoughtNeeded: false, thoughtNumber: 1, totalThoughts: 1 };
  home.env.DISABLE_THOUGHT_LOGGING = "true";
  return {
    everything: { args: [EVERYTHING], query: "add two numbers", tool: "get-sum", input: { a: 1, b: 2 } },
    filesystem: {
      args: [officialServer("filesystem"), home.dir],
      query: "list a directory",
      tool: "list_directory",
      input: { path: home.dir },
    },
    memory: { args: [officialServer("memory")], query: "read the knowledge graph", tool: "read_graph", input: {} },
    notion: {
      args: [installed("@notionhq/notion-mcp-server/bin/cli.mjs")],
      query: "list notion users",
      tool: "API-get-users",
      input: {},
    },
    // It is given no browser, whose memory would dwarf the rest.
    playwright: {
      args: [installed("@playwright/mcp/cli.js"), "--executable-path", join(home.dir, "no-browser")],
      query: "close the browser",
      tool: "browser_close",
      input: {},
      error: /no-browser/,
    },
    thinking: {
      args: [installed("@modelcontextprotocol/server-sequential-thinking/dist/index.js")],
      query: "think step by step",
      tool: "sequentialthinking",
      input: thought,
    },
  };
}

function configure({ home }: Rig, servers: Readonly<Record<string, Pick<Use, "args">>>, share: string): void {
  const inheritEnv = Object.keys(home.env);
  const entries = Object.entries(servers).map(([name, { args }]) => [
    name,
    { command: process.execPath, args, inheritEnv, share },
  ]);
  home.configure({ servers: Object.fromEntries(entries) });
}

async function succeeded(client: StdioClient, name: string, input: JsonObject, error?: RegExp): Promise<void> {
  const { isError, content } = await client.request("tools/call", { name, arguments: input });
  const text = JSON.stringify(content);
  if (isError && !error?.test(text)) throw new Error(`${name} failed: ${text}`);
}

function callThrough(router: StdioClient, server: string, { tool, input, error }: Use): Promise<void> {
  return succeeded(router, "call_capability", { id: `mcp:${server}/${tool}`, arguments: input }, error);
}

/** The proportional set size of `roots` and all under them. A page that several processes map is split among them. */
async function pssMib(roots: readonly number[]): Promise<number> {
  const table = (await readProcessTable("linux")) ?? [];
  const pids = new Set(roots.flatMap((root) => family(table, root, new Set()).map(({ pid }) => pid)));
  const kib = (pid: number): number =>
    Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]);
  return [...pids].reduce((sum, pid) => sum + kib(pid), 0) / 1024;
}

interface Memory {
  readonly busy: number;
  readonly rested: number;
}

async function memoryOf(roots: readonly number[]): Promise<Memory> {
  await sleep(BUSY_MS);
  const busy = await pssMib(roots);
  await sleep(RESTED_MS - BUSY_MS);
  return { busy, rested: await pssMib(roots) };
}

async function endHolders({ home }: Rig): Promise<void> {
  await Promise.all((await findHolders(home.machine)).map(retireHolder));
  while ((await findHolders(home.machine)).length > 0) await sleep(20);
}

async function directMib(rig: Rig, uses: Record<string, Use>): Promise<Memory> {
  const clients: StdioClient[] = [];
  for (let session = 0; session < SESSIONS; session++) {
    for (const { args, tool, input, error } of Object.values(uses)) {
      const client = await rig.direct(args);
      await client.request("tools/list");
      await succeeded(client, tool, input, error);
      clients.push(client);
    }
  }
  const mib = await memoryOf(clients.map(({ pid }) => pid));
  await Promise.all(clients.map((client) => client.close()));
  return mib;
}

/** Counts every router, holder, server and watchdog. */
async function routedMib(rig: Rig, uses: Record<string, Use>, share: string): Promise<Memory> {
  configure(rig, uses, share);
  const routers: StdioClient[] = [];
  for (let session = 0; session < SESSIONS; session++) {
    const router = await rig.direct([ENTRY]);
    await router.request("tools/list");
    for (const [server, use] of Object.entries(uses)) {
      // Sessions that ask alike would be served from each other's cache files.
      await succeeded(router, "find_capabilities", { query: `${use.query} ${ASIDES[session]}` });
      await callThrough(router, server, use);
    }
    routers.push(router);
  }
  const holders = (await findHolders(rig.home.machine)).map(({ pid }) => pid);
  if (holders.length !== (share === "off" ? 0 : Object.keys(uses).length))
    throw new Error(`${holders.length} servers are shared.`);
  const shells = ((await readProcessTable("linux")) ?? [])
    .filter(({ pid }) => holders.includes(pid))
    .map(({ parent }) => parent);
  const mib = await memoryOf([...routers.map(({ pid }) => pid), ...shells]);
  await Promise.all(routers.map((router) => router.close()));
  await endHolders(rig);
  return mib;
}

/** Each session's router is a fixed cost, so the ratio depends on how large the servers are. `fifth` sets that. */
async function memory(rig: Rig, all: Record<string, Use>, fifth: "playwright" | "thinking"): Promise<Finding[]> {
  const other = fifth === "playwright" ? "thinking" : "playwright";
  const { [other]: _unused, ...uses } = all;
  const direct = await directMib(rig, uses);
  const [cold, warm] = [await routedMib(rig, uses, "user"), await routedMib(rig, uses, "user")];
  const own = await routedMib(rig, uses, "off");
  return [
    ratio(`Ten sessions on four shared servers and ${fifth}, against direct`, [warm.rested, direct.rested], 0.4, "MiB"),
    ratio("The same when the first of them found the cache empty", [cold.rested, direct.rested], 0.4, "MiB"),
    ratio("The same just after the last call", [warm.busy, direct.busy], 0.4, "MiB"),
    ratio("The same with private servers", [own.rested, direct.rested], undefined, "MiB"),
  ];
}

/** Each time is that of a new session's first call, after its search. The cold start is that of a private server. */
async function firstCalls(rig: Rig, uses: Record<string, Use>): Promise<Finding[]> {
  const firstCallMs = async (server: string, use: Use, share: string): Promise<number> => {
    configure(rig, uses, share);
    const router = await rig.direct([ENTRY]);
    await succeeded(router, "find_capabilities", { query: use.query });
    const startMs = performance.now();
    await callThrough(router, server, use);
    const ms = performance.now() - startMs;
    await router.close();
    return ms;
  };
  rig.home.env.AUTOROUTER_PRESTART = "off";
  const findings: Finding[] = [];
  for (const [server, use] of Object.entries(uses)) {
    await firstCallMs(server, use, "user");
    const times = await sideBySide(
      STARTS,
      () => firstCallMs(server, use, "user"),
      () => firstCallMs(server, use, "off"),
    );
    findings.push(ratio(`First call to ${server} when it is up, against its cold start`, times, 0.1));
  }
  await endHolders(rig);
  return findings;
}

async function smallCalls(rig: Rig): Promise<Finding[]> {
  const echo = [rig.home.write("echo.cjs", ECHO_SERVER)];
  configure(rig, { echo: { args: echo }, everything: { args: [EVERYTHING] } }, "user");
  const router = await rig.direct([ENTRY]);
  const compared = (shared: Call, direct: Call): Promise<[number, number]> =>
    sideBySide(
      CALL_RUNS,
      () => echoMs(shared),
      () => echoMs(direct),
    );
  const real = await compared(
    echoing(throughRouter(router, "everything")),
    echoing(directly(await rig.direct([EVERYTHING]))),
  );
  const idle = await compared(throughRouter(router, "echo"), directly(await rig.direct(echo)));
  await endHolders(rig);
  return [
    ratio("Small shared call to server-everything, against a direct one", real, 6),
    ratio("The same to a server that does nothing", idle, 6),
  ];
}

export async function sharing({ workDir }: BenchOptions): Promise<Finding[]> {
  const dir = join(workDir, "servers");
  if (!existsSync(join(dir, "node_modules")))
    execFileSync("npm", ["install", "--prefix", dir, "--ignore-scripts", ...INSTALLED]);
  const service = createServer((_request, response) =>
    response.setHeader("content-type", "application/json").end('{"results":[]}'),
  );
  await once(service.listen(0, "127.0.0.1"), "listening");
  try {
    return await withRigs(
      (rig) => memory(rig, usesIn(rig, dir, service), "playwright"),
      (rig) => memory(rig, usesIn(rig, dir, service), "thinking"),
      (rig) => firstCalls(rig, usesIn(rig, dir, service)),
      smallCalls,
    );
  } finally {
    service.close();
  }
}
