import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { routed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";

const TOOLS = [tool("read"), tool("drop"), tool("write_file", "Write a file", { path: { type: "string" } })];
const claudeTool = (name) => `mcp__autorouter__${name}`;
const hook = (matcher, event = "PreToolUse") => ({
  hooks: { [event]: [{ matcher, hooks: [{ type: "command", command: "check" }] }] },
});

/** Runs a script that calls each of `names` at once, with a person who gives `answer`, if there is one. */
async function attempt(t, { client = "claude-code", files = {}, settings, answer, names = ["read", "drop", "drop"] }) {
  const { box, server } = await routed(t, TOOLS, { allow: ["srv/read"], ...settings });
  for (const [path, content] of Object.entries(files)) box.write(path, content);
  const questions = [];
  const host = await connectInProcess(box, {
    name: client,
    capabilities: answer ? { elicitation: {} } : {},
    answers: { "elicitation/create": ({ message }) => questions.push(message) && { action: answer } },
  });
  const code = `const calls = ${JSON.stringify(names)}.map((name) => call("mcp:srv/" + name, { path: "a" }));
    return (await Promise.allSettled(calls)).flatMap(({ reason }) => reason?.message ?? []).join("\\n")`;
  const run = async () => (await host.tool("run_script", { code })).text;
  const text = await run();
  return {
    ran: server
      .calls()
      .map(({ name }) => name)
      .sort(),
    questions,
    text,
    run,
    box,
  };
}

describe("in a harness, which sees a script as one call", { concurrency: 3 }, () => {
  test("a script runs what is allowed, and with nobody to ask nothing else", async (t) => {
    const files = { "~/.claude/settings.json": { permissions: { allow: [claudeTool("run_script")] } } };
    const { ran, text } = await attempt(t, { files });
    assert.deepEqual(ran, ["read"]);
    assert.match(text, /mcp:srv\/drop needs a prompt, and nobody can be asked here.*autorouter allow/);
  });

  test("a person is asked once for each other tool, and again in the next script", async (t) => {
    const { ran, questions, run } = await attempt(t, { answer: "accept" });
    assert.deepEqual(ran, ["drop", "drop", "read"]);
    assert.deepEqual(questions, ['Let this script call mcp:srv/drop until it ends? Its first call has {"path":"a"}.']);
    await run();
    assert.equal(questions.length, 2);
  });

  test("a no holds for the rest of the script", async (t) => {
    const { ran, questions } = await attempt(t, { answer: "decline" });
    assert.deepEqual([ran, questions.length], [["read"], 1]);
  });

  test("under ask, each call is put to the person", async (t) => {
    const { ran, questions } = await attempt(t, { answer: "accept", settings: { ask: ["drop"] } });
    assert.deepEqual(ran, ["drop", "drop", "read"]);
    assert.deepEqual(questions, Array(2).fill('Run mcp:srv/drop with {"path":"a"}?'));
  });

  test("where call_capability needs no prompt, neither does a script's call", async (t) => {
    const files = { "~/.claude/settings.json": { permissions: { allow: ["mcp__autorouter"] } } };
    assert.deepEqual((await attempt(t, { files })).ran, ["drop", "drop", "read"]);
  });

  test("a client that is not known to prompt is not restricted", async (t) => {
    assert.deepEqual((await attempt(t, { client: "another" })).ran, ["drop", "drop", "read"]);
  });

  test("a script does not reopen a route that the harness denies or asks for", async (t) => {
    const ruled = (permissions, answer) =>
      attempt(t, { files: { "~/.claude/settings.json": { permissions } }, answer });
    const denied = await ruled({ deny: [claudeTool("call_capability")] }, "accept");
    assert.deepEqual([denied.ran, denied.questions], [["read"], []]);
    assert.deepEqual((await ruled({ deny: ["call_capability", "call_allowed"].map(claudeTool) }, "accept")).ran, []);
    assert.deepEqual((await ruled({ ask: [claudeTool("call_allowed")] })).ran, []);
  });

  test("opencode's prompt for a script answers no ask rule, as its prompt for call_capability does", async (t) => {
    const { box, server } = await routed(t, TOOLS, { servers: {} });
    const mcp = { srv: { type: "local", command: [server.entry.command, ...server.entry.args] } };
    box.write("~/.config/opencode/opencode.json", {
      mcp,
      permission: { "*": "ask", srv_read: "allow", autorouter_call_allowed: "allow" },
    });
    const host = await connectInProcess(box, { name: "opencode" });
    await host.tool("run_script", { code: 'await call("mcp:srv/read"); await call("mcp:srv/drop", { by: "script" })' });
    await host.call("mcp:srv/drop", { by: "call" });
    assert.deepEqual(server.calls(), [
      { name: "read", args: {} },
      { name: "drop", args: { by: "call" } },
    ]);
  });

  test("Gemini CLI checks the path given to an allowed tool that edits, so a script cannot call it", async (t) => {
    const options = { client: "gemini-cli-mcp-client", settings: { allow: ["*"] }, names: ["read", "write_file"] };
    assert.deepEqual((await attempt(t, options)).ran, ["read"]);
  });

  const CHECKS = {
    "Claude Code's hook on both call tools": [
      "claude-code",
      "~/.claude/settings.json",
      hook("mcp__autorouter__call_.*"),
    ],
    "Claude Code's hook on every tool": ["claude-code", "~/.claude/settings.json", hook("*")],
    "Claude Code's hook on results": ["claude-code", "~/.claude/settings.json", hook("mcp__.*", "PostToolUse")],
    "Claude Code's rule on ids": [
      "claude-code",
      "~/.claude/settings.json",
      { permissions: { deny: ["call_capability", "call_allowed"].map((name) => `${claudeTool(name)}(id:*read)`) } },
    ],
    "Claude Code's subagent": [
      "claude-code",
      "~/.claude/agents/reader.md",
      `---\nname: reader\ndescription: Reads\ndisallowedTools: ${claudeTool("call_capability")}\n---\nRead.`,
    ],
    "the hook of Claude Code's subagent": [
      "claude-code",
      "~/.claude/agents/reader.md",
      '---\nname: reader\ndescription: Reads\nhooks:\n  PreToolUse:\n    - matcher: "mcp__.*"\n      hooks: [{ type: command, command: check }]\n---\nRead.',
    ],
    "Gemini CLI's hook": ["gemini-cli-mcp-client", "~/.gemini/settings.json", hook("mcp_.*", "BeforeTool")],
    "Gemini CLI's rule on arguments": [
      "gemini-cli-mcp-client",
      "~/.gemini/policies/mine.toml",
      '[[rule]]\nmcpName = "autorouter"\ntoolName = "*"\nargsPattern = "secret"\ndecision = "deny"\npriority = 500\n',
    ],
    "opencode's plugin": [
      "opencode",
      "~/.config/opencode/plugin/guard.js",
      'export default { "tool.execute.before"() {} }',
    ],
    "opencode's agent": [
      "opencode",
      "~/.config/opencode/opencode.json",
      { agent: { reader: { permission: { "autorouter_call_*": "deny" } } } },
    ],
    "Cursor's hook": [
      "cursor-vscode",
      "~/.cursor/hooks.json",
      { version: 1, hooks: { beforeMCPExecution: [{ command: "check" }] } },
    ],
    "Copilot CLI's hook": [
      "copilot-cli",
      ".github/hooks/a.json",
      { version: 1, hooks: { preToolUse: [{ type: "command", bash: "check" }] } },
    ],
    "VS Code's hook": [
      "Visual Studio Code",
      ".github/hooks/a.json",
      { hooks: { PreToolUse: [{ type: "command", command: "check" }] } },
    ],
  };
  for (const [title, [client, path, content]] of Object.entries(CHECKS)) {
    test(`no call gets past ${title}`, async (t) => {
      const { ran, questions, text } = await attempt(t, { client, files: { [path]: content }, answer: "accept" });
      assert.deepEqual([ran, questions], [[], []]);
      assert.match(text, /No script can run, since .* checks each call/);
    });
  }

  test("a hook on other tools, or one that names run_script, stops no script", async (t) => {
    for (const matcher of ["Bash", "mcp__autorouter__(call_.*|run_script)"])
      assert.deepEqual((await attempt(t, { files: { "~/.claude/settings.json": hook(matcher) } })).ran, ["read"]);
  });

  test("a hook still stops scripts while its file is broken", async (t) => {
    const path = "~/.claude/settings.json";
    const { box, run } = await attempt(t, { files: { [path]: hook("*") } });
    box.write(path, "");
    assert.match(await run(), /No script can run/);
  });

  test("init allows no script, and its own hook stops none", async (t) => {
    const { box, server } = await routed(t, TOOLS, { allow: ["srv/read"] });
    for (const target of ["claude", "gemini", "opencode", "cursor"]) {
      const { code, stdout } = await box.run(["init", "--target", target, "--yes", "--json"]);
      assert.equal(code, 0);
      assert.doesNotMatch(stdout, /run_script/);
    }
    const host = await connectInProcess(box, { name: "claude-code" });
    await host.tool("run_script", { code: 'await call("mcp:srv/read")' });
    assert.equal(server.calls().length, 1);
    for (const name of ["copilot-cli", "Visual Studio Code"]) {
      const tools = await (await connectInProcess(box, { name })).listTools();
      assert.equal(tools.find((it) => it.name === "run_script").annotations?.readOnlyHint, undefined);
    }
  });
});
