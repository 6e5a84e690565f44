// test/hosts/shells.test.ts gives these forms to real shells.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { formsOf, quoteArgument, quoteFlag, rewriteQuoted } from "../../engine/base/shell-quoting.ts";
import { commandFor } from "../../engine/base/text.ts";
import { textOf } from "../docs/pages.ts";
import { check } from "../support/property.ts";
import { awkwardWords } from "../support/shell-words.ts";

test("a word is quoted only as much as it needs", () => {
  for (const [word, unix = word, windows = word] of [
    ["mcp:db/query"],
    ["/home/me/a@b"],
    ["--prefix=/usr"],
    ["", "''", '""'],
    ["--", "'--'", '"--"'],
    ["a,b", "'a,b'", '"a,b"'],
    ["@scope", "'@scope'", '"@scope"'],
    ["Bob’s", '"Bob’s"', '"Bob’s"'],
    ["C:\\Users\\Zoë O'Neil", `"C:\\Users\\Zoë O'Neil"`, `"C:\\Users\\Zoë O'Neil"`],
    ["\\\\wsl$\\Ubuntu", "\\\\'\\wsl$\\Ubuntu'", '"\\\\wsl$\\Ubuntu"'],
    ["C:\\", "C:\\\\", "C:\\"],
    ["C:\\a%PATH%b", "'C:\\a%PATH%b'", 'C:"\\a%"PATH"%"b'],
  ])
    assert.deepEqual([quoteArgument(word, "darwin"), quoteArgument(word, "win32")], [unix, windows]);
});

test("the manual's table shows the forms that are made", () => {
  const table = /^\| Word \| On Linux.*\n.*\n((?:\|.*\n)+)/m.exec(textOf("docs/cli.md"))[1];
  for (const row of table.trim().split("\n")) {
    const [word, ...forms] = [...row.matchAll(/`(.*?)`/g)].map(([, cell]) => cell);
    assert.deepEqual([quoteArgument(word, "linux"), quoteArgument(word, "win32")], forms);
  }
});

/** What a program makes of one word of its command line, by Microsoft's rules for C. */
function asWindowsProgramReads(typed) {
  assert.doesNotMatch(typed, /\\"/, "A backslash would escape this quote");
  return typed.replace(/"((?:[^"]|"")*)"/g, (_, text) => text.replaceAll('""', '"'));
}

test("cmd finds no operator, variable or second word in a Windows form, and passes on all but PowerShell's own", () =>
  check(
    fc.property(awkwardWords, (word) => {
      const typed = quoteArgument(word, "win32");
      assert.doesNotMatch(typed.replace(/"[^"]*"/g, ""), /[\s"&|<>^]/);
      assert.doesNotMatch(typed, /%\w[^%]*%/);
      if (!/^[(']/.test(typed)) assert.equal(asWindowsProgramReads(typed), word);
    }),
    2000,
  ));

test("a quoted word is found again in a sentence", () =>
  check(
    fc.property(awkwardWords, fc.constantFrom("linux", "win32"), (word, platform) => {
      const typed = quoteArgument(word, platform);
      fc.pre(/['"]/.test(typed));
      const rewritten = rewriteQuoted(`run (or not): x ${typed} --yes`, (it) => `<${it}>`, platform);
      assert.equal(rewritten, `run (or not): x <${word}> --yes`);
    }),
    2000,
  ));

test("a name or a value that starts with a dash is not taken for a flag", () => {
  assert.equal(commandFor("share", ["db", "off"], "--json"), "autorouter share db off --json");
  assert.equal(commandFor("share", ["-db", "off"], "--json"), "autorouter share --json '--' -db off");
  assert.equal(quoteFlag("--replace", "--db"), "--replace=--db");
});

test("on Windows a variable is set in cmd's way and in PowerShell's, and other commands have one form", () => {
  assert.deepEqual(formsOf("export LIMIT=5", "win32"), [
    ["In cmd, run", "set LIMIT=5"],
    ["In PowerShell, run", '$env:LIMIT = "5"'],
  ]);
  assert.deepEqual(formsOf("autorouter adopt", "win32"), [["Run", "autorouter adopt"]]);
});
