// The audit of sessions that Gemini CLI, opencode and Pi really wrote, against what the scripted model billed for them.
// Gemini CLI and opencode are slow to start, so their longer cases run only with ALL_HOSTS=1.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { callsBy } from "../audit/other-formats.ts";
import { totalsOf } from "../audit/support.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually, unruly } from "../support/servers.ts";
import { harness, ROUTER } from "./support/harness.ts";
import { installed, LAUNCHES } from "./support/launches.ts";
import { call, PACKAGE, PIS, routed, startPi } from "./support/pi.ts";

const skip = !process.env.ALL_HOSTS && "set ALL_HOSTS=1";

/** What a request was billed, by the rules of the API that it went to. */
function billOf({ usage }) {
  if ("promptTokenCount" in usage) {
    const { promptTokenCount, cachedContentTokenCount = 0, toolUsePromptTokenCount = 0 } = usage;
    const uncachedInput = promptTokenCount - cachedContentTokenCount + toolUsePromptTokenCount;
    const output = usage.candidatesTokenCount + (usage.thoughtsTokenCount ?? 0);
    return { uncachedInput, cacheRead: cachedContentTokenCount, cacheWrite: 0, output };
  }
  return {
    uncachedInput: usage.input_tokens,
    cacheRead: usage.cache_read_input_tokens ?? 0,
    cacheWrite: usage.cache_creation_input_tokens ?? 0,
    output: usage.output_tokens,
  };
}

function billed(requests) {
  const totals = { calls: requests.length, uncachedInput: 0, cacheRead: 0, cacheWrite: 0, output: 0 };
  for (const bill of requests.map(billOf)) for (const kind in bill) totals[kind] += bill[kind];
  return totals;
}

/** The report, which must have read everything without a complaint, and must come from the cache the same. */
async function audited(box, name, { args = [], env } = {}) {
  const report = await box.json(["audit", "--harness", name, ...args], { env });
  assert.deepEqual([report.unparsedLines, report.unreadableFiles], [0, 0]);
  const again = await box.json(["audit", "--harness", name, "--by", "session", ...args], { env });
  assert.deepEqual({ ...again, by: "day", periods: again.days }, report, "from the cache");
  assert.equal(again.periods.length, report.sessions, "a subagent belongs to its session");
  return report;
}

const offersTools = ({ tools }) => tools.length > 0;

const cached = (blocks, read = 9000) => ({
  blocks,
  usage: {
    input_tokens: 7,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: 300,
    cache_creation: { ephemeral_5m_input_tokens: 200, ephemeral_1h_input_tokens: 100 },
    output_tokens: 55,
  },
});

const thinking = (blocks) => ({
  blocks,
  usage: {
    promptTokenCount: 12_000,
    cachedContentTokenCount: 9000,
    toolUsePromptTokenCount: 70,
    candidatesTokenCount: 500,
    thoughtsTokenCount: 300,
    totalTokenCount: 12_870,
  },
});

function projectWithNotes(t) {
  const box = builtSandbox(t);
  box.write("notes.txt", "A line of the notes.\n".repeat(100));
  return box;
}

describe("Gemini CLI", () => {
  const READ = { tool: "read_file", input: { file_path: "notes.txt" } };

  test("a session with cached, thinking and tool tokens, and a subagent", async (t) => {
    const box = projectWithNotes(t);
    const { allRequests } = await harness(box, "gemini").session({
      args: ["--yolo"],
      script: [
        thinking([{ text: "Reading." }, READ]),
        { tool: "invoke_agent", input: { agent_name: "generalist", prompt: "Look." } },
        thinking(READ),
        { tool: "complete_task", input: { result: { response: "Found." } } },
        { text: "Done." },
      ],
    });

    const report = await audited(box, "gemini", { args: ["--project", box.project] });

    assert.deepEqual(totalsOf(report), billed(allRequests));
    assert.deepEqual(totalsOf(report.subagents), billed(allRequests.slice(2, 4)));
    assert.deepEqual(callsBy(report.projects, "project"), { [box.project]: 5 });
    assert.equal(report.sessions, 1);
    assert.equal(callsBy(report.tools, "tool").read_file, 2);
  });

  test("a resume on another model, an import and a compaction, whose own calls it omits", { skip }, async (t) => {
    const box = projectWithNotes(t);
    const gemini = harness(box, "gemini");
    box.config({ servers: { probe: unruly(box).entry }, selector: { mode: "off" } });
    const script = [thinking(READ), call("probe/echo", { text: "hi" }), { text: "Read." }];
    const first = await gemini.session({ script, servers: { autorouter: ROUTER } });
    const chats = box.path("~/.gemini/tmp/project/chats");
    const imported = await gemini.session({ args: ["--session-file", join(chats, readdirSync(chats)[0])] });
    box.write("~/.gemini/settings.json", { model: { compressionThreshold: 0.000001 } });
    const resumed = await gemini.session({ args: ["--resume", "latest"], model: "gemini-2.5-flash-lite" });
    const requests = [first, imported, resumed].flatMap(({ allRequests }) => allRequests);

    const report = await audited(box, "gemini");

    const unrecorded = requests.filter((request) => !offersTools(request));
    assert.deepEqual(
      unrecorded.map(({ said }) => said.at(-1).includes("<state_snapshot>")),
      [true, true],
    );
    assert.deepEqual(totalsOf(report), billed(requests.filter(offersTools)));
    assert.deepEqual([report.sessions, report.compactions], [2, 1]);
    assert.deepEqual(report.models.map(({ calls }) => calls).sort(), [1, 4]);
    assert.equal(callsBy(report.tools, "tool")["probe/echo"], 1);
  });
});

describe("opencode", () => {
  const read = (box) => ({ tool: "read", input: { filePath: box.path("notes.txt") } });
  const isTitle = ({ text }) => text.includes("Generate a title for this conversation");

  /** opencode records every call but the one that gives a new session its title. */
  function recorded(sessions, titles) {
    const requests = sessions.flatMap(({ allRequests }) => allRequests);
    assert.equal(requests.filter(isTitle).length, titles);
    return requests.filter((request) => !isTitle(request));
  }

  test("a session with cached tokens and a subagent", async (t) => {
    const box = projectWithNotes(t);
    const task = { tool: "task", input: { subagent_type: "general", description: "Look", prompt: "Look." } };
    const session = await harness(box, "opencode").session({
      script: [cached([{ text: "Reading." }, read(box)]), task, cached({ text: "Found." }, 500), { text: "Done." }],
    });

    const report = await audited(box, "opencode", { args: ["--project", box.project] });

    assert.deepEqual(totalsOf(report), billed(recorded([session], 1)));
    assert.deepEqual(totalsOf(report.subagents), billed([session.requests[2]]));
    assert.deepEqual(callsBy(report.projects, "project"), { [box.project]: 4 });
    assert.equal(report.sessions, 1);
    assert.deepEqual(callsBy(report.tools, "tool"), { read: 1, task: 1 });
  });

  test("a fork, a compaction and a resume on a model that reasons, in another database", { skip }, async (t) => {
    const box = projectWithNotes(t);
    const env = { XDG_DATA_HOME: box.path("~/data"), OPENCODE_DB: "work.db" };
    const withGoogle = (url) => ({
      ...LAUNCHES.opencode.env(),
      OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { google: { options: { baseURL: url, apiKey: "dummy" } } } }),
    });
    const opencode = harness(box, "opencode", { ...LAUNCHES.opencode, env: withGoogle });
    const reasoning = thinking({ text: "Thought." });
    // opencode drops the tokens of the API's own tools, which it never turns on.
    Object.assign(reasoning.usage, { toolUsePromptTokenCount: 0, totalTokenCount: 12_800 });
    box.config({ servers: { probe: unruly(box).entry }, selector: { mode: "off" } });
    const servers = { autorouter: ROUTER };
    const sessions = [
      await opencode.session({ env, servers, script: [call("probe/echo", { text: "hi" }), { text: "Read." }] }),
      await opencode.session({ env, args: ["--continue", "--fork"], script: [cached(read(box), 990_000)] }),
      await opencode.session({ env, args: ["--continue"], model: "google/gemini-2.5-pro", script: [reasoning] }),
    ];

    const report = await audited(box, "opencode", { env });

    const requests = recorded(sessions, 1);
    assert.deepEqual(totalsOf(report), billed(requests));
    assert.deepEqual(totalsOf(report.compactionCalls), billed(requests.filter((request) => !offersTools(request))));
    assert.deepEqual([report.sessions, report.compactions], [2, 1]);
    assert.deepEqual(callsBy(report.models, "model"), { "claude-sonnet-4-5": 5, "gemini-2.5-pro": 1 });
    assert.equal(callsBy(report.tools, "tool")["probe/echo"], 1);
  });

  test("calls that were undone, while a server has the database open", { skip }, async (t) => {
    const box = projectWithNotes(t);
    const opencode = harness(box, "opencode");
    const first = await opencode.session({ script: [cached(read(box)), { text: "Read." }] });
    const server = spawn(LAUNCHES.opencode.program, ["serve"], { cwd: box.project, env: opencode.environment() });
    box.killAtEnd(server);
    let printed = "";
    server.stdout.on("data", (chunk) => {
      printed += chunk;
    });
    const url = await eventually(() => /http:\S+(?=\s)/.exec(printed)?.[0], 60_000);
    const api = async (path, init) => (await fetch(`${url}/session${path}`, init)).json();
    const [{ id }] = await api("");
    const body = JSON.stringify({ messageID: (await api(`/${id}/message`))[0].info.id });
    await api(`/${id}/revert`, { method: "POST", headers: { "content-type": "application/json" }, body });
    // This fills the audit's cache. The changes that follow are in the database's log alone.
    await audited(box, "opencode");
    const second = await opencode.session({ args: ["--continue"] });
    assert.equal((await api(`/${id}/message`)).length, 2);

    assert.deepEqual(totalsOf(await audited(box, "opencode")), billed(recorded([first, second], 1)));
  });
});

describe("Pi", () => {
  const session = ["--provider", "mock", "--model", "m"];
  const READ = { tool: "read", input: { path: "notes.txt" } };
  const BRANCH = `export default (pi) => pi.registerCommand("branch", {
    handler: (_, context) => {
      const reply = context.sessionManager.getEntries().find(({ message }) => message?.stopReason === "stop");
      return context.navigateTree(reply.id, { summarize: true });
    },
  });`;

  async function succeeds(pi, message) {
    const response = await pi.request(message);
    assert.equal(response.success, true, response.error);
  }

  for (const version of Object.keys(PIS)) {
    test(`${version}: a clone, another model, a branch summary, a compaction and a resume`, async (t) => {
      const box = projectWithNotes(t);
      box.write("~/.pi/agent/settings.json", { compaction: { keepRecentTokens: 1 }, sessionDir: "~/kept" });
      const script = [cached([{ text: "Reading." }, READ]), { text: "Read." }, cached({ text: "Again." }, 12_000)];
      const pi = await startPi(box, version, { session, args: ["-e", box.write("~/branch.js", BRANCH)], script });
      await pi.prompt();
      await succeeds(pi, { type: "clone" });
      await succeeds(pi, { type: "set_model", provider: "mock", modelId: "n" });
      await pi.prompt();
      await pi.command("/branch");
      await succeeds(pi, { type: "compact" });
      await pi.close();
      const resumed = await startPi(box, version, { session, args: ["--continue"] });
      await resumed.prompt();
      await resumed.close();
      const requests = [...pi.model.requests, ...resumed.model.requests];

      const report = await audited(box, "pi", { args: ["--project", box.project] });

      // The oldest version does not record what a summary cost.
      assert.equal(requests.filter((request) => !offersTools(request)).length, 2);
      const expected = version === "0.74.2" ? requests.filter(offersTools) : requests;
      assert.deepEqual(totalsOf(report), billed(expected));
      assert.equal(report.cacheWrite1h, version === "0.74.2" ? 0 : 200);
      assert.deepEqual([report.sessions, report.compactions], [2, 1]);
      for (const { model, calls } of report.models) {
        assert.equal(calls, expected.filter(({ body }) => body.model === model).length);
      }
    });
  }

  test("a subagent of Pi's example extension, and a call through ours", async (t) => {
    const box = routed(t, (own) => ({ probe: unruly(own).entry }));
    box.write("~/.pi/agent/agents/scout.md", "---\nname: scout\ndescription: Looks\nmodel: mock/n\n---\nLook.\n");
    const example = installed("@earendil-works", "pi-coding-agent", "examples", "extensions", "subagent", "index.ts");
    const script = [
      call("acme__probe/echo", { text: "hi" }),
      { tool: "subagent", input: { agent: "scout", task: "Look." } },
      cached({ text: "Found." }),
    ];
    const pi = await startPi(box, "1.10.0", { session, args: ["-e", PACKAGE, "-e", example], script });
    await pi.prompt();
    await pi.close();

    const report = await audited(box, "pi");

    assert.deepEqual(totalsOf(report), billed(pi.model.requests));
    assert.deepEqual(totalsOf(report.subagents), billed([pi.model.requests[2]]));
    assert.deepEqual(callsBy(report.tools, "tool"), { "acme__probe/echo": 1, subagent: 1 });
  });
});
