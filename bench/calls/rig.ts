import { join } from "node:path";
import type { Finding } from "../finding.ts";
import { ScratchHome } from "../scratch-home.ts";
import { StdioClient } from "../stdio-client.ts";

const ROOT = join(import.meta.dirname, "..", "..");
export const ENTRY = join(ROOT, "dist", "autorouter.cjs");
/** The program of one of the protocol's reference servers, such as `memory`. */
export function officialServer(name: string): string {
  return join(ROOT, "node_modules", "@modelcontextprotocol", `server-${name}`, "dist", "index.js");
}

export const EVERYTHING = officialServer("everything");
export const UNRULY = join(ROOT, "test", "fixtures", "unruly-server.cjs");

/** The cheapest possible proxy: it copies bytes between the client and the server without parsing them. */
const RELAY = `
const child = require("child_process").spawn(process.execPath, process.argv.slice(2), { stdio: ["pipe", "pipe", "inherit"] });
process.stdin.pipe(child.stdin);
child.stdout.pipe(process.stdout);`;

/**
 * The cheapest possible router: it parses and rewrites each request and answer. It assumes that a message arrives in
 * one read.
 */
const REWRITER = `
const child = require("child_process").spawn(process.execPath, process.argv.slice(2), { stdio: ["pipe", "pipe", "inherit"] });
const rewrite = (from, to, change) => from.on("data", (chunk) => {
  for (const line of chunk.toString().split("\\n")) if (line) to.write(JSON.stringify(change(JSON.parse(line))) + "\\n");
});
rewrite(process.stdin, child.stdin, (message) => {
  const { id, method, params } = message;
  if (method === "tools/call") {
    message.params = { name: params.arguments.id.split("/")[1], arguments: params.arguments.arguments, _meta: { progressToken: id } };
  }
  return message;
}).on("end", () => child.stdin.end());
rewrite(child.stdout, process.stdout, (message) => {
  message.result.content?.unshift({ type: "text", text: "[label]" });
  return message;
});`;

/** A scratch home, and the programs started in it. Each server is given as the arguments of a Node process. */
export class Rig {
  readonly home = new ScratchHome();
  readonly #clients: StdioClient[] = [];

  router(servers: Readonly<Record<string, readonly string[]>>): Promise<StdioClient> {
    const entries = Object.entries(servers).map(([name, args]) => [name, { command: process.execPath, args }]);
    this.home.configure({ resultsMode: "file", servers: Object.fromEntries(entries) });
    return this.direct([ENTRY]);
  }

  relay(server: readonly string[]): Promise<StdioClient> {
    return this.direct([this.home.write("relay.cjs", RELAY), ...server]);
  }

  rewriter(server: readonly string[]): Promise<StdioClient> {
    return this.direct([this.home.write("rewriter.cjs", REWRITER), ...server]);
  }

  async direct(server: readonly string[]): Promise<StdioClient> {
    const client = new StdioClient(this.home, server, { isQuiet: server[0] !== ENTRY });
    this.#clients.push(client);
    await client.open();
    return client;
  }

  async close(): Promise<void> {
    await Promise.all(this.#clients.map((client) => client.close()));
    this.home.close();
  }
}

/** The first `serve` on each Node version saves its bytecode. This makes sure that no measured router is that one. */
async function saveBytecode(rig: Rig): Promise<Finding[]> {
  await (await rig.router({})).request("tools/list");
  return [];
}

/** Runs each measurement in a new rig, and closes the rig afterwards. */
export async function withRigs(...measures: ((rig: Rig) => Promise<Finding[]>)[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const measure of [saveBytecode, ...measures]) {
    const rig = new Rig();
    findings.push(...(await measure(rig).finally(() => rig.close())));
  }
  return findings;
}
