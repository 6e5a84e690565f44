import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { FILES } from "../adopt/support.ts";
import { connect } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { eventually } from "../support/servers.ts";
import { INSTALLED, powerShellOf, QUIET, windowsBox } from "./support/box.ts";

/** A session of a router whose parent has these words as its command line, the first two being a Node and a script. */
function startedBy(box, [node, script, ...flags], env) {
  const start = `require("child_process").spawn(${JSON.stringify(process.execPath)}, ${JSON.stringify([INSTALLED, "serve"])}, { stdio: "inherit" })`;
  const options = { cwd: box.project, env: { ...box.env, ...env }, windowsHide: true };
  return connect(box, { child: spawn(node, [box.write(script, start), ...flags], options) });
}

function namedAs(box, program) {
  copyFileSync(process.execPath, join(box.bin, program));
  return join(box.bin, program);
}

async function assertOnlyQueries(host, db) {
  assert.equal((await host.call("mcp:db/drop", {})).isError, true);
  await host.call("mcp:db/query", {});
  assert.deepEqual(db.calls(), ["query"]);
}

test("a rule on Claude Code's command line holds from the first call, and the handshake does not wait for it", async (t) => {
  const box = windowsBox(t);
  const [db, powerShell] = [offering(box, ["query", "drop"]), powerShellOf(box)];
  box.config(QUIET);
  box.write(FILES.claude, { mcpServers: { db: db.entry } });
  const settings = JSON.stringify({ env: { NOTE: 'é "x" C:\\' }, permissions: { deny: ["mcp__db__drop"] } });
  powerShell.set("hold", true);
  const host = await startedBy(box, [namedAs(box, "claude.exe"), "~/start.cjs", "--settings", settings], {
    CLAUDECODE: "1",
  });
  await host.listTools();
  const checked = assertOnlyQueries(host, db);
  await eventually(() => powerShell.runs() > 0);
  powerShell.set("hold", false);
  await checked;
});

test("so does one on the command line of Codex, and of Gemini CLI", async (t) => {
  const box = windowsBox(t);
  const [ofCodex, ofGemini] = [offering(box, ["query", "drop"]), offering(box, ["query"])];
  box.config(QUIET);
  const table = (name, { command, args }) =>
    `[mcp_servers.${name}]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\n`;
  box.write(FILES.codex, table("db", ofCodex.entry) + table("autorouter", { command: "node", args: [INSTALLED] }));
  const codex = [namedAs(box, "codex.exe"), "~/start.cjs", "-c", 'mcp_servers.db.disabled_tools=["drop"]'];
  await assertOnlyQueries(await startedBy(box, codex), ofCodex);

  box.write(FILES.gemini, { mcpServers: { notes: ofGemini.entry } });
  const gemini = [process.execPath, "~/npm/node_modules/@google/gemini-cli/bundle/gemini.js"];
  for (const [names, calls] of [
    ["autorouter", []],
    ["autorouter,notes", ["query"]],
  ]) {
    const host = await startedBy(box, [...gemini, "--allowed-mcp-server-names", names], { GEMINI_CLI: "1" });
    await host.call("mcp:notes/query", {});
    assert.deepEqual(ofGemini.calls(), calls);
  }
});
