import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { idsOf, office } from "../support/meaning.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { unruly } from "../support/servers.ts";
import { harness, ROUTER } from "./support/harness.ts";
import { scriptedModel } from "./support/scripted-model.ts";

const MOVE = "mcp:office/move_mail";
const ANSWER = { text: JSON.stringify({ selections: [{ id: MOVE, reason: "files it", confidence: 0.9 }] }) };
const SELECTOR = { selector: { timeoutMs: 120_000 } };

function sessionFiles(folder) {
  return existsSync(folder) ? readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".jsonl")) : [];
}

test("Claude Code selects on a subscription's login, without tools, servers, hooks or instructions", async (t) => {
  const box = builtSandbox(t);
  office(box, SELECTOR);
  const server = unruly(box);
  const hookRan = join(box.dir, "hook-ran");
  const hooks = [{ hooks: [{ type: "command", command: `echo > ${hookRan}` }] }];
  box.write("~/.claude.json", { mcpServers: { probe: server.entry } });
  box.write("~/.claude/settings.json", { hooks: { SessionStart: hooks, UserPromptSubmit: hooks } });
  for (const path of ["~/.claude/CLAUDE.md", "CLAUDE.md"]) box.write(path, "PRIVATE INSTRUCTIONS");
  await box.run(["reindex"]);
  const model = await scriptedModel(box, [], ANSWER);
  const { ANTHROPIC_API_KEY: _, ...env } = harness(box, "claude").environment(model.url);

  const found = await box.json(["search", "message"], { env: { ...env, CLAUDE_CODE_OAUTH_TOKEN: "dummy-token" } });

  assert.deepEqual(
    [found.note, found.backend, idsOf(found)[0], found.hits[0].confidence],
    [undefined, "cli", MOVE, 0.9],
  );
  const request = model.requests.find(({ text }) => text.includes("delete_mail"));
  assert.deepEqual([request.tools, request.headers.authorization], [[], "Bearer dummy-token"]);
  assert.match(request.body.model, /haiku/);
  assert.doesNotMatch(request.text, /PRIVATE INSTRUCTIONS/);
  assert.deepEqual(
    [server.events("start"), existsSync(hookRan), sessionFiles(box.path("~/.claude/projects"))],
    [[], false, []],
  );
});

test("Claude Code that is not logged in costs a note", async (t) => {
  const box = builtSandbox(t);
  office(box, SELECTOR);
  await box.run(["reindex"]);
  const { ANTHROPIC_API_KEY: _, ...env } = harness(box, "claude").environment((await scriptedModel(box)).url);

  const found = await box.json(["search", "message"], { env });

  assert.deepEqual([found.backend, found.hits.length], ["index", 4]);
  assert.match(found.note, /Not logged in/);
});

test("a router under Claude Code asks a second Claude Code, which does not start a router", async (t) => {
  const box = builtSandbox(t);
  office(box, SELECTOR);
  await box.run(["reindex"]);
  box.write("~/.claude.json", { mcpServers: { router: { ...ROUTER, alwaysLoad: true } } });

  const script = [{ tool: "find_capabilities", input: { query: "message" } }];
  const { results, allRequests } = await harness(box, "claude").session({ script, aside: ANSWER, allow: ["router"] });

  assert.match(results[0], /^1\. mcp:office\/move_mail/m);
  const asked = allRequests.filter(({ text }) => text.includes("Candidates, one on each line"));
  assert.deepEqual(
    asked.map(({ tools }) => tools),
    [[]],
  );
});

test("Codex selects through the person's provider, without servers, a shell or the project's instructions", async (t) => {
  const box = builtSandbox(t);
  office(box, SELECTOR);
  const { entry, events } = unruly(box);
  const model = await scriptedModel(box, [ANSWER], ANSWER);
  box.write(
    "~/.codex/config.toml",
    `model_provider = "mock"
    developer_instructions = "PRIVATE INSTRUCTIONS"
    [model_providers.mock]
    name = "mock"
    base_url = "${model.url}/v1"
    wire_api = "responses"
    env_key = "OPENAI_API_KEY"
    [mcp_servers.probe]
    command = ${JSON.stringify(entry.command)}
    args = ${JSON.stringify(entry.args)}
    required = true`,
  );
  box.write("AGENTS.md", "PRIVATE INSTRUCTIONS");
  await box.run(["reindex"]);

  const found = await box.json(["search", "message"], { env: harness(box, "codex").environment(model.url) });

  assert.deepEqual([found.note, found.backend, found.model, idsOf(found)[0]], [undefined, "cli", undefined, MOVE]);
  const [{ text }] = model.requests;
  assert.match(text, /delete_mail/);
  assert.match(text, /read-only/);
  assert.doesNotMatch(
    text,
    /PRIVATE INSTRUCTIONS|mcp__probe|### `exec_command`|"name":"(exec_command|shell|shell_command)"/,
  );
  assert.deepEqual([events("start"), sessionFiles(box.path("~/.codex/sessions"))], [[], []]);
});
