import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, test } from "node:test";
import { sandbox } from "../support/sandbox.ts";
import { callsBy, gemini, PROJECT, totals } from "./other-formats.ts";
import { auditOf, jsonl, sharesOf, sized, totalsOf } from "./support.ts";

const { header, user, reply, response } = gemini;
const CHATS = "~/.gemini/tmp/project/chats";
const audit = (box, request) => auditOf(box, { harness: "gemini", ...request });
const hashOf = (path) => createHash("sha256").update(path).digest("hex");

function withChat(t, ...records) {
  const box = sandbox(t);
  box.write("~/.gemini/tmp/project/.project_root", PROJECT);
  box.write(`${CHATS}/session-1.jsonl`, jsonl(records));
  return box;
}

describe("the audit of Gemini CLI", () => {
  test("takes the cached tokens out of the input, and adds tool tokens to it and thoughts to the output", async (t) => {
    const box = withChat(t, header("a"), reply({ input: 1000, cached: 600, tool: 30, output: 50, thoughts: 200 }));
    assert.deepEqual(totalsOf(await audit(box)), totals(1, { uncachedInput: 430, cacheRead: 600, output: 250 }));
  });

  test("counts a message once, however it is written again, rewound or removed", async (t) => {
    const [first, second] = [reply({ input: 100, output: 1 }), reply({ input: 200, output: 2 })];
    const box = withChat(
      t,
      header("a"),
      { ...first, tokens: null },
      first,
      first,
      { $rewindTo: first.id },
      { $set: { messages: [{ ...first, tokens: undefined }, second] } },
      { $patch: { removeIds: [second.id] } },
      { id: "e", type: "error", content: "The request failed." },
    );
    assert.deepEqual(totalsOf(await audit(box)), totals(2, { uncachedInput: 300, output: 3 }));
  });

  test("reads an old chat of one document, and counts its copies after an upgrade once", async (t) => {
    const [start, old] = [header("a"), reply({ input: 100 })];
    const box = withChat(t, start, old, reply({ input: 200 }));
    for (const folder of [CHATS, `~/.gemini/tmp/${hashOf(PROJECT)}/chats`]) {
      box.write(`${folder}/session-1.json`, { ...start, messages: [old] });
    }
    box.write(`${CHATS}/session-2.json`, { ...header("b"), messages: [reply({ input: 400 })] });
    const report = await audit(box);
    assert.deepEqual(totalsOf(report), totals(3, { uncachedInput: 700 }));
    assert.deepEqual(callsBy(report.projects, "project"), { [PROJECT]: 3 });
  });

  test("finds a chat's project by its marker, the registry or a hash, and reads no other file", async (t) => {
    const box = withChat(t, header("a"), reply({ input: 1 }));
    box.write("~/.gemini/projects.json", { projects: { "/work/site": "site" } });
    box.write("~/.gemini/trustedFolders.json", { "/work/trusted": "TRUST_FOLDER" });
    for (const folder of ["site", hashOf("/work/trusted"), hashOf("/work/old")]) {
      box.write(`~/.gemini/tmp/${folder}/chats/session-1.jsonl`, jsonl([header(folder), reply({ input: 1 })]));
    }
    box.write("~/.gemini/tmp/site/logs.json", "not a chat");
    const projectsOf = async (request) => Object.keys(callsBy((await audit(box, request)).projects, "project")).sort();
    assert.deepEqual(await projectsOf(), [PROJECT, "/work/site", "/work/trusted", hashOf("/work/old")]);
    assert.deepEqual(await projectsOf({ project: "/work/old" }), ["/work/old"]);
    assert.deepEqual(await projectsOf({ project: "/work/si" }), []);
    assert.equal((await audit(box)).files, 4);
  });

  test("reads GEMINI_CLI_HOME, and the folder of the macOS sandbox", async (t) => {
    const box = withChat(t, header("a"), reply({ input: 1 }));
    box.write("~/other/.gemini/tmp/x/chats/session-1.jsonl", jsonl([header("b"), reply({ input: 20 })]));
    box.write("~/other/.cache/.gemini/tmp/x/chats/session-1.jsonl", jsonl([header("c"), reply({ input: 300 })]));
    box.env.GEMINI_CLI_HOME = box.path("~/other");
    assert.equal((await audit(box)).uncachedInput, 320);
  });

  test("knows a subagent by its folder or by its header", async (t) => {
    const box = withChat(t, header("a"), reply({ input: 1 }));
    box.write(`${CHATS}/a/b.jsonl`, jsonl([header("b", { kind: "subagent" }), reply({ input: 20 })]));
    box.write(`${CHATS}/session-2.json`, { ...header("a", { kind: "subagent" }), messages: [reply({ input: 300 })] });
    const { sessions, subagents } = await audit(box);
    assert.deepEqual([sessions, subagents.uncachedInput], [1, 320]);
  });

  test("charges each block once, until a compaction", async (t) => {
    const toolCalls = [
      { id: "1", name: "run_shell_command", args: {} },
      { id: "2", name: "mcp_db_run_query", args: {} },
      { id: "3", name: "mcp_autorouter_call_capability", args: { id: "mcp:docs/find" } },
    ];
    const results = [response("1", 1000), response("2", 500), response("3", 200)];

    const first = reply({ input: 5100 });
    const records = [
      [header("a"), user({ text: sized(100) }), first, { ...first, toolCalls }],
      { ...first, toolCalls: toolCalls.map((call) => ({ ...call, result: results })) },
      [user(...results), reply({ input: 7000 }), reply({ input: 7000 })],
      [
        user({ text: sized(300) }),
        reply(undefined, { content: [{ text: "Got it. Thanks for the additional context!" }] }),
      ],
      reply({ input: 5400 }),
    ];
    const report = await audit(withChat(t, ...records));
    const { prompts, bash, mcp, router, summaries } = sharesOf(report);
    assert.deepEqual([prompts, bash, mcp, router, summaries], [300, 2000, 1000, 400, 300]);
    assert.deepEqual(callsBy(report.tools, "tool"), { run_shell_command: 1, "db/run_query": 1, "docs/find": 1 });
    assert.deepEqual([report.compactions, report.medianPreCompaction], [1, 7000]);
  });

  test("counts a broken line or document, and keeps the rest", async (t) => {
    const box = withChat(t, header("a"), reply({ input: "12" }), reply({ input: 5 }));
    box.write(`${CHATS}/session-2.json`, '{\n  "sessionId": "b",\n  "messages": [\n');
    const { unparsedLines, uncachedInput } = await audit(box);
    assert.deepEqual([unparsedLines, uncachedInput], [2, 5]);
  });
});
