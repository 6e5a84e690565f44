import assert from "node:assert/strict";
import * as fs from "node:fs";
import { basename, dirname } from "node:path";
import { test } from "node:test";
import { pack } from "msgpackr/pack";
import { unpack } from "msgpackr/unpack";
import { formatOf } from "../../engine/audit/formats.ts";
import { readEntries, writeEntries } from "../../engine/audit/read/cache-file.ts";
import { listTranscripts } from "../../engine/audit/read/listing.ts";
import { ScanCache } from "../../engine/audit/read/scan-cache.ts";
import { readChecked, withChecksums } from "../../engine/base/cache/checked-file.ts";
import { sandbox, underLimit } from "../support/sandbox.ts";
import { CACHE, cacheFiles, machineAt, readCached, readFresh } from "./cache-support.ts";
import { gemini, opencode, pi } from "./other-formats.ts";
import { assistant, attachment, FOLDER, growing, jsonl, startHook, toolUse, user } from "./support.ts";

const calls = (count, fields) =>
  jsonl(
    growing(
      Array.from({ length: count }, (_, at) => 1000 + at),
      fields,
    ),
  );

function twoSessions(t) {
  const box = sandbox(t);
  return { box, a: box.write(`${FOLDER}/a.jsonl`, calls(40)), b: box.write(`${FOLDER}/b.jsonl`, calls(3)) };
}

/** Reads with the cache, and checks the result against a fresh one. */
async function readAgreeing(box, request) {
  const run = await readCached(box, request);
  assert.deepEqual(run.result, await readFresh(box, request));
  return run;
}

const openedBy = async (box, request) => (await readAgreeing(box, request)).opened;
const originOf = (path) => {
  const payload = Buffer.from(readChecked(path));
  return unpack(payload.subarray(4, 4 + payload.readUInt32BE())).origin;
};

test("a second run opens only the files that changed, and its work and progress are about those", async (t) => {
  const { box, b } = twoSessions(t);
  assert.deepEqual(await openedBy(box), ["a.jsonl", "b.jsonl"]);
  const written = fs.statSync(cacheFiles(box)[0]).ino;
  assert.deepEqual(await openedBy(box), []);
  assert.equal(fs.statSync(cacheFiles(box)[0]).ino, written);

  fs.appendFileSync(b, calls(1));
  const [work, progress, { size }] = [[], [], fs.statSync(b)];
  const hooks = { onWork: (bytes) => work.push(bytes), onProgress: (...bytes) => progress.push(bytes) };
  const { opened, result } = await readCached(box, hooks);
  assert.deepEqual([opened, work, progress], [["b.jsonl"], [size], [[size, size]]]);
  assert.deepEqual(result, await readFresh(box));
});

test("of a large file, only the ranges that differ are scanned again", async (t) => {
  const { box, a } = twoSessions(t);
  const request = { batchBytes: 1000 };
  await readCached(box, request);
  const { size } = fs.statSync(a);
  fs.appendFileSync(a, calls(1));
  const { scanned } = await readAgreeing(box, request);
  assert.ok(
    scanned.every(({ end }) => end > size - 1000),
    `scanned from ${scanned[0].start} of ${size}`,
  );

  const { atime, mtime } = fs.statSync(a);
  fs.writeFileSync(a, fs.readFileSync(a, "utf8").replace('"output_tokens":1000', '"output_tokens":7777'));
  fs.utimesSync(a, atime, mtime);
  const edited = await readAgreeing(box, request);
  assert.deepEqual([edited.scanned[0].start, edited.checked[0].start], [0, 1000]);
});

test("a file that changed within a tick of the listing is read again, since a second change would not show", async (t) => {
  const box = sandbox(t);
  const { ctimeMs } = fs.statSync(box.write(`${FOLDER}/a.jsonl`, calls(3)));
  await readCached(box, { machine: machineAt(box, ctimeMs + 1) });
  assert.deepEqual(await openedBy(box), ["a.jsonl"]);
  assert.deepEqual(await openedBy(box), []);
});

test("what a file gains while it is read is found by the next run", async (t) => {
  const box = sandbox(t);
  const lines = calls(3);
  const path = box.write(`${FOLDER}/a.jsonl`, lines.slice(0, -30));
  await readCached(box, { beforeScan: () => fs.appendFileSync(path, lines.slice(-30) + calls(1)) });
  assert.deepEqual(await openedBy(box), ["a.jsonl"]);
});

test("a read that failed is not kept, though the file itself never changed", async (t) => {
  const { box, a } = twoSessions(t);
  const [folder, away] = [dirname(a), box.path("~/away")];
  const { result } = await readCached(box, { beforeScan: () => fs.renameSync(folder, away) });
  assert.equal(result.skipped.length, 2);
  fs.renameSync(away, folder);
  assert.deepEqual(await openedBy(box), ["a.jsonl", "b.jsonl"]);
});

test("exact counts, estimates and each harness are kept apart", async (t) => {
  const box = sandbox(t);
  box.write(`${FOLDER}/a.jsonl`, jsonl([user("some words")]) + calls(2));
  box.write("~/.codex/sessions/one.jsonl", jsonl([{ type: "session_meta", payload: { cwd: "/work" } }]));
  const requests = [{}, { isExact: true }, { harness: "codex" }];
  for (const request of requests) assert.equal((await openedBy(box, request)).length, 1);
  for (const request of requests) assert.deepEqual(await openedBy(box, request), []);

  const named = (ending) => cacheFiles(box).find((path) => path.endsWith(ending));
  fs.copyFileSync(named("claude.estimated"), named("claude.exact"));
  assert.deepEqual(await openedBy(box, { isExact: true }), ["a.jsonl"]);
});

test("--exact and a plain audit do not take each other's counts", async (t) => {
  const box = sandbox(t);
  box.write(`${FOLDER}/a.jsonl`, jsonl([growing([1000]), user("語".repeat(500)), growing([9000])]));
  await readCached(box);
  const [estimated, exact] = [await box.json(["audit"]), await box.json(["audit", "--exact"])];
  assert.notDeepEqual(exact.shares, estimated.shares);
  assert.deepEqual(await box.json(["audit"]), estimated);
});

test("entries outside the period or the project survive, and those of deleted or emptied files go", async (t) => {
  const { box, a, b } = twoSessions(t);
  const other = box.write("~/.claude/projects/-other/c.jsonl", calls(2, { cwd: "/other" }));
  await readCached(box);
  fs.appendFileSync(other, calls(1, { cwd: "/other" }));
  assert.deepEqual(await openedBy(box, { project: "/other" }), ["c.jsonl"]);
  assert.equal((await readCached(box, { sinceMs: Date.now() + 60_000 })).result.files, 0);
  assert.deepEqual(await openedBy(box), []);

  const [file] = cacheFiles(box);
  const paths = () => readEntries(file, originOf(file)).map(({ path }) => path);
  fs.rmSync(a);
  await readCached(box, { project: "/other" });
  assert.deepEqual(paths().sort(), [b, other]);
  fs.truncateSync(b);
  await readCached(box);
  assert.deepEqual(paths(), [other]);
});

test("a companion's change is a change of its file, for the stamp and for the period", async (t) => {
  const box = sandbox(t);
  const log = `${box.write(`${FOLDER}/a.jsonl`, calls(1))}-wal`;
  const claude = formatOf("claude");
  const list = async (...args) => (await claude.list(...args)).map((file) => ({ ...file, companions: [log] }));
  const laterMs = Date.now() + 60_000;
  const stampsSince = async (sinceMs) => {
    const { files } = await listTranscripts({ ...claude, list }, [], { machine: machineAt(box, laterMs), sinceMs });
    return files.map(({ stamp }) => stamp);
  };
  const [alone] = await stampsSince(0);
  assert.deepEqual(await stampsSince(laterMs), []);
  fs.writeFileSync(log, "more");
  fs.utimesSync(log, new Date(), new Date(laterMs + 1000));
  const [withLog] = await stampsSince(laterMs);
  assert.deepEqual([typeof alone, typeof withLog, alone === withLog], ["string", "string", false]);
});

test("a cache that is damaged, cut short or of the wrong shape is rebuilt", async (t) => {
  const { box } = twoSessions(t);
  await readCached(box);
  const [file] = cacheFiles(box);
  const [sound, origin] = [fs.readFileSync(file), originOf(file)];
  const entries = readEntries(file, origin);
  const withIndex = (index) => {
    const bytes = pack(index);
    fs.writeFileSync(file, withChecksums([Buffer.from([0, 0, 0, bytes.length]), bytes]));
  };
  const withRanges = (packed) => {
    const changed = entries.map((entry) => ({ ...entry, packed: packed(entry) }));
    writeEntries(file, origin, changed, 1e6);
  };
  const damages = {
    empty: () => fs.writeFileSync(file, ""),
    "cut short": () => fs.truncateSync(file, sound.length >> 1),
    "one bit": () => fs.writeFileSync(file, sound.with(sound.length >> 1, sound[sound.length >> 1] ^ 1)),
    "no index": () => fs.writeFileSync(file, withChecksums([Buffer.from("text")])),
    "an index of another shape": () => withIndex(null),
    "rows of another shape": () => withIndex({ origin, rows: [[1], null] }),
    "entries that are not msgpack": () => withRanges(({ packed }) => packed.subarray(0, 9)),
    "entries without logs": () =>
      withRanges(({ path }) => pack([{ start: 0, end: fs.statSync(path).size, unparsedLines: 0, longLines: 0 }])),
  };
  for (const [name, damage] of Object.entries(damages)) {
    damage();
    assert.deepEqual([await openedBy(box), await openedBy(box)], [["a.jsonl", "b.jsonl"], []], name);
  }
});

test("past its bound, the cache keeps the transcripts that were modified last", async (t) => {
  const box = sandbox(t);
  for (const [at, name] of ["middle", "oldest", "newest"].entries()) {
    fs.utimesSync(box.write(`${FOLDER}/${name}.jsonl`, calls(40)), 1, [2000, 1000, 3000][at]);
  }
  const gone = box.write(`${FOLDER}/gone.jsonl`, calls(1));
  await readCached(box);
  const [file] = cacheFiles(box);
  const maxBytes = Math.floor(fs.statSync(file).size * 0.8);
  fs.rmSync(gone);
  new ScanCache(box.machine, "claude", false).save(maxBytes);
  assert.ok(fs.statSync(file).size <= maxBytes);
  assert.deepEqual(await openedBy(box), ["oldest.jsonl"]);
});

test("the cache holds no text of a conversation, and only its owner can read it", async (t) => {
  const box = sandbox(t);
  const said = "MARKER";
  const parts = [
    { type: "text", text: said },
    { type: "image", source: { data: said } },
  ];
  const hook = startHook("cat NOTES", "SessionStart:startup", 5);
  const claude = [
    user(said),
    user(`<${said}>`),
    user(parts),
    user(said, { isCompactSummary: true }),
    user(said, { isMeta: true, sourceToolUseID: "t0" }),
    user(said, { origin: { kind: "task-notification" } }),
    assistant("m1", { input: 9 }, [
      { type: "thinking", thinking: said, signature: said },
      { type: "text", text: said },
      toolUse("t1", "Bash", { command: said, id: said }),
      toolUse("t2", "mcp__autorouter__call_capability", { id: "mcp:db/query", args: { sql: said } }),
    ]),
    user([{ type: "tool_result", tool_use_id: "t1", content: said }], { toolUseResult: { stdout: said } }),
    user([{ type: "tool_result", tool_use_id: "t2", content: parts }]),
    { ...hook, attachment: { ...hook.attachment, stdout: said, content: said }, rendered: [{ content: said }] },
    ...["skill_listing", "invoked_skills", "instructions"].map((type) => attachment({ type, content: said })),
    { type: "summary", summary: said },
  ];
  const item = (payload) => ({ type: "response_item", payload });
  const codex = [
    { type: "session_meta", payload: { id: "one", cwd: "/work/app", base_instructions: { text: said } } },
    ...["user", "assistant", "developer"].map((role) => item({ type: "message", role, content: parts })),
    item({ type: "reasoning", summary: parts, encrypted_content: said }),
    item({ type: "function_call", call_id: "c1", name: "shell", arguments: said }),
    item({ type: "custom_tool_call", call_id: "c2", name: "exec", input: said }),
    item({ type: "function_call_output", call_id: "c1", output: said }),
    { type: "compacted", payload: { message: said } },
  ];
  box.write(`${FOLDER}/a.jsonl`, `${jsonl(claude)}{"broken ${said}\n`);
  box.write("~/.codex/sessions/one.jsonl", jsonl(codex));
  for (const harness of ["claude", "codex"]) {
    for (const isExact of [false, true]) await readCached(box, { harness, isExact });
  }

  const kept = cacheFiles(box).map((path) => fs.readFileSync(path, "latin1"));
  // The names that a report shows are there in plain, so text would be found too.
  assert.deepEqual(
    kept.map((bytes) => [/cat NOTES|\/work\/app/.test(bytes), bytes.includes(said)]),
    Array(4).fill([true, false]),
  );
  for (const path of [box.path(CACHE), ...cacheFiles(box)]) assert.equal(fs.statSync(path).mode & 0o077, 0, path);
});

test("without the cache, nothing is taken from it or written", async (t) => {
  const { box, b } = twoSessions(t);
  await readFresh(box);
  await box.json(["audit", "--no-cache"]);
  assert.equal(fs.existsSync(box.path("~/.cache")), false);
  await readCached(box);
  const before = fs.readFileSync(cacheFiles(box)[0]);
  fs.appendFileSync(b, calls(1));
  assert.deepEqual((await readCached(box, { useCache: false })).opened, ["a.jsonl", "b.jsonl"]);
  assert.deepEqual(fs.readFileSync(cacheFiles(box)[0]), before);
});

test("a cache that cannot be written, or is full, changes nothing in an audit", async (t) => {
  const { box } = twoSessions(t);
  const fresh = await box.launch(["audit", "--json", "--no-cache"]);
  const env = { AUTOROUTER_CACHE_DIR: box.write("~/not-a-folder", "") };
  assert.deepEqual(await box.launch(["audit", "--json"], { env }), fresh);
  assert.deepEqual(await underLimit(box, "-f 1").launch(["audit", "--json"]), fresh);
  assert.deepEqual(cacheFiles(box), []);
});

test("another build takes nothing from the cache, and removes it and the drafts of killed audits", async (t) => {
  const { box } = twoSessions(t);
  await readCached(box);
  const [fromSource] = cacheFiles(box);
  box.write(`${CACHE}/mine`, "");
  const audits = await Promise.all([box.launch(["audit", "--json"]), box.launch(["audit", "--json"])]);
  const fresh = await box.launch(["audit", "--json", "--no-cache"]);
  assert.deepEqual(audits, [fresh, fresh]);
  assert.equal(fs.existsSync(fromSource), false);

  assert.deepEqual(await box.launch(["audit", "--json"]), fresh);
  const left = cacheFiles(box);
  assert.match(left.map((path) => basename(path)).join(), /^build-[0-9a-f]{16}\.claude\.estimated,mine$/);
  fs.writeFileSync(`${left[0]}.abc.tmp`, "");
  await box.launch(["audit"]);
  assert.deepEqual(cacheFiles(box), left);
});

test("a timestamp without a zone is read again in another zone", async (t) => {
  const box = sandbox(t);
  box.write(`${FOLDER}/a.jsonl`, calls(2, { timestamp: "2026-03-02T12:00:00" }));
  const auditIn = (TZ, ...flags) => box.launch(["audit", "--days", "all", "--json", ...flags], { env: { TZ } });
  await auditIn("Pacific/Kiritimati");
  assert.deepEqual(await auditIn("UTC"), await auditIn("UTC", "--no-cache"));
});

test("uninstall --purge deletes the cache from a folder that it shares", async (t) => {
  const { box } = twoSessions(t);
  const env = { ...box.env, AUTOROUTER_CACHE_DIR: dirname(box.write("~/shared/mine", "")) };
  await readCached(box, { machine: { ...machineAt(box, Date.now() + 60_000), env } });
  assert.deepEqual(fs.readdirSync(box.path("~/shared")), ["audit", "mine"]);
  await box.json(["uninstall", "--purge"], { env });
  assert.deepEqual(fs.readdirSync(box.path("~/shared")), ["mine"]);
});

test("the other harnesses' caches hold no text either, and follow a change to any file of a session", async (t) => {
  const box = sandbox(t);
  const said = "MARKER";
  const text = { type: "text", text: said };
  const chat = [
    gemini.header("s"),
    gemini.user({ text: said }),
    gemini.reply({ input: 5 }, { content: said, toolCalls: [{ id: "t", name: "tool", args: { said }, result: said }] }),
  ];
  const chatFile = box.write("~/.gemini/tmp/project/chats/session-s.jsonl", jsonl(chat));
  const entries = [
    pi.header(),
    pi.message("user", { content: [text] }),
    pi.reply({ input: 5 }, [text, { type: "toolCall", id: "t", name: "bash", arguments: { said } }]),
    pi.result("t", 1, { content: [text] }),
    pi.entry("compaction", { summary: said }),
  ];
  const piFile = box.write("~/.pi/agent/sessions/--project--/s.jsonl", jsonl(entries));
  const used = { type: "tool", tool: "bash", callID: "t", state: { input: { said }, output: said } };
  const messages = () => [opencode.user(text), opencode.reply({ input: 5 }, [text, used])];
  box.write(
    "~/.local/share/opencode/opencode.db",
    opencode.database([opencode.session("new", messages, { title: said })]),
  );
  const old = opencode.session("old", messages);
  opencode.writeFiles(box, old);
  const parts = box.path(`~/.local/share/opencode/storage/part/${old.messages[0].id}`);

  for (const [harness, file] of [
    ["gemini", chatFile],
    ["pi", piFile],
    ["opencode", `${parts}/${fs.readdirSync(parts)[0]}`],
  ]) {
    assert.notDeepEqual(await openedBy(box, { harness }), []);
    assert.deepEqual(await openedBy(box, { harness }), []);
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(said, said.repeat(9)));
    assert.equal((await openedBy(box, { harness })).length, 1, harness);
  }
  const kept = cacheFiles(box).map((path) => fs.readFileSync(path, "latin1"));
  assert.deepEqual(
    kept.map((bytes) => [/claude-sonnet|gemini-2/.test(bytes), bytes.includes(said)]),
    Array(3).fill([true, false]),
  );
});
