import { readdirSync, readFileSync } from "node:fs";
import { findHolders, retireHolder } from "../../engine/downstream/sharing/holders.ts";
import { connect, connectInProcess } from "../support/mcp-host.ts";
import { runtimeIn } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive, programmed } from "../support/servers.ts";

/** `wait` runs until `release` is called with its name. `ask` puts a question, after a `wait` if it is given a name. */
export const SCRIPT = `
const waiting = new Map();
const until = (name) => new Promise((go) => waiting.set(name, go));
let count = 0;
Object.assign(server.tools, {
  who: () => JSON.stringify({ pid: process.pid, holder: process.ppid, cwd: process.cwd(), env: process.env }),
  count: () => ++count,
  wait: async ({ name }, { _meta }) => {
    server.notify("notifications/progress", { progressToken: _meta.progressToken, progress: 1, message: name });
    await until(name);
    return "released " + name;
  },
  release: ({ name }) => (waiting.get(name)(), "ok"),
  ask: async ({ name, text }) => {
    if (name) await until(name);
    const { result } = await server.request("elicitation/create", { message: text, requestedSchema: { type: "object", properties: {} } });
    return JSON.stringify(result);
  },
});
process.on("SIGUSR2", () => { for (const go of waiting.values()) go(); });
`;

/** A sandbox whose holders are ended with it. */
export function sharingBox(t, options) {
  const box = sandbox(t, options);
  box.holders = () => findHolders(box.machine);
  box.defer(async () => {
    const holders = await box.holders();
    await Promise.all(holders.map(retireHolder));
    await eventually(() => !holders.some(({ pid }) => isAlive(pid)));
  });
  return box;
}

/** Configures the server `s`, shared by the user unless `entry` says otherwise. */
export function shared(box, entry = {}, more = "", config = {}) {
  const server = programmed(box, SCRIPT + more, { share: "user", ...entry });
  box.config({ import: [], selector: { mode: "off" }, servers: { s: server.entry }, ...config });
  return server;
}

function withHelpers(host) {
  /** The tool's own text, which comes last. */
  host.text = async (tool, args, server = "s") => (await host.call(`mcp:${server}/${tool}`, args)).content.at(-1).text;
  host.who = async (server) => JSON.parse(await host.text("who", {}, server));
  host.got = (method) => host.lines.map((line) => JSON.parse(line)).filter((it) => it.method === method);
  return host;
}

/** A router in a process of its own. */
export const routerProcess = async (box, options) => withHelpers(await connect(box, options));

/** A session with a runtime of its own in this process, which shares nothing with another but through a holder. */
export async function session(box, options = {}) {
  const runtime = runtimeIn(box, options);
  const host = withHelpers(await connectInProcess(box, { ...options, runtime }));
  host.connection = async () => (await runtime.connections()).openConnections()[0];
  return host;
}

export const askingHost = (answer) => ({
  capabilities: { elicitation: { form: {} } },
  answers: { "elicitation/create": answer },
});

export const parentOf = (pid) =>
  Number(
    readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) \S /s, "")
      .split(" ")[0],
  );

export const childrenOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).flatMap((task) =>
    readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").split(" ").filter(Boolean).map(Number),
  );
