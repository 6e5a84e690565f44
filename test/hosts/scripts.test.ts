import "./support/isolation.ts";
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { joinTask } from "../../bench/scripts/join-task.ts";
import { countTokens } from "../../workers/tokenizer.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { claudeDriver } from "./support/claude-driver.ts";
import { harness, ROUTER } from "./support/harness.ts";

/** Claude Code, whose two servers have been adopted. It allowed these of their tools. */
async function adopted(t, allow) {
  const box = builtSandbox(t);
  const task = joinTask(box.project);
  box.write("~/.claude.json", { mcpServers: task.servers });
  box.write("~/.claude/settings.json", { permissions: { allow } });
  box.config({ selector: { mode: "off" }, activation: "off" });
  await box.json(["adopt", "--target", "claude", "--yes"]);
  return { box, ...task };
}

const outputOf = (result) => JSON.parse(/\{"\w+":\d+.*?\}/.exec(result)?.[0] ?? assert.fail(result));

describe("run_script", { concurrency: 2 }, () => {
  test("in Claude Code one script joins two servers' rows, for at most a twentieth of the tokens of its calls", async (t) => {
    const { box, code, calls, expected } = await adopted(t, ["mcp__crm", "mcp__files", "mcp__autorouter__run_script"]);
    /** How much the conversation has grown, in the requests that Claude Code sent. */
    const session = async (script) => {
      const { requests, results } = await harness(box, "claude").session({ script });
      const [first, last] = [requests[0], requests.at(-1)].map(({ body }) =>
        countTokens(JSON.stringify(body.messages)),
      );
      return { tokens: last - first, results };
    };
    const scripted = await session([{ tool: "run_script", input: { code } }]);
    const oneByOne = await session(calls.map((input) => ({ tool: "call_capability", input })));

    assert.deepEqual(outputOf(scripted.results[0]), expected);
    assert.equal(oneByOne.results.filter((text) => /order-\d+-20|customer-19/.test(text)).length, 20);
    t.diagnostic(`${scripted.tokens} tokens against ${oneByOne.tokens}`);
    assert.ok(scripted.tokens <= 0.05 * oneByOne.tokens);
  });

  test("Claude Code prompts for a script, and the router once for a tool that would have prompted", async (t) => {
    const { box, code, expected } = await adopted(t, ["mcp__crm"]);
    const run = async (answer) => {
      const prompts = [];
      const onPrompt = ({ tool_name, message }) => {
        prompts.push(message ?? tool_name);
        return message ? answer : "always";
      };
      const { results } = await claudeDriver.run(box, { script: [{ tool: "run_script", input: { code } }], onPrompt });
      return { prompts, result: results[0] };
    };
    const question =
      'Let this script call mcp:files/read_text_file until it ends? Its first call has {"path":"orders/customer-1.json"}.';

    const agreed = await run("yes");
    assert.deepEqual(agreed.prompts, ["mcp__autorouter__run_script", question]);
    assert.deepEqual(outputOf(agreed.result), expected);
    // "Don't ask again" for the script has opened no tool.
    const declined = await run("no");
    assert.deepEqual(declined.prompts, [question]);
    assert.match(declined.result, /was not approved for this script.*read_graph \{\}: ok.*read_text_file .*: refused/s);
  });

  for (const [name, isOffered] of [
    ["codex", false],
    ["gemini", true],
    ["opencode", true],
  ]) {
    const skip = isOffered && !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
    test(`${name} ${isOffered ? "runs a script" : "is offered none"}`, { skip }, async (t) => {
      const box = builtSandbox(t);
      const { servers, code, expected } = joinTask(box.project);
      box.config({ servers, allow: ["crm/*", "files/read_*"] });
      const script = [{ tool: "run_script", input: { code } }];
      const { results } = await harness(box, name).session({
        script,
        servers: { autorouter: { ...ROUTER, env: box.env } },
      });
      if (isOffered) assert.deepEqual(outputOf(results[0]), expected);
      else assert.match(results[0], /no such tool/);
    });
  }
});
