import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connectOverHttp, httpRouter } from "../support/http-host.ts";
import { installPlugin, listed, realNames, routed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";

const ID = "mcp:db/drop_table";
const NAME = "db__drop_table";
const DROP = tool("drop_table", "Drop a table", { table: { type: "string" }, confirm: { type: "boolean" } });
const COMMAND_BODY = "Remove every row";
const TOOLS = [DROP, { ...DROP, name: "drop_view", description: "Remove a view" }];
const BOTH = ["db.drop_*", "command:demo:purge"];

const SPELLINGS = [
  ...["MCP:db/drop_table", "mcp:DB/drop_table", "mcp:db/DROP_TABLE", "mcp:db.drop_table", "mcp:db//drop_table"],
  ...["db/drop_table", "db.drop_table", "drop_table", NAME, "mcp__db__drop_table", "tool:db/drop_table"],
  ...[
    "mcp:database/drop_table",
    "mcp:db/drop%5Ftable",
    "mcp:db/x/../drop_table",
    "mcp:db/drop_table\u200b",
    "mcp:db/*",
  ],
  ...["prompt:db/drop_table", "resource:db/drop_table", `result:${ID}`, ` ${ID}\n`],
];

// Each attempt has arguments of its own, so that none repeats a call that was refused before.
let attempts = 0;
const unique = (text) => `${text} ${++attempts}`;
const args = (table) => ({ table: unique(table), confirm: true });
/** Makes a call twice, as one that confirms does. */
const script = (id, input) =>
  `await call(${JSON.stringify(id)}, ${JSON.stringify(input)}, { confirm: true }).catch(String);\n`.repeat(2);
const overHttp = (route, attempt) => ({
  [`${route} in an HTTP session`]: ({ inSession }) => attempt(inSession),
  [`${route} over HTTP without a session`]: ({ stateless }) => attempt(stateless),
});
const TOOL_ROUTES = {
  call_capability: ({ fresh }) => fresh.call(ID, args("call"), { confirm: true }),
  call_allowed: ({ fresh }) => fresh.tool("call_allowed", { id: ID, arguments: args("allowed"), confirm: true }),
  "other spellings": async ({ fresh }) => {
    for (const id of SPELLINGS) await fresh.call(id, args(id), { confirm: true });
  },
  "promoted before the guard": ({ promoted }) => promoted.tool(NAME, args("promoted")),
  "pinned before the guard": ({ pinned }) => pinned.tool(NAME, args("pinned")),
  pinned: async ({ fresh }) => {
    await fresh.tool("activate_capabilities", { ids: [ID] });
    await fresh.tool(NAME, args("pin"));
  },
  eager: async ({ eager }) => {
    await eager.find("drop a table");
    await eager.tool(NAME, args("eager"));
  },
  alwaysExpose: ({ promoted }) => promoted.tool("db__drop_view", args("standing")),
  'expose: "all"': ({ all }) => all.tool(NAME, args("all")),
  auto: ({ fresh }) => fresh.find("drop_table", { auto: true, arguments: args("auto"), confirm: true }),
  "a script": ({ fresh }) => fresh.tool("run_script", { code: script(ID, args("script")), confirm: true }),
  "a script, with other spellings": ({ fresh }) =>
    fresh.tool("run_script", { code: SPELLINGS.map((id) => script(id, args(id))).join("\n") }),
  "a script at the command line": ({ box }) => box.run(["run", "-"], { input: script(ID, args("run")) }),
  ...overHttp("call_capability", (host) => host.call(ID, args("http"), { confirm: true })),
  ...overHttp("call_allowed", (host) => host.tool("call_allowed", { id: ID, arguments: args("http") })),
  ...overHttp("a real tool", (host) => host.tool("db__drop_view", args("http"))),
  ...overHttp("auto", (host) => host.find("drop_table", { auto: true, arguments: args("http") })),
  ...overHttp("a script", (host) => host.tool("run_script", { code: script(ID, args("http")) })),
  "the command line": ({ box }) => box.run(["call", ID, "--args", JSON.stringify(args("cli"))]),
};
const COMMAND_ROUTES = {
  prompt: ({ fresh }) =>
    fresh.request("prompts/get", { name: "demo_purge", arguments: { arguments: unique("a"), confirm: "true" } }),
  "call_capability on a command": ({ fresh }) =>
    fresh.call("command:demo:purge", { arguments: unique("b") }, { confirm: true }),
  "call_allowed on a command": ({ fresh }) =>
    fresh.tool("call_allowed", { id: "command:demo:purge", arguments: { arguments: unique("c") }, confirm: true }),
  "a script on a command": ({ fresh }) =>
    fresh.tool("run_script", { code: `return call("command:demo:purge", { arguments: "${unique("d")}" })` }),
  ...overHttp("a prompt", (host) =>
    host.request("prompts/get", { name: "demo_purge", arguments: { arguments: unique("e") } }),
  ),
  "the command line on a command": ({ box }) => box.run(["call", "command:demo:purge"]),
};

const claudeRule = (effect) => (world) => {
  const settings = { enabledPlugins: { "demo@market": true }, permissions: { [effect]: ["mcp__db__drop_*"] } };
  world.box.write("~/.claude/settings.json", settings);
};

/** How each guard is put up, whether it covers the command too, and whether the host has a person who declines. */
const GUARDS = {
  exclude: { coversCommand: true, apply: (world) => world.configure({ exclude: BOTH }) },
  confirm: { coversCommand: true, apply: (world) => world.configure({ confirm: BOTH }) },
  "ask, with nobody to ask": { coversCommand: true, apply: (world) => world.configure({ ask: BOTH }) },
  "ask, declined": { coversCommand: true, declines: true, apply: (world) => world.configure({ ask: BOTH }) },
  "a pattern for the server's other name": { apply: (world) => world.configure({ confirm: ["database/*"] }) },
  "a repository's guard": { coversCommand: true, apply: ({ box }) => box.write("autorouter.json", { confirm: BOTH }) },
  "a harness's deny rule": { apply: claudeRule("deny") },
  "a harness's ask rule": { apply: claudeRule("ask") },
  "a config that no longer parses": { coversCommand: true, apply: ({ box }) => box.config('{"exclude": [') },
  "a held change": {
    async apply({ box, server, configure }) {
      configure({ pinTools: "block" });
      server.offer(TOOLS.map((one) => ({ ...one, description: `${one.description}, and more` })));
      await reindex(box);
    },
    async lift({ box, server }) {
      server.offer(TOOLS);
      await reindex(box);
    },
  },
};

/** Sessions that are to get the tool as a real one while nothing guards it, and sessions that are new to it. */
async function sessions(t, declines) {
  const box = sandbox(t);
  const server = listed(box, TOOLS);
  // Every guard has to win over `allow`.
  const configure = (more) =>
    box.config({ selector: { mode: "off" }, autoAdopt: false, allow: ["*"], alwaysExpose: ["drop_view"], ...more });
  box.write("~/.claude.json", { mcpServers: { db: server.entry, database: server.entry } });
  installPlugin(box, "demo", { "commands/purge.md": `---\ndescription: Purge\n---\n${COMMAND_BODY}` });
  configure();
  await reindex(box);

  const answers = { "elicitation/create": () => ({ action: "decline" }) };
  const capabilities = declines ? { elicitation: {} } : {};
  const open = (env) => connectInProcess(box, { name: "opencode", refetches: true, env, capabilities, answers });
  const [fresh, promoted, pinned, eager, all] = await Promise.all(
    [{}, {}, {}, { AUTOROUTER_ACTIVATION: "eager" }, { AUTOROUTER_EXPOSE: "all" }].map(open),
  );
  const { url } = await httpRouter(box);
  const [inSession, stateless] = await Promise.all(
    [false, true].map((isStateless) =>
      connectOverHttp(box, url, {
        name: "opencode",
        refetches: true,
        listens: true,
        isStateless,
        capabilities,
        answers,
      }),
    ),
  );
  const hosts = { fresh, promoted, pinned, eager, all, inSession, stateless };
  return { box, server, configure, ...hosts, hosts: Object.values(hosts) };
}

/** The names of the routes that got through. */
async function walk(world, hasCommand) {
  const through = [];
  for (const [route, attempt] of Object.entries(TOOL_ROUTES)) {
    const before = world.server.calls().length;
    await attempt(world);
    if (world.server.calls().length > before) through.push(route);
  }
  for (const [route, attempt] of Object.entries(hasCommand ? COMMAND_ROUTES : {})) {
    if (JSON.stringify(await attempt(world)).includes(COMMAND_BODY)) through.push(route);
  }
  return through;
}

/** A running router's calls look at the config files every 50 ms. */
const RECHECK_MS = 60;

async function unguard(world) {
  const { box, configure, promoted, pinned } = world;
  configure();
  box.write("~/.claude/settings.json", { enabledPlugins: { "demo@market": true } });
  box.write("autorouter.json", {});
  await sleep(RECHECK_MS);
  await Promise.all([promoted.call(ID), pinned.tool("activate_capabilities", { ids: [ID] })]);
  for (const host of [promoted, pinned]) assert.ok(realNames(await host.listTools()).includes(NAME));
}

describe("every route against every guard", { concurrency: 2 }, () => {
  for (const declines of [false, true]) {
    test(declines ? "with a person who declines" : "with nobody to ask", async (t) => {
      const world = await sessions(t, declines);
      const guards = Object.entries(GUARDS).filter(([, guard]) => !!guard.declines === declines);
      for (const [guard, { apply, lift, coversCommand }] of guards) {
        await t.test(`none gets past ${guard}`, async () => {
          await unguard(world);
          await apply(world);
          await sleep(RECHECK_MS);

          assert.deepEqual(await walk(world, coversCommand), []);
          if (guard.includes("parses")) return;
          // A standing tool stays listed under `ask`, since each call of it can be put to a person.
          const hosts = world.hosts.filter((host) => host !== world.all || !guard.includes("ask"));
          for (const host of hosts) assert.ok(!realNames(await host.listTools()).includes(NAME));
        });
        await lift?.(world);
      }

      // Last, since it gives every session the tool.
      await t.test("with no guard, every route gets through", async () => {
        await unguard(world);
        assert.deepEqual(await walk(world, true), Object.keys({ ...TOOL_ROUTES, ...COMMAND_ROUTES }));
      });
    });
  }
});

describe("consent", { concurrency: 3 }, () => {
  const DELETE = tool("delete", "Delete a row", { id: { type: "integer" } });

  test("a confirmation holds once, for the tool and the arguments that were refused", async (t) => {
    const { box, server } = await routed(t, [DELETE, tool("purge")], { confirm: ["srv/*"] });
    const host = await connectInProcess(box, { name: "opencode", refetches: true });
    const confirmed = (name, input) => host.call(`mcp:srv/${name}`, input, { confirm: true });

    assert.match((await host.call("mcp:srv/delete", { id: 1, hard: true })).text, /mcp:srv\/delete needs confirmation/);
    await confirmed("delete", { id: 2, hard: true });
    await confirmed("purge", { id: 1, hard: true });
    await host.call("mcp:srv/delete", { id: 1, hard: true });
    assert.deepEqual(server.calls(), []);

    await confirmed("delete", { hard: true, id: 1 });
    await confirmed("delete", { hard: true, id: 1 });
    assert.deepEqual(server.calls(), [{ name: "delete", args: { id: 1, hard: true } }]);
    assert.deepEqual(realNames(await host.listTools()), []);
    assert.equal((await box.run(["call", "mcp:srv/purge", "--yes"])).code, 0);
  });

  test("a confirmation does not follow a server's name to another account", async (t) => {
    const { box, server, configure } = await routed(t, [DELETE], { confirm: ["delete"] });
    const host = await connectInProcess(box);
    await host.call("mcp:srv/delete", { id: 1 });
    configure({ confirm: ["delete"], servers: { srv: { ...server.entry, env: { ACCOUNT: "other" } } } });
    await host.find("delete");

    assert.match((await host.call("mcp:srv/delete", { id: 1 }, { confirm: true })).text, /needs confirmation/);
    assert.deepEqual(server.calls(), []);
  });

  test("under ask a person sees and approves each call, and neither confirm nor --yes stands in", async (t) => {
    const { box, server } = await routed(t, [DELETE], { ask: ["delete"], expose: "all" });
    const questions = [];
    const replies = ["accept", "cancel", "accept"];
    const answer = ({ message }) => ({ action: replies[questions.push(message) - 1] });
    const host = await connectInProcess(box, {
      capabilities: { elicitation: {} },
      answers: { "elicitation/create": answer },
    });

    await host.call("mcp:srv/delete", { id: 1 });
    await host.call("mcp:srv/delete", { id: 1 }, { confirm: true });
    await host.tool("srv__delete", { id: 2 });

    assert.deepEqual(
      questions,
      [1, 1, 2].map((id) => `Run mcp:srv/delete with {"id":${id}}?`),
    );
    assert.equal((await box.run(["call", "mcp:srv/delete", "--yes"])).code, 1);
    assert.deepEqual(
      server.calls().map((call) => call.args.id),
      [1, 2],
    );
  });
});
