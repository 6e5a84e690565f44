import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../engine/base/errors.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { ENTRY, type Rig } from "../calls/rig.ts";
import { type Finding, median } from "../finding.ts";
import { generateCatalog, generateQueries } from "../generated/catalog.ts";
import { Random } from "../generated/random.ts";
import { ECHO_SERVER, lastText } from "../speed/call-speed.ts";
import { elapsedMs, residentMib } from "../speed/measurement.ts";
import { seedCatalog } from "../speed/router-speed.ts";
import { HttpClient } from "./client.ts";

const SESSIONS = 100;
const REQUESTS_EACH = 100;
const TOOLS = 2000;
const QUERIES = 200;
const TOKEN = "a-token-for-the-benchmark";
/** Memory is read this long after the last request, which is before V8 shrinks an idle heap. */
const RESTED_MS = 2000;
const MAX_SESSION_MIB = 2;

interface Client {
  request(method: string, params: JsonObject): Promise<JsonObject>;
}

async function answerOf(client: Client, name: string, input: JsonObject): Promise<string> {
  const result = await client.request("tools/call", { name, arguments: input });
  const text = lastText(result);
  if (result.isError) throw new Error(text);
  return text;
}

/** Seeds a catalog and an echoing server. Gives queries, each with the answer of a router on stdio. */
async function prepare(rig: Rig): Promise<[query: string, answer: string][]> {
  const { home } = rig;
  const tools = generateCatalog(TOOLS, 1);
  seedCatalog(home, tools, { echo: { command: process.execPath, args: [home.write("echo.cjs", ECHO_SERVER)] } });
  // What is learnt would change later answers.
  home.configure({ ...JSON.parse(readFileSync(userConfigPath(home.machine), "utf8")), learn: false });
  const reference = await rig.direct([ENTRY]);
  await answerOf(reference, "call_capability", { id: "mcp:echo/echo", arguments: { text: "listed" } });
  const answers: [string, string][] = [];
  for (const query of generateQueries(tools, QUERIES, 1))
    answers.push([query, await answerOf(reference, "find_capabilities", { query })]);
  await reference.close();
  return answers;
}

/** A hundred sessions of `serve --http`, half in each revision, all searching and calling at once. */
export async function httpLoad(rig: Rig): Promise<Finding[]> {
  const searches = await prepare(rig);
  const router = spawn(process.execPath, [ENTRY, "serve", "--http", "--port", "0"], {
    cwd: rig.home.dir,
    env: { ...rig.home.env, AUTOROUTER_HTTP_TOKEN: TOKEN },
    stdio: ["ignore", "inherit", "pipe"],
  });
  const ended = once(router, "close");
  const clients: HttpClient[] = [];
  const faults: string[] = [];
  const times: number[] = [];
  const random = new Random(1);

  async function work(client: HttpClient, isSearch: boolean): Promise<void> {
    const [query, hits] = random.pick(searches);
    const text = `client ${clients.indexOf(client)}, ${random.next()}`;
    const answer = await (isSearch
      ? answerOf(client, "find_capabilities", { query })
      : answerOf(client, "call_capability", { id: "mcp:echo/echo", arguments: { text } })
    ).catch(messageOf);
    if (answer !== (isSearch ? hits : text)) faults.push(answer);
  }

  try {
    const lines = createInterface({ input: router.stderr });
    const [url = ""] = /http:\S+/.exec((await once(lines, "line"))[0]) ?? [];
    lines.on("line", (line) => faults.push(line));
    const restedMib = async (more: number): Promise<number> => {
      for (let at = 0; at < more; at++) {
        const client = new HttpClient(`${url}?client=${clients.length}`, TOKEN, at % 2 === 1);
        clients.push(client);
        await client.open();
        for (const isSearch of [true, false]) await work(client, isSearch);
      }
      await sleep(RESTED_MS);
      return residentMib(router.pid ?? 0);
    };
    // The first two load the code of each revision.
    const [withTwo, withAll] = [await restedMib(2), await restedMib(SESSIONS)];
    const busy = clients.slice(2).map(async (client) => {
      for (let at = 0; at < REQUESTS_EACH; at++) times.push(await elapsedMs(() => work(client, random.chance(0.5))));
    });
    const loadMs = await elapsedMs(() => Promise.all(busy));
    const afterLoad = await restedMib(0);

    const perSession = (name: string, mib: number): Finding => {
      const detail = `${mib.toFixed(0)} MiB against ${withTwo.toFixed(0)} MiB`;
      return { name, value: (mib - withTwo) / SESSIONS, unit: "MiB", atMost: MAX_SESSION_MIB, detail };
    };
    const rate = `${Math.round((times.length * 1000) / loadMs)} a second; median ${median(times).toFixed(0)} ms`;
    return [
      {
        name: `Errors and mismatches among ${times.length.toLocaleString("en")} requests of ${SESSIONS} sessions`,
        value: faults.length,
        unit: "",
        atMost: 0,
        detail: faults[0] ?? rate,
      },
      perSession("Memory for each idle session that has searched and called", withAll),
      perSession("The same after those requests", afterLoad),
    ];
  } finally {
    for (const client of clients) client.close();
    router.kill();
    await ended;
  }
}
