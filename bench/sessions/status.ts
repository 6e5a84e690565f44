import type { Status } from "../../engine/status/status-report.ts";
import { ENTRY, UNRULY } from "../calls/rig.ts";
import { type Finding, ratio } from "../finding.ts";
import { generateCatalog } from "../generated/catalog.ts";
import { ScratchHome } from "../scratch-home.ts";
import { elapsedMs, runNode, sideBySide } from "../speed/measurement.ts";
import { seedCatalog } from "../speed/router-speed.ts";
import { StdioClient } from "../stdio-client.ts";

const RUNS = 41;
const SERVERS = 30;
const TOOLS_EACH = 25;
const REMOTE = 10;
const SESSIONS = 5;
const RUNNING_EACH = 3;

const RUNNING = Array.from({ length: RUNNING_EACH }, (_, at) => `live${at}`);

/** Of the servers, some can be started, some are remote, and the rest have a cached list and are never started. */
function seed(home: ScratchHome): void {
  const listed = SERVERS - REMOTE - RUNNING_EACH;
  const tools = generateCatalog(listed * TOOLS_EACH, 1).map((tool, at) => ({
    ...tool,
    server: `server${at % listed}`,
  }));
  const remote = Array.from({ length: REMOTE }, (_, at) => [`remote${at}`, { url: `http://127.0.0.1:1/${at}` }]);
  const live = RUNNING.map((name) => [name, { command: process.execPath, args: [UNRULY, "ok"], env: { NAME: name } }]);
  seedCatalog(home, tools, Object.fromEntries([...remote, ...live]));
}

async function measure(home: ScratchHome, name: string, processes: number): Promise<Finding> {
  const { servers }: Status = JSON.parse(runNode(home, [ENTRY, "status", "--json"]));
  const seen = servers.flatMap((server) => server.processes).length;
  if (servers.length !== SERVERS || seen !== processes)
    throw new Error(`status shows ${servers.length} servers and ${seen} processes, not ${SERVERS} and ${processes}.`);
  const empty = home.write("empty.cjs", "");
  const times = await sideBySide(
    RUNS,
    () => elapsedMs(() => runNode(home, [ENTRY, "status"])),
    () => elapsedMs(() => runNode(home, [empty])),
  );
  return ratio(name, times, 4);
}

export async function status(): Promise<Finding[]> {
  const home = new ScratchHome();
  const sessions: StdioClient[] = [];
  try {
    seed(home);
    // The first run saves the command's bytecode, and should be of the form that is timed.
    runNode(home, [ENTRY, "status"]);
    const idle = await measure(home, `Whole status process, ${SERVERS} servers, against an empty Node`, 0);
    while (sessions.length < SESSIONS) {
      const session = new StdioClient(home, [ENTRY, "serve"]);
      sessions.push(session);
      await session.open();
      for (const name of RUNNING)
        await session.request("tools/call", { name: "call_capability", arguments: { id: `mcp:${name}/echo` } });
    }
    const name = `The same, with ${SESSIONS} sessions that each run ${RUNNING_EACH} servers`;
    return [idle, await measure(home, name, SESSIONS * RUNNING_EACH)];
  } finally {
    await Promise.all(sessions.map((session) => session.close()));
    home.close();
  }
}
