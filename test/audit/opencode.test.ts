import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { sandbox } from "../support/sandbox.ts";
import { PAGE_BYTES } from "../support/sqlite-writer.ts";
import { callsBy, opencode, PROJECT, totals } from "./other-formats.ts";
import { auditOf, sharesOf, sized, totalsOf } from "./support.ts";

const { session, user, reply, step, second, copy, tokens, database, writeFiles } = opencode;
const DATA = "~/.local/share/opencode";
const audit = (box, request) => auditOf(box, { harness: "opencode", ...request });
const text = (size, fields) => ({ type: "text", text: sized(size), ...fields });
const oneCall = (input, fields) => session(`ses_${input}`, () => [reply({ input })], fields);
const MODEL = { id: "claude-sonnet-4-5", providerID: "anthropic" };

function withDatabase(t, sessions, tables) {
  const box = sandbox(t);
  box.write(`${DATA}/opencode.db`, database(sessions, tables));
  return box;
}

describe("the audit of opencode", () => {
  // Each call was billed for 100 tokens of uncached input, 400 of cached input and 50 of output, with the reasoning.
  for (const [version, providerID, counts] of [
    ["1.19.5", "openai", { input: 100, output: 30, reasoning: 20, total: 550 }],
    ["1.14.34", "moonshot", { input: 100, output: -1, reasoning: 51, total: 550 }],
    ["1.2.27", "openai", { input: 100, output: 50, reasoning: 20, total: 550 }],
    ["1.1.34", "openai", { input: 100, output: 50, reasoning: 20 }],
    ["1.1.34", "google", { input: 100, output: 30, reasoning: 20 }],
    ["1.0.0", "openai", { input: 500, output: 50, reasoning: 20 }],
    ["1.0.0", "anthropic", { input: 100, output: 50 }],
  ]) {
    test(`reads the counts that ${version} wrote for ${providerID}`, async (t) => {
      const box = withDatabase(t, [
        session("a", () => [reply({ read: 400, ...counts }, [], { providerID })], { version }),
      ]);
      assert.deepEqual(totalsOf(await audit(box)), totals(1, { uncachedInput: 100, cacheRead: 400, output: 50 }));
    });
  }

  test("counts every step of a message, a message without steps, and no call that failed", async (t) => {
    const messages = () => [
      reply({ input: 1, write: 7 }, [step({ input: 1, write: 7 })]),
      { ...reply({ input: 20 }), parts: [] },
      { ...reply({}, [], { error: { name: "MessageAbortedError" }, summary: true }), parts: [] },
    ];
    const report = await audit(withDatabase(t, [session("a", messages)]));
    assert.deepEqual(totalsOf(report), totals(3, { uncachedInput: 22, cacheWrite: 14 }));
    assert.equal(report.compactions, 0);
  });

  test("counts a fork's copies once, and subagents that look alike each", async (t) => {
    const original = session("a", () => [reply({ input: 1 })]);
    const fork = session("b", () => [...original.messages.map(copy), reply({ input: 20 })], { directory: "/fork" });
    const child = session("c", () => [reply({ input: 300 })], { parent_id: "a" });
    const twin = { row: { ...child.row, id: "d" }, messages: child.messages.map(copy) };
    const box = withDatabase(t, [fork, original, child, twin]);
    const report = await audit(box);
    assert.deepEqual([report.uncachedInput, report.subagents.uncachedInput, report.sessions], [621, 600, 2]);
    assert.deepEqual(callsBy(report.projects, "project"), { [PROJECT]: 3, "/fork": 1 });
    assert.equal((await audit(box, { project: "/fork" })).uncachedInput, 20);
  });

  test("finds an undone call in the log of events", async (t) => {
    const kept = oneCall(1);
    const undone = reply({ input: 20 });
    const eventOf = (type, data) => ({ aggregate_id: kept.row.id, type, data });
    const update = ({ id, data }, fields) => eventOf("message.updated.1", { info: { id, ...data, ...fields } });
    const event = [
      update(kept.messages[0]),
      update(undone, { tokens: tokens({}) }),
      update(undone),
      eventOf("message.removed.1", { messageID: undone.id }),
    ];
    assert.deepEqual(totalsOf(await audit(withDatabase(t, [kept], { event }))), totals(2, { uncachedInput: 21 }));
  });

  test("reads the JSON files of old versions, and counts those that were moved into the database once", async (t) => {
    const [moved, left] = [oneCall(1), oneCall(20, { parent_id: "ses_1" })];
    const box = withDatabase(t, [moved]);
    for (const old of [moved, left]) writeFiles(box, old);
    const report = await audit(box);
    assert.deepEqual([report.uncachedInput, report.subagents.uncachedInput, report.sessions], [21, 20, 1]);
  });

  test("reads opencode 2, with its copy of an old session and a fork of that", async (t) => {
    const old = session("a", () => [
      reply({ input: 1, output: 50, reasoning: 20, total: 51 }),
      user({ type: "compaction", auto: true }),
      reply({ input: 20 }, [text(9)], { summary: true }),
    ]);
    const [turn, request] = old.messages;
    const copies = [
      {
        ...second("assistant", {
          model: MODEL,
          tokens: { ...turn.data.tokens, total: undefined },
          time: turn.data.time,
        }),
        id: turn.id,
      },
      { ...second("compaction", { status: "completed", summary: sized(9), time: request.data.time }), id: request.id },
    ];
    old.messages.push(...copies);
    const fork = session("b", () => [
      ...copies.map(copy),
      second("assistant", { model: MODEL, tokens: tokens({ input: 300, output: 3, reasoning: 2 }) }),
      second("compaction", { model: MODEL, status: "completed", tokens: tokens({ input: 4000 }) }),
    ]);
    const report = await audit(withDatabase(t, [old, fork], { session: [old.row], session_v2: [old.row, fork.row] }));
    assert.deepEqual(totalsOf(report), totals(4, { uncachedInput: 4321, output: 55 }));
    assert.deepEqual([report.compactions, report.compactionCalls.uncachedInput], [2, 4020]);
  });

  const input = { id: "mcp:docs/find" };
  const results = Object.entries({ bash: 1000, db_run_query: 500, autorouter_call_capability: 200, apply_patch: 30 });
  for (const [layout, conversation] of Object.entries({
    first: () => [
      user(text(100), text(70, { synthetic: true }), text(900, { ignored: true })),
      reply(
        { input: 5000 },
        results.map(([tool, size]) => ({
          type: "tool",
          tool,
          callID: tool,
          state: { input, output: sized(size, "output") },
        })),
      ),
      reply({ input: 9000 }),
    ],
    second: () => [
      second("user", text(100)),
      second("synthetic", text(70)),
      second("assistant", {
        tokens: tokens({ input: 5000 }),
        content: results.map(([name, size]) => ({
          type: "tool",
          name,
          id: name,
          state: { input, content: [{ type: "text", text: sized(size, "output") }] },
        })),
      }),
      second("assistant", { tokens: tokens({ input: 9000 }) }),
    ],
  })) {
    test(`files each block of the ${layout} layout under its source`, async (t) => {
      const report = await audit(withDatabase(t, [session("a", conversation)]));
      const { prompts, hooks, bash, mcp, router, other } = sharesOf(report);
      assert.deepEqual([prompts, hooks, bash, mcp, router, other], [200, 140, 1000, 500, 200, 30]);
      assert.deepEqual(callsBy(report.servers, "server"), { db: 1, docs: 1 });
    });
  }

  test("reads every channel's database and that of OPENCODE_DB, under XDG_DATA_HOME", async (t) => {
    const box = withDatabase(t, [oneCall(50_000)]);
    Object.assign(box.env, { XDG_DATA_HOME: box.path("~/data"), OPENCODE_DB: box.path("~/mine.sqlite") });
    const paths = [
      "data/opencode/opencode.db",
      "data/opencode/opencode-dev.db",
      "mine.sqlite",
      "data/opencode/other.db",
    ];
    for (const [at, path] of paths.entries()) box.write(`~/${path}`, database([oneCall(10 ** at)]));
    assert.equal((await audit(box)).uncachedInput, 111);
  });

  test("warns of a damaged database, counts a broken row, and keeps the rest", async (t) => {
    const box = sandbox(t);
    const broken = [{ ...reply({ input: "12" }) }, { ...reply({}), data: "{" }];
    const bytes = database([
      session("a", () => [...broken, reply({ input: 1 }), reply({ input: 20 }, [text(1, { mark: "here" })])]),
    ]);
    bytes[bytes.indexOf("here") - (bytes.indexOf("here") % PAGE_BYTES)] = 0;
    box.write(`${DATA}/opencode.db`, bytes);
    box.write(`${DATA}/opencode-dev.db`, "text\n".repeat(100));
    const { uncachedInput, unparsedLines, unreadableFiles, warnings } = await audit(box);
    assert.deepEqual([uncachedInput, unparsedLines, unreadableFiles], [21, 2, 2]);
    assert.match(warnings.join("\n"), /opencode-dev\.db.* cannot be read \(it is not an SQLite database\)/);
    assert.match(warnings.join("\n"), /opencode\.db.* cannot be read \(page \d+ is not part of a table\)/);
  });
});
