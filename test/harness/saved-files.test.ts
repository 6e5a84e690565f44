// Each harness's file as people and their editors save it, read in place and then adopted and restored.

import assert from "node:assert/strict";
import { mkdirSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { refuseOversize } from "../../engine/base/files/edit.ts";
import { MAX_CONFIG_BYTES, MIB } from "../../engine/base/files/read.ts";
import { parseDocument } from "../../engine/base/formats/document.ts";
import { harnessNamed } from "../../engine/harness/registry.ts";
import { applyChanges } from "../../engine/setup/plan/change.ts";
import { data, FILES, inProcess, outline, read, reasonFor, tree } from "../adopt/support.ts";
import { sandbox } from "../support/sandbox.ts";

/** A harness's file with these servers, each of which runs a program of its name. */
function textOf(target, names, more = {}) {
  const launch = (name) => ({ command: target === "opencode" ? [name] : name, ...more });
  if (target !== "codex") {
    return `${JSON.stringify({ [harnessNamed(target).key]: Object.fromEntries(names.map((it) => [it, launch(it)])) }, null, 2)}\n`;
  }
  const pairs = (name) => Object.entries(launch(name)).map(([key, value]) => `  ${key} = ${JSON.stringify(value)}\n`);
  return names.map((name) => `[mcp_servers."${name}"]\n${pairs(name).join("")}`).join("\n");
}

for (const [target, file] of Object.entries(FILES)) {
  const plain = textOf(target, ["café"]);

  test(`${target}: other line ends, a byte order mark, tabs and accents are read, and kept`, async (t) => {
    const box = sandbox(t);
    const { adopt, restore, workspace } = inProcess(box);
    for (const [text, stray] of [
      [`\ufeff${plain.replaceAll("\n", "\r\n").replaceAll("  ", "\t").trimEnd()}`, /^[^\ufeff]|[^\r]\n/],
      // TOML forbids a lone carriage return.
      ...(target === "codex" ? [] : [[`// mine\r${plain.replaceAll("\n", "\r")}`, /\n/]]),
    ]) {
      box.write(file, text);
      assert.equal(workspace().servers.get("café").spec.command, "café");
      assert.deepEqual(outline(await adopt(target)), ["register autorouter", "move café"]);
      assert.doesNotMatch(read(box, file), stray);
      await restore(target);
      assert.equal(read(box, file), text);
    }
  });

  test(`${target}: a file that cannot be read is named with the cause, and never written`, async (t) => {
    const box = sandbox(t);
    const { adopt, workspace } = inProcess(box);
    const { key } = harnessNamed(target);
    for (const [make, cause] of [
      [() => box.write(file, Buffer.from(`\ufeff${plain}`, "utf16le")), /is not UTF-8/],
      [() => box.write(file, Buffer.from(plain, "latin1")), /is not UTF-8/],
      [() => box.write(file, plain.replace('"café"', "“café”")), /:\d+:\d+: /],
      [() => box.write(file, target === "codex" ? `${key} = []` : { [key]: [] }), /must be an object/],
      [() => mkdirSync(box.path(file)), /is a folder/],
      [
        () => truncateSync(box.write(file, plain), MAX_CONFIG_BYTES + 1),
        target === "codex" ? /over the limit of 16 MiB/ : /over the limit of 128 MiB/,
      ],
    ]) {
      make();
      const names = ({ message }) => message.startsWith(box.path(file)) && cause.test(message);
      assert.ok(workspace().problems.some(names), cause);
      await assert.rejects(adopt(target), names);
      rmSync(box.path(file), { recursive: true });
      assert.deepEqual(tree(box.home, /^$/), {});
    }
  });

  test(`${target}: a switch in quotes does not leave a server on, and an odd name loses none`, async (t) => {
    const box = sandbox(t);
    const { adopt, workspace } = inProcess(box);
    box.write(file, textOf(target, ["db"], { enabled: "false" }));
    assert.equal(workspace().servers.size, 0);
    assert.equal(reasonFor(await adopt(target), "db"), "enabled: expected true or false");

    box.write(file, textOf(target, ["__proto__", "constructor"]));
    assert.deepEqual(outline(await adopt(target)).slice(1), ["skip __proto__", "move constructor"]);
    assert.deepEqual([...workspace().servers.keys()].sort(), ["__proto__", "constructor"]);
  });
}

test("what cannot be seen in a TOML file is named", () => {
  for (const [text, cause] of [
    ["a = 1\rb = 2\r", /f\.toml:1:\d+: .*lone carriage return/],
    ["a = 1\r\nb\u00a0= 2\r\n", /f\.toml:2:\d+: .*no-break/],
    ["a = “b”", /curly quotes/],
    ["a = 1\r\nb = c\r\n", /:2:\d+: [^.]*\.$/],
  ]) {
    assert.throws(() => parseDocument("f.toml", text), cause);
  }
});

test("with nothing to adopt, it says where it looked", async (t) => {
  const box = sandbox(t);
  const note = async () => (await inProcess(box).plan("vscode")).notes[0].message;
  assert.match(await note(), /User\/mcp\.json does not exist/);
  box.write(FILES.vscode, { mcpServers: { db: { command: "db" } } });
  assert.match(await note(), /has no servers under "servers"/);
});

test("adopt names a link to nothing", async (t) => {
  const box = sandbox(t);
  mkdirSync(dirname(box.path(FILES.cursor)));
  symlinkSync(box.path("~/gone"), box.path(FILES.cursor));
  await assert.rejects(inProcess(box).adopt("cursor"), /mcp\.json: is a link to nothing/);
});

test("a large and deeply nested file is adopted, and restored around a later edit", async (t) => {
  const box = sandbox(t);
  const deep = "[".repeat(20_000) + "]".repeat(20_000);
  const rest = `"deep": ${deep}, "long": "${'\\"'.repeat(MIB)}", // mine\n`;
  box.write(FILES.cursor, `{${rest}"mcpServers": {"db": {"command": "db"}}}`);
  const { adopt, restore } = inProcess(box);
  assert.deepEqual(outline(await adopt("cursor")), ["register autorouter", "move db"]);
  box.write(FILES.cursor, read(box, FILES.cursor).replace(rest, '"later": 1,'));
  await restore("cursor");
  assert.deepEqual(data(box, FILES.cursor), { later: 1, mcpServers: { db: { command: "db" } } });
});

test("what is too large to be read back is not written", () => {
  refuseOversize("f", "é".repeat(MIB / 2), MIB);
  assert.throws(() => refuseOversize("f", `${"é".repeat(MIB / 2)}.`, MIB), /f: would grow past the limit of 1 MiB/);
});

test("a TOML file that loses every line keeps its line ends", () => {
  const { text } = applyChanges("f.toml", "a = {}\r\n", [
    { kind: "member", path: ["a"], before: {} },
    { kind: "member", path: ["b"], after: { c: 1 } },
  ]);
  assert.equal(text, "[b]\r\nc = 1\r\n");
});
