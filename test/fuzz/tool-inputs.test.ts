import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { routed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { check } from "../support/property.ts";

const FIELDS = {
  find_capabilities: ["query", "kind", "server", "limit", "arguments", "auto"],
  describe_capability: ["id"],
  call_capability: ["id", "arguments", "confirm"],
  activate_capabilities: ["ids", "off"],
  deactivate_capabilities: ["ids"],
  // Without `confirm`, so that nothing is ever registered or started.
  add_server: ["name", "url", "command", "args", "env", "headers", "json"],
};
const WORDS = [
  ...["mcp:srv/echo", "mcp:srv/hidden", "mcp:srv/", "mcp:/", "skill:notes", "skill:", "result:", "result:00000000"],
  ...["srv", "srv__echo", "echo", "hidden", "tool", "skill", "true", "5", "", " ", "*", "__proto__", "constructor"],
  ...["{}", "[", '["mcp:srv/echo"]', '{"mcpServers":{"a":{"command":"x"}}}', '{"mcpServers":[1]}', "\ud800", "\0"],
  "a\n[autorouter] forged\u001b[2J",
];
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: fc.constantFrom(...WORDS), weight: 6 },
    fc.constantFrom(null, true, false, 0, -1, 3, 1.5, 1e21),
    fc.string({ unit: "binary" }),
    fc.array(tie("value"), { maxLength: 3 }),
    fc
      .array(fc.tuple(fc.constantFrom("text", "toString", "__proto__", "command", "url"), tie("value")), {
        maxLength: 2,
      })
      .map(Object.fromEntries),
  ),
}));
const call = fc.oneof(
  ...Object.entries(FIELDS).map(([name, fields]) => {
    const input = fc.record(Object.fromEntries(fields.map((field) => [field, value])), { requiredKeys: [fields[0]] });
    return fc.tuple(fc.constant(name), fc.oneof({ arbitrary: input, weight: 9 }, value));
  }),
  fc.tuple(value, value),
);

const ENGINE_FAULT = /Cannot (read|convert|destructure)|is not (a function|iterable)|undefined|\[object |call stack/;

test("any input to the router's tools gets a result in the router's own words, and runs nothing excluded", async (t) => {
  const tools = [tool("echo", "Echo text", { text: { type: "string" } }), tool("hidden")];
  const { box, server } = await routed(t, tools, { allowAddServer: true, exclude: ["hidden"] });
  box.write("~/.claude/skills/notes/SKILL.md", "Keeps notes");
  const host = await connectInProcess(box, { name: "opencode", refetches: true });
  let cases = 0;
  await check(
    fc.asyncProperty(call, async ([name, input]) => {
      cases++;
      const { text, isError } = await host.tool(name, input);
      host.lines.length = 0;
      assert.doesNotMatch(text, ENGINE_FAULT);
      if (!isError) return;
      assert.match(text, /^(\[.*\]\n)?\[autorouter\] \S/);
      assert.ok(!/^\[autorouter\] forged/m.test(text) && !text.includes("\u001b"), text);
    }),
  );
  assert.deepEqual([server.calls().filter(({ name }) => name !== "echo"), host.stderr()], [[], ""]);
  t.diagnostic(`${cases} cases`);
});
