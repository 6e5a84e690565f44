import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { text as textOf } from "node:stream/consumers";
import { serveHttp } from "../../cli/serve-http.ts";
import { sharingPool } from "./command.ts";
import { hostOf } from "./mcp-host.ts";

export const TOKEN = "a-token-for-tests-0123456789";
export const STATELESS = "2026-07-28";
const KEY = "io.modelcontextprotocol/";
export const HEADERS = {
  authorization: `Bearer ${TOKEN}`,
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
};

/** `serve --http` in this process, on a free port. Gives its `url`, and the lines that it has logged as `log`. */
export async function httpRouter(box, { env, clock = box.machine.clock, values, lists = {} } = {}) {
  const machine = { ...box.machine, env: { ...box.env, AUTOROUTER_HTTP_TOKEN: TOKEN, ...env }, clock };
  const [pool, log] = [sharingPool(), []];
  const invocation = { machine, pool, values: { port: "0", ...values }, lists };
  const { runtime, url } = await serveHttp(invocation, ({ message }) => log.push(message));
  box.defer(() => Promise.all([runtime.close(), pool.close()]));
  return { url, log };
}

/** The built `serve --http`, in a process of its own. `output()` gives all that it has printed. */
export async function launchHttpRouter(box, flags = [], env = { AUTOROUTER_HTTP_TOKEN: TOKEN }) {
  const child = box.spawn(["serve", "--http", "--port", "0", ...flags], { env });
  const exited = once(child, "close");
  box.defer(() => child.kill() && exited);
  child.stdin.end();
  let output = "";
  const url = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => {
        output += chunk;
        const [found] = /http:\S+\/mcp(?= )/.exec(output) ?? [];
        if (found) resolve(found);
      });
    exited.then(() => reject(new Error(`The router ended: ${output}`)));
  });
  return { url, child, exited, output: () => output };
}

/** Sends one request, and resolves to the response as soon as its head has come. A header that is undefined is left out. */
export async function open(url, { method = "POST", headers, body, ...options } = {}) {
  const given = Object.entries({ ...HEADERS, ...headers }).filter(([, value]) => value !== undefined);
  const request = httpRequest(url, { method, headers: Object.fromEntries(given), ...options });
  request.end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  const [response] = await once(request, "response");
  request.on("error", () => {});
  return response.on("error", () => {});
}

/** As `open`, with the whole `text` of the response. */
export async function exchange(url, options) {
  const response = await open(url, options);
  return { status: response.statusCode, headers: response.headers, text: await textOf(response) };
}

export const initialize = (name = "test-host") => ({
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name, version: "1" } },
});

/** A request of the revision that has no sessions, as options for `open`. */
export function stateless(
  { id = 1, method, params = {} },
  { clientInfo = { name: "test-host", version: "1" }, capabilities = {} } = {},
) {
  const envelope = { protocolVersion: STATELESS, clientInfo, clientCapabilities: capabilities };
  const _meta = {
    ...params._meta,
    ...Object.fromEntries(Object.entries(envelope).map(([key, it]) => [KEY + key, it])),
  };
  return {
    headers: { "mcp-protocol-version": STATELESS, "mcp-method": method, "mcp-name": params.name ?? params.uri },
    body: { jsonrpc: "2.0", id, method, params: { ...params, _meta } },
  };
}

/** The JSON text of each message in a response. */
export async function* messagesIn(response) {
  if (response.headers["content-type"] !== "text/event-stream") yield* [await textOf(response)].filter(Boolean);
  else
    for await (const line of createInterface({ input: response })) if (line.startsWith("data: ")) yield line.slice(6);
}

/**
 * As `connectInProcess`, over HTTP. With `isStateless` it speaks the 2026-07-28 revision, and answers questions by
 * repeating the request. Otherwise it has a session, whose own stream it opens only if it `listens`. `abandon` drops its
 * connections without a word, as a client that was killed does.
 */
export async function connectOverHttp(box, url, { isStateless = false, listens = false, ...options } = {}) {
  const [stdin, stdout] = [new PassThrough(), new PassThrough()];
  const gone = new AbortController();
  const cancels = new Map();
  let [session, identity] = [];
  const deliver = (text) => stdout.write(`${text}\n`);

  async function inSession(body, method = "POST") {
    const response = await open(url, { method, headers: session, body, signal: gone.signal });
    session ??= { "mcp-session-id": response.headers["mcp-session-id"], "mcp-protocol-version": "2025-11-25" };
    const reading = (async () => {
      for await (const text of messagesIn(response))
        deliver(
          response.statusCode < 300 ? text : JSON.stringify({ ...JSON.parse(text), id: JSON.parse(body ?? "{}").id }),
        );
    })().catch(() => {});
    if (method !== "GET") await reading;
  }

  async function withoutSession(line) {
    const { id, method, params } = JSON.parse(line);
    if (method === "notifications/cancelled") cancels.get(params.requestId).abort();
    if (id === undefined) return;
    if (method === "initialize") identity = params;
    const signal = AbortSignal.any([gone.signal, cancels.set(id, new AbortController()).get(id).signal]);
    const message = method === "initialize" ? { id, method: "server/discover" } : { id, method, params };
    for (let more = {}; more; ) {
      const request = stateless({ ...message, params: { ...message.params, ...more } }, identity);
      more = undefined;
      for await (const text of messagesIn(await open(url, { ...request, signal }))) {
        const { resultType, inputRequests, requestState } = JSON.parse(text).result ?? {};
        if (resultType !== "input_required") deliver(text);
        else {
          more = { requestState, inputResponses: {} };
          for (const [key, it] of Object.entries(inputRequests))
            more.inputResponses[key] = await options.answers[it.method](it.params);
        }
      }
    }
  }

  const lines = createInterface({ input: stdin }).on("line", (line) =>
    (isStateless ? withoutSession : inSession)(line).catch(() => {}),
  );
  const ended = once(lines, "close").then(async () => {
    if (!isStateless && !gone.signal.aborted) await inSession(undefined, "DELETE");
    gone.abort();
    return [0];
  });
  const host = await hostOf(box, { stdin, stdout, stderr: new PassThrough() }, ended, options);
  if (listens && !isStateless) await inSession(undefined, "GET");
  return Object.assign(host, { session, abandon: () => gone.abort() });
}
