import { MessageChannel } from "node:worker_threads";
import { expose } from "comlink";
import nodeEndpoint from "comlink/dist/esm/node-adapter.mjs";
import type { ScriptJobs } from "../engine/script/messages.ts";
import type { Pool } from "./pool.ts";

/** Runs a script in the pool. Its port moves to the thread, so a script whose thread is lost is never run again. */
export async function runScriptIn(
  pool: Pool,
  ...[code, exchange, signal, onStart]: Parameters<ScriptJobs["runScript"]>
): ReturnType<ScriptJobs["runScript"]> {
  const { port1: ours, port2: port } = new MessageChannel();
  expose(exchange, nodeEndpoint(ours));
  try {
    return await pool.run("script", { code, port }, { signal, onStart, transferList: [port] });
  } finally {
    ours.close();
  }
}
