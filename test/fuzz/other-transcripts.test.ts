// Whatever is done to the records of Gemini CLI, opencode or Pi, the audit ends with a report that adds up.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { gemini, opencode, pi } from "../audit/other-formats.ts";
import { auditOf, jsonl } from "../audit/support.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { sqliteDatabase } from "../support/sqlite-writer.ts";

const SECRET = "words of the conversation";
const ODD_VALUES = [undefined, null, true, -1, 0, 2 ** 46, "", "a", "12", "mcp__\n", [], [null, {}], {}, { id: 1 }];

/** The holder and key of every value in a document. */
function placesIn(holder) {
  return Object.entries(holder).flatMap(([key, value]) => [
    [holder, key],
    ...(value && typeof value === "object" ? placesIn(value) : []),
  ]);
}

/** Tables and their rows are kept, since SQLite could not store anything else in their place. */
function damaged(records, edits, rowsOf) {
  const copy = JSON.parse(JSON.stringify(records));
  const places = rowsOf(copy).flatMap(placesIn);
  for (const [at, value] of edits) {
    const [holder, key] = places[at % places.length];
    holder[key] = structuredClone(value);
  }
  return copy;
}

function geminiChat() {
  const toolCalls = [{ id: "1", name: "mcp_db_query", args: { id: SECRET }, result: [gemini.response("1", 9)] }];
  return [
    gemini.header("a"),
    gemini.user({ text: SECRET }, { inlineData: { mimeType: "image/png" } }),
    gemini.reply({ input: 900, cached: 300, output: 9 }, { toolCalls }),
    gemini.user({ text: SECRET }),
    gemini.reply(undefined, { content: [{ text: "Got it. Thanks for the additional context!" }] }),
    { $set: { messages: [gemini.reply({ input: 500 }, { content: SECRET })] } },
  ];
}

function piSession() {
  const results = [{ messages: [pi.reply({ input: 70 }).message] }];
  return [
    pi.header(),
    pi.message("user", { content: SECRET }),
    pi.reply({ input: 900, cacheWrite: 30 }, [
      { type: "toolCall", id: "1", name: "call_capability", arguments: { id: SECRET } },
    ]),
    pi.result("1", 9, { details: { results }, nestedCalls: { calls: [{ name: "mcp__db__query" }] } }),
    pi.entry("compaction", { summary: SECRET, tokensBefore: 900, usage: pi.usage({ input: 800 }) }),
    pi.reply({ input: 500 }),
  ];
}

function opencodeTables() {
  const { session, user, reply, second, tokens } = opencode;
  const tool = { type: "tool", tool: "db_query", callID: "1", state: { input: { id: SECRET }, output: SECRET } };
  const messages = () => [
    user({ type: "text", text: SECRET }, { type: "compaction" }),
    reply({ input: 900, reasoning: 5 }, [tool], { summary: true }),
    second("assistant", { tokens: tokens({ input: 500, read: 9 }), content: [tool] }),
  ];
  return opencode.tables([session("a", messages, { parent_id: "b" }), session("b", messages, { parent_id: "a" })]);
}

const FORMATS = {
  gemini: { path: "~/.gemini/tmp/p/chats/session-1.jsonl", recordsOf: geminiChat },
  pi: { path: "~/.pi/agent/sessions/p/1.jsonl", recordsOf: piSession },
  opencode: {
    path: "~/.local/share/opencode/opencode.db",
    recordsOf: opencodeTables,
    rowsOf: (tables) => Object.values(tables).flat(),
    bytesOf: sqliteDatabase,
  },
};

const valueEdits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...ODD_VALUES)), { maxLength: 8 });
const byteEdits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });

for (const [harness, { path, recordsOf, rowsOf = (records) => records, bytesOf = jsonl }] of Object.entries(FORMATS)) {
  test(`damaged transcripts of ${harness} give a report that adds up and holds no conversation`, async (t) => {
    const box = sandbox(t);
    const records = recordsOf();
    const property = fc.asyncProperty(valueEdits, byteEdits, async (values, changes) => {
      const bytes = Buffer.from(bytesOf(damaged(records, values, rowsOf)));
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      box.write(path, bytes);

      const report = await auditOf(box, { harness });

      const { processed, uncachedInput, cacheRead, cacheWrite, output, cost, shares } = report;
      for (const count of [uncachedInput, cacheRead, cacheWrite, output, cost])
        assert.ok(count >= 0 && count < Infinity);
      const shared = shares.reduce((sum, { tokens }) => sum + tokens, 0);
      assert.ok(Math.abs(shared - processed) <= shares.length + processed * 1e-9, `${shared} of ${processed}`);
      assert.ok(!JSON.stringify(report).includes(SECRET));
    });
    await check(property, 100);
  });
}
