import { once } from "node:events";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { LineTransport } from "../../engine/downstream/stdio/line-transport.ts";
import { serve } from "../../engine/mcp/server.ts";
import { Session } from "../../engine/session/session.ts";
import { runtimeIn } from "./runtime.ts";

/** Starts `autorouter serve`, unless given a `child`, and speaks to it as a harness does. See `hostOf` for the options. */
export function connect(box, options = {}) {
  const child = options.child ?? box.spawn(["serve"], options);
  return hostOf(box, child, once(child, "close"), options);
}

/**
 * As `connect`, to a session in this process: for tests that are not about the router's own process. It has a runtime
 * of its own, on the `clock` given, unless it is given a `runtime` to share and the `dir` of its project.
 */
export function connectInProcess(box, { runtime, dir, ...options } = {}) {
  const ownRuntime = runtime ? undefined : runtimeIn(box, options);
  const session = new Session(runtime ?? ownRuntime, { dir });
  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const served = serve(session, new LineTransport(stdin, stdout), ({ message }) => stderr.write(`${message}\n`));
  const ended = served.then(() => (ownRuntime ?? session).close()).then(() => [0]);
  return hostOf(box, { stdin, stdout, stderr }, ended, options);
}

/**
 * Speaks to a router line by line, so that tests see exactly what is sent. `answers` maps the router's own requests, such
 * as `roots/list`, to functions that give their results, or `{ error }`. A host that `refetches` asks for the tool list at the start, and
 * whenever it is told of a change.
 */
export async function hostOf(
  box,
  child,
  exited,
  { name = "test-host", version = "1.0.0", capabilities = {}, answers = {}, refetches = false },
) {
  const waiting = new Map();
  const lines = [];
  let stderr = "";
  let lastId = 0;
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  child.stdin.on("error", () => {});
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  createInterface({ input: child.stdout }).on("line", async (line) => {
    lines.push(line);
    const message = JSON.parse(line);
    if (refetches && message.method === "notifications/tools/list_changed") host.listTools().catch(() => {});
    if (!message.method) waiting.get(message.id)?.(message);
    else if (message.id !== undefined) {
      const { error, ...result } = await answers[message.method](message.params);
      send({ id: message.id, ...(error ? { error } : { result }) });
    }
  });

  const host = {
    child,
    /** Every line that the router has written. */
    lines,
    stderr: () => stderr,
    send,
    notify: (method, params) => send({ method, params }),

    /** Resolves to the whole response. */
    request(method, params) {
      const id = ++lastId;
      send({ id, method, params });
      const ended = exited.then(() =>
        Promise.reject(new Error(`The router ended before it answered ${method}: ${stderr}`)),
      );
      return Promise.race([new Promise((resolve) => waiting.set(id, resolve)), ended]);
    },

    /** Calls one of the router's tools. The result gains `text`: its text blocks, joined. */
    async tool(tool, input) {
      const { result, error } = await host.request("tools/call", { name: tool, arguments: input });
      if (error) throw new Error(error.message);
      return { ...result, text: result.content.flatMap((block) => block.text ?? []).join("\n") };
    },

    /** Fetches the tool list, and keeps it as `tools`. */
    async listTools() {
      host.tools = (await host.request("tools/list")).result.tools;
      return host.tools;
    },

    /** How often the router has sent a notification. */
    heard: (method) => lines.filter((line) => JSON.parse(line).method === method).length,

    find: async (query, more) => (await host.tool("find_capabilities", { query, ...more })).text,
    call: (id, args, more) => host.tool("call_capability", { id, arguments: args, ...more }),

    async close() {
      child.stdin.end();
      return (await exited)[0];
    },
  };
  box.defer(host.close);

  const clientInfo = { name, version };
  host.greeting = (
    await host.request("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo })
  ).result;
  host.notify("notifications/initialized");
  if (refetches) await host.listTools();
  return host;
}

/** The ids in a search's text, best first. */
export function hitIds(text) {
  return [...text.matchAll(/^\d+\. (.+) \([^()]*\)$/gm)].map(([, id]) => id);
}
