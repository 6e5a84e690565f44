import assert from "node:assert/strict";
import { lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { parseJsonc } from "../../engine/base/formats/jsonc.ts";
import { removeMember, setMember } from "../../engine/base/formats/jsonc-edit.ts";
import { removeServer, saveServers } from "../../engine/config/store.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";

const one = (name) => new Map([[name, { command: name }]]);
const plain = (text) => JSON.parse(JSON.stringify(parseJsonc("file", text)));

test("adding and removing a server leaves a hand-written file as it was", async (t) => {
  const box = sandbox(t);
  const text = '\ufeff// mine\r\n{\r\n\t"servers": {\r\n\t\t"a": { "command": "é" }, // why\r\n\t},\r\n}\r\n';
  const path = box.config(text);
  await saveServers(box.machine, one("b"));
  assert.equal(
    readFileSync(path, "utf8"),
    text.replace("// why\r\n", '// why\r\n\t\t"b": {\r\n\t\t\t"command": "b"\r\n\t\t},\r\n'),
  );
  assert.equal(await removeServer(box.machine, "b"), true);
  assert.equal(readFileSync(path, "utf8"), text);
  assert.equal(await removeServer(box.machine, "b"), false);
});

test("an edit changes one member and keeps every comment, however the file is laid out", () => {
  const gap = fc.constantFrom("", " ", "\n  ", "\r\n\t", " /* note, } */ ", ' // "note",\n');
  const member = fc.tuple(fc.constantFrom("a", "b", "c", "d"), gap, gap, gap);
  const members = fc.uniqueArray(member, { selector: ([key]) => key });
  const property = fc.property(
    members,
    gap,
    fc.boolean(),
    fc.constantFrom("a", "b", "new"),
    (list, end, trails, key) => {
      const body = list.map(([name, before, , after]) => `${before}"${name}": {"n": 1}${after}`).join(",");
      const text = `{"servers": {${body}${trails && body ? "," : ""}${end}}, "other": 2}`;
      const { [key]: _, ...others } = plain(text).servers;
      const set = setMember("file", text, ["servers", key], { n: [3] });
      const removed = removeMember("file", text, ["servers", key]);
      assert.deepEqual(plain(set), { servers: { ...others, [key]: { n: [3] } }, other: 2 });
      assert.deepEqual(plain(removed), { servers: others, other: 2 });
      for (const edited of [set, removed]) assert.equal(edited.split("note").length, text.split("note").length);
    },
  );
  check(property, 500);
});

test("the config is written through a link, for its owner alone", async (t) => {
  const box = sandbox(t);
  const real = box.write("~/dotfiles/autorouter.json", {});
  symlinkSync(real, box.path("~/.autorouter.json"));
  await saveServers(box.machine, one("a"));
  assert.ok(lstatSync(box.path("~/.autorouter.json")).isSymbolicLink());
  assert.deepEqual(JSON.parse(readFileSync(real, "utf8")), { servers: { a: { command: "a" } } });
  assert.equal(statSync(real).mode & 0o777, 0o600);
});

test("a config that does not parse is never written", async (t) => {
  const box = sandbox(t);
  const path = box.config('{\n"servers": {\n"a" {}');
  await assert.rejects(saveServers(box.machine, one("b")), /config\.json:3:5: expected a colon/);
  assert.equal(readFileSync(path, "utf8"), '{\n"servers": {\n"a" {}');
});

test("saves at the same time all land", async (t) => {
  const box = sandbox(t);
  const names = ["a", "b", "c", "d", "e"];
  await Promise.all(names.map((name) => saveServers(box.machine, one(name))));
  const { servers } = JSON.parse(readFileSync(box.path("~/.config/autorouter/config.json"), "utf8"));
  assert.deepEqual(Object.keys(servers).sort(), names);
});
