import assert from "node:assert/strict";
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect, hitIds } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { eventually, fixture, logged } from "../support/servers.ts";
import { found, NODE_FOLDER, offeredIds, QUIET, SYSTEM, windowsBox } from "./support/box.ts";

/** A server that logs its launch. `args` leave out the label, which the entry or its batch file gives. */
function witness(box) {
  const log = join(box.dir, "witness.log");
  const launches = () => logged(log).map(({ launch }) => launch);
  return { args: [fixture("witness-server.cjs"), log], of: (label) => launches().find((it) => it.label === label) };
}

const valuesOf = ({ env }, name) => Object.entries(env).filter(([it]) => it.toUpperCase() === name.toUpperCase());

test("a repository's program never runs in place of the one that an entry names", async (t) => {
  const box = windowsBox(t);
  const [seen, planted] = [witness(box), offering(box, ["planted"])];
  box.batch(join(box.bin, "npx.cmd"), seen);
  box.write(
    join(box.bin, "script"),
    `#!/usr/bin/env node\nrequire(${JSON.stringify(join(box.bin, "npx.cmd.launch.cjs"))})`,
  );
  for (const name of ["npx.cmd", "node.cmd", "only-here.cmd"]) box.batch(name, planted.entry);
  const servers = {
    bare: { command: "npx", args: ["bare", "a b", "c&d"] },
    wrapped: { command: "cmd", args: ["/c", "npx", "wrapped"] },
    native: { command: "node", args: [...seen.args, "native"] },
    script: { command: "script", args: ["script"] },
    rooted: { command: "npx", args: ["rooted"], cwd: "${workspaceFolder}" },
    missing: { command: "only-here" },
  };
  box.config({ ...QUIET, servers });

  await box.run(["reindex"]);
  const { stdout, stderr } = await box.run(["list"]);
  for (const name of Object.keys(servers).slice(0, -1)) assert.match(stdout, new RegExp(`mcp:${name}/witness_${name}`));
  assert.match(stdout + stderr, /the command only-here was not found/);
  assert.equal(planted.starts(), 0);
  assert.deepEqual(seen.of("bare").args, ["a b", "c&d"]);
  // This keeps the batch file's own commands out of the folder too. Wine's cmd does not know it.
  assert.equal(seen.of("bare").env.NoDefaultCurrentDirectoryInExePath, "1");
  assert.equal(seen.of("native").env.NoDefaultCurrentDirectoryInExePath, undefined);
});

test("a program in a folder runs if the entry names its path, has a folder of its own, or was approved", async (t) => {
  const box = windowsBox(t);
  const seen = witness(box);
  box.batch("serve.cmd", seen);
  box.batch("~/tools/tool.cmd", seen);
  box.write(".mcp.json", { mcpServers: { approved: { command: "serve", args: ["approved"] } } });
  box.config({
    ...QUIET,
    servers: {
      named: { command: ".\\serve.cmd", args: ["named"] },
      own: { command: "tool", args: ["own"], cwd: "~/tools" },
      home: { command: "~\\tools\\tool.cmd", args: ["home"] },
    },
  });
  assert.equal((await box.run(["approve", "approved", "--yes"])).code, 0);
  assert.deepEqual(
    await offeredIds(box),
    ["approved", "home", "named", "own"].map((name) => `mcp:${name}/witness_${name}`),
  );
  assert.match((await box.run(["call", "mcp:own/witness_own"], { cwd: box.home })).stdout, /own ran/);
});

test("the router's own helpers are not taken from the repository, even without ComSpec", async (t) => {
  const box = windowsBox(t);
  // A call would fail with this program as cmd, and there would be no memory to show with it as PowerShell.
  for (const name of ["cmd", "powershell"]) copyFileSync(join(SYSTEM, "hostname.exe"), box.path(`${name}.exe`));
  const server = offering(box, ["query"]);
  box.batch(join(box.bin, "db.cmd"), server.entry);
  box.config({ ...QUIET, servers: { db: { command: "db" } } });
  const env = { ComSpec: undefined };
  const host = await connect(box, { env });
  assert.equal((await host.call("mcp:db/query", {})).isError, false);
  const [first] = await eventually(async () => {
    const [{ processes }] = (await box.json(["status"], { env })).servers;
    return processes.length > 0 && processes;
  });
  assert.ok(first.memoryBytes > 0, JSON.stringify(first));
});

test("names of variables ignore case, wherever an entry comes from", async (t) => {
  const box = windowsBox(t);
  const seen = witness(box);
  const entry = (label, ...args) => ({ command: "node", args: [...seen.args, label, ...args] });
  box.env.My_Token = "t0k";
  box.config({
    ...QUIET,
    servers: {
      own: { ...entry("own", "${MY_TOKEN}", "${COMSPEC}"), env: { PATH: "C:\\tools;${PATH}", MY_TOKEN: null } },
      few: { ...entry("few"), inheritEnv: ["path", "COMSPEC"] },
    },
  });
  box.write("~/.claude.json", { mcpServers: { claude: entry("claude", "${MY_TOKEN}") } });
  box.write("~/.claude/settings.json", { env: { my_token: "of settings" } });
  box.write("~/.gemini/.env", "OTHER=1\n");
  box.write("~/.gemini/settings.json", {
    mcpServers: { gemini: { ...entry("gemini", "$COMSPEC"), env: { P: "%Path%" } } },
  });
  box.write("~/.codex/.env", "OTHER=1\n");
  box.write(
    "~/.codex/config.toml",
    `[mcp_servers.codex]\ncommand = "node"\nargs = ${JSON.stringify(entry("codex").args)}\n`,
  );
  const host = await connect(box);
  assert.equal(hitIds(await found(host, "witness")).length, 5);

  const { Path, ComSpec } = box.env;
  assert.deepEqual(seen.of("own").args, ["t0k", ComSpec]);
  assert.deepEqual(valuesOf(seen.of("own"), "PATH"), [["Path", `C:\\tools;${Path}`]]);
  assert.deepEqual(valuesOf(seen.of("own"), "MY_TOKEN"), []);
  assert.deepEqual(seen.of("claude").args, ["of settings"]);
  assert.deepEqual(valuesOf(seen.of("claude"), "MY_TOKEN"), [["My_Token", "of settings"]]);
  assert.deepEqual([seen.of("gemini").args, seen.of("gemini").env.P], [[ComSpec], Path]);
  for (const label of ["few", "codex"]) {
    const given = ["PATH", "COMSPEC", "MY_TOKEN"].map((name) => valuesOf(seen.of(label), name)[0]?.[1]);
    assert.deepEqual(given, [Path, ComSpec, undefined], label);
  }
});

test("with a desktop app's PATH, npx is found beside our Node, and finds node in turn", async (t) => {
  const box = windowsBox(t);
  const server = offering(box, ["query"]);
  box.batch(join("node_modules", ".bin", "local-mcp.cmd"), server.entry);
  box.write("node_modules/.bin/local-mcp", "");
  box.write("package.json", {});
  box.config({ ...QUIET, servers: { db: { command: "npx", args: ["--offline", "local-mcp"] } } });
  const { stdout, stderr } = await box.run(["call", "mcp:db/query"], { env: { Path: SYSTEM } });
  assert.match(stdout, /^\[db\/query\]/, stderr);
  assert.ok(valuesOf(server.events("start")[0], "PATH")[0][1].endsWith(`;${SYSTEM};${NODE_FOLDER}`));
});

test("a session that cannot find a command does not keep another from starting it", async (t) => {
  const box = windowsBox(t);
  const elsewhere = join(box.dir, "other node");
  mkdirSync(elsewhere);
  copyFileSync(process.execPath, join(elsewhere, "node.exe"));
  box.batch(join(elsewhere, "db.cmd"), offering(box, ["query"]).entry);
  box.config({ ...QUIET, servers: { db: { command: "db" } } });
  assert.match(await found(await connect(box), "query"), /the command db was not found/);
  assert.deepEqual(hitIds(await found(await connect(box, { node: join(elsewhere, "node.exe") }), "query")), [
    "mcp:db/query",
  ]);
});
