import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { withInput } from "../../engine/capability/instructions.ts";
import { installPlugin, listed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";

function withPlugin(t, settings = {}) {
  const box = sandbox(t);
  const server = listed(box, [tool("send", "Send a letter")]);
  box.config({ selector: { mode: "off" }, servers: { post: server.entry }, ...settings });
  box.write("~/.claude/skills/find/SKILL.md", "Find things");
  box.write("~/.claude/skills/請求書/SKILL.md", "請求書を探す");
  const root = installPlugin(box, "demo", {
    "commands/review.md": `---\ndescription: ${"Review it. ".repeat(30)}\nargument-hint: [pr] [priority]\n---\nReview $1 with \${CLAUDE_PLUGIN_ROOT}/rules: $ARGUMENTS`,
    "commands/ship it..now.md": "Ship it",
    "agents/review.md": "---\ndescription: A reviewer\n---\nYou review.",
    "skills/tidy/SKILL.md": "Tidy up",
  });
  return { box, server, root };
}

const list = async (host) => (await host.request("prompts/list")).result.prompts;

async function get(host, name, args) {
  const { result, error } = await host.request("prompts/get", { name, arguments: args });
  return error ?? result.messages.map(({ role, content }) => `${role}: ${content.text}`).join("\n");
}

describe("prompts", { concurrency: 3 }, () => {
  test("promptMode chooses what is offered, no tool is, and listing launches no server", async (t) => {
    const { box, server } = withPlugin(t);
    const commands = ["find", "demo_review", "demo_ship_it_now", "demo_review_2"];
    const modes = { "": commands, none: ["find"], all: [...commands, "demo_tidy", "find_2", "skill"] };

    for (const [mode, expected] of Object.entries(modes)) {
      const prompts = await list(await connectInProcess(box, { env: { AUTOROUTER_PROMPT_MODE: mode } }));
      assert.deepEqual(
        prompts.map(({ name }) => name),
        expected,
      );
    }
    assert.equal(server.starts(), 0);
  });

  test("a command is described briefly, and gets its input and its plugin's folder", async (t) => {
    const { box, root } = withPlugin(t);
    const host = await connectInProcess(box);

    const { description, arguments: declared } = (await list(host))[1];
    assert.equal(description.length, 120);
    assert.deepEqual(declared, [{ name: "arguments", description: "[pr] [priority]", required: false }]);
    assert.equal(
      await get(host, "demo_review", { arguments: "12 is $1" }),
      `user: Review 12 with ${root}/rules: 12 is $1`,
    );
    assert.equal(await get(host, "demo_review_2"), "user: You review.");
    assert.deepEqual(await get(host, "demo_tidy"), { code: -32602, message: "There is no prompt named demo_tidy." });
  });

  test("for Claude Code the words are rejoined, and an input that fills every place is flagged", async (t) => {
    const { box } = withPlugin(t);
    const host = await connectInProcess(box, { name: "claude-code" });
    const [find, , ship] = await list(host);
    const spread = (prompt, words) =>
      Object.fromEntries(words.map((word, at) => [prompt.arguments[at].name, word]).reverse());

    const found = await get(host, "find", spread(find, "I must send a letter".split(" ")));
    assert.match(found, /^user: I must send a letter\n.*^1\. mcp:post\/send /ms);
    const words = ship.arguments.map((_, at) => `word${at}`);
    const most = words.slice(0, -1);
    assert.equal(await get(host, ship.name, spread(ship, most)), `user: Ship it\n\nARGUMENTS: ${most.join(" ")}`);
    assert.match(await get(host, ship.name, spread(ship, words)), /word255\nuser: .*may have lost its end/);
  });
});

test("input goes into a body once, counted from one unless the body counts from zero", () => {
  const cases = [
    ["$1 then $2", "a b", "a then b"],
    ["$0 then $1", "a b", "a then b"],
    ["$ARGUMENTS[1] $ARGUMENTS[0]", "a b", "b a"],
    ["$1|$2", '"a b" $1', "a b|$1"],
    ["$ARGUMENTS", "$ARGUMENTS $& $1", "$ARGUMENTS $& $1"],
    ["$1 costs $0.50 or $10", "tea", "tea costs $0.50 or $10"],
    ["$1 and $2", "a", "a and $2"],
    ["Only $1\n", "a b", "Only a\n\nARGUMENTS: a b"],
    ["No place", "", "No place"],
    ["$1 costs \\$1.00, \\$10 or \\$ARGUMENTS", "tea", "tea costs $1.00, $10 or $ARGUMENTS"],
    ["\\\\$1 \\$HOME", "a", "\\\\a \\$HOME"],
    ["\\$0 $1", "a", "$0 a"],
    ["${CLAUDE_SKILL_DIR} $1 ${CLAUDE_OTHER}", "${CLAUDE_SKILL_DIR}", "/x/$1 ${CLAUDE_SKILL_DIR} ${CLAUDE_OTHER}"],
  ];
  const variables = { CLAUDE_SKILL_DIR: "/x/$1" };
  for (const [body, input, expected] of cases) assert.equal(withInput(body, input, { variables }), expected);
  assert.throws(() => withInput("$ARGUMENTS ".repeat(2000), "x".repeat(10_000)), /over 16 MiB/);
});
