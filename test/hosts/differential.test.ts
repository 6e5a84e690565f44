// Every feature of two servers on the official SDKs, used directly and through the router. docs/calls.md has the table.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { describe, test } from "node:test";
import { FILES, reasonFor } from "../adopt/support.ts";
import { listen } from "../support/http-server.ts";
import { builtSandbox, ROOT } from "../support/sandbox.ts";
import { eventually, listening } from "../support/servers.ts";
import { HOSTS, PYTHON } from "./programs.ts";
import { claudeDriver } from "./support/claude-driver.ts";
import { catalogAgainst, direct, record, routed } from "./support/differential.ts";
import { WAITS_FOR_SERVERS } from "./support/round-trip.ts";

const EVERYTHING = join(ROOT, "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js");
const PYTHON_SERVER = join(HOSTS, "python-server.py");

/** Steps named `KIND NAME`, with anything after a second space telling several uses of one capability apart. */
const tools = (uses) =>
  Object.fromEntries(
    uses.map(([name, args = {}, options = {}], at) => [
      `tool ${name} ${at}`,
      (side) => side.tool(name, args, { ...options, _meta: { progressToken: at, thread: "t-5" } }),
    ]),
  );
const prompts = (uses) =>
  Object.fromEntries(uses.map(([name, args]) => [`prompt ${name}`, (side) => side.prompt(name, args)]));
const template = (name, uri, args) => ({ [`resource ${name}`]: (side) => side.resource(uri, { name, args }) });

/** Reads each link of a tool's result, as the model would and as the host would. */
const links = (name, args) => ({
  async [`tool ${name} links`](side) {
    const uris = (await side.tool(name, args, {})).content.flatMap(({ uri }) => uri ?? []);
    assert.ok(uris.length > 0);
    return Promise.all(uris.flatMap((uri) => [side.resource(uri), side.ask("resources/read", { uri })]));
  },
});

const EVERYTHING_STEPS = {
  ...tools([
    ["echo", { message: "héllo 世界" }],
    ["get-sum", { a: 2, b: 0.5 }],
    ["get-sum", { a: "two" }],
    ["get-annotated-message", { messageType: "error", includeImage: true }],
    ["get-resource-reference", { resourceType: "Blob", resourceId: 2 }],
    ["get-structured-content", { location: "Chicago" }],
    ["get-tiny-image"],
    ["get-roots-list"],
    ["trigger-long-running-operation", { duration: 0.3, steps: 3 }],
    ["trigger-elicitation-request"],
    ["trigger-url-elicitation", { url: "https://example.com/a", elicitationId: "a" }],
    ["trigger-url-elicitation", { url: "https://example.com/b", errorPath: true }],
    ["trigger-sampling-request", { prompt: "A rhyme?" }],
    ["trigger-sampling-request-async", { prompt: "A rhyme?" }],
    ["trigger-elicitation-request-async"],
    ["simulate-research-query", { topic: "python", ambiguous: true }, { isTask: true }],
    ["toggle-subscriber-updates"],
    ["toggle-subscriber-updates"],
  ]),
  ...links("get-resource-links", { count: 2 }),
  ...links("gzip-file-as-resource", { name: "hi.gz", data: "data:text/plain,hi" }),
  ...prompts([
    ["simple-prompt"],
    ["args-prompt", { city: "Oslo" }],
    ["completable-prompt", { department: "Sales", name: "Eve" }],
    ["resource-prompt", { resourceType: "Text", resourceId: "4" }],
  ]),
  ...template("Dynamic Text Resource", "demo://resource/dynamic/text/7", { resourceId: 7 }),
  ...template("Dynamic Blob Resource", "demo://resource/dynamic/blob/7", { resourceId: 7 }),
  "tool get-env": async (side) => JSON.parse((await side.tool("get-env", {}, {})).content[0].text).FLAVOUR,
  // Its messages have random levels, so only their coming is compared.
  async "tool toggle-simulated-logging"(side) {
    const before = side.heard.length;
    const started = await side.tool("toggle-simulated-logging", {}, {});
    await eventually(() => side.heard.slice(before).some(({ params }) => /level.message/.test(params.data)));
    return [started, await side.tool("toggle-simulated-logging", {}, {})];
  },
};

/** What a Python server can do in the 2026-07-28 revision, in which it cannot send requests. */
const STATELESS_STEPS = {
  ...tools([
    ["successor", { number: 41 }],
    ["successor", { number: "many" }],
    ["count_runs"],
    ["list_orders", { count: 2 }],
    ["draw"],
    ["beep"],
    ["refuse"],
    ["receipt"],
    ["dedicate"],
    ["chatter"],
    ["grow"],
    ["grown"],
  ]),
  ...links("receipt", {}),
  ...prompts([["review", { topic: "maps" }], ["dialogue"]]),
  ...template("note", "notes://tea", { title: "tea" }),
  async "tool wait"(side) {
    const [before, controller] = [side.heard.length, new AbortController()];
    const waiting = side.tool("wait", {}, { signal: controller.signal, _meta: { progressToken: "wait" } });
    await eventually(() => side.heard.length > before);
    controller.abort("enough");
    return waiting;
  },
  "tool await_cancellation": (side) => side.tool("await_cancellation", {}, {}),
};
const PYTHON_STEPS = { ...tools([["interview"], ["pay"], ["demand_consent"]]), ...STATELESS_STEPS };

async function everythingOver(t, box, type) {
  const launch = { command: process.execPath, args: [EVERYTHING, type === "http" ? "streamableHttp" : type] };
  if (type === "stdio") return { ...launch, env: { FLAVOUR: "rye" } };
  const { origin, server } = await listen(t, () => {});
  await once(server.close(), "close");
  const env = { ...box.env, FLAVOUR: "rye", PORT: new URL(origin).port };
  const child = spawn(launch.command, launch.args, { env, stdio: ["ignore", "ignore", "pipe"] });
  box.killAtEnd(child);
  let output = "";
  child.stderr.on("data", (chunk) => (output += chunk));
  await eventually(() => output.includes("on port"));
  return { type, url: `${origin}/${type === "sse" ? "sse" : "mcp"}` };
}

async function pythonOver(box, kind) {
  if (kind === "stdio") return { command: PYTHON, args: [PYTHON_SERVER, kind] };
  return { type: kind, url: (await listening(box, PYTHON, [PYTHON_SERVER, kind])).url };
}

/** Each side has a server of its own. `unused` names what the steps leave out on purpose. */
async function assertAgreement(box, start, steps, { isKept, unused = [], routedEntry } = {}) {
  const [bare, behind] = await Promise.all([
    direct(box, await start()),
    routed(box, { ...(await start()), ...routedEntry }),
  ]);
  await Promise.all([bare, behind].map((side) => side.ask("logging/setLevel", { level: "debug" }).catch(() => {})));
  const { resource: resources } = await bare.offers();
  const reads = resources.flatMap(({ name, uri }) => (uri ? [[`resource ${name}`, (side) => side.resource(uri)]] : []));
  const all = { ...steps, ...Object.fromEntries(reads) };
  const [expected, actual] = await Promise.all([bare, behind].map((side) => record(side, all, isKept)));
  for (const step of Object.keys(all)) assert.deepEqual({ step, ...actual[step] }, { step, ...expected[step] });
  assert.equal(behind.instructions(), bare.instructions().trim());

  const offers = await bare.offers();
  const names = Object.entries(offers).flatMap(([kind, entries]) => entries.map(({ name }) => `${kind} ${name}`));
  assert.deepEqual(
    names.filter((name) => !Object.keys(all).some((step) => `${step} `.startsWith(`${name} `))).sort(),
    unused,
  );
  await behind.ask("tools/call", { name: "find_capabilities", arguments: { query: "anything" } });
  assert.deepEqual(...(await catalogAgainst(box, offers)));
  return { bare, behind, expected };
}

describe("directly and through the router", { concurrency: 2 }, () => {
  for (const type of ["stdio", "http", "sse"]) {
    test(`server-everything agrees over ${type}`, async (t) => {
      const box = builtSandbox(t);
      // It logs and reports its task's status by timers of its own. The router turns that status into progress.
      const isKept = ({ method }, step) =>
        method !== "notifications/message" && !(step.includes("research") && method.startsWith("notifications/"));
      const { expected } = await assertAgreement(box, () => everythingOver(t, box, type), EVERYTHING_STEPS, {
        isKept,
        unused: ["resource hi.gz"],
      });
      const methods = new Set(Object.values(expected).flatMap(({ heard }) => heard.map(({ method }) => method)));
      assert.deepEqual([...methods].sort(), [
        "elicitation/create",
        "notifications/progress",
        "sampling/createMessage",
        "tasks/get",
        "tasks/result",
      ]);
      const failed = Object.entries(expected).filter(([, { outcome }]) => outcome.isError || outcome.error);
      assert.deepEqual(
        failed.map(([step]) => step),
        ["tool get-sum 2", "tool trigger-url-elicitation 11"],
      );
    });

    test(`a Python server agrees over ${type}`, async (t) => {
      const box = builtSandbox(t);
      const { expected } = await assertAgreement(box, () => pythonOver(box, type), PYTHON_STEPS, {
        unused: ["tool crash"],
      });
      assert.match(expected["tool dedicate 8"].outcome.content[0].text, /^Ada: Roses are red in \['file:/);
      assert.deepEqual(expected["tool receipt 7"].outcome._meta, { thread: "t-5" });
      assert.equal(expected["tool chatter 9"].heard.length, 2);
    });
  }

  test("a Python server agrees when the router speaks the 2026-07-28 revision to it", async (t) => {
    const box = builtSandbox(t);
    await assertAgreement(box, () => pythonOver(box, "http"), STATELESS_STEPS, {
      routedEntry: { headers: { "MCP-Protocol-Version": "2026-07-28" } },
      unused: ["tool crash", "tool demand_consent", "tool interview", "tool pay"],
    });
  });

  test("completions and subscriptions do not pass, so adopt leaves these servers in the harness that uses them", async (t) => {
    const box = builtSandbox(t);
    const servers = { everything: await everythingOver(t, box, "stdio"), python: await pythonOver(box, "stdio") };
    const [bare, behind] = await Promise.all([direct(box, servers.everything), routed(box, servers.everything)]);
    for (const request of [
      [
        "completion/complete",
        { ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "S" } },
      ],
      ["resources/subscribe", { uri: "demo://resource/dynamic/text/1" }],
    ]) {
      await bare.ask(...request);
      await assert.rejects(behind.ask(...request), { code: -32601 });
    }
    box.config({});
    box.write(FILES.vscode, { servers });
    const plan = await box.json(["adopt", "--target", "vscode", "--dry-run"]);
    assert.match(reasonFor(plan, "everything"), /completions, resources\.subscribe/);
    assert.match(reasonFor(plan, "python"), /completions/);
  });

  test("in Claude Code, instructions, a link, a task and a page to visit all work through the router", async (t) => {
    const box = builtSandbox(t);
    box.write(FILES.claude, { mcpServers: { all: await everythingOver(t, box, "stdio") } });
    box.config({ selector: { mode: "off" }, activation: "off" });
    await box.json(["adopt", "--target", "claude"]);
    const script = [
      ["mcp:all/get-resource-links", { count: 1 }],
      ["resource:all/demo://resource/dynamic/text/2"],
      ["mcp:all/simulate-research-query", { topic: "bread" }],
      ["mcp:all/trigger-url-elicitation", { url: "https://example.com/b", errorPath: true }],
    ].map(([id, args]) => ({ tool: "call_capability", input: { id, arguments: args } }));
    const pages = [];
    const onPrompt = ({ subtype, url }) => void (subtype === "elicitation" && pages.push(url));
    const { results } = await claudeDriver.run(box, { script, onPrompt, env: WAITS_FOR_SERVERS });
    const wanted = [
      /Instructions from the server all.*Server Instructions/s,
      /Resource 2/,
      /Research Report: bread/,
      /completed the URL/,
    ];
    for (const [at, pattern] of wanted.entries()) assert.match(results[at], pattern);
    assert.deepEqual(pages, ["https://modelcontextprotocol.io", "https://example.com/b"]);
  });
});
