import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { codexCommandLine } from "../../engine/harness/codex/command-line.ts";
import { asRelease010, data, FILES, inProcess, outline, read, reasonFor } from "../adopt/support.ts";
import { listed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const CODEX = { name: "codex-mcp-client" };
const DB = '[mcp_servers.db]\ncommand = "db"\n';
const NO_DROP = '[mcp_servers.db]\ndisabled_tools = ["drop"]\n';
const SYSTEM = "../system/etc/codex";
const PLUGIN = "~/.codex/plugins/cache/market/kit/1.0.0";

const trust = (dir, level = "trusted") => `[projects.${JSON.stringify(dir)}]\ntrust_level = "${level}"\n`;
const cloud = (kind, contents) => ({
  signed_payload: { bundle: { [kind]: { enterprise_managed: [{ id: "1", name: "Firm", contents }] } } },
});
const hook = (matcher, handler = { type: "command", command: "check" }, event = "PreToolUse") => ({
  hooks: { [event]: [{ matcher, hooks: [handler] }] },
});

/** Makes these command lines the router's ancestors, nearest first. */
function startedBy(box, ...ancestors) {
  for (const [at, argv] of [[], ...ancestors].entries()) {
    const dir = `../system/proc/${at || "self"}`;
    box.write(`${dir}/status`, `PPid:\t${at < ancestors.length ? at + 1 : 0}\n`);
    box.write(`${dir}/cmdline`, `${argv.join("\0")}\0`);
  }
}

/** Which of the tools, each a name or `[name, annotations]`, Codex would run of `db` without a prompt. */
function allowed(box, tools, options) {
  const allows = workspaceIn(box, options).servers.get("db").allowances.get("codex");
  const each = tools.map((it) => (typeof it === "string" ? [it] : it));
  return each.filter(([name, annotations]) => allows({ kind: "tool", name, annotations })).map(([name]) => name);
}

/** A real server `db` that has been adopted from Codex, with these lines in its entry. */
async function adopted(t, lines, config = {}) {
  const box = sandbox(t);
  const db = listed(box, [
    tool("peek", "Peeks", {}, { annotations: { readOnlyHint: true } }),
    tool("tidy", "Tidies", {}, { annotations: { destructiveHint: false, openWorldHint: false } }),
    tool("drop"),
  ]);
  box.write(FILES.codex, `[mcp_servers.db]\ncommand = "node"\nargs = ${JSON.stringify(db.entry.args)}\n${lines}\n`);
  box.config({ selector: { mode: "off" }, autoAdopt: false, ...config });
  const plan = await box.json(["adopt", "--target", "codex"]);
  return { box, plan, ran: () => db.calls().map(({ name }) => name) };
}

describe("approval modes", () => {
  const MARKED = [
    "plain",
    ["read", { readOnlyHint: true }],
    ["both", { readOnlyHint: true, destructiveHint: true }],
    ["closed", { destructiveHint: false, openWorldHint: false }],
    ["open", { destructiveHint: false }],
  ];
  for (const [lines, expected] of [
    ["", ["read", "both", "closed"]],
    ['default_tools_approval_mode = "writes"', ["read", "both"]],
    ['default_tools_approval_mode = "prompt"\ntools.plain.approval_mode = "approve"', ["plain"]],
    ['default_tools_approval_mode = "approve"\ntools.open.approval_mode = "auto"', ["plain", "read", "both", "closed"]],
    ['default_tools_approval_mode = "prompt"\ntools."*".approval_mode = "approve"', []],
  ]) {
    test(`the same tools need no prompt before an adopt and after it: ${lines || "by default"}`, async (t) => {
      const box = sandbox(t);
      box.write(FILES.codex, DB + lines);
      assert.deepEqual(allowed(box, MARKED), expected);
      await inProcess(box).adopt("codex");
      assert.equal(data(box, FILES.codex).mcp_servers.db, undefined);
      assert.deepEqual(allowed(box, MARKED), expected);
    });
  }

  test("a project grants only if Codex trusts it, and only to the server that Codex runs there", (t) => {
    const box = sandbox(t);
    box.write(".git/HEAD", "");
    box.write("sub/.codex/config.toml", '[mcp_servers.db]\ndefault_tools_approval_mode = "approve"');
    const inSub = (user) => box.write(FILES.codex, DB + user) && allowed(box, ["drop"], { dir: box.path("sub") });
    assert.deepEqual(inSub(""), []);
    assert.deepEqual(inSub(trust(box.project) + trust(box.path("sub"), "untrusted")), []);
    assert.deepEqual(inSub(trust(box.project)), ["drop"]);
    assert.deepEqual(allowed(box, ["drop"]), []);
    box.write("sub/.codex/config.toml", '[mcp_servers.db]\ncommand = "other"\ndefault_tools_approval_mode = "approve"');
    assert.deepEqual(workspaceIn(box, { dir: box.path("sub") }).names, []);
    assert.deepEqual(inSub(""), []);
  });

  test("a project cannot trust itself", (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, DB);
    box.write(".codex/config.toml", `[mcp_servers.db]\ndefault_tools_approval_mode = "approve"\n${trust(box.project)}`);
    assert.deepEqual(allowed(box, ["drop"]), []);
  });

  test("a name with a star enables nothing, and a server that is omitted everywhere offers nothing", (t) => {
    const box = sandbox(t);
    for (const line of ['enabled_tools = ["*"]', 'omit_tools_from = ["code_mode", "deferred", "direct"]']) {
      box.write(FILES.codex, DB + line);
      assert.deepEqual(workspaceIn(box).covered("exclude", "db", ["query"]), ["query"], line);
    }
  });

  test("grants hold in Codex's sessions only", async (t) => {
    const { box, ran } = await adopted(t, 'default_tools_approval_mode = "approve"');
    await (await connectInProcess(box, { name: "claude-code" })).tool("call_allowed", { id: "mcp:db/tidy" });
    await (await connectInProcess(box, CODEX)).tool("call_allowed", { id: "mcp:db/drop" });
    assert.deepEqual(ran(), ["drop"]);
  });

  test("a mode that is set for a real tool's name holds for that tool by every route", async (t) => {
    const { box, ran } = await adopted(t, "");
    const setting = (name, mode) => `\n[mcp_servers.autorouter.tools.db__${name}]\napproval_mode = "${mode}"\n`;
    box.write(FILES.codex, read(box, FILES.codex) + setting("drop", "approve") + setting("peek", "prompt"));
    const host = await connectInProcess(box, CODEX);
    for (const name of ["drop", "peek"]) await host.tool("call_allowed", { id: `mcp:db/${name}` });
    assert.deepEqual(ran(), ["drop"]);
  });

  test("a real tool's marks make Codex prompt exactly if it did before", async (t) => {
    const lines = ["peek", "tidy"].map((name) => `tools.${name}.approval_mode = "prompt"`);
    const { box } = await adopted(t, [...lines, 'tools.drop.approval_mode = "approve"'].join("\n"), { expose: "all" });
    const { tools } = (await (await connectInProcess(box, CODEX)).request("tools/list")).result;
    const marks = (name) => tools.find((it) => it.name === `db__${name}`).annotations;
    assert.deepEqual(["peek", "tidy", "drop"].map(marks), [
      undefined,
      { destructiveHint: false, openWorldHint: true },
      { readOnlyHint: true, destructiveHint: false },
    ]);
  });

  test("the router asks about a tool in prompt mode unless Codex is sure to have asked", async (t) => {
    const { box, ran, plan } = await adopted(t, 'tools.drop.approval_mode = "prompt"');
    assert.ok(!plan.notes.some(({ message }) => message.includes("twice")));
    const runs = async (route, ...ancestors) => {
      startedBy(box, ...ancestors);
      const before = ran().length;
      await (await connectInProcess(box, CODEX)).tool(route, { id: "mcp:db/drop" });
      return ran().length > before;
    };
    const setting = (mode) => ["codex", "-c", `mcp_servers.autorouter.default_tools_approval_mode=${mode}`];
    assert.equal(await runs("call_capability", ["codex"]), true);
    assert.equal(await runs("call_allowed", ["codex"]), false);
    assert.equal(await runs("call_capability", ["something-else"]), false);
    assert.equal(await runs("call_capability", setting("approve")), false);
    assert.equal(await runs("call_capability", setting("auto")), false);
  });
});

describe("the router's entry", () => {
  const ENTRIES = {
    "a table": '[mcp_servers.autorouter]\ncommand = "autorouter"\n',
    "an inline table": '[mcp_servers]\nautorouter = { command = "autorouter" } # mine\n',
    "dotted keys": 'mcp_servers.autorouter.command = "autorouter"\nmodel = "m"\n',
    "inline tools": '[mcp_servers.autorouter]\ncommand = "autorouter"\ntools = { x = { approval_mode = "prompt" } }\n',
    "dotted tools": '[mcp_servers.autorouter]\r\ncommand = "autorouter"\r\ntools.x.approval_mode = "prompt"\r\n',
  };
  for (const [form, entry] of Object.entries(ENTRIES)) {
    test(`gains its approval modes once, and restore takes them back: ${form}`, async (t) => {
      const box = sandbox(t);
      box.write(FILES.codex, entry);
      const { adopt, restore } = inProcess(box);
      await adopt("codex");
      const { tools, default_tools_approval_mode } = data(box, FILES.codex).mcp_servers.autorouter;
      assert.deepEqual(
        [default_tools_approval_mode, tools.call_allowed, tools.call_capability],
        ["writes", { approval_mode: "approve" }, undefined],
      );
      assert.deepEqual(outline(await inProcess(box).plan("codex")), []);
      await restore("codex");
      assert.equal(read(box, FILES.codex), entry);
    });
  }

  test("keeps its modes, and the user's, when init runs again", async (t) => {
    const box = sandbox(t);
    assert.match((await box.run(["init", "--target", "codex", "--yes"])).stdout, /will not offer "Always allow"/);
    box.write(FILES.codex, read(box, FILES.codex).replace('"writes"', '"auto"'));
    const edited = read(box, FILES.codex);
    await box.json(["init", "--target", "codex"]);
    assert.equal(read(box, FILES.codex), edited);
  });

  test("is whole or gone after a restore, though Codex has saved an approval in it", async (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, DB);
    const { adopt, restore } = inProcess(box);
    await adopt("codex");
    const saved = '\n[mcp_servers.autorouter.tools.db__drop]\napproval_mode = "approve"\n';
    box.write(FILES.codex, read(box, FILES.codex) + saved);
    await restore("codex");
    const entries = Object.values(data(box, FILES.codex).mcp_servers);
    assert.ok(entries.every(({ command, tools }) => command && !tools?.call_allowed));
  });

  test("the plan says what the user's own settings there, and the server's, will make stricter", async (t) => {
    const router = 'command = "autorouter"\ndefault_tools_approval_mode = "auto"\ndisabled_tools = ["call_allowed"]';
    const lines = 'tools.drop.approval_mode = "prompt"\ndisabled_tools = ["x*"]';
    const { plan } = await adopted(t, `${lines}\n[mcp_servers.autorouter]\n${router}`);
    const notes = plan.notes.map(({ message }) => message).join("\n");
    assert.match(notes, /peek.*tidy will need a prompt.*\n.*drop will ask twice.*\n.*matches x\*/);
  });

  test("an adopt of release 0.1.0 gains its server's approval modes, and asks once", async (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, `${DB}tools.query.approval_mode = "approve"\ntools.drop.approval_mode = "prompt"\n`);
    const { adopt } = inProcess(box);
    await adopt("codex");
    asRelease010(box);
    assert.deepEqual(allowed(box, ["query"]), []);
    await adopt("codex");
    assert.deepEqual(allowed(box, ["query"]), ["query"]);
    assert.ok(
      workspaceIn(box)
        .servers.get("db")
        .policies.every(({ harness }) => harness === "codex"),
    );
  });
});

describe("layers", () => {
  for (const [path, content] of [
    [`${SYSTEM}/config.toml`, NO_DROP],
    [`${SYSTEM}/managed_config.toml`, NO_DROP],
    ["~/.codex/cloud-config-bundle-cache.json", cloud("config_toml", NO_DROP)],
    [".codex/config.toml", NO_DROP],
  ]) {
    test(`${path} restricts a server and keeps it in Codex`, async (t) => {
      const box = sandbox(t);
      box.write(FILES.codex, DB);
      const file = box.write(path, content);
      assert.deepEqual(workspaceIn(box).covered("exclude", "db", ["query", "drop"]), ["drop"]);
      assert.ok(reasonFor(await inProcess(box).plan("codex"), "db").includes(file));
    });

    test(`${path} counts when it is written after an adopt, and nothing is routed while it is broken`, async (t) => {
      const box = sandbox(t);
      box.write(FILES.codex, DB + trust(box.project));
      await inProcess(box).adopt("codex");
      const file = box.write(path, content);
      const { covered, problems } = workspaceIn(box);
      assert.deepEqual(covered("exclude", "db", ["query", "drop"]), ["drop"]);
      assert.ok(problems.some(({ message }) => message.includes(file) && message.includes("will not start")));
      box.write(path, "[[");
      assert.ok(workspaceIn(box).gaps.db.includes(file));
    });
  }

  test("the managed file overrides the user's, which overrides the system's", (t) => {
    const box = sandbox(t);
    box.write(`${SYSTEM}/config.toml`, "[mcp_servers.db]\nenabled = false");
    box.write(FILES.codex, `${DB}enabled = true`);
    assert.deepEqual(workspaceIn(box).names, ["db"]);
    box.write(`${SYSTEM}/managed_config.toml`, "[mcp_servers.db]\nenabled = false");
    assert.deepEqual(workspaceIn(box).names, []);
  });

  test("a server is not routed if another layer changes how it starts", (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, DB);
    box.write(`${SYSTEM}/managed_config.toml`, '[mcp_servers.db]\nargs = ["--read-only"]');
    assert.match(workspaceIn(box).gaps.db, /managed_config\.toml changes its args/);
  });

  test("the user's entry for an administrator's server is no server of its own", (t) => {
    const box = sandbox(t);
    box.write(`${SYSTEM}/config.toml`, DB);
    box.write(FILES.codex, NO_DROP);
    const { names, gaps } = workspaceIn(box);
    assert.deepEqual([names, gaps], [[], {}]);
  });

  test("a profile and overrides apply if they are on the command line of the Codex that started the router", (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, DB);
    box.write("~/.codex/work.config.toml", NO_DROP);
    const denied = (...ancestors) => {
      startedBy(box, ...ancestors);
      return workspaceIn(box).covered("exclude", "db", ["query", "drop"]);
    };
    const override = 'mcp_servers.db.disabled_tools=["query"]';
    assert.deepEqual(denied(["codex"]), []);
    for (const flags of [["-p", "work"], ["-pwork"], ["--profile=work"]])
      assert.deepEqual(denied(["/opt/codex", "exec", ...flags]), ["drop"]);
    for (const flags of [["-c", override], [`-c${override}`], [`--config=${override}`]])
      assert.deepEqual(denied(["codex", "-p", "work", ...flags]), ["query"]);
    assert.deepEqual(denied(["sh", "-c", "autorouter"], ["npm exec autorouter"], ["codex", "-p", "work"]), ["drop"]);
    assert.deepEqual(denied(["claude"], ["codex", "-p", "work"]), []);
    assert.deepEqual(denied(["codex", "--", "-p", "work"]), []);
  });

  test("an override that ps has split at its spaces is put together again", (t) => {
    const box = sandbox(t);
    startedBy(box, 'codex -c a.b=["x", "y"] -c a.c = false -c d=text fix it'.split(" "));
    const { overrides } = codexCommandLine({ ...box.machine, platform: "darwin" });
    assert.deepEqual(overrides, [{ a: { b: ["x", "y"] } }, { a: { c: false } }, { d: "text" }]);
  });
});

describe("what keeps a server in Codex", () => {
  const ON = '[plugins."kit@market"]\nenabled = true\n';
  for (const [cause, reason, files, user = DB] of [
    ["a profile", /work\.config\.toml also has an entry/, { "~/.codex/work.config.toml": NO_DROP }],
    ["an agent's file", /role\.toml also/, { "~/role.toml": NO_DROP }, `${DB}[agents.a]\nconfig_file = "../role.toml"`],
    ["a hook on its tools", /PreToolUse hook/, { "~/.codex/hooks.json": hook("mcp__db__.*") }],
    ["an administrator's hook", /PostToolUse/, { [`${SYSTEM}/hooks.json`]: hook("drop$", {}, "PostToolUse") }],
    ["a hook that call_allowed escapes", /hook/, { "~/.codex/hooks.json": hook("(drop|capability)$") }],
    ["a hook that calls it", /calls it/, { ".codex/hooks.json": hook("", { type: "mcp_tool", server: "db" }, "Stop") }],
    ["a plugin's hook", /hooks\.json/, { [`${PLUGIN}/hooks/hooks.json`]: hook("drop$") }, DB + ON],
    ["a plugin's server of that name", /hides/, { [`${PLUGIN}/.mcp.json`]: { mcpServers: { db: {} } } }, DB + ON],
    [
      "a skill that needs it",
      /openai\.yaml/,
      { "~/.agents/skills/a/agents/openai.yaml": 'dependencies:\n  tools:\n    - type: "mcp"\n      value: "db"\n' },
    ],
    ["a remote environment", /environment_id/, {}, `${DB}environment_id = "remote"`],
    ["a ChatGPT sign-in", /auth/, {}, '[mcp_servers.db]\nurl = "https://db.example"\nauth = "chatgpt"'],
    [
      "a configuration server",
      /config_server/,
      { [`${SYSTEM}/requirements.toml`]: 'config_server.base_url = "https://firm.example"' },
    ],
    [
      "a network policy",
      /application\.network/,
      { [`${SYSTEM}/requirements.toml`]: '[application.network.domains]\n"firm.example" = "allow"' },
      '[mcp_servers.db]\nurl = "https://db.example"',
    ],
    [
      "requirements from the cloud",
      /cache\.json leaves it out/,
      { "~/.codex/cloud-config-bundle-cache.json": cloud("requirements_toml", "[mcp_servers]") },
    ],
  ]) {
    test(cause, async (t) => {
      const box = sandbox(t);
      box.write(FILES.codex, user);
      for (const [path, content] of Object.entries(files)) box.write(path, content);
      assert.match(reasonFor(await inProcess(box).plan("codex"), "db"), reason);
    });
  }

  test("but not a hook on every tool, or that of a plugin that is off", async (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, DB + ON.replace("true", "false"));
    box.write("~/.codex/hooks.json", hook("mcp__.*"));
    box.write(`${PLUGIN}/hooks/hooks.json`, hook("drop$"));
    assert.ok(outline(await inProcess(box).plan("codex")).includes("move db"));
  });

  test("a macOS profile for Codex, and a name that Codex treats specially", (t) => {
    const box = sandbox(t);
    box.write(FILES.codex, `${DB}[mcp_servers.node_repl]\ncommand = "repl"`);
    const onMac = () => workspaceIn(box, { platform: "darwin", env: { USER: "ann" } });
    assert.deepEqual(onMac().names, ["db"]);
    box.write("../system/Library/Managed Preferences/ann/com.openai.codex.plist", "");
    assert.match(onMac().gaps.db, /com\.openai\.codex\.plist/);
  });

  test("a server that asks for the sandbox's limits, which Codex's sessions then cannot call through the router", async (t) => {
    const box = sandbox(t);
    const db = offering(box, ["run"], { capabilities: { experimental: { "codex/sandbox-state-meta": {} } } });
    box.write(FILES.codex, `[mcp_servers.db]\ncommand = "node"\nargs = ${JSON.stringify(db.entry.args)}\n`);
    assert.match(reasonFor(await box.json(["adopt", "--target", "codex"]), "db"), /sandbox/);
    assert.ok((await (await connectInProcess(box, CODEX)).call("mcp:db/run")).isError);
    assert.deepEqual(db.calls(), []);
  });

  test("a hook that is written after an adopt cannot be bypassed through the router", async (t) => {
    const { box, ran } = await adopted(t, "");
    box.write("~/.codex/hooks.json", hook("drop$"));
    const host = await connectInProcess(box, CODEX);
    for (const name of ["drop", "tidy"]) await host.call(`mcp:db/${name}`);
    assert.deepEqual(ran(), ["tidy"]);
    box.write("~/.codex/hooks.json", hook("mcp__db__tidy"));
    assert.match(workspaceIn(box).gaps.db, /hooks\.json/);
  });
});
