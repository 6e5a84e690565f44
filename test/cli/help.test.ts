import assert from "node:assert/strict";
import { test } from "node:test";
import { flagsOf, GROUPS } from "../../cli/command.ts";
import { COMMANDS } from "../../cli/command-table.ts";
import { helpOn } from "../../cli/commands/help.ts";
import { sandbox } from "../support/sandbox.ts";

const tooWide = (text) => text.split("\n").filter((line) => line.length > 80);
const folded = (text) => text.replace(/\s+/g, " ");

test("help opens with the first step, has each command once under its group, and fits 80 columns", async (t) => {
  const { stdout } = await sandbox(t).run(["help"]);
  const [opening, ...sections] = stdout.split("\n\n").slice(0, -1);
  assert.match(opening, /one MCP server.*\n.*autorouter adopt/);
  const shown = sections.flatMap((section) => {
    const [title, ...rows] = section.split("\n");
    assert.notEqual(rows.length, 0, title);
    return rows.map((row) => `${title}: ${row.trim().split("  ")[0]}`);
  });
  assert.deepEqual(shown.sort(), COMMANDS.map(({ name, group }) => `${GROUPS[group]}: ${name}`).sort());
  assert.deepEqual(tooWide(stdout), []);
});

test("each command's own help has all its text, and fits 80 columns", (t) => {
  for (const command of COMMANDS) {
    // sade prints with `console.log`. Nothing is awaited while that is replaced, so no other test sees it.
    const log = t.mock.method(console, "log", () => {});
    void helpOn(COMMANDS).run({ words: command.name.split(" ") });
    const [text] = log.mock.calls[0].arguments;
    log.mock.restore();
    const { name, summary, details = "", hint = "" } = command;
    const parts = [`$ autorouter ${name}`, summary, details, hint, ...flagsOf(command).map(({ about }) => about)];
    const missing = parts.filter((part) => !folded(text).includes(folded(part)));
    assert.deepEqual([missing, tooWide(text)], [[], []], name);
  }
});
