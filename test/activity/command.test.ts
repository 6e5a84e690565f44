import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import stringWidth from "string-width";
import { saveUse } from "../../engine/runtime/usage.ts";
import { event, FIRST_FILE, LOG, linesOf, logText } from "../support/activity.ts";
import { manualClock } from "../support/clock.ts";
import { routed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";

const UNSAFE = /[^\P{Cc}\n]|[\u2028-\u202e\u2066-\u2069]/u;
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString();
const thrice = (box, names, more) =>
  names.flatMap((name) => Array(3).fill(event(box, { id: `mcp:srv/${name}`, ...more })));
const suggested = async (box) => (await box.json(["activity"])).summary.allow.map(({ id }) => id.slice(8));

test("the table shows each kind of event under its day, and then the counts", async (t) => {
  const box = sandbox(t);
  const at = (day, hour, more) => event(box, { time: new Date(2026, 0, day, hour, 5).toISOString(), ...more });
  const events = [
    at(2, 9, { id: "search", hits: 3, best: "mcp:srv/read", size: 0 }),
    at(2, 10, { ms: 2140, size: 48_000 }),
    at(3, 8, { id: "skill:pdf", harness: "claude", outcome: "refused", reason: "confirm" }),
    at(3, 9, { outcome: "failed", reason: "timeout", ms: 120_000 }),
    at(3, 10, { outcome: "error", size: 5_000_000 }),
  ];
  box.write(FIRST_FILE, linesOf(events.toReversed()));

  const { stdout } = await box.run(["activity"], { clock: { ...box.machine.clock, now: () => +new Date(2026, 0, 4) } });

  assert.deepEqual(stdout.split("\n"), [
    "TIME   HARNESS  PROJECT  ID                OUTCOME  TOOK     SIZE",
    "2026-01-02",
    "09:05  codex    project  search: srv/read  ok      12 ms   3 hits",
    "10:05  codex    project  srv/read          ok      2.1 s   47 KiB",
    "2026-01-03",
    "08:05  claude   project  skill:pdf         refused: confirm",
    "09:05  codex    project  srv/read          timeout after 2 min",
    "10:05  codex    project  srv/read          error   12 ms  4.8 MiB",
    "",
    "1 search and 4 calls in the last 7 days.",
    "Not ok: 1 refused, 1 failed, 1 error.",
    "",
  ]);
});

test("others' text stays text in the file, the table and the JSON, and the table fits 80 columns", async (t) => {
  const odd = "\x1b[2J\n12:00 forged\r\u202e\u009b\u200f 漢字漢字漢字漢字👩‍👩‍👧";
  const box = sandbox(t, { project: `p${odd}` });
  box.config({ servers: { srv: offering(box, [`t${odd}`]).entry, [`s${odd}`]: offering(box, ["x"]).entry } });
  const host = await connectInProcess(box, { name: `h${odd}` });
  for (let count = 0; count < 3; count++) assert.ok(!(await host.call(`mcp:srv/t${odd}`)).isError);
  await host.close();
  assert.doesNotMatch(logText(box), UNSAFE);
  appendFileSync(
    box.path(FIRST_FILE),
    linesOf([event(box, { outcome: "漢".repeat(20), reason: odd, id: "漢".repeat(99) })]),
  );

  const [text, json] = [(await box.run(["activity"])).stdout, (await box.run(["activity", "--json"])).stdout];

  for (const output of [text, json]) assert.doesNotMatch(output, UNSAFE);
  assert.doesNotMatch(text, /^12:00 forged|\p{Cf}|autorouter (allow|disable)/mu);
  const table = text.split("\n\n")[0].split("\n");
  assert.deepEqual([table.length, Math.max(...table.map((line) => stringWidth(line)))], [6, 80]);
  const [{ harness, project, id }] = JSON.parse(json).events;
  assert.deepEqual([harness, project, id], [`h${odd}`, box.project, `mcp:srv/t${odd}`]);
});

test("--days and --server choose the events, and bad values are errors", async (t) => {
  const { box, server } = await routed(t, [tool("read")]);
  const ages = [30, 3, 0.5].map((days) => event(box, { time: daysAgo(days) }));
  box.write(FIRST_FILE, linesOf([...ages, event(box, { id: "mcp:elsewhere/x", server: "elsewhere" })]));
  const count = async (...flags) => (await box.json(["activity", ...flags])).events.length;

  assert.deepEqual([await count(), await count("--days", "1"), await count("--days", "999999999999")], [3, 2, 4]);
  assert.deepEqual([await count("--server", "srv"), await count("--server", "elsewhere")], [2, 1]);
  assert.match((await box.run(["activity", "--days", "0"])).stderr, /--days takes a whole number/);
  assert.match((await box.run(["activity", "--server", "srw"])).stderr, /No server is named "srw".*\n.*"srv"/);
  assert.equal(server.starts(), 1);
});

test("an empty log says so, and a broken config or a damaged line hides no event", async (t) => {
  const box = sandbox(t);
  assert.equal((await box.run(["activity"])).stdout, "No searches or calls in the last 7 days.\n");
  box.write(FIRST_FILE, `{"time":"20\n${linesOf([event(box)])}`);
  box.config("{");

  const { code, stdout, stderr } = await box.run(["activity"]);

  assert.deepEqual([code, /srv\/read/.test(stdout)], [0, true]);
  assert.match(stderr, /config\.json.*Skipped 1 damaged line/s);
});

test("a terminal is shown the latest events, and a pipe all", async (t) => {
  const box = sandbox(t);
  box.write(FIRST_FILE, linesOf(Array(100).fill(event(box))));
  const shown = async (terminals) => (await box.run(["activity"], { terminals })).stdout;
  assert.match(await shown(["stdout"]), /The latest 30 of 100/);
  assert.equal((await shown([])).match(/srv\/read/g).length, 100);
});

test("allow is suggested only for a harmless, unguarded tool that models often call here", async (t) => {
  const marked = (name, annotations) => tool(name, name, {}, { annotations });
  const barred = ["confirmed", "asked", "excluded", "allowed", "deleteUser", "get_*", "Twin", "changed"];
  const plain = ["often", "rare", "failing", "typed", "elsewhere", "twin", ...barred].map((name) => tool(name));
  const tools = [...plain, marked("harmful", { destructiveHint: true })];
  const guards = { confirm: ["confirmed"], ask: ["asked"], exclude: ["excluded"], allow: ["allowed"] };
  const { box, server } = await routed(t, [...tools, marked("reformed", { destructiveHint: true })], guards);
  server.offer([...tools.map((it) => (it.name === "changed" ? tool("changed", "Other") : it)), marked("reformed", {})]);
  await reindex(box);
  const events = [
    ...thrice(box, ["often", "harmful", "reformed", "gone", ...barred]),
    ...thrice(box, ["rare"]).slice(1),
    ...thrice(box, ["failing"], { outcome: "error" }),
    ...thrice(box, ["typed"], { harness: "cli" }),
    ...thrice(box, ["elsewhere"], { project: box.home }),
  ];
  box.write(FIRST_FILE, linesOf(events));

  assert.deepEqual(await suggested(box), ["often"]);
});

test("allow is not suggested against a harness's own rule, nor for what that harness allows already", async (t) => {
  const names = ["free", "asked", "denied", "allowed"];
  const box = sandbox(t);
  box.write("~/.claude.json", { mcpServers: { srv: offering(box, names).entry } });
  const permissions = { ask: ["mcp__srv__asked"], deny: ["mcp__srv__denied"], allow: ["mcp__srv__allowed"] };
  box.write("~/.claude/settings.json", { permissions });
  await reindex(box);
  box.write(FIRST_FILE, linesOf(thrice(box, names, { harness: "claude" })));
  assert.deepEqual(await suggested(box), ["free"]);

  box.write(FIRST_FILE, linesOf(thrice(box, names, { harness: "codex" })));
  assert.deepEqual(await suggested(box), ["free", "allowed"]);
});

test("a suggested command, run in a shell, allows exactly its tool", async (t) => {
  const name = "it's $(touch x) `y`; z";
  const { box } = await routed(t, [tool(name), tool("other")]);
  box.write(FIRST_FILE, linesOf(thrice(box, [name])));
  box.program("autorouter", 'printf "%s\\n" "$@"');
  const [command] = /autorouter allow .*/.exec((await box.run(["activity"])).stdout);

  const args = execFileSync("/bin/sh", ["-c", command], { env: box.env, cwd: box.project, encoding: "utf8" });
  const { covered, project } = await box.json(args.trimEnd().split("\n"));

  assert.deepEqual([covered, project], [[`mcp:srv/${name}`], box.project]);
  assert.deepEqual(await suggested(box), []);
});

test("a server is named as unused only if no project has called it, however long ago", async (t) => {
  const box = sandbox(t);
  const names = ["srv", "long-ago", "before-the-log", "only found", "-odd"];
  box.config({ servers: Object.fromEntries(names.map((name) => [name, { command: "nothing", args: [name] }])) });
  const search = event(box, { id: "search", server: "only found", hits: 1 });
  box.write(FIRST_FILE, linesOf([search]));
  assert.deepEqual((await box.json(["activity"])).summary.unused, []);

  saveUse(box.machine, box.home, { name: "before-the-log", key: "k" }, 1000);
  const old = event(box, { id: "mcp:long-ago/x", server: "long-ago", time: daysAgo(90), project: box.home });
  box.write(FIRST_FILE, linesOf([old, search, event(box)]));

  const commands = (await box.run(["activity"])).stdout.match(/autorouter disable .*/g);
  assert.deepEqual(commands.sort(), ["autorouter disable '--' -odd", "autorouter disable 'only found'"]);
});

test("--follow shows each event once, across a new file, a slow write, a cut file and a deleted log", async (t) => {
  const box = sandbox(t);
  const line = (ms, server = "srv") => linesOf([event(box, { ms, server })]);
  const first = box.write(FIRST_FILE, line(0));
  const clock = manualClock();
  const command = box.start(["activity", "--follow", "--json", "--server", "srv"], { clock });
  const seen = [];
  command.stdout.on("data", (chunk) => seen.push(...(String(chunk).match(/.+/g) ?? []).map((it) => JSON.parse(it).ms)));
  const until = (ms) => eventually(() => clock.advance(200).then(() => seen.includes(ms)));
  const slow = line(2);

  await until(0);
  appendFileSync(first, line(1) + line(99, "other") + slow.slice(0, 30));
  await until(1);
  appendFileSync(first, slow.slice(30));
  const second = box.write(`${LOG}/000002.jsonl`, line(3));
  await until(3);
  rmSync(first);
  appendFileSync(second, line(4));
  await until(4);
  box.write(second, line(5));
  await until(5);
  rmSync(box.path(LOG), { recursive: true });
  await clock.advance(1000);
  box.write(FIRST_FILE, line(6));
  await until(6);

  assert.deepEqual(seen, [0, 1, 2, 3, 4, 5, 6]);
  const closed = once(command, "close");
  command.stdout.destroy();
  await clock.advance(200);
  assert.deepEqual(await closed, [0]);
});

test("--follow ends quietly when its pipe is closed", async (t) => {
  const box = sandbox(t);
  const file = box.write(FIRST_FILE, linesOf([event(box)]));
  const child = box.spawn(["activity", "--follow"]);
  box.killAtEnd(child);
  const stderr = child.stderr.toArray();
  await once(child.stdout, "data");
  child.stdout.destroy();
  const line = readFileSync(file);

  await eventually(() => appendFileSync(file, line) ?? child.exitCode !== null);

  assert.deepEqual([child.exitCode, await stderr], [0, []]);
});
