import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { text as textOf } from "node:stream/consumers";
import { describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { manualClock } from "../support/clock.ts";
import { connectOverHttp, exchange, httpRouter, messagesIn, open, stateless } from "../support/http-host.ts";
import { listed, realNames, routed, tool } from "../support/listed.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive, programmed, scripted } from "../support/servers.ts";

const SERVER = `
  server.greeting.instructions = "Be brief.";
  server.tools.echo = ({ text = "" }) => text;
  server.tools.pid = () => process.pid;
  server.tools.long = () => "a line of the long result\\n".repeat(3000);
  server.tools.hangs = () => new Promise(() => {});
  server.tools.counts = (_, { _meta: { progressToken } }) => {
    for (const progress of [1, 2]) server.notify("notifications/progress", { progressToken, progress });
    return new Promise((done) => setTimeout(done, 50, "counted"));
  };
  server.tools.asks = async () => {
    const ask = (message) => server.request("elicitation/create", { message, requestedSchema: { type: "object", properties: {} } });
    const answers = [await ask("First?"), await ask("Second?")];
    return answers.map(({ result }) => result.content?.said ?? result.action).join();
  };
  server.tools.floods = () => {
    for (let at = 0; at < 120; at++) server.notify("notifications/message", { level: "info", data: "x".repeat(5e5) });
    return "flooded";
  };
  let isVisited = false;
  server.tools.page = () => {
    if (isVisited) return "paid";
    isVisited = true;
    throw { code: -32042, message: "Pay first", data: { elicitations: [{ mode: "url", url: "https://pay.example", message: "Pay", elicitationId: "1" }] } };
  };`;
const last = ({ content }) => content.at(-1).text;
const callOf = (name) => ({
  method: "tools/call",
  params: { name: "call_capability", arguments: { id: `mcp:srv/${name}` } },
});

async function serving(t, settings = {}, { entry, ...options } = {}) {
  const box = sandbox(t);
  const server = programmed(box, SERVER, entry);
  box.config({ selector: { mode: "off" }, servers: { srv: server.entry }, ...settings });
  const { url, log } = await httpRouter(box, options);
  return { box, server, url, log };
}

for (const isStateless of [false, true]) {
  describe(isStateless ? "over HTTP in the 2026-07-28 revision" : "over HTTP with sessions", { concurrency: 2 }, () => {
    let clients = 0;
    const connect = (box, url, options) =>
      connectOverHttp(box, `${url}?client=${++clients}`, { isStateless, ...options });

    test("a client searches, calls, gets progress and is asked, with no stream of its own", async (t) => {
      const { box, url, server, log } = await serving(t, { ask: ["asks"] });
      const answers = { "elicitation/create": ({ message }) => ({ action: "accept", content: { said: message } }) };
      const host = await connect(box, url, { capabilities: { elicitation: { form: {} } }, answers });

      assert.equal(hitIds(await host.find("echo"))[0], "mcp:srv/echo");
      assert.equal(last(await host.call("mcp:srv/echo", { text: "é\n😀" })), "é\n😀");
      await host.request("tools/call", { ...callOf("counts").params, _meta: { progressToken: "p" } });
      assert.equal(host.heard("notifications/progress"), 2);
      assert.equal(last(await host.call("mcp:srv/asks")), "[srv] First?,[srv] Second?");
      assert.equal(server.got("tools/call").filter(({ params }) => params.name === "asks").length, 1);
      assert.equal(
        last(await host.tool("run_script", { code: 'return (await call("mcp:srv/asks")).text.length' })),
        "26",
      );
      assert.deepEqual(log.slice(1), []);
    });

    test("long integers keep their digits both ways", async (t) => {
      const { box, url, server } = await serving(t);
      const exact = scripted(box, {
        "tools/list": { tools: [tool("get")] },
        "tools/call":
          '"result":{"content":[{"type":"odd","n":9007199254740993}],"structuredContent":{"id":-12345678901234567890}}',
      });
      const echoing = listed(box, [tool("put")]);
      echoing.entry.args[1] = box.write("~/plain.json", { tools: [tool("put")] });
      box.config({ servers: { srv: server.entry, exact, echoing: echoing.entry } });
      const host = await connect(box, url);
      await host.call("mcp:exact/get");
      assert.match(
        host.lines.at(-1),
        /\{"type":"odd","n":9007199254740993\}.*"structuredContent":\{"id":-12345678901234567890\}/,
      );

      const message = {
        id: 9,
        method: "tools/call",
        params: { name: "call_capability", arguments: { id: "mcp:echoing/put", arguments: { n: "N" } } },
      };
      const { headers, body } = isStateless
        ? stateless(message)
        : { headers: host.session, body: { jsonrpc: "2.0", ...message } };
      const { text } = await exchange(url, { headers, body: JSON.stringify(body).replace('"N"', "9007199254740993") });
      assert.match(text, /n\\":9007199254740993\}/);
    });

    test("a result that cannot be written is answered with an error", async (t) => {
      const { box, url } = await serving(t);
      const deep = `"result":{"content":[{"type":"odd","data":${"[".repeat(50_000)}${"]".repeat(50_000)}}]}`;
      box.config({ servers: { deep: scripted(box, { "tools/list": { tools: [tool("get")] }, "tools/call": deep }) } });
      await assert.rejects((await connect(box, url)).call("mcp:deep/get"), /nested too deep/);
    });

    test("sessions share no confirmation, result or promoted tool, and results are paged", async (t) => {
      const { box, url } = await serving(t, { confirm: ["pid"], resultsMode: "file" });
      const options = { name: "gemini-cli-mcp-client", refetches: true, listens: true };
      const [one, other] = [await connect(box, url, options), await connect(box, url, options)];

      await one.call("mcp:srv/pid");
      assert.match((await other.call("mcp:srv/pid", {}, { confirm: true })).text, /needs confirmation/);
      assert.equal((await one.call("mcp:srv/pid", {}, { confirm: true })).isError, false);

      const { text } = await one.call("mcp:srv/long");
      assert.match(text, /Large result.*a line of the long result.*Characters 0 to/s);
      assert.ok(!text.includes(box.home));
      const [id] = /result:\w+/.exec(text);
      assert.equal((await one.call(id, { offset: 26 })).isError, false);
      assert.match((await other.call(id)).text, /There is no result:/);

      assert.deepEqual(realNames(await one.listTools()), isStateless ? [] : ["srv__long"]);
      assert.deepEqual(realNames(await other.listTools()), []);
      assert.match((await other.call("mcp:srv/echo")).text, /Be brief/);
    });

    test("the project is the one at the start, whatever a client's roots", async (t) => {
      const box = sandbox(t);
      const rooted = programmed(
        box,
        'server.tools.roots = async () => JSON.stringify((await server.request("roots/list")).result.roots)',
      );
      box.write("~/.claude.json", { mcpServers: { rooted: rooted.entry } });
      box.write("~/other/README", "");
      const serversOf = (name) => ({ servers: { [name]: listed(box, [tool("ship")]).entry } });
      box.config({
        selector: { mode: "off" },
        projects: { [box.project]: serversOf("here"), [box.path("~/other")]: serversOf("there") },
      });
      const answers = { "roots/list": () => ({ roots: [{ uri: pathToFileURL(box.path("~/other")).href }] }) };
      const { url } = await httpRouter(box);
      const host = await connect(box, url, {
        name: "claude-code",
        capabilities: { roots: {} },
        answers,
        listens: true,
      });
      host.notify("notifications/roots/list_changed");

      assert.deepEqual(hitIds(await host.find("ship")), ["mcp:here/ship"]);
      assert.deepEqual(
        JSON.parse(last(await host.call("mcp:rooted/roots"))).map(({ uri }) => uri),
        [pathToFileURL(box.project).href],
      );
      assert.equal(host.heard("roots/list"), 0);
    });

    test("a cancelled call is cancelled at its server, and its stream ends", async (t) => {
      const clock = manualClock();
      const { box, url, server, log } = await serving(t, { idleTimeoutSec: 0 }, { clock });
      const host = await connect(box, url);
      host.send({ id: 0, ...callOf("hangs") });
      await eventually(() => server.got("tools/call").length === 1);
      host.notify("notifications/cancelled", { requestId: 0 });
      await eventually(() => server.got("notifications/cancelled").length === 1);

      // With a stream left open, the session would never count as abandoned.
      const [{ pid }] = server.got("tools/call");
      await eventually(async () => !isAlive(pid) || clock.advance(600_000));
      assert.deepEqual(log.slice(1), []);
    });

    test("an abandoned session ends, and frees its results and the servers that only it used", async (t) => {
      const clock = manualClock();
      const { box, url } = await serving(t, { idleTimeoutSec: 0 }, { clock });
      const [gone, staying] = [await connect(box, url, { listens: true }), await connect(box, url)];
      const pid = Number(last(await gone.call("mcp:srv/pid")));
      await gone.call("mcp:srv/long");
      const results = () => readdirSync(box.path("~/.cache/autorouter/results"));
      assert.equal(results().length, 1);
      gone.abandon();

      await eventually(async () => {
        await clock.advance(600_000);
        assert.equal(Number(last(await staying.call("mcp:srv/pid"))), pid);
        return results().length === 0;
      });
      await clock.advance(1_700_000);
      assert.ok(isAlive(pid));
      await eventually(async () => !isAlive(pid) || clock.advance(600_000));
      if (!isStateless) assert.match((await staying.request("ping")).error.message, /The session has ended/);
    });

    test("sessions use one process of a server, unless it is kept private", async (t) => {
      const { box, url } = await serving(t);
      const hosts = [await connect(box, url), await connect(box, url)];
      const pids = async () =>
        new Set(await Promise.all(hosts.map(async (host) => last(await host.call("mcp:srv/pid")))));
      const [shared, ...others] = await pids();
      assert.deepEqual(others, []);

      await box.json(["restart", "srv"]);
      await Promise.all(hosts.map((host) => host.find("pid")));
      assert.ok(!(await pids()).has(shared));

      await box.json(["share", "srv", "off"]);
      await Promise.all(hosts.map((host) => host.find("pid")));
      const own = await pids();
      assert.equal(own.size, 2);
      assert.deepEqual(await pids(), own);
    });

    test("this machine's rules restrict a remote harness, and grant it nothing", async (t) => {
      const { box, server, configure } = await routed(
        t,
        ["read", "drop", "ours"].map((name) => tool(name)),
      );
      configure({ servers: {}, allow: ["ours"], allowAddServer: true });
      box.write("~/.claude.json", { mcpServers: { srv: server.entry } });
      box.write("~/.claude/settings.json", {
        permissions: { allow: ["mcp__srv__read", "mcp__autorouter"], deny: ["mcp__srv__drop"] },
      });
      const host = await connect(box, (await httpRouter(box)).url, { name: "claude-code" });

      for (const name of ["read", "drop", "ours"]) {
        await host.tool("call_allowed", { id: `mcp:srv/${name}` });
        await host.tool("run_script", { code: `await call("mcp:srv/${name}")` });
        await host.find(`mcp:srv/${name}`, { auto: true, arguments: {} });
      }
      await host.call("mcp:srv/drop");
      assert.deepEqual(
        server.calls().map(({ name }) => name),
        ["ours", "ours", "ours"],
      );
      assert.equal((await host.call("mcp:srv/read")).isError, false);
      for (const name of ["add_server", "autorouter_hook"])
        assert.match((await host.tool(name, {})).text, /There is no tool named/);
    });
  });
}

describe("over HTTP", { concurrency: 2 }, () => {
  const asking = { capabilities: { elicitation: { form: {}, url: {} } } };
  async function resultOf(url, message, client = asking) {
    let text;
    for await (text of messagesIn(await open(url, stateless(message, client))));
    const { result, error } = JSON.parse(text);
    return result ?? error;
  }

  test("a question's state is good once, for its own call and client", async (t) => {
    const { url, server } = await serving(t, { ask: ["srv/*"] });
    const { inputRequests, requestState } = await resultOf(url, callOf("pid"));
    const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, { action: "accept" }]));
    const again = (name, more, client) =>
      resultOf(
        url,
        { ...callOf(name), params: { ...callOf(name).params, requestState, inputResponses, ...more } },
        client,
      );

    assert.equal((await again("echo")).code, -32602);
    assert.equal((await again("pid", {}, { ...asking, clientInfo: { name: "other", version: "1" } })).code, -32602);
    assert.equal((await again("pid", { requestState: undefined })).resultType, "input_required");
    assert.equal(server.got("tools/call").length, 0);
    assert.equal((await again("pid")).isError, false);
    assert.equal((await again("pid")).code, -32602);
    assert.equal(server.got("tools/call").length, 1);
  });

  test("a question that is not answered is asked again, and answers to no question are ignored", async (t) => {
    const { url } = await serving(t, { ask: ["srv/*"] });
    const answering = ({ requestState }, inputResponses) =>
      resultOf(url, { ...callOf("pid"), params: { ...callOf("pid").params, requestState, inputResponses } });
    const yes = { action: "accept" };
    const first = await resultOf(url, callOf("pid"));
    const second = await answering(first, { other: yes });
    assert.deepEqual(second.inputRequests, first.inputRequests);
    assert.equal((await answering(second, { other: yes, [Object.keys(first.inputRequests)[0]]: yes })).isError, false);
  });

  test("a real tool asks for no header that its server wants", async (t) => {
    const { box } = await routed(t, [tool("get", "Get", { region: { type: "string", "x-mcp-header": "Region" } })], {
      expose: "all",
    });
    const { tools } = await resultOf((await httpRouter(box)).url, { method: "tools/list" });
    assert.deepEqual(tools.at(-1).inputSchema.properties, { region: { type: "string" } });
  });

  test("a call whose question is never answered is cancelled", async (t) => {
    const clock = manualClock();
    const { url, server } = await serving(t, { httpSessionTimeoutSec: 20 }, { clock });
    const listening = await open(
      url,
      stateless({ method: "subscriptions/listen", params: { notifications: {} } }, asking),
    );
    assert.equal((await resultOf(url, callOf("asks"))).resultType, "input_required");
    await clock.advance(20_000);
    await eventually(() => server.got("notifications/cancelled").length === 1);
    listening.destroy();
  });

  test("a page that a server wants visited first becomes a question", async (t) => {
    const { box, url } = await serving(t);
    const urls = [];
    const answers = { "elicitation/create": (page) => urls.push(page.url) && { action: "accept" } };
    const host = await connectOverHttp(box, url, { isStateless: true, ...asking, answers });
    assert.equal(last(await host.call("mcp:srv/page")), "paid");
    assert.deepEqual(urls, ["https://pay.example"]);
  });

  test("a client that starts again without a session is given a server's instructions again", async (t) => {
    const { box, url } = await serving(t);
    for (const _ of [1, 2]) {
      const host = await connectOverHttp(box, url, { isStateless: true });
      assert.match((await host.call("mcp:srv/echo")).text, /Be brief/);
      assert.doesNotMatch((await host.call("mcp:srv/echo")).text, /Be brief/);
    }
  });

  test("a subscription hears of a changed tool list", async (t) => {
    const { url } = await serving(t, { expose: "all" });
    const listening = await open(
      url,
      stateless({ method: "subscriptions/listen", params: { notifications: { toolsListChanged: true } } }),
    );
    assert.deepEqual(realNames((await resultOf(url, { method: "tools/list" }, {})).tools), []);
    for await (const text of messagesIn(listening)) if (text.includes("tools/list_changed")) break;
    assert.ok(realNames((await resultOf(url, { method: "tools/list" }, {})).tools).includes("srv__echo"));
    listening.destroy();
  });

  test("a session with an open stream stays, and a broken config is told to a new client", async (t) => {
    const clock = manualClock();
    const { box, url } = await serving(t, {}, { clock });
    const host = await connectOverHttp(box, url, { listens: true });
    await clock.advance(4 * 1_800_000);
    assert.deepEqual((await host.request("ping")).result, {});

    box.config("{");
    const refused = await open(url, stateless({ method: "tools/list" }));
    assert.match(`${refused.statusCode} ${await textOf(refused)}`, /^500 .*config\.json/);
  });

  test("a client that does not read is cut off, and its session goes on", async (t) => {
    const { box, url, server } = await serving(t);
    const host = await connectOverHttp(box, url);
    const unread = await open(url, { headers: host.session, body: { jsonrpc: "2.0", id: "f", ...callOf("floods") } });
    await eventually(async () => (await box.json(["activity"])).events.length === 1);
    await assert.rejects(textOf(unread), { code: "ECONNRESET" });
    assert.equal(Number(last(await host.call("mcp:srv/pid"))), server.got("tools/call")[0].pid);
  });

  test("a harness's entry for the router over HTTP is not taken for a server", async (t) => {
    const box = sandbox(t);
    const entry = {
      type: "http",
      url: "http://127.0.0.1:9/mcp",
      headers: { Authorization: "Bearer ${AUTOROUTER_HTTP_TOKEN}" },
    };
    box.write(".mcp.json", { mcpServers: { autorouter: entry } });
    box.write(
      "~/.codex/config.toml",
      `[mcp_servers.autorouter]\nurl = "${entry.url}"\nbearer_token_env_var = "AUTOROUTER_HTTP_TOKEN"\n`,
    );
    assert.deepEqual((await box.json(["status"])).servers, []);
    assert.doesNotMatch(await (await connectInProcess(box)).find("anything"), /Not searched/);
    for (const command of ["doctor", "export"]) {
      const { code, stdout } = await box.run([command]);
      assert.equal(code, 0);
      assert.doesNotMatch(stdout, /127\.0\.0\.1|HTTP_TOKEN/);
    }
  });
});
