// What of Windows can be told without it. test/windows runs the rest.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { joinedEnv } from "../../engine/base/environment.ts";
import { windowsArguments } from "../../engine/base/windows-ancestors.ts";
import { keysOfFolder, usualSpelling } from "../../engine/harness/folder-keys.ts";
import { membersOf, tenureOf } from "../../engine/processes/tenures.ts";
import { versionFolderOf } from "../../engine/setup/launcher/script.ts";
import { check } from "../support/property.ts";

const WINDOWS = { platform: "win32" };

test("joined variables ignore case on Windows only, and keep their first spelling", () => {
  const layers = [{ Path: "a", ComSpec: "cmd", Token: "t" }, undefined, { PATH: "b", TOKEN: undefined }];
  const env = joinedEnv(WINDOWS, ...layers);
  assert.deepEqual({ ...env }, { Path: "b", ComSpec: "cmd" });
  assert.deepEqual(
    [env.path, "COMSPEC" in env, Object.hasOwn(env, "comspec"), env.Token],
    ["b", true, true, undefined],
  );
  assert.deepEqual(joinedEnv({ platform: "linux" }, ...layers), { Path: "a", ComSpec: "cmd", Token: "t", PATH: "b" });
});

test("a command line is split as in Microsoft's examples for the C runtime", () => {
  for (const [line, words] of [
    ['"a b c" d e', ["a b c", "d", "e"]],
    ['"ab\\"c" "\\\\" d', ['ab"c', "\\", "d"]],
    ['a\\\\\\b d"e f"g h', ["a\\\\\\b", "de fg", "h"]],
    ['a\\\\\\"b c d', ['a\\"b', "c", "d"]],
    ['a\\\\\\\\"b c" d e', ["a\\\\b c", "d", "e"]],
    ['a"b"" c d', ['ab" c d']],
  ])
    assert.deepEqual(windowsArguments(line), words, line);
});

test("any words that are quoted for a command line come back from it", () => {
  const word = fc.string({ unit: fc.constantFrom("a", "é", " ", "\t", "\n", '"', "\\") });
  const quoted = (text) =>
    `"${text.replace(/(\\*)("|$)/g, (_, slashes, quote) => slashes + slashes + (quote && '\\"'))}"`;
  check(
    fc.property(fc.array(word), (words) => assert.deepEqual(windowsArguments(words.map(quoted).join("  ")), words)),
  );
});

test("a folder is found under every spelling of its path on Windows, and under no other folder's", () => {
  const same = ["c:/Code/App", "C:\\code\\app\\", "\\\\?\\C:\\Code\\App", "C:/Code//App"];
  const table = Object.fromEntries([...same, "C:/Code/App2", "D:/Code/App", "C:/Code", ""].map((key) => [key, {}]));
  assert.deepEqual(keysOfFolder(WINDOWS, table, "C:\\Code\\App"), same);
  assert.deepEqual(keysOfFolder({ platform: "linux" }, { "/a": {}, "/A": {} }, "/a"), ["/a"]);
  assert.deepEqual(["c:/a/b", "\\\\?\\UNC\\nas\\a", "/c:/a"].map(usualSpelling), ["C:\\a\\b", "\\\\nas\\a", "/c:/a"]);
});

test("a process that has only been given a member's id is no member, nor are its children", () => {
  const row = (pid, parent, startedAtMs) => ({ pid, parent, group: 0, startedAtMs, listedAtMs: 300 });
  const pidsOf = (table, ...tenures) => membersOf(table, tenures).map(({ pid }) => pid);
  const root = { pid: 10, fromMs: 100, untilMs: 200 };
  const [orphan, grandchild, older] = [row(11, 10, 150), row(12, 11, 900), row(13, 10, 50)];
  const [successor, itsChild, ofEarlier11] = [row(10, 1, 250), row(14, 10, 260), row(15, 11, 60)];
  assert.deepEqual(pidsOf([orphan, grandchild, older, successor, itsChild, ofEarlier11], root), [11, 12]);

  // The checks between two surveys took another process for this one.
  const overlong = { ...tenureOf(row(20, 10, 120)), untilMs: 900 };
  assert.deepEqual(pidsOf([row(20, 1, 500), row(21, 20, 400), row(22, 20, 600)], overlong), [21]);
});

test("a Node that a version manager for Windows keeps is known by its path", () => {
  for (const [path, folder] of [
    ["C:\\nvm\\v22.1.0\\node.exe", "C:\\nvm"],
    ["C:\\fnm\\node-versions\\v22.1.0\\installation\\node_modules\\x\\x.cjs", "C:\\fnm\\node-versions"],
    ["C:\\Local\\fnm_multishells\\12_34\\node.exe", "C:\\Local"],
    ["C:\\Program Files\\nodejs\\node.exe", undefined],
  ])
    assert.equal(versionFolderOf(path), folder);
});
