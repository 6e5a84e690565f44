// Real harnesses resume, fork and spawn agents, and the audit of what they wrote must equal what the model billed.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readHistory } from "../../engine/audit/read/history-reader.ts";
import { scanHere, totalsOf } from "../audit/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { harness } from "./support/harness.ts";
import { LAUNCHES } from "./support/launches.ts";

const TASK = "a task for the child";
const RELAYS = { "ids of their own": undefined, "a relay's one id": "relay" };

const sum = (items, countOf) => items.reduce((total, item) => total + (countOf(item) ?? 0), 0);
const billedIn = (sessions) => sessions.flatMap(({ allRequests }) => allRequests.map(({ usage }) => usage));

const claudeUsage = (input, read, output) => ({
  input_tokens: input,
  cache_read_input_tokens: read,
  cache_creation_input_tokens: 7,
  output_tokens: output,
});

function claudeTotals(billed) {
  return {
    calls: billed.length,
    uncachedInput: sum(billed, (usage) => usage.input_tokens),
    cacheRead: sum(billed, (usage) => usage.cache_read_input_tokens),
    cacheWrite: sum(billed, (usage) => usage.cache_creation_input_tokens),
    output: sum(billed, (usage) => usage.output_tokens),
  };
}

/** Claude Code's own running totals at the end of a session, beside ours, by model. */
function assertMatchesCostState(box, { events }, { models }) {
  const projects = box.path("~/.claude/projects");
  const file = join(projects, readdirSync(projects)[0], `${events[0].session_id}.jsonl`);
  const lines = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const theirs = Object.entries(lines.findLast(({ type }) => type === "cost-state").modelUsage);
  assert.deepEqual(
    models.map((it) => [it.model, it.uncachedInput, it.cacheRead, it.cacheWrite, it.output]).sort(),
    theirs
      .map(([model, it]) => [
        model,
        it.inputTokens,
        it.cacheReadInputTokens,
        it.cacheCreationInputTokens,
        it.outputTokens,
      ])
      .sort(),
  );
}

for (const [ids, id] of Object.entries(RELAYS)) {
  test(`Claude Code's subagent, compaction, resume and fork are billed once, with ${ids}`, async (t) => {
    const box = sandbox(t);
    const claude = harness(box, "claude");
    // Equal usage leaves the audit nothing to tell the calls apart by but their ids.
    const step = (...blocks) => ({ blocks, id, usage: claudeUsage(10, 2000, 30) });
    const list = { tool: "Bash", input: { command: "ls" } };
    const agent = { description: "child", prompt: TASK, subagent_type: "general-purpose", run_in_background: false };
    const done = step({ text: "done" });
    const first = await claude.session({
      script: [step({ text: "look" }, list, list), step({ tool: "Agent", input: agent }), step(list), done, done],
    });
    const resume = ["--resume", first.events[0].session_id];
    const summary = step({ text: "<summary>so far</summary>" });
    const resumed = await claude.session({
      args: resume,
      prompts: ["/compact", "go"],
      script: [summary, done],
      aside: summary,
    });
    const fork = await claude.session({ args: [...resume, "--fork-session"], script: [step(list), done] });

    const report = await box.json(["audit"]);
    assert.deepEqual(totalsOf(report), claudeTotals(billedIn([first, resumed, fork])));
    assert.deepEqual([report.sessions, report.subagents.calls, report.compactionCalls.calls], [2, 2, 1]);
    assertMatchesCostState(box, fork, report);
  });

  test(`Codex's spawned agent, resume and fork are billed once, with ${ids}`, async (t) => {
    const box = sandbox(t);
    const usage = {
      input_tokens: 3000,
      input_tokens_details: { cached_tokens: 2000 },
      output_tokens: 50,
      output_tokens_details: { reasoning_tokens: 20 },
      total_tokens: 3050,
    };
    const step = (...blocks) => ({ blocks, id, usage });
    const done = step({ text: "done" });
    const first = await harness(box, "codex").session({ script: [step({ tool: "list_agents" }), done] });
    const thread = first.events[0].thread_id;
    const goOn = (verb, script) => {
      const session = (_, options) => ({
        args: [...LAUNCHES.codex.session(box, options).args.slice(0, -1), verb, thread, "go"],
      });
      return harness(box, "codex", { ...LAUNCHES.codex, session }).session({ script });
    };
    // The parent and its child call the model at the same time, in either order.
    const waitIfParent = ({ headers }) => (headers["x-openai-subagent"] ? done : step({ tool: "wait_agent" }));
    const spawn = step({ tool: "spawn_agent", input: { task_name: "child", message: TASK } });
    const resumed = await goOn("resume", [spawn, waitIfParent, waitIfParent, done]);
    const fork = await goOn("fork", [done]);

    const report = await box.json(["audit", "--harness", "codex", "--by", "session"]);
    const billed = billedIn([first, resumed, fork]);
    const cacheRead = sum(billed, (it) => it.input_tokens_details?.cached_tokens);
    assert.deepEqual(totalsOf(report), {
      calls: billed.length,
      uncachedInput: sum(billed, (it) => it.input_tokens) - cacheRead,
      cacheRead,
      cacheWrite: 0,
      output: sum(billed, (it) => it.output_tokens),
    });
    assert.deepEqual([report.sessions, report.periods.length, report.subagents.calls], [2, 2, 1]);
  });
}

test("an advisor's pass is billed at its own model, as Claude Code bills it", async (t) => {
  const box = sandbox(t);
  const iterations = [
    { type: "message", ...claudeUsage(10, 1000, 100) },
    { type: "advisor_message", model: "claude-opus-4-7", ...claudeUsage(900, 0, 500) },
    { type: "message", ...claudeUsage(10, 1600, 200) },
  ];
  const usage = { ...claudeUsage(20, 2600, 300), cache_creation_input_tokens: 14, iterations };
  const session = await harness(box, "claude").session({ script: [{ blocks: [{ text: "a" }, { text: "b" }], usage }] });
  const report = await box.json(["audit"]);
  assert.deepEqual(totalsOf(report), claudeTotals(iterations));
  assert.deepEqual(report.longestSession.contexts, [1617]);
  assertMatchesCostState(box, session, report);
});

test("the service tier that Codex asks for is the tier of its calls", async (t) => {
  const box = sandbox(t);
  const args = ["-c", 'service_tier="fast"'];
  const { requests } = await harness(box, "codex").session({ args, model: "gpt-5.5", script: [{ text: "done" }] });
  const { history } = await readHistory({ machine: box.machine, harness: "codex", sinceMs: 0, scan: scanHere });
  const { models, events } = history;
  assert.deepEqual(models[events.model[events.counts.indexOf(1)]], { name: "gpt-5.5", tier: "priority" });
  assert.equal(requests[0].body.service_tier, "priority");
});
