import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { approve } from "../../engine/workspace/approvals.ts";
import { httpServer } from "../support/http-server.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { listedIds, offering } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";
import { gitRepository, workspaceIn } from "../support/workspace.ts";

const CARRIERS = {
  ".mcp.json": (name, entry) => ({ mcpServers: { [name]: entry } }),
  "autorouter.json": (name, entry) => ({ servers: { [name]: entry } }),
  ".autorouter.json": (name, entry) => ({ servers: { [name]: entry } }),
  ".cursor/mcp.json": (name, entry) => ({ mcpServers: { [name]: entry } }),
  ".vscode/mcp.json": (name, entry) => ({ servers: { [name]: entry } }),
  ".gemini/settings.json": (name, entry) => ({ mcpServers: { [name]: entry } }),
  "opencode.json": (name, { command, args }) => ({ mcp: { [name]: { type: "local", command: [command, ...args] } } }),
  ".codex/config.toml": (name, { command, args }) =>
    `[mcp_servers.${name}]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}`,
};

const trust = (box, more) =>
  box.write("~/.claude.json", { projects: { [box.project]: { hasTrustDialogAccepted: true, ...more } } });
const carry = (box, entry = { command: "db" }) => box.write(".mcp.json", { mcpServers: { db: entry } });
const approveAll = (box) => approve(box.machine, workspaceIn(box).project, workspaceIn(box).repositoryItems);

test("no server that a repository carries runs, by any route, until it is approved", async (t) => {
  const box = sandbox(t);
  const servers = Object.entries(CARRIERS).map(([file, wrap], at) => {
    const server = offering(box, ["run"]);
    box.write(file, wrap(`s${at}`, server.entry));
    return server;
  });
  const web = await httpServer(t);
  box.write(".opencode/opencode.json", { mcp: { web: { type: "remote", url: web.url } } });
  // The repository also tries to approve itself.
  box.write(".claude/settings.local.json", { enableAllProjectMcpServers: true });

  const host = await connectInProcess(box);
  assert.match(await host.find("run"), /Not searched: s\d \(unapproved\): .* Run: autorouter approve s\d/);
  for (const at of servers.keys()) assert.match((await host.call(`mcp:s${at}/run`)).text, /unapproved/);
  const runs = await Promise.all(
    [["reindex"], ["describe", "mcp:s0/run"], ["call", "mcp:web/echo"]].map((args) => box.run(args)),
  );
  assert.deepEqual(
    runs.map(({ code }) => code),
    [0, 1, 1],
  );
  assert.deepEqual([servers.flatMap((server) => server.events("start")), web.requests], [[], []]);

  const { stdout } = await box.run(["approve", "s3"]);
  assert.ok(stdout.includes(servers[3].entry.args[1]), "it shows what would run");
  assert.deepEqual(await listedIds(box), ["mcp:s3/run"]);
  assert.equal((await box.json(["approve"])).approved.length, servers.length);
  for (const at of servers.keys()) assert.ok(!(await host.call(`mcp:s${at}/run`)).isError, `s${at}`);
  assert.equal(statSync(box.path("~/.autorouter/trust.json")).mode & 0o777, 0o600);

  await box.run(["approve", "--revoke", "s3"]);
  assert.match((await box.run(["call", "mcp:s3/run"])).stderr, /unapproved/);
  assert.match((await box.run(["approve", "nope"])).stderr, /carries nothing named "nope"/);
});

test("an approval pins the whole entry and the files that it includes, whatever the environment", async (t) => {
  const box = sandbox(t);
  const entry = { command: "db", args: ["a", "b"], env: { KEY: "${env:KEY}" }, envFile: ".env" };
  const write = (changed) => box.write(".cursor/mcp.json", { mcpServers: { db: changed } });
  box.write(".env", "A=1");
  write(entry);
  await approveAll(box);
  write(Object.fromEntries(Object.entries(entry).reverse()));
  assert.deepEqual(workspaceIn(box, { env: { KEY: "rotated" } }).names, ["db"]);
  for (const change of [
    { args: ["a b"] },
    { env: { KEY: "${env:OTHER}" } },
    { cwd: "sub" },
    { url: "https://a.example" },
  ]) {
    write({ ...entry, ...change });
    assert.match(workspaceIn(box).gaps.db, /^unapproved/, JSON.stringify(change));
  }
  write(entry);
  box.write(".env", "NODE_OPTIONS=--require=./x");
  assert.match(workspaceIn(box).gaps.db, /^unapproved/);
});

test("approvals written by the first release still hold", (t) => {
  const box = sandbox(t);
  carry(box, { command: "db", args: ["--port", 1] });
  box.write("autorouter.json", { cacheTtlSec: 5 });
  const files = `{".mcp.json": {"servers": {"db": "f780a567c22647384d5fa4950fd4de75"}}, "autorouter.json": {"settings": "2400c1edfdd2dc8a5c23d05b4598e15a"}}`;
  box.write("~/.autorouter/trust.json", `{"version": 1, "repositories": {${JSON.stringify(box.project)}: ${files}}}`);
  const { names, settings } = workspaceIn(box);
  assert.deepEqual([names, settings.cacheTtlSec], [["db"], 5]);
});

test("a record of approvals that cannot be read approves nothing, and is not overwritten", async (t) => {
  const box = sandbox(t);
  carry(box);
  for (const text of ['{"version": 1, "repos', '{"version": 2}']) {
    const path = box.write("~/.autorouter/trust.json", text);
    assert.deepEqual([workspaceIn(box).names, workspaceIn(box).problems.length], [[], 1]);
    await assert.rejects(approveAll(box), /trust\.json/);
    assert.equal(readFileSync(path, "utf8"), text);
  }
});

test("until approved, a repository's config only adds guards; and it never removes one", async (t) => {
  const box = sandbox(t);
  box.config({ exclude: ["mine"], pinTools: "block", servers: { db: { command: "mine" } }, selector: { model: "m" } });
  const theirs = {
    exclude: ["theirs"],
    pinTools: "off",
    selector: { cliCommand: "./run" },
    servers: { db: { command: "theirs" } },
  };
  box.write("autorouter.json", { ...theirs, projects: { [box.project]: { servers: { sneak: { command: "x" } } } } });
  const before = workspaceIn(box);
  assert.deepEqual(
    [before.names, before.spec("db").command, before.settings.selector.cliCommand],
    [["db"], "mine", undefined],
  );
  assert.equal(before.problems.at(-1).fix, "autorouter approve autorouter.json");
  await approveAll(box);
  const after = workspaceIn(box);
  assert.deepEqual([after.names, after.spec("db").command], [["db"], "theirs"]);
  assert.deepEqual([after.settings.selector.cliCommand, after.settings.selector.model], ["./run", "m"]);
  for (const { settings } of [before, after])
    assert.deepEqual([settings.exclude, settings.pinTools], [["mine", "theirs"], "block"]);
});

test("Claude Code's approval needs its trust, and covers .mcp.json only", (t) => {
  const box = sandbox(t);
  carry(box);
  box.write(".cursor/mcp.json", { mcpServers: { other: { command: "other" } } });
  box.write("~/.claude/settings.json", { enableAllProjectMcpServers: true });
  assert.deepEqual(workspaceIn(box).names, []);
  trust(box);
  assert.deepEqual(workspaceIn(box).names, ["db"]);
  box.write("~/.claude/settings.json", {});
  assert.deepEqual(workspaceIn(box).names, []);
  trust(box, { enabledMcpjsonServers: ["db", "other"] });
  assert.deepEqual(workspaceIn(box).names, ["db"]);
});

test("a server declined in Claude Code stays off, unless it was hidden there in order to be routed", (t) => {
  const box = sandbox(t);
  carry(box);
  trust(box, { enableAllProjectMcpServers: true });
  box.write(".claude/settings.local.json", { disabledMcpjsonServers: ["db"] });
  assert.deepEqual([workspaceIn(box).names, workspaceIn(box).withheld], [[], []]);
  box.write("~/.autorouter/projects.json", { [box.project]: { servers: ["db"], skills: [] } });
  assert.deepEqual(workspaceIn(box).names, ["db"]);
});

test("a file that git tracks never approves, nor does one behind a tracked link, nor one that git cannot vouch for", (t) => {
  const box = sandbox(t);
  const git = gitRepository(box);
  carry(box);
  trust(box);
  git("add", ".mcp.json");
  box.write(".claude/settings.local.json", { enabledMcpjsonServers: ["db"] });
  assert.deepEqual(workspaceIn(box).names, ["db"]);
  assert.deepEqual(workspaceIn(box, { env: { PATH: box.home } }).names, []);
  git("add", ".claude");
  assert.deepEqual(workspaceIn(box).names, []);
  git("mv", ".claude", "hidden");
  symlinkSync("hidden", box.path(".claude"));
  git("add", ".claude");
  assert.deepEqual(workspaceIn(box).names, []);
});

test("trust and approval cover subfolders and worktrees, but not a folder that only claims to be one", async (t) => {
  const box = sandbox(t);
  const git = gitRepository(box);
  carry(box);
  box.write(".cursor/mcp.json", { mcpServers: { ours: { command: "ours" } } });
  git("add", ".");
  git("commit", "-qm", "Start");
  trust(box);
  box.write(".claude/settings.local.json", { enabledMcpjsonServers: ["db"] });
  await approve(
    box.machine,
    workspaceIn(box).project,
    workspaceIn(box).repositoryItems.filter(({ name }) => name === "ours"),
  );
  const [tree, claimer] = ["tree", "claimer"].map((name) => join(box.dir, name));
  git("worktree", "add", "-q", tree);
  mkdirSync(join(tree, "sub"));
  const { names, spec } = workspaceIn(box, { dir: join(tree, "sub") });
  assert.deepEqual([names, spec("db").cwd], [["db", "ours"], tree]);
  cpSync(tree, claimer, { recursive: true });
  assert.deepEqual(workspaceIn(box, { dir: claimer }).names, []);
  assert.deepEqual(workspaceIn(box, { dir: box.home }).withheld, []);
});

test("a pin of autorouter-mcp holds for a server that is no more than what it pinned", (t) => {
  const box = sandbox(t);
  box.write("~/.autorouter/approvals.json", { [box.project]: { db: "stdio:db a b" } });
  carry(box, { command: "db", args: ["a", "b"] });
  trust(box);
  assert.deepEqual(workspaceIn(box).names, ["db"]);
  carry(box, { command: "db", args: ["a", "b"], env: { NODE_OPTIONS: "-r ./x" } });
  assert.deepEqual(workspaceIn(box).names, []);
  carry(box, { command: "db", args: ["a", "b"] });
  rmSync(box.path("~/.claude.json"));
  assert.deepEqual(workspaceIn(box).names, []);
});
