import type { JsonObject } from "../../engine/base/formats/json.ts";
import { listOf, objectOf } from "../../engine/base/formats/json.ts";
import { median } from "../finding.ts";
import { ScratchHome } from "../scratch-home.ts";
import { StdioClient } from "../stdio-client.ts";
import { type Measurement, type SpeedOptions, sideBySide } from "./measurement.ts";

/** A server that does next to nothing, so that a call's time is all transport. */
export const ECHO_SERVER = `
const results = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "echo", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "echo", inputSchema: { type: "object" } }] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.text }] }),
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) process.stdout.write(JSON.stringify({ jsonrpc: "2.0", id, result: results[method](params) }) + "\\n");
});`;
const CALLS_PER_RUN = 250;

/** Calls a tool, and gives the text of the last block of its result. */
export type Call = (tool: string, args?: JsonObject) => Promise<string>;

export function lastText({ content }: JsonObject): string {
  return String(objectOf(listOf(content).at(-1)).text);
}

export function directly(client: StdioClient): Call {
  return (name, args = {}) => client.request("tools/call", { name, arguments: args }).then(lastText);
}

export function throughRouter(client: StdioClient, server: string): Call {
  return (tool, args = {}) => directly(client)("call_capability", { id: `mcp:${server}/${tool}`, arguments: args });
}

/** Makes `count` echo calls in sequence, and returns their median time. Throws if an answer is wrong. */
export async function echoMs(call: Call, count = CALLS_PER_RUN): Promise<number> {
  const samples: number[] = [];
  for (let at = 0; at < count; at++) {
    const text = `echo ${at}`;
    const startedAt = performance.now();
    const answer = await call("echo", { text });
    samples.push(performance.now() - startedAt);
    if (answer !== text) throw new Error(`"${text}" was answered with: ${answer}`);
  }
  return median(samples);
}

export async function measureCall({ entry, runs }: SpeedOptions): Promise<Measurement> {
  const home = new ScratchHome();
  const script = home.write("echo.cjs", ECHO_SERVER);
  home.configure({ servers: { echo: { command: process.execPath, args: [script] } } });
  const [router, server] = [new StdioClient(home, [entry]), new StdioClient(home, [script])];
  try {
    await Promise.all([router.open(), server.open()]);
    const [value, directMs] = await sideBySide(
      runs,
      () => echoMs(throughRouter(router, "echo")),
      () => echoMs(directly(server)),
    );
    return { name: "Small call", value, unit: "ms", floor: { name: "a direct call", value: directMs } };
  } finally {
    await Promise.all([router.close(), server.close()]);
    home.close();
  }
}
