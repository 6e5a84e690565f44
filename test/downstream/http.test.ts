import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { parseExact, stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { Connection } from "../../engine/downstream/connection.ts";
import { Watchdog } from "../../engine/processes/watchdog.ts";
import { manualClock } from "../support/clock.ts";
import { httpServer, listen, sampleServer } from "../support/http-server.ts";
import { sandbox } from "../support/sandbox.ts";
import { askable, connectionsIn, eventually, fixture, launchable, listening } from "../support/servers.ts";

const isCall = (body) => body?.method === "tools/call";
const rpcError = (id, message) => JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message } });
const send = (response, status, body) => response.writeHead(status, { "content-type": "application/json" }).end(body);

/** The sample server with a tool `run`, which does `work` and counts how often. */
async function web(t, { work = () => {}, spec, clock, ...options } = {}) {
  const runs = [];
  const create = () => {
    const server = sampleServer();
    server.registerTool("run", {}, async (extra) => {
      runs.push(extra);
      return { content: [{ type: "text", text: (await work(extra, server)) ?? "ran" }] };
    });
    return server;
  };
  const http = await httpServer(t, { create, ...options });
  const server = launchable("web", { url: spec?.transport === "sse" ? http.sseUrl : http.url, ...spec });
  const calls = () => http.requests.filter(({ body }) => isCall(body));
  return { http, server, runs, calls, ...connectionsIn(sandbox(t), { clock }) };
}

const answering = (name) => askable(() => ({ action: "accept", content: { name } }));

/** A client whose connection answers each question with the name "connection". */
function clientOf(box, server) {
  const watchdog = new Watchdog();
  const connection = new Connection(server, {
    machine: box.machine,
    watchdog,
    capabilities: { elicitation: { form: {} } },
    upstream: () => answering("connection"),
  });
  box.defer(() => connection.close().then(() => watchdog.close()));
  return connection.client;
}

async function askAs(client, tool, name) {
  const result = await client.ask("tools/call", { name: tool, arguments: {} }, { upstream: name && answering(name) });
  return result.content[0].text;
}

describe("HTTP servers", { concurrency: 4 }, () => {
  for (const transport of ["http", "sse"]) {
    test(`${transport}: calls refused for a forgotten session share one new session, and run once`, async (t) => {
      const { http, server, text, runs } = await web(t, { spec: { transport } });
      await text(server, "run");
      http.forgetSessions();
      const notices = [];
      await Promise.all(
        [1, 2, 3, 4, 5].map(() => text(server, "run", {}, { onNotice: (notice) => notices.push(notice) })),
      );
      assert.equal(runs.length, 6);
      assert.equal(http.requests.filter(({ body }) => body?.method === "initialize").length, 2);
      assert.match(notices.join(), /^web was restarted after its session expired\. [^,]*$/);
    });

    test(`${transport}: a call whose connection breaks fails, and is not sent again`, async (t) => {
      const { http, server, call, text, runs, calls } = await web(t, {
        spec: { transport },
        work: () => new Promise(() => {}),
      });
      const failed = assert.rejects(call(server, "run"), {
        code: "server-failed",
        message: /connection to web was lost/,
      });
      await eventually(() => runs.length === 1);
      http.dropConnections();
      await failed;
      assert.equal(calls().length, 1);
      await eventually(() => text(server, "echo", { text: "back" }).catch(() => false));
    });

    test(`${transport}: progress, a question, a changed list and cancellation pass`, async (t) => {
      const work = async ({ sendNotification, _meta, signal }, mcp) => {
        mcp.registerTool("grown", {}, () => ({ content: [] }));
        const { content } = await mcp.server.elicitInput({
          message: "Name?",
          requestedSchema: { type: "object", properties: {} },
        });
        await sendNotification({
          method: "notifications/progress",
          params: { ..._meta, progress: 1, message: content.name },
        });
        await new Promise((resolve) => signal.addEventListener("abort", resolve));
      };
      const { server, call, runs, listings } = await web(t, { spec: { transport }, work });
      const controller = new AbortController();
      const upstream = answering("Ada");
      const onProgress = ({ message }) => controller.abort(new Error(message));
      await assert.rejects(call(server, "run", {}, { signal: controller.signal, upstream, onProgress }), /Ada/);
      await eventually(() => runs[0].signal.aborted && listings.at(-1)?.items.some(({ name }) => name === "grown"));
    });

    test(`${transport}: a 401 asks for a login`, async (t) => {
      const { server, connections } = await web(t, {
        spec: { transport },
        intercept: (_request, response) => send(response, 401),
      });
      await assert.rejects(connections.list(server), { code: "needs-login", fix: "autorouter login web" });
    });
  }

  for (const [status, hasId] of [
    [400, false],
    [404, true],
    [200, true],
  ]) {
    test(`"not initialized" with status ${status} opens a new session`, async (t) => {
      let lost;
      const intercept = ({ headers }, response, body) =>
        lost &&
        headers["mcp-session-id"] === lost &&
        send(response, status, rpcError(hasId ? body?.id : null, "Server not initialized"));
      const { server, text, runs } = await web(t, { intercept });
      await text(server, "run");
      lost = runs[0].sessionId;
      assert.equal(await text(server, "run"), "ran");
      assert.equal(runs.length, 2);
    });
  }

  test("a failure that only sounds like a lost session, or any other, is not sent again", async (t) => {
    for (const status of [200, 400, 404, 500, 503]) {
      const intercept = (_request, response, body) =>
        isCall(body) && send(response, status, rpcError(body.id, "Browser session not found"));
      const { server, call, calls } = await web(t, { intercept });
      await assert.rejects(call(server, "run"), /Browser session not found/);
      assert.equal(calls().length, 1);
    }
  });

  test("a call that is always refused is sent twice and no more", async (t) => {
    const { server, call, calls } = await web(t, {
      intercept: (_request, response, body) => isCall(body) && send(response, 404),
    });
    await assert.rejects(call(server, "run"), /does not recognise the session/);
    assert.equal(calls().length, 2);
  });

  test("a stream that the server closes is resumed, and the call is not sent again", async (t) => {
    const transportOptions = { eventStore: new InMemoryEventStore(), retryInterval: 20 };
    const isResumed = () => http.requests.some(({ headers }) => headers["last-event-id"]);
    const work = async ({ closeSSEStream }) => {
      closeSSEStream();
      await eventually(isResumed);
    };
    const { http, server, text, calls } = await web(t, { transportOptions, work });
    assert.equal(await text(server, "run"), "ran");
    assert.equal(calls().length, 1);
  });

  test("long results and long numbers pass, as events and as plain JSON", async (t) => {
    const result = `{"content":[],"structuredContent":{"id":9007199254740993,"text":"${"é".repeat(2e6)}"}}`;
    for (const [type, frame] of [
      ["text/event-stream", (json) => `data: ${json}\r\n\r\n`],
      ["application/json", (json) => json],
    ]) {
      const intercept = (_request, response, body) =>
        isCall(body) &&
        response
          .writeHead(200, { "content-type": type })
          .end(frame(`{"jsonrpc":"2.0","id":${body.id},"result":${result}}`));
      const { server, call, calls } = await web(t, { intercept });
      assert.equal(stringifyExact(await call(server, "run", parseExact('{"n":1e999}'))), result);
      assert.equal(calls()[0].body.params.arguments.n, Number.POSITIVE_INFINITY);
    }
  });

  test("sse: an answer over 256 MiB costs only its own call", async (t) => {
    let stream;
    const intercept = ({ method }, response, body) => {
      if (method === "GET") stream = response;
      if (body?.params?.name !== "run") return false;
      const piece = Buffer.alloc(16 * 1024 * 1024, "x");
      stream.write(`data: {"jsonrpc":"2.0","id":${body.id},"result":{"text":"`);
      for (let sent = 0; sent < 16; sent++) stream.write(piece);
      stream.write('"}}\n\n');
      return response.writeHead(202).end();
    };
    const { server, call, text } = await web(t, { spec: { transport: "sse" }, intercept });
    await assert.rejects(call(server, "run"), { code: "too-large" });
    assert.equal(await text(server, "echo", { text: "next" }, { onNotice: assert.fail }), "next");
  });

  test("headers go to the server's origin only, and stay out of errors", async (t) => {
    let strangerRequests = 0;
    const stranger = await listen(t, (_request, response) => response.end(String(++strangerRequests)));
    const targets = { "/old": "/mcp", "/away": stranger.origin };
    const intercept = ({ url, headers }, response) =>
      url === "/broken"
        ? send(response, 500, `no ${headers.authorization}`)
        : targets[url] && response.writeHead(307, { location: targets[url] }).end();
    const { http, text } = await web(t, { intercept });
    const at = (path) =>
      launchable("web", {
        url: http.url.replace("/mcp", path),
        headers: { Authorization: "Bearer t0ps3cret" },
        secrets: ["t0ps3cret"],
      });
    assert.equal(await text(at("/old"), "run"), "ran");
    assert.ok(http.requests.every(({ headers }) => headers.authorization === "Bearer t0ps3cret"));
    await assert.rejects(text(at("/away"), "run"), /not its own origin/);
    await assert.rejects(text(at("/broken"), "run"), { message: "web answered HTTP 500: no Bearer [redacted]" });
    assert.equal(strangerRequests, 0);
  });

  test("an address that is not an MCP server gets a clear error", async (t) => {
    const { connections } = connectionsIn(sandbox(t));
    const site = await listen(t, ({ url }, response) => url !== "/silent" && response.end("<html>Welcome</html>"));
    const list = (url, spec) => connections.list(launchable("site", { url, ...spec }));
    await assert.rejects(list(site.origin), /not an MCP answer: <html>/);
    await assert.rejects(list(site.origin, { transport: "sse" }), /not an event stream/);
    await assert.rejects(list(`${site.origin}/silent`, { startupTimeoutSec: 0.2 }), { code: "timeout" });
    await assert.rejects(list("localhost:80"), /not an http or https address/);
    site.server.close().closeAllConnections();
    await assert.rejects(list(site.origin), /cannot be reached: connect ECONNREFUSED/);
  });

  test("a stream that stays open after its answer is closed", async (t) => {
    let isClosed = false;
    const intercept = (_request, response, body) => {
      if (!isCall(body)) return false;
      response.on("close", () => (isClosed = true)).writeHead(200, { "content-type": "text/event-stream" });
      response.write(`data: {"jsonrpc":"2.0","id":${body.id},"result":{"content":[]}}\n\n`);
      return true;
    };
    const clock = manualClock();
    const { server, call } = await web(t, { intercept, clock });
    assert.deepEqual(await call(server, "run"), { content: [] });
    await clock.advance(2000);
    await eventually(() => isClosed);
  });

  test("a question on a request's own stream goes to that request, and any other to the connection", async (t) => {
    const params = { message: "Name?", requestedSchema: { type: "object", properties: {} } };
    const work = async ({ requestId }, mcp) => {
      const tied = await mcp.server.elicitInput(params, { relatedRequestId: requestId });
      return `${tied.content.name} ${(await mcp.server.elicitInput(params)).content.name}`;
    };
    const client = await clientOf(sandbox(t), (await web(t, { work })).server);
    const results = await Promise.all(["Ada", "Bo"].map((name) => askAs(client, "run", name)));
    assert.deepEqual(results, ["Ada connection", "Bo connection"]);
    assert.equal(await askAs(client, "run"), "connection connection");
  });

  test("closing ends the session", async (t) => {
    const { http, server, text, connections } = await web(t);
    await text(server, "run");
    await connections.close();
    await eventually(() => http.requests.some(({ method }) => method === "DELETE"));
  });
});

describe("a server that speaks only the 2026-07-28 revision", { concurrency: 2 }, () => {
  for (const transport of ["stdio", "http"]) {
    test(`is listed, called, answered, cancelled and followed over ${transport}`, async (t) => {
      const box = sandbox(t);
      const [command, args] = [process.execPath, [fixture("stateless-server.mjs"), transport]];
      const server = launchable(
        "modern",
        transport === "http" ? { url: (await listening(box, command, args)).url } : { command, args },
      );
      const { connections, listings, text } = connectionsIn(box);
      const { items, about } = await connections.list(server);
      assert.deepEqual([items.length, about], [5, "Keeps no session."]);

      const upstream = askable(({ message }) => ({ action: "accept", content: { name: message } }));
      assert.equal(await text(server, "greet", {}, { upstream }), "Hello, [modern] Your name?");
      assert.equal(await askAs(await clientOf(box, server), "greet", "Ada"), "Hello, Ada");
      for (const region of ["west", " Zürich\r\n"]) {
        assert.equal(await text(server, "locate", { region }, {}, items[0].schemaText), `in ${region}`);
      }

      const controller = new AbortController();
      await assert.rejects(
        text(server, "wait", {}, { signal: controller.signal, onProgress: () => controller.abort() }),
        { name: "AbortError" },
      );
      await eventually(async () => (await text(server, "cancellations")) === "1");

      await text(server, "grow");
      await eventually(() => listings.at(-1)?.items.some(({ name }) => name === "grown"));
    });
  }
});
