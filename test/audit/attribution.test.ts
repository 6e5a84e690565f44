import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { get_encoding } from "tiktoken";
import { rounded } from "../../engine/audit/report/figures.ts";
import { check } from "../support/property.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";
import {
  assistant,
  attachment,
  auditOf,
  boundary,
  FOLDER,
  jsonl,
  sharesOf,
  sized,
  startHook,
  text,
  toolResult,
  toolUse,
  user,
  withPlainPrices,
} from "./support.ts";

function auditOfRecords(box, records) {
  box.write(`${FOLDER}/a.jsonl`, jsonl(records));
  return auditOf(box);
}

test("each block is charged once for every later call until the next compaction", async (t) => {
  const first = { write: 1100, output: 300 };
  const report = await auditOfRecords(sandbox(t), [
    user(sized(100)),
    // Start-up is 1100 - 100. Of the 300 written, 240 are not to be seen, so they were thinking.
    assistant("m1", first, [{ type: "thinking", thinking: "", signature: "c2ln" }]),
    assistant("m1", first, [text(50)]),
    assistant("m1", first, [toolUse("t", "Bash")]),
    toolResult("t", 400),
    assistant("m2", { read: 1800, output: 20 }, [text(20)]),
    user(sized(80)),
    // The blocks come to 900, which leaves 100 beyond start-up.
    assistant("m3", { read: 2000, output: 10 }, [text(10)]),
    boundary(2010, 200),
    user(sized(200), { isCompactSummary: true }),
    // 300 beyond start-up and summary came through the compaction; the next call has 50 more.
    assistant("m4", { write: 1500, output: 5 }, [text(5)]),
    assistant("m5", { read: 1555 }),
  ]);
  assert.deepEqual(sharesOf(report), {
    startup: 5 * 1000,
    prompts: 3 * 100 + 80,
    replies: 2 * 50 + 20 + 5,
    toolInputs: 2 * 10,
    bash: 2 * 400,
    thinking: 2 * 240,
    summaries: 2 * 200,
    carried: 2 * 300,
    unexplained: 100 + 50,
  });
  assert.deepEqual(rounded(report.tools), [
    { tool: "Bash", calls: 1, avgResultTokens: 400, share: 0.1006, tokens: 800, usd: 0.00016 },
  ]);
});

test("blocks that would overfill a call are scaled down to it", async (t) => {
  const records = [user(sized(300)), user(`<reminder>${sized(100).slice(10)}`), assistant("m", { write: 200 })];
  assert.deepEqual(sharesOf(await auditOfRecords(sandbox(t), records)), { prompts: 150, hooks: 50 });
});

test("each kind of block has its category, and bookkeeping has none", async (t) => {
  const image = { type: "image", source: { type: "base64", data: "A".repeat(50_000) } };
  const tools = ["Read", "WebFetch", "Agent", "Edit", "mcp__db__query", "mcp__db__list", "mcp__autorouter__wiki__get"];
  const report = await auditOfRecords(sandbox(t), [
    startHook("./notes.sh", "SessionStart:startup", 11),
    attachment({ type: "skill_listing", content: sized(5000) }, 20),
    attachment({ type: "instructions" }, 30),
    attachment({ type: "prompt_snapshot", systemPrompt: [sized(5000)] }),
    { type: "api-request-blob", message: { role: "user", content: [text(5000)] } },
    user([text(40)], { isMeta: true, sourceToolUseID: "t" }),
    user(`<task>${sized(50).slice(6)}`, { origin: { kind: "task-notification" } }),
    user([image]),
    assistant(
      "m1",
      { write: 2751 },
      tools.map((name) => toolUse(name, name)),
    ),
    assistant("m1", { write: 2751 }, [toolUse("routed", "mcp__autorouter__call_capability", { id: "mcp:db/query" })]),
    tools.map((name, at) => toolResult(name, 100 * (at + 1))),
    user([
      { type: "tool_result", tool_use_id: "routed", content: [{ type: "text", text: sized(9, "output") }, image] },
    ]),
    assistant("m2", { read: 2751 + 76 + 2800 + 1609 }),
  ]);
  assert.deepEqual(sharesOf(report), {
    startup: 2000,
    hooks: 22,
    skills: 120,
    instructions: 60,
    images: 4800,
    toolInputs: 76,
    read: 100,
    web: 200,
    agents: 400,
    other: 400,
    mcp: 1100,
    router: 709,
  });
  const brief = (parts, key) => parts.map((part) => [part[key], part.calls, part.tokens]);
  assert.deepEqual(brief(report.servers, "server"), [
    ["db", 3, 2709],
    ["wiki", 1, 700],
  ]);
  assert.deepEqual(brief(report.tools, "tool")[0], ["db/query", 2, 2109]);
  assert.deepEqual(report.directMcp, [{ server: "db", calls: 2 }]);
});

test("a result counts as no larger than the context grew, and takes nothing from the start-up share", async (t) => {
  const report = await auditOfRecords(sandbox(t), [
    assistant("m1", { write: 1000, output: 10 }, [toolUse("t", "Bash")]),
    toolResult("t", 5000),
    assistant("m2", { read: 1000, write: 310 }),
    assistant("m3", { read: 1310 }),
  ]);
  assert.deepEqual(sharesOf(report), { startup: 3000, toolInputs: 20, bash: 600 });
  assert.equal(report.tools[0].avgResultTokens, 300);
});

test("a block pays for its write once, and for a cache read in each later call", async (t) => {
  const report = await auditOfRecords(withPlainPrices(sandbox(t)), [
    assistant("m1", { write: 10_000, output: 10 }, [toolUse("t", "Bash")]),
    toolResult("t", 2000),
    assistant("m2", { read: 10_000, hourly: 2010 }),
    assistant("m3", { read: 12_010 }),
    // The cache has expired.
    assistant("m4", { write: 12_010 }),
  ]);
  const microdollars = report.shares.map(({ category, usd }) => [category, Math.round(usd * 1e6)]);
  assert.deepEqual(Object.fromEntries(microdollars), {
    startup: 10_000 * (1.25 + 0.1 + 0.1 + 1.25),
    bash: 2000 * (2 + 0.1 + 1.25),
    toolInputs: Math.round(10 * (2 + 0.1 + 1.25)),
  });
});

/** The method as the manual states it: at each call, charge every live block. */
function chargeNaively(turns) {
  const charges = { prompts: 0, thinking: 0, rest: 0 };
  let [live, last, startup] = [[], undefined, undefined];
  for (const turn of turns) {
    const { prompt, context } = turn;
    const growth = last ? context - last.context : 0;
    const room = growth > last?.output ? growth - last.output : growth;
    const sent = room > 0 ? Math.min(prompt, room) : prompt;
    live.push(["prompts", sent], ["thinking", Math.max(Math.min(last?.output ?? 0, growth - sent), 0)]);
    const total = live.reduce((sum, [, tokens]) => sum + tokens, 0);
    startup ??= Math.max(context - total, 0);
    const scale = Math.min(1, Math.max(context - startup, 0) / total);
    for (const [category, tokens] of live) charges[category] += tokens * scale;
    charges.rest += context - total * scale;
    [live, last] = turn.compacts ? [[], undefined] : [live, turn];
  }
  return charges;
}

test("the charges are those of the plain method, and add up to the bill in tokens and in dollars", async (t) => {
  const box = sandbox(t);
  const amount = (max) => fc.integer({ min: 1, max });
  const turn = fc.record({
    prompt: amount(500),
    context: amount(5000),
    written: fc.nat(5000),
    output: amount(500),
    compacts: fc.nat(5).map((n) => n === 5),
  });
  const property = fc.asyncProperty(fc.array(turn, { minLength: 1, maxLength: 25, size: "max" }), async (turns) => {
    const records = turns.flatMap(({ prompt, context, written, output, compacts }, at) => [
      user(sized(prompt)),
      assistant(`m${at}`, { read: Math.max(context - written, 0), write: Math.min(written, context), output }),
      ...(compacts ? [boundary(context, 1)] : []),
    ]);
    const report = await auditOfRecords(box, records);
    const { prompts = 0, thinking = 0, startup = 0, carried = 0, unexplained = 0 } = sharesOf(report);
    const expected = chargeNaively(turns);
    const rest = startup + carried + unexplained;
    assert.ok(Math.abs(prompts - expected.prompts) <= 1 && Math.abs(thinking - expected.thinking) <= 1);
    assert.ok(Math.abs(rest - expected.rest) <= 1);
    assert.equal(prompts + thinking + rest, report.processed);
    const inputUsd = report.usd - report.kinds.find(({ kind }) => kind === "output").usd;
    assert.ok(Math.abs(report.shares.reduce((sum, { usd }) => sum + usd, 0) - inputUsd) < 1e-5);
  });
  await check(property, 60);
});

test("--exact counts each block with tiktoken, and the estimates come within a fifth of it", async (t) => {
  const box = sandbox(t);
  const read = (path) => readFileSync(join(ROOT, path), "utf8");
  const blocks = {
    prompts: read("docs/architecture.md"),
    read: read("wasm/kernels/transcripts/strings.ts"),
    mcp: JSON.stringify(JSON.parse(read("package.json"))),
  };
  const result = (id) => ({ type: "tool_result", tool_use_id: id, content: blocks[id] });
  const records = [
    assistant("m1", { write: 10 }, [toolUse("read", "Read"), toolUse("mcp", "mcp__npm__view")]),
    user([result("read"), result("mcp"), { type: "text", text: blocks.prompts }]),
    assistant("m2", { read: 100_000 }),
  ];
  const estimated = sharesOf(await auditOfRecords(box, records));
  const exact = sharesOf(await box.json(["audit", "--exact"]));
  const encoder = get_encoding("o200k_base");
  for (const [category, content] of Object.entries(blocks)) {
    assert.equal(exact[category], encoder.encode_ordinary(content).length);
    assert.ok(
      Math.abs(estimated[category] / exact[category] - 1) < 0.2,
      `${category}: ${estimated[category]} for ${exact[category]}`,
    );
  }
});
