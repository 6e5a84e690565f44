import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { test } from "node:test";
import { lastUses } from "../../engine/runtime/usage.ts";
import { filesIn, LOG, logText, outcomes, readLog } from "../support/activity.ts";
import { manualClock } from "../support/clock.ts";
import { installPlugin, routed, tool } from "../support/listed.ts";
import { connect, connectInProcess } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, programmed } from "../support/servers.ts";

const READ = "mcp:srv/read_note";
const TOOLS = [tool("read_note", "Read a note", {}, { annotations: { readOnlyHint: true } }), tool("send_mail")];

test("a search and a call by each route are logged once, with their fields", async (t) => {
  const { box } = await routed(t, TOOLS, { allow: [READ] });
  installPlugin(box, "demo", { "commands/greet.md": "---\ndescription: Greet\n---\nSay hello" });
  const host = await connectInProcess(box, { name: "opencode", refetches: true });

  await host.find("read a note");
  await host.call(READ);
  await host.tool("call_allowed", { id: READ });
  await host.tool("srv__read_note", {});
  await host.call("mcp__srv__read_note");
  await host.find("read_note", { auto: true, arguments: {} });
  await host.request("prompts/get", { name: "demo_greet" });
  await host.request("prompts/get", { name: "find", arguments: { query: "zebra" } });
  await host.tool("describe_capability", { id: READ });
  await host.close();
  await box.run(["search", "mail"]);
  await box.run(["call", "mcp:srv/send_mail", "--args", '{"fail":true}']);

  const { events } = await box.json(["activity"]);
  assert.deepEqual(
    events.map(({ harness, id, outcome }) => `${harness} ${id} ${outcome}`),
    [
      ...["search", READ, READ, READ, READ, "search", READ, "command:demo:greet", "search"].map(
        (id) => `opencode ${id} ok`,
      ),
      "cli search ok",
      "cli mcp:srv/send_mail error",
    ],
  );
  const [search, { time, ms, ...call }] = events;
  const size = JSON.stringify({ content: [{ type: "text", text: "ran read_note {}" }], isError: false }).length;
  const where = { harness: "opencode", project: box.project, server: "srv", account: null };
  assert.deepEqual(call, { ...where, id: READ, outcome: "ok", size });
  assert.deepEqual([new Date(time).toISOString(), Number.isInteger(ms)], [time, true]);
  assert.deepEqual([search.best, search.hits, events[8].hits, events[8].best], [READ, 1, 0, undefined]);
  assert.equal(statSync(box.path(LOG)).mode & 0o777, 0o700);
  assert.deepEqual(
    filesIn(box).map((path) => statSync(path).mode & 0o777),
    [0o600],
  );
});

test("each refusal is logged once, with its reason", async (t) => {
  const tools = ["gone", "risky", "asked", "plain", "held"].map((name) => tool(name));
  const guards = { exclude: ["gone", "skill:hidden"], confirm: ["risky"], ask: ["asked"], pinTools: "block" };
  const { box, server } = await routed(t, tools, guards);
  server.offer([...tools.slice(0, -1), tool("held", "Does something else")]);
  await reindex(box);
  box.write(".mcp.json", { mcpServers: { repo: { command: "nothing" } } });
  const answers = { "elicitation/create": () => ({ action: "decline" }) };
  const host = await connectInProcess(box, { capabilities: { elicitation: {} }, answers });

  for (const name of ["gone", "risky", "asked", "held", "nope"]) await host.call(`mcp:srv/${name}`);
  await host.call("mcp:srv/risky", undefined, { confirm: true });
  await host.tool("call_allowed", { id: "mcp:srv/plain" });
  for (const id of ["mcp:repo/x", "skill:hidden", "skill:nope", "mcp:nope/x", "nope", "result:0"]) await host.call(id);
  await host.tool("nope", {});
  await host.request("prompts/get", { name: "nope" });
  await host.request("resources/read", { uri: "file:///nope" });
  await host.close();
  await box.run(["call", "mcp:srv/asked"]);

  assert.deepEqual(outcomes(box), [
    "mcp:srv/gone refused excluded",
    "mcp:srv/risky refused confirm",
    "mcp:srv/asked refused declined",
    "mcp:srv/held refused changed",
    "mcp:srv/? unknown",
    "mcp:srv/risky ok",
    "mcp:srv/plain refused not-allowed",
    "mcp:repo/? refused unapproved",
    "skill:? refused excluded",
    "skill:? unknown",
    "mcp:? unknown",
    "? unknown",
    "result:? unknown",
    ...Array(3).fill("? unknown"),
    "mcp:srv/asked refused ask",
  ]);
});

test("a call that the hook denies is logged, and one that it only asks about is logged when it comes", async (t) => {
  const { box, server } = await routed(t, TOOLS, { servers: {} });
  box.write("~/.claude.json", { mcpServers: { srv: server.entry } });
  box.write("~/.claude/settings.json", { permissions: { ask: ["mcp__srv__send_mail"] } });
  const { ROUTER_HOOK_TOOL } = await import("../../engine/harness/hooks.ts");
  const host = await connectInProcess(box, { name: "claude-code" });
  const use = { router: "autorouter", event: "PreToolUse", tool: "mcp__autorouter__call_capability" };
  const hook = (mode) => host.tool(ROUTER_HOOK_TOOL, { ...use, id: "mcp:srv/send_mail", use: mode, mode });

  assert.match((await hook("default")).text, /"ask"/);
  assert.match((await hook("dontAsk")).text, /"deny"/);
  await host.close();

  assert.deepEqual(outcomes(box), ["mcp:srv/send_mail refused hook"]);
  assert.equal(readLog(box).events[0].harness, "claude");
});

test("a cancelled call, a crash and a call that is cut off by a signal are logged", async (t) => {
  const box = sandbox(t);
  const server = programmed(box, "server.tools = { wait: () => new Promise(() => {}), crash: () => process.exit(1) }");
  box.config({ servers: { srv: server.entry } });
  const host = await connect(box);
  const wait = async (id, count) => {
    host.send({ id, method: "tools/call", params: { name: "call_capability", arguments: { id: "mcp:srv/wait" } } });
    await eventually(() => server.got("tools/call").length === count);
  };

  await wait("first", 1);
  host.notify("notifications/cancelled", { requestId: "first" });
  await eventually(() => outcomes(box).length === 1);
  await host.call("mcp:srv/crash");
  await wait("second", 3);
  host.child.kill("SIGTERM");
  await once(host.child, "close");

  assert.deepEqual(outcomes(box), [
    "mcp:srv/wait cancelled",
    "mcp:srv/crash failed server-failed",
    "mcp:srv/wait cancelled session-ended",
  ]);
});

test("nothing that a model wrote, no result, no error, no URI and no configured secret is stored", async (t) => {
  const box = sandbox(t);
  const script = `
    server.greeting = { capabilities: { tools: {}, resources: {} } };
    server.on["resources/list"] = () => ({ resources: [{ name: "https://a.test/?sig=PRIVATE", uri: "a://b" }] });
    server.on["resources/read"] = ({ uri }) => ({ contents: [{ uri, text: "PRIVATE" }] });
    server.tools = {
      link: () => ({ content: [{ type: "resource_link", name: "x", uri: "a://x?token=PRIVATE" }] }),
      fail() { throw { message: "PRIVATE" }; },
      ["as_" + process.env.API_KEY]: () => "PRIVATE ".repeat(5000),
    };`;
  box.config({ servers: { srv: programmed(box, script, { env: { API_KEY: "PRIVATE-1234" } }).entry } });
  const host = await connectInProcess(box, { name: "host PRIVATE-1234" });

  await host.find("PRIVATE");
  await host.find("link", { server: "PRIVATE" });
  await host.call("mcp:srv/link", { PRIVATE: "PRIVATE" });
  await host.request("resources/read", { uri: "a://x?token=PRIVATE" });
  for (const id of ["resource:srv/a://PRIVATE", "resource:srv/https://a.test/?sig=PRIVATE"]) await host.call(id);
  for (const id of ["mcp:srv/fail", "mcp:srv/PRIVATE", "mcp:PRIVATE/x", "PRIVATE:srv/x", "mcp__PRIVATE"])
    await host.call(id);
  const [handle] = /result:\w+/.exec((await host.call("mcp:srv/as_PRIVATE-1234")).text);
  await host.call(handle, { grep: "PRIVATE" });
  await host.close();

  assert.doesNotMatch(logText(box), /PRIVATE/);
  assert.deepEqual(outcomes(box).slice(1), [
    "search failed usage",
    "mcp:srv/link ok",
    ...Array(3).fill("resource:srv/? ok"),
    "mcp:srv/fail failed server-failed",
    ...["mcp:srv/? unknown", "mcp:? unknown", "? unknown", "? unknown"],
    "mcp:srv/as_[redacted] ok",
    "result:? ok",
  ]);
  assert.ok(readLog(box).events.at(-2).size > 40_000, "a result is measured before it spills");
});

test("an account's server is logged with its account", async (t) => {
  const box = sandbox(t);
  const accounts = { acme: { servers: { crm: offering(box, ["read"]).entry } } };
  box.config({ accounts, access: [{ path: box.project, accounts: ["acme"] }] });
  const [{ id }] = await box.json(["list"]);

  await box.json(["call", id]);

  assert.deepEqual(
    readLog(box).events.map((it) => [it.id, it.account]),
    [["mcp:acme__crm/read", "acme"]],
  );
});

test("activity: false takes effect in a running session, and a last use is still kept", async (t) => {
  const { box, configure } = await routed(t, TOOLS, { activity: false });
  const host = await connectInProcess(box);
  await host.call(READ);
  await eventually(() => lastUses(box.machine, box.project).has("srv"));
  assert.ok(!existsSync(box.path(LOG)));
  assert.match((await box.run(["activity"])).stderr, /"activity" is off/);

  configure({});
  await host.find("note");
  configure({ activity: false });
  await host.find("note");
  await host.close();

  assert.deepEqual(outcomes(box), ["search ok"]);
});

test("a handshake writes nothing, and a burst of calls is written together", async (t) => {
  const { box } = await routed(t, TOOLS);
  const clock = manualClock();
  const host = await connectInProcess(box, { clock, refetches: true });
  assert.ok(!existsSync(box.path(LOG)));

  for (let count = 0; count < 20; count++) await host.call(READ);
  assert.equal(outcomes(box).length, 1);
  await clock.advance(50);

  assert.equal(outcomes(box).length, 20);
  assert.equal(readFileSync(filesIn(box)[0], "utf8").split("\n\n").length, 2);
});

for (const [when, isUsed] of [
  ["that has logged", true],
  ["that has not logged yet", false],
]) {
  test(`--purge deletes the log and the last uses, and a router ${when} does not bring them back`, async (t) => {
    const { box } = await routed(t, TOOLS);
    const clock = manualClock();
    const host = await connectInProcess(box, { clock });
    // The second call is still waiting to be written.
    if (isUsed) for (const id of [READ, READ]) await host.call(id);
    assert.equal(existsSync(box.path(LOG)), isUsed);

    await box.json(["uninstall", "--purge"]);
    assert.match(await host.find("note"), /Restart the session/);
    await clock.advance(60_000);
    await host.close();

    assert.ok(!existsSync(box.path("~/.autorouter")));
  });
}
