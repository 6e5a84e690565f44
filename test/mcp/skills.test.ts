import assert from "node:assert/strict";
import { test } from "node:test";
import { installPlugin } from "../support/listed.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { listedIds } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";

const skill = (fields, body = "The steps.") => `---\ndescription: Deploys the shop\n${fields}\n---\n${body}`;

test("skills over MCP", async (t) => {
  const box = sandbox(t);
  box.config({ selector: { mode: "off" }, ask: ["skill:asked"], confirm: ["skill:confirmed"] });
  const files = {
    "manual/SKILL.md": skill("disable-model-invocation: true"),
    "explicit/SKILL.md": skill(""),
    "explicit/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
    "asked/SKILL.md": "Asks first\n\nThe steps.",
    "confirmed/SKILL.md": "Confirms first\n\nThe steps.",
    "named/SKILL.md": "---\narguments: [file, note]\n---\n<$file|$note|$2> in ${CLAUDE_PROJECT_DIR}",
  };
  for (const [path, text] of Object.entries(files)) box.write(`~/.claude/skills/${path}`, text);
  installPlugin(box, "demo", {
    "skills/release/SKILL.md": skill("disable-model-invocation: Yes # too risky"),
    "commands/ship.md": skill("disable-model-invocation: true"),
    "commands/background.md": skill("user-invocable: false"),
  });
  const host = await connectInProcess(box);
  const describe = (id) => host.tool("describe_capability", { id });
  const kept = ["skill:manual", "skill:explicit", "skill:demo:release", "command:demo:ship"];

  await t.test("one that only a person may start is no hit, no suggestion, and closed to the model", async () => {
    assert.deepEqual(hitIds(await host.find("deploys the shop")), ["command:demo:background"]);
    assert.doesNotMatch((await host.call("manual")).text, /skill:manual/);
    assert.doesNotMatch(await host.find("", { kind: "skill" }), /manual|explicit|release/);
    for (const id of kept) {
      for (const { isError, text } of [await host.call(id), await describe(id)]) {
        assert.equal(isError, true);
        assert.match(text, /Only the user can start .* ask the user to run it\.$/);
      }
    }
  });

  await t.test("a person has it as a prompt and at the command line, and is not offered the model's own", async () => {
    const { prompts } = (await host.request("prompts/list")).result;
    assert.deepEqual(
      prompts.map(({ name }) => name),
      ["find", "demo_ship", "demo_release"],
    );
    const { messages } = (await host.request("prompts/get", { name: "demo_release" })).result;
    assert.match(messages[0].content.text, /The steps\.$/);
    assert.match((await box.run(["call", "skill:manual"])).stdout, /The steps\.\n$/);
    const ids = await listedIds(box);
    assert.ok(kept.every((id) => ids.includes(id)));
  });

  await t.test("a change to Codex's policy file counts at once", async () => {
    box.write("~/.claude/skills/explicit/agents/openai.yaml", "policy:\n  allow_implicit_invocation: true\n");
    assert.ok(hitIds(await host.find("deploys the shop")).includes("skill:explicit"));
  });

  await t.test("describing a guarded one does not give its text", async () => {
    for (const id of ["skill:asked", "skill:confirmed"]) {
      const { text } = await describe(id);
      assert.match(text, /s first\n\[autorouter\] Its text is guarded/);
    }
  });

  await t.test("input may be a line, words in order, or words by name", async () => {
    const inputs = [
      ['a.md "two words"', "<a.md|two words|two words>"],
      [{ x: "a.md", y: 'say "hi" twice' }, '<a.md|say "hi" twice|say "hi" twice>'],
      [{ note: "two words", file: 7 }, "<7|two words|two words>"],
      [{}, "<||$2>"],
    ];
    for (const [input, filled] of inputs) {
      assert.equal((await host.call("skill:named", input)).text.split("\n").at(-1), `${filled} in ${box.project}`);
    }
  });
});
