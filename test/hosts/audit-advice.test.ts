// Each kind of advice is taken. A real harness runs a scripted session, the audit's own actions are applied, and the
// same session runs again.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { merged } from "../../engine/base/formats/json.ts";
import { offering, tool } from "../support/offering.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { billingModel } from "./support/billing-model.ts";
import { harness } from "./support/harness.ts";
import { succeeds, WAITS_FOR_SERVERS } from "./support/round-trip.ts";
import { AWAITING_TOML } from "./support/server-cases.ts";

const SETTINGS = "~/.claude/settings.json";
const SENTENCE = "Run the checks before each commit, and keep every change small enough to review. ";
const FLAGS = {
  claude: ["--allowedTools", "Bash,Read,mcp__db,mcp__autorouter"],
  codex: ["--dangerously-bypass-approvals-and-sandbox"],
};

const times = (count, stepAt) => Array.from({ length: count }, (_, at) => stepAt(at)).flat();
const source = (lines, seed = 0) =>
  times(lines, (at) => `export const value${at + seed} = compute(${at}, "some text");\n`).join("");

const SHELL = {
  claude: (command) => ({ tool: "Bash", input: { command } }),
  codex: (cmd) => ({ tool: "exec_command", input: { cmd } }),
};
const smallTalk = (name, calls = 24) => times(calls, (at) => SHELL[name](`echo step ${at}`));

/** Calls `db`'s tool directly, or through the router once the server is behind it. */
function query(args) {
  return ({ text }) =>
    /mcp__autorouter/.test(text)
      ? { tool: "call_capability", input: { id: "mcp:db/query", arguments: args } }
      : { tool: "query", input: args };
}

function addServer(box, name, tools) {
  const { entry } = offering(box, tools, { summarises: true });
  if (name === "claude") box.write("~/.claude.json", { mcpServers: { db: { type: "stdio", ...entry } } });
  else
    box.write(
      "~/.codex/config.toml",
      `${AWAITING_TOML}\n[mcp_servers.db]\ncommand = "node"\nargs = ${JSON.stringify(entry.args)}\n`,
    );
}

async function apply(box, { command, setting, file }) {
  if (command?.startsWith("autorouter ")) await box.json(command.split(" ").slice(1));
  if (!setting) return;
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  box.write(
    file,
    file.endsWith(".toml") ? `${setting}\n${text}` : merged(JSON.parse(text || "{}"), JSON.parse(`{${setting}}`)),
  );
}

/** The model is only told of the pauses, so they are put into the timestamps afterwards. Nothing else is changed. */
function insertPauses(box, pauseMs) {
  const folder = box.path("~/.claude/projects");
  for (const name of readdirSync(folder, { recursive: true }).filter((it) => it.endsWith(".jsonl"))) {
    const lines = readFileSync(`${folder}/${name}`, "utf8").trim().split("\n").map(JSON.parse);
    const calls = lines.filter(({ type }) => type === "assistant");
    const endMs = Date.parse(calls.at(-1).timestamp);
    for (const [at, line] of calls.toReversed().entries())
      line.timestamp = new Date(endMs - at * pauseMs).toISOString();
    writeFileSync(`${folder}/${name}`, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  }
}

/**
 * `prepare` sets up the home folder and gives the session's steps. `byHand` does what the advice can only describe.
 * `rerun` replaces the steps of the second session.
 */
function proves(name, kind, about, { prepare, byHand, rerun, pauseMs, env }) {
  test(`${name}: ${kind} advice holds ${about}`, async (t) => {
    const box = builtSandbox(t);
    const steps = await prepare(box);
    async function run(script) {
      const model = billingModel(script, { pauseMs });
      await harness(box, name).session({
        script: model,
        aside: model,
        args: FLAGS[name],
        env: { ...WAITS_FOR_SERVERS, ...env },
      });
      if (pauseMs) insertPauses(box, pauseMs);
    }
    async function audit() {
      const report = await box.json(["audit", "--harness", name]);
      return {
        usd: report.usd,
        advice: report.advice.find((it) => it.kind === kind),
        kinds: report.advice.map((it) => it.kind),
      };
    }

    await run(steps);
    const first = await audit();
    assert.ok(first.advice, `Only ${first.kinds} advised.`);
    for (const action of first.advice.actions) await apply(box, action);
    byHand?.(box);
    assert.equal((await audit()).advice, undefined, "It is advised again, though it is in force.");

    await run(rerun?.(steps) ?? steps);
    const both = await audit();
    const [saved, estimate] = [2 * first.usd - both.usd, first.advice.usd];
    t.diagnostic(
      `${kind}: saved $${saved.toFixed(4)} of $${first.usd}, ${(saved / estimate).toFixed(2)} times the estimate`,
    );
    assert.ok(Math.abs(saved - estimate) <= estimate / 3, `It saved ${saved}, for an estimate of ${estimate}.`);
    assert.equal(both.advice, undefined);
  });
}

for (const name of ["claude", "codex"]) {
  const growing = (box) => {
    box.write("log.txt", source(name === "claude" ? 190 : 125));
    return times(130, () => SHELL[name]("cat log.txt"));
  };
  proves(name, "window", "for someone who never compacted", { prepare: growing });

  const noisy = (box) => {
    box.write("log.txt", source(480));
    return times(8, () => [SHELL[name]("cat log.txt"), ...smallTalk(name, 2)]);
  };
  proves(name, "shell", "if the model reads nothing back", { prepare: noisy });
  proves(name, "shell", "if the model reads a tenth of every other result back", {
    prepare: noisy,
    rerun: (steps) => steps.flatMap((step, at) => (at % 6 === 0 ? [step, SHELL[name]("tail -n 48 log.txt")] : step)),
  });

  proves(name, "spill", "for a server that is not behind the router yet", {
    prepare(box) {
      addServer(box, name, ["query"]);
      return times(8, (at) => [query({ table: `orders_${at}`, repeat: 600 }), ...smallTalk(name, 2)]);
    },
  });

  const file = name === "claude" ? "CLAUDE.md" : "AGENTS.md";
  proves(name, "instructions", `for a long ${file}`, {
    prepare(box) {
      box.write(file, SENTENCE.repeat(380));
      return smallTalk(name);
    },
    byHand: (box) => box.write(file, SENTENCE.repeat(120)),
  });
}

proves("claude", "window", "for someone who turned compaction off", {
  prepare(box) {
    box.write(SETTINGS, { autoCompactEnabled: false });
    box.write("log.txt", source(190));
    return times(130, () => SHELL.claude("cat log.txt"));
  },
});

proves("claude", "window", "for someone whose sessions compact", {
  prepare(box) {
    box.write(SETTINGS, { autoCompactWindow: 300_000 });
    box.write("log.txt", source(400));
    return times(170, () => SHELL.claude("cat log.txt"));
  },
});

proves("claude", "hook", "for a plugin's hook", {
  async prepare(box) {
    const hooks = [{ type: "command", command: 'cat "${CLAUDE_PLUGIN_ROOT}/notes.txt"' }];
    const plugins = [{ name: "kit", source: "./kit" }];
    box.write("~/market/.claude-plugin/marketplace.json", { name: "market", owner: { name: "Example" }, plugins });
    box.write("~/market/kit/.claude-plugin/plugin.json", { name: "kit", version: "1.0.0" });
    box.write("~/market/kit/hooks/hooks.json", { hooks: { SessionStart: [{ hooks }] } });
    box.write("~/market/kit/notes.txt", SENTENCE.repeat(110));
    await succeeds(harness(box, "claude").cli(["plugin", "marketplace", "add", box.path("~/market")]));
    await succeeds(harness(box, "claude").cli(["plugin", "install", "kit@market"]));
    return smallTalk("claude");
  },
  byHand: (box) => box.write(SETTINGS, { enabledPlugins: { "kit@market": false } }),
});

proves("claude", "shell", "where another setting overrides the usual one", {
  prepare(box) {
    box.write(".claude/settings.json", { bashOutputMaxChars: 60_000 });
    box.write("log.txt", source(900));
    return times(8, () => [SHELL.claude("cat log.txt"), ...smallTalk("claude", 2)]);
  },
});

proves("claude", "read", "for large files", {
  prepare: (box) =>
    times(8, (at) => [
      { tool: "Read", input: { file_path: box.write(`${at}.ts`, source(1200, at)) } },
      ...smallTalk("claude", 2),
    ]),
});

proves("claude", "cache", "with ten minutes between calls", {
  prepare: () => smallTalk("claude"),
  pauseMs: 10 * 60_000,
});

proves("claude", "hook", "for a talkative hook", {
  prepare(box) {
    const command = `cat ${box.write("notes.txt", SENTENCE.repeat(110))}`;
    box.write(SETTINGS, { hooks: { SessionStart: [{ hooks: [{ type: "command", command }] }] } });
    return smallTalk("claude");
  },
  byHand: (box) => box.write(SETTINGS, {}),
});

proves("claude", "skills", "for many skills", {
  prepare(box) {
    for (let at = 0; at < 60; at++) {
      box.write(
        `~/.claude/skills/task-${at}/SKILL.md`,
        `---\nname: task-${at}\ndescription: ${SENTENCE.repeat(4)}\n---\nDo it.\n`,
      );
    }
    return smallTalk("claude");
  },
});

proves("claude", "tools", "for built-in tools that were never called", {
  prepare(box) {
    box.write(SETTINGS, { permissions: { deny: ["Bash(rm *)"] } });
    return smallTalk("claude");
  },
  byHand: (box) => assert.match(readFileSync(box.path(SETTINGS), "utf8"), /Bash\(rm \*\)/),
});

proves("claude", "servers", "where every schema is sent", {
  env: { ENABLE_TOOL_SEARCH: "false" },
  prepare(box) {
    addServer(box, "claude", ["query", ...times(60, (at) => tool(`report_${at}`, SENTENCE.repeat(8)))]);
    return [query({ table: "orders" }), ...smallTalk("claude")];
  },
  rerun: (steps) => [{ tool: "find_capabilities", input: { query: "query a table" } }, ...steps],
});
