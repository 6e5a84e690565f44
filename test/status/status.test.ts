import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import stringWidth from "string-width";
import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import { manualClock } from "../support/clock.ts";
import { connect } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive } from "../support/servers.ts";
import { workspaceIn } from "../support/workspace.ts";
import { broken, counter, folder, following, states, statusOf } from "./world.ts";

test("status shows every state with its remedy, and starts nothing", async (t) => {
  const box = sandbox(t);
  const [notes, db, idle] = [counter(box), broken(box), counter(box)];
  const marker = box.path("~/secret-was-fetched");
  box.program("fetch-secret", `: > ${marker}; echo a-secret-value`);
  const servers = { notes: notes.entry, db: db.entry };
  box.config({ exclude: ["notes/say"], servers });
  await box.run(["list"]);
  const file = box.config({
    exclude: ["notes/say"],
    servers: {
      ...servers,
      idle: { ...idle.entry, env: { TOKEN: { command: ["fetch-secret"] }, HOST: `\${DB_HOST}` } },
      crm: { url: "http://127.0.0.1:1/mcp", oauth: { clientId: "given" } },
      old: { command: "old", disabled: true },
    },
    accounts: { acme: { servers: { wiki: idle.entry } } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  const ofRepository = box.write(".mcp.json", { mcpServers: { theirs: { command: "theirs" } } });
  box.write("~/.cursor/mcp.json", { mcpServers: { odd: { command: 7 } } });

  const status = await box.json(["status"]);
  const by = Object.fromEntries(status.servers.map((server) => [server.name, server]));
  assert.deepEqual(await states(box), {
    acme__wiki: "stopped",
    crm: "needs-login",
    db: "failed",
    idle: "stopped",
    notes: "stopped",
    odd: "failed",
    old: "disabled",
    theirs: "unapproved",
  });
  const { origin, account, tools, processes, lastUse } = by.notes;
  assert.deepEqual([origin, account, tools, processes, lastUse, status.sessions], [file, null, 2, [], null, []]);
  assert.deepEqual([by.acme__wiki.account, by.theirs.origin, by.idle.tools], ["acme", ofRepository, null]);
  assert.deepEqual(by.idle.missing, ["DB_HOST"]);
  assert.match(by.odd.problem.message, /^It is not routed: .*command/);
  assert.ok(existsSync(by.db.log));

  const { stdout } = await box.run(["status"]);
  for (const shown of ["│ Error: no database", "Log: ~/.cache/autorouter/logs/db-", "needs the variable DB_HOST"])
    assert.ok(stdout.includes(shown), stdout);
  for (const command of ["login crm", "approve theirs", "enable old", "restart db"])
    assert.ok(stdout.includes(`autorouter ${command}\n`), stdout);
  box.config({ servers });
  assert.equal((await statusOf(box, "notes")).tools, 3);
  assert.deepEqual([notes.pids().length, db.pids().length, idle.pids(), existsSync(marker)], [1, 1, [], false]);
});

test("a running server has its processes and their memory, whatever the session's environment and project", async (t) => {
  const box = sandbox(t);
  const helper = `require("node:child_process").spawn(process.execPath, ["-e", "process.stdin.resume()"]);`;
  const notes = counter(box, { env: { REGION: `\${REGION:-none}` } }, helper);
  box.config({ servers: { notes: notes.entry } });
  const elsewhere = folder(box, "other");
  const hosts = [
    await connect(box, { name: "claude-code", env: { REGION: "eu" } }),
    await connect(box, { name: "my-client", cwd: elsewhere }),
  ];
  for (const host of hosts) await host.call("mcp:notes/count");

  const { servers, sessions } = await box.json(["status"]);
  const [{ state, tools, processes, memoryBytes }] = servers;
  assert.deepEqual([state, tools, processes.length], ["running", 3, 4]);
  assert.ok(notes.pids().every((pid) => processes.some((it) => it.pid === pid)));
  assert.ok(processes.every((it) => it.memoryBytes > 0 && !it.shared) && memoryBytes > processes[0].memoryBytes);
  assert.deepEqual(
    sessions.map(({ pid, harness, project, servers: used }) => [pid, harness, project, used]).sort(),
    [
      [hosts[0].child.pid, "claude", box.project, ["notes"]],
      [hosts[1].child.pid, "my-client", elsewhere, ["notes"]],
    ].sort(),
  );
  assert.match((await box.run(["status"])).stdout, /● notes +running +3 +4 +\d+ MiB.*\n +a copy in each of 2 sessions/);

  await Promise.all(hosts.map((host) => host.close()));
  assert.deepEqual(await states(box), { notes: "stopped" });
});

test("another folder's own server of the same name and launch is not this folder's", async (t) => {
  const box = sandbox(t);
  const [db, other] = [counter(box), folder(box, "other")];
  box.config({ projects: { [box.project]: { servers: { db: db.entry } }, [other]: { servers: { db: db.entry } } } });
  await (await connect(box, { cwd: other })).call("mcp:db/count");
  assert.deepEqual([await states(box), await states(box, { cwd: other })], [{ db: "stopped" }, { db: "running" }]);
});

test("a crash in a session shows until the server has worked again", async (t) => {
  const box = sandbox(t);
  const notes = counter(box);
  box.config({ servers: { notes: notes.entry } });
  const host = await connect(box);
  await host.call("mcp:notes/say", { text: "Error: out of memory" });
  process.kill(notes.pids()[0], "SIGKILL");
  await eventually(async () => !isAlive(notes.pids()[0]) && (await statusOf(box, "notes")).state === "failed");
  assert.match((await statusOf(box, "notes")).log, /notes-.*\.log$/);
  await host.call("mcp:notes/count");
  assert.deepEqual(await states(box), { notes: "running" });
});

test("a failed listing no longer shows once a session has connected", async (t) => {
  const box = sandbox(t);
  const db = broken(box);
  box.config({ servers: { db: db.entry } });
  const mended = db.mend();
  await box.json(["reindex"]);
  rmSync(mended);
  await box.run(["reindex"]);
  assert.deepEqual(await states(box), { db: "failed" });
  db.mend();
  const host = await connect(box);
  await host.call("mcp:db/count");
  await host.close();
  assert.deepEqual(await states(box), { db: "stopped" });
});

test("an encrypted grant shows whose it is, without the keychain", async (t) => {
  const box = sandbox(t);
  box.config({ grantStore: "keychain", servers: { crm: { url: "http://127.0.0.1:1/mcp", oauth: { clientId: "a" } } } });
  const place = grantPlaceOf(box.machine, workspaceIn(box).servers.get("crm"));
  const identity = { name: "me@example.com", ids: { email: "me@example.com" } };
  // No keychain has this key, so asking for it would fail the server or void its grant.
  const encrypted = { key: "0123456789abcdef", data: "AAAA" };
  box.write(place.path, { boundTo: place.bindingAt(place.path), identity, encrypted });
  const { state, signIn } = await statusOf(box, "crm");
  assert.deepEqual([state, signIn], ["stopped", { signedIn: true, identity: "me@example.com" }]);
  assert.match((await box.run(["status"])).stdout, /signed in as me@example\.com/);

  box.write(place.path, "{");
  assert.match((await statusOf(box, "crm")).problem.message, /A grant is ignored/);
});

test("no line is wider than the terminal, and others' text stays text", async (t) => {
  const box = sandbox(t, { project: `プロジェクト/${"deep/".repeat(20)}shop` });
  const names = ["文書".repeat(40), "x".repeat(300), "👩‍👩‍👧‍👦".repeat(30), "e\u0301".repeat(70), "a\x1b[2J\u202eb\nc"];
  const noisy = counter(box, {}, `console.error("\\u009b2J" + "エラー".repeat(90)); process.exit(1);`);
  const servers = Object.fromEntries(names.map((name, at) => [name, { command: `absent-${at}-${"y".repeat(200)}` }]));
  box.config({ servers: { ...servers, noisy: noisy.entry } });
  const host = await connect(box, { name: `\x1b]0;title\x07${"客".repeat(80)}` });
  await host.find("anything");

  for (const columns of [30, 60, 80, 200]) {
    const command = box.start(["status"], { terminals: ["stdout"] });
    command.stdout.columns = columns;
    const seen = following(box, command);
    await seen.ended;
    assert.match(seen.text, /1 live session/);
    // A command is left whole, for the terminal to wrap.
    const prose = seen.text.split("\n").filter((line) => !/^ +\S*autorouter restart /.test(line));
    for (const line of prose) assert.ok(stringWidth(line) <= columns, `${columns}: ${line}`);
    // biome-ignore lint/suspicious/noControlCharactersInRegex: only our own styles may be left
    assert.doesNotMatch(seen.text.replace(/\x1b\[\d+m/g, ""), /[^\P{Cc}\n]|\u202e/u);
  }
});

test("--watch in a pipe prints each change, and outlasts a broken config", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: { command: "notes" } } });
  const clock = manualClock();
  const seen = following(box, box.start(["status", "--watch", "--json"], { clock }));
  const reports = () => seen.text.split("\n").slice(0, -1).map(JSON.parse);
  const until = (count) => eventually(() => clock.advance(1000).then(() => reports().length >= count));
  await until(1);
  await clock.advance(5000);
  box.config("{");
  await until(2);
  box.config({ servers: { notes: { command: "notes", disabled: true } } });
  await until(3);
  const [first, second, third, more] = reports();
  assert.deepEqual([first.servers[0].state, third.servers[0].state, more], ["stopped", "disabled", undefined]);
  assert.match(second.error.message, /config\.json:1/);

  let hasEnded = false;
  seen.ended.then(() => {
    hasEnded = true;
  });
  seen.command.stdout.destroy();
  await eventually(() => clock.advance(1000).then(() => hasEnded));
});

test("--watch at a terminal scrolls, redraws only what changed, and gives the terminal back", async (t) => {
  const box = sandbox(t);
  const entries = Array.from({ length: 30 }, (_, at) => [`server${at + 10}`, { command: `server${at}` }]);
  box.config({ servers: Object.fromEntries(entries) });
  const [clock, modes] = [manualClock(), []];
  const command = box.start(["status", "--watch"], { clock, terminals: ["stdin", "stdout"] });
  Object.assign(command.stdout, { columns: 80, rows: 10 });
  command.stdin.setRawMode = (isRaw) => modes.push(isRaw);
  const seen = following(box, command);
  await seen.until(/1-9 of 36/);
  const drawn = seen.text;
  await clock.advance(3000);
  assert.equal(seen.text, drawn);
  assert.doesNotMatch(drawn, /server39/);

  command.stdin.write("\x1b[F");
  await seen.until(/server39.*28-36 of 36/s);
  Object.assign(command.stdout, { rows: 50 }).emit("resize");
  await eventually(() =>
    /30 servers.*server39.*q quits$/s.test(stripVTControlCharacters(seen.text.slice(drawn.length))),
  );
  command.stdin.write("\x03");
  assert.equal(await seen.ended, 0);
  assert.deepEqual(modes, [true, false]);
  assert.ok(seen.text.endsWith("\x1b[?7h\x1b[?25h\x1b[?1049l"));
});

test("no command at a terminal shows status and the next step", async (t) => {
  const box = sandbox(t);
  const next = async () => /Run: (.*)\n\nFor all/.exec((await box.run([], { terminals: ["stdin"] })).stdout)[1];
  const notes = counter(box).entry;
  assert.equal(await next(), "autorouter init --target NAME");
  box.write("~/.cursor/mcp.json", { mcpServers: {} });
  assert.equal(await next(), "autorouter init --target cursor");
  await box.json(["init", "--target", "cursor"]);
  assert.equal(await next(), "autorouter add NAME '--' COMMAND");
  box.write("~/.claude.json", { mcpServers: { notes } });
  assert.equal(await next(), "autorouter adopt --target claude");
  await box.json(["adopt", "--target", "claude"]);
  assert.equal(await next(), "autorouter search WORDS");
  box.write(".mcp.json", { mcpServers: { db: { command: "db" } } });
  assert.equal(await next(), "autorouter approve db");
  box.config({ servers: { crm: { url: "http://127.0.0.1:1/mcp", oauth: { clientId: "a" } } } });
  assert.equal(await next(), "autorouter login crm");
});

test("no command in a pipe serves, and so does serve at a terminal", async (t) => {
  const box = sandbox(t);
  for (const child of [box.spawn([]), box.start(["serve"], { terminals: ["stdin"] })])
    assert.equal((await connect(box, { child })).greeting.serverInfo.name, "autorouter");
});
