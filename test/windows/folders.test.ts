import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { who, withToken } from "../accounts/support.ts";
import { CONFIG, data, FILES, outline, read, reasonFor } from "../adopt/support.ts";
import { gemini, pi } from "../audit/other-formats.ts";
import { assistant, jsonl } from "../audit/support.ts";
import { offering } from "../support/offering.ts";
import { asInVsCode, offeredIds, QUIET, windowsBox } from "./support/box.ts";

const inTerminal = (path) => path.replaceAll("\\", "/");

test("what Claude Code has on record for a folder holds under each spelling of its path", async (t) => {
  const box = windowsBox(t);
  box.config(QUIET);
  const [db, own, shared] = ["db", "own", "shared"].map((name) => offering(box, [name]));
  box.write(".mcp.json", { mcpServers: { shared: shared.entry } });
  const trust = { hasTrustDialogAccepted: true, enabledMcpjsonServers: ["shared"] };
  for (const key of [asInVsCode(box.project), `${box.project.toUpperCase()}\\`]) {
    const state = { ...trust, disabledMcpServers: ["db"], mcpServers: { own: own.entry } };
    box.write(FILES.claude, {
      mcpServers: { db: db.entry },
      projects: { [key]: state, [inTerminal(box.project)]: {} },
    });
    assert.deepEqual(await offeredIds(box), ["mcp:own/own", "mcp:shared/shared"], key);
    assert.equal((await box.run(["call", "mcp:db/db"])).code, 1);
  }
  assert.equal(db.starts(), 0);
  assert.deepEqual(await offeredIds(box, { cwd: box.bin }), ["mcp:db/db"]);
});

test("a folder that Claude Code has twice is adopted once, and two accounts under one name stay apart", async (t) => {
  const box = windowsBox(t);
  box.config(QUIET);
  const tableOf = (token) => ({ mcpServers: { same: withToken("one"), crm: withToken(token) } });
  const projects = { [asInVsCode(box.project)]: tableOf("editor"), [inTerminal(box.project)]: tableOf("terminal") };
  box.write(FILES.claude, { projects });
  const before = read(box, FILES.claude);

  const report = await box.json(["adopt", "--target", "claude", "--yes"]);
  assert.deepEqual(outline(report).sort(), ["move same", "move same", "register autorouter", "skip crm", "skip crm"]);
  assert.match(reasonFor(report, "crm"), /has this folder twice/);
  assert.deepEqual(Object.keys(data(box, CONFIG).projects), [box.project]);
  assert.equal(await who(box, "same"), "one");
  assert.equal(await who(box, "crm"), "terminal");
  const env = { CLAUDE_PROJECT_DIR: box.project.replace(/^C:/, "c:") };
  assert.match((await box.run(["call", "mcp:crm/whoami"], { env })).stdout, /You are editor/);
  await box.json(["restore", "--target", "claude"]);
  assert.equal(read(box, FILES.claude), before);
});

test("Codex's trust in a folder, and Gemini CLI's switch for an extension, ignore how its path is spelt", async (t) => {
  const box = windowsBox(t);
  box.config(QUIET);
  const { command, args } = offering(box, ["query", "drop"]).entry;
  const server = `[mcp_servers.db]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\n`;
  box.write(
    FILES.codex,
    `${server}[projects.${JSON.stringify(`\\\\?\\${box.project.toLowerCase()}`)}]\ntrust_level = "trusted"\n`,
  );
  box.write(".codex/config.toml", '[mcp_servers.db]\ndisabled_tools = ["drop"]\n');
  const mcpServers = { extra: offering(box, ["extra"]).entry };
  box.write("~/.gemini/extensions/x/gemini-extension.json", { name: "x", version: "1.0.0", mcpServers });
  box.write("~/.gemini/extensions/x/policies/x.toml", '[[rule]]\nmcpName = "own"\ndecision = "deny"\npriority = 1\n');
  box.write(FILES.gemini, { mcpServers: { own: offering(box, ["own"]).entry } });
  box.write("~/.gemini/extensions/extension-enablement.json", { x: { overrides: [`!/${asInVsCode(box.project)}/*`] } });
  assert.deepEqual(await offeredIds(box), ["mcp:db/query", "mcp:own/own"]);
  const elsewhere = (await offeredIds(box, { cwd: box.bin })).filter((id) => /db|own/.test(id));
  assert.deepEqual(elsewhere, ["mcp:db/drop", "mcp:db/query"]);
});

test("audit counts a project's sessions under either drive letter, as one project", async (t) => {
  const box = windowsBox(t);
  const lower = box.project.replace(/^C:/, "c:");
  const filed = (folder) => `~/.claude/projects/${folder.replace(/[^A-Za-z0-9]/g, "-")}`;
  const session = (name, cwd, folder = cwd) =>
    box.write(`${filed(folder)}/${name}.jsonl`, jsonl([assistant(name, { input: 100 }, [], { cwd, sessionId: name })]));
  session("editor", lower);
  session("terminal", box.project, lower);
  session("below", join(lower, "src"));
  session("other", box.bin);
  box.write(
    "~/.pi/agent/sessions/x/2027-01-01T00-00-00-000Z_a.jsonl",
    jsonl([pi.header(lower), pi.reply({ input: 5 })]),
  );
  box.write("~/.gemini/projects.json", { projects: { [box.project.toLowerCase()]: "cafe" } });
  box.write("~/.gemini/tmp/cafe/chats/session-a.jsonl", jsonl([gemini.header("a"), gemini.reply({ input: 7 })]));

  const callsIn = async (...flags) => {
    const { projects } = await box.json(["audit", ...flags]);
    return Object.fromEntries(projects.map(({ project, calls }) => [project, calls]));
  };
  const expected = { [box.project]: 2, [join(box.project, "src")]: 1 };
  assert.deepEqual(await callsIn("--project", "."), expected);
  assert.deepEqual(await callsIn(), { ...expected, [box.bin]: 1 });
  for (const harness of ["pi", "gemini"])
    assert.deepEqual(Object.values(await callsIn("--harness", harness, "--project", ".")), [1], harness);
  await box.json(["audit", "--html", "my report.html"]);
  assert.match(read(box, "my report.html"), /Mon café/);
});
