import assert from "node:assert/strict";
import { test } from "node:test";
import { generateTranscripts } from "../../bench/generated/transcripts.ts";
import { matchesPattern } from "../../engine/capability/pattern.ts";
import { ToolNames } from "../../engine/capability/tool-names.ts";
import { sandbox } from "../support/sandbox.ts";
import {
  assistant,
  attachment,
  auditOf,
  boundary,
  FOLDER,
  growing,
  jsonl,
  sized,
  startHook,
  toolResult,
  toolUse,
  withPlainPrices,
} from "./support.ts";

const STEADY = Array.from({ length: 30 }, (_, at) => 20_000 + at * 100);

async function adviceFor(t, records, box = withPlainPrices(sandbox(t))) {
  box.write(`${FOLDER}/a.jsonl`, jsonl(records));
  const { advice, cost } = await auditOf(box);
  return advice.map(({ kind, saving, actions }) => ({
    kind,
    saved: Math.round(saving * cost),
    actions: actions.map((action) => action.command ?? action.setting),
  }));
}

/** One result of 12,400 tokens, which 30 calls then read. */
const afterOneResult = (name, input) => [
  assistant("first", { write: 20_000 }, [toolUse("t", name, input)]),
  toolResult("t", 12_400),
  assistant("second", { read: 20_000, write: 12_410 }),
  Array.from({ length: 29 }, (_, at) => assistant(`later${at}`, { read: 32_410 })),
];
// A token that 30 calls read is written once and read 29 times.
const TOKEN_COST = 1.25 + 29 * 0.1;
// A fifth of a further call: a read of the context, and 100 tokens of output.
const FOLLOW_UP_COST = 0.2 * (2000 + 500);

test("a noisy MCP tool gets a spill threshold, with the saving of a card in place of its results", async (t) => {
  const saved = Math.round(12_000 * 0.9 * TOKEN_COST - FOLLOW_UP_COST);
  const setting = '"spillOverrides": { "mcp:db/query": 1000 }';
  assert.deepEqual(await adviceFor(t, afterOneResult("mcp__db__query")), [
    { kind: "spill", saved, actions: ["autorouter adopt --target claude", setting] },
  ]);
  assert.deepEqual(await adviceFor(t, afterOneResult("mcp__autorouter__call_capability", { id: "mcp:db/query" })), [
    { kind: "spill", saved, actions: [setting] },
  ]);
});

test("the advised pattern covers the tool, however the transcript spells it", async (t) => {
  const names = new ToolNames();
  const promoted = (server, name) => {
    const tool = { id: `mcp:${server}/${name}`, server, name };
    names.assign([tool], []);
    return [`mcp__autorouter__${names.nameOf(tool.id)}`, tool.id];
  };
  for (const [spelling, id] of [
    ["mcp__plugin_demo_db__query", "mcp:demo:db/query"],
    promoted("acme__tracker", "list_issues"),
    promoted("demo:db", "query"),
    promoted("a-server-with-a-long-name", "list_all_the_comments_of_a_pull_request"),
  ]) {
    const [{ actions }] = await adviceFor(t, afterOneResult(spelling));
    const [pattern] = Object.keys(JSON.parse(`{${actions.at(-1)}}`).spillOverrides);
    const covers = (other) => matchesPattern(pattern, { id: other, name: other.split("/")[1] });
    assert.deepEqual([covers(id), covers(id.replace("/", "/other_"))], [true, false], `${pattern} for ${id}`);
  }
});

test("no spill is advised for results that the router could never spill", async (t) => {
  for (const [name, input] of [
    ["mcp__autorouter__describe_capability"],
    ["mcp__autorouter__call_capability", { id: "skill:deploy" }],
    ["mcp__claude_ai_Notion__notion-fetch"],
  ]) {
    assert.deepEqual(await adviceFor(t, afterOneResult(name, input)), [], name);
  }
});

test("a setting of ours goes in the config that is in use, which a new file would hide", async (t) => {
  const box = sandbox(t);
  const file = box.write("~/.autorouter.json", {});
  box.write(`${FOLDER}/a.jsonl`, jsonl(afterOneResult("mcp__db__query")));
  assert.equal((await auditOf(box)).advice[0].actions.at(-1).file, file);
});

test("in a session that fills its window anyway, a smaller result saves compactions and not re-reads", async (t) => {
  const compaction = [boundary(120_000, 0), assistant("after", { write: 20_000 })];
  // That compaction cost 12,000 + 75,000 + 25,000, and cleared 100k.
  const saved = Math.round(12_000 * 0.9 * (1.25 + 1.12) - FOLLOW_UP_COST);
  const [advice] = await adviceFor(t, [...afterOneResult("mcp__db__query"), compaction]);
  assert.deepEqual([advice.kind, advice.saved], ["spill", saved]);
});

test("long shell output gets a limit, past which Claude Code shows only a preview", async (t) => {
  const saved = Math.round(11_800 * 0.9 * TOKEN_COST - FOLLOW_UP_COST);
  assert.deepEqual(await adviceFor(t, afterOneResult("Bash")), [
    { kind: "shell", saved, actions: ['"env": { "BASH_MAX_OUTPUT_LENGTH": "8500" }'] },
  ]);
});

test("a talkative hook and a long skill list are ranked by what they cost", async (t) => {
  const opening = [
    startHook("cat NOTES.md", "SessionStart:startup", 3000),
    attachment({ type: "skill_listing" }, 8000),
  ];
  // The router's own 600 tokens take the place of the descriptions.
  const skills = Math.round((6000 * 0.9 - 600) * TOKEN_COST);
  assert.deepEqual(await adviceFor(t, [opening, growing(STEADY)]), [
    { kind: "skills", saved: skills, actions: ["autorouter adopt --target claude"] },
    { kind: "hook", saved: Math.round(3000 * TOKEN_COST), actions: ["/hooks"] },
  ]);
});

/** The record of a request that defines these tools, each of 1,000 tokens. */
function defining(...tools) {
  const defined = tools.map((tool) => ({ description: sized(1000), ...(tool.name ? tool : { name: tool }) }));
  return { type: "api-request-shape", shape: { tools: defined } };
}

const instructed = (path, tokens) =>
  attachment({ type: "instructions", files: [{ path, content: sized(tokens) }] }, tokens);

test("definitions in every call are advised away, unless the tool is called, needed, deferred or out of reach", async (t) => {
  const direct = ["a", "b", "c", "d"].map((name) => `mcp__db__${name}`);
  const kept = ["Bash", "Monitor", { name: "CronList", defer_loading: true }, "mcp__claude_ai_Notion__fetch"];
  const [first, ...others] = growing(STEADY);
  first.message.content = [toolUse("t", "Monitor")];
  assert.deepEqual(await adviceFor(t, [defining("Workflow", "ScheduleWakeup", ...direct, ...kept), first, ...others]), [
    {
      kind: "servers",
      saved: Math.round((4000 - 1400) * TOKEN_COST),
      actions: ["autorouter adopt --target claude", '"activation": "off"'],
    },
    {
      kind: "tools",
      saved: Math.round(2000 * TOKEN_COST),
      actions: ['"permissions": { "deny": ["ScheduleWakeup", "Workflow"] }'],
    },
  ]);
  const beside = defining(...direct, "mcp__autorouter__find_capabilities");
  assert.deepEqual(await adviceFor(t, [beside, ...growing(STEADY)]), []);
});

test("start-up text that the project's latest session no longer had is not advised on", async (t) => {
  const box = withPlainPrices(sandbox(t));
  const yesterday = { timestamp: new Date(Date.now() - 86_400_000).toISOString() };
  const opening = [
    { ...startHook("cat NOTES.md", "SessionStart:startup", 3000), ...yesterday },
    attachment({ type: "skill_listing" }, 8000),
    instructed("/home/user/project/CLAUDE.md", 6000),
    defining("Workflow", "Bash"),
  ];
  const kinds = async () => (await adviceFor(t, [opening, growing(STEADY, yesterday)], box)).map(({ kind }) => kind);
  assert.deepEqual(await kinds(), ["skills", "instructions", "hook", "tools"]);
  const today = [
    attachment({ type: "skill_listing" }, 1900),
    instructed("/home/user/project/CLAUDE.md", 2000),
    defining("Bash"),
  ];
  box.write(`${FOLDER}/b.jsonl`, jsonl([today, growing([9000])]));
  assert.deepEqual(await kinds(), []);
});

test("a limit that is in force is not advised again, and a looser one is changed where it is set", async (t) => {
  const box = withPlainPrices(sandbox(t));
  const actions = async (tool) => {
    box.write(
      `${FOLDER}/a.jsonl`,
      jsonl(
        afterOneResult(tool)
          .flat()
          .map((line) => ({ ...line, cwd: box.project })),
      ),
    );
    return (await auditOf(box)).advice.flatMap((advice) => advice.actions);
  };
  const user = box.write("~/.claude/settings.json", { env: { BASH_MAX_OUTPUT_LENGTH: "8500" } });
  assert.deepEqual(await actions("Bash"), []);
  const file = box.write(".claude/settings.local.json", { bashOutputMaxChars: 100_000 });
  assert.deepEqual(await actions("Bash"), [{ setting: '"bashOutputMaxChars": 8500', file }]);

  const setting = '"env": { "CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "5000" }';
  assert.deepEqual([await actions("Read"), await actions("Grep")], [[{ setting, file: user }], []]);
  box.env.CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS = "50000";
  assert.deepEqual(await actions("Read"), [{ command: "export CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS=5000" }]);
  box.env.CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS = "5000";
  assert.deepEqual(await actions("Read"), []);
});

test("the router's thresholds in force count, in the audit and in bench alike", async (t) => {
  const db = { servers: { db: { command: "db" } } };
  for (const [config, name, isAdvised] of [
    [{ spillOverrides: { "db/*": 1000 } }, "mcp__db__query", true],
    [{ spillOverrides: { "db/*": 1000 }, ...db }, "mcp__db__query", false],
    [db, "mcp__db__query", false],
    [{ spillOverTokens: 20_000, ...db }, "mcp__db__query", true],
    [{ spillOverTokens: 2000 }, "mcp__autorouter__db__query", false],
    [{ spillOverrides: { "db/query": 0 } }, "mcp__autorouter__db__query", false],
    [{ resultsMode: "off" }, "mcp__autorouter__db__query", false],
  ]) {
    const box = withPlainPrices(sandbox(t), config);
    const advice = await adviceFor(t, afterOneResult(name), box);
    assert.equal(advice.length > 0, isAdvised, JSON.stringify(config));
    if (config.spillOverrides) continue;
    assert.equal((await box.json(["bench", "compaction"])).spill.recommended, isAdvised ? 1000 : null);
  }
});

test("someone who never compacts is advised a window, with a caveat, and bench advises the same", async (t) => {
  const box = sandbox(t);
  box.write(
    `${FOLDER}/a.jsonl`,
    jsonl(
      growing(
        Array.from({ length: 140 }, (_, at) => 22_000 + at * 4500),
        { output: 30 },
      ),
    ),
  );
  const [audit, bench] = [await box.json(["audit"]), await box.json(["bench", "compaction"])];
  const [{ kind, caveat, saving, usd, actions }] = audit.advice;
  assert.deepEqual([kind, actions], ["window", bench.actions]);
  assert.equal(audit.window.recommended, bench.window.recommended);
  assert.match(caveat, /never compacted/);
  assert.ok(saving > 0.25 && Math.abs(usd / audit.usd - saving) < 1e-4);

  // What a compaction costs is still assumed, so a window near that one is left alone.
  box.write("~/.claude/settings.json", { autoCompactWindow: audit.window.recommended + 100_000 });
  const later = await box.json(["audit"]);
  assert.deepEqual(later.advice, []);
  assert.match(later.window.withheld, /too few compactions/);
});

test("the one-hour cache is advised for pauses that it would outlive, and not for longer ones", async (t) => {
  const pausing = (minutes) =>
    STEADY.map((_, at) =>
      assistant(`m${at}`, { write: 20_000 }, [], { timestamp: new Date(1e12 + at * minutes * 60_000).toISOString() }),
    );
  assert.deepEqual(await adviceFor(t, pausing(10)), [
    {
      kind: "cache",
      saved: 30 * 25_000 - (40_000 + 29 * 2000),
      actions: ['"env": { "ENABLE_PROMPT_CACHING_1H": "1" }'],
    },
  ]);
  assert.deepEqual(await adviceFor(t, pausing(90)), []);
  for (const settings of [{ env: { ENABLE_PROMPT_CACHING_1H: "1" } }, { promptCacheTtl: "5m" }]) {
    const box = sandbox(t);
    box.write("~/.claude/settings.json", settings);
    assert.deepEqual(await adviceFor(t, pausing(10), box), []);
  }
});

test("a quiet history, and a very short one, get no advice", async (t) => {
  assert.deepEqual(await adviceFor(t, growing(STEADY)), []);
  assert.deepEqual(await adviceFor(t, afterOneResult("Bash").flat().slice(0, 12)), []);
});

test("the advised window goes where the present one is set", async (t) => {
  const box = sandbox(t);
  generateTranscripts(box.path("~/.claude"), { bytes: 40e6, seed: 4, window: 400_000 });
  const file = box.write("~/.claude/settings.json", { modelSettings: { claude: { autoCompactWindow: 400_000 } } });
  const { advice, window } = await auditOf(box);
  const { saving, actions } = advice.find(({ kind }) => kind === "window");
  assert.equal(saving, -window.sweep.find((row) => row.window === window.recommended).change);
  assert.deepEqual(actions, [
    { setting: `"modelSettings": { "claude": { "autoCompactWindow": ${window.recommended} } }`, file },
  ]);
});
