import assert from "node:assert/strict";
import { truncateSync } from "node:fs";
import { test } from "node:test";
import { refuseOversize } from "../../engine/base/files/edit.ts";
import { MAX_CONFIG_BYTES, MIB, readText } from "../../engine/base/files/read.ts";
import { parseJsonc } from "../../engine/base/formats/jsonc.ts";
import { editMembers } from "../../engine/base/formats/toml-edit.ts";
import { sandbox } from "../support/sandbox.ts";

const withoutDb = (text) => editMembers("f.toml", text, [[["mcp_servers", "db"], undefined]], "\n");
const DB = '\n[mcp_servers.db]\ncommand = "db"\n';

test("a TOML file is read and written up to 16 MiB, and no further", (t) => {
  const path = sandbox(t).write("config.toml", "");
  truncateSync(path, 16 * MIB);
  const text = readText(path, MAX_CONFIG_BYTES);
  assert.equal(text.length, 16 * MIB);
  refuseOversize(path, text);
  assert.throws(() => refuseOversize(path, `${text}.`), /config\.toml: would grow past the limit of 16 MiB/);
  truncateSync(path, 16 * MIB + 1);
  assert.throws(() => readText(path, MAX_CONFIG_BYTES), /config\.toml: is over the limit of 16 MiB/);
});

test("a line that looks like a header, in a TOML string or list, is not taken for one", () => {
  for (const rest of [
    'notes = """\n[mcp_servers.db]\ncommand = "x"\n"""\n',
    'rows = [\n["mcp_servers"],\n[["mcp_servers"]]\n]\n',
    "[[hooks]]\n[[hooks.steps]]\nrun = '''\n[ -f a ]\n[ -f b ]\n'''\n[[hooks]]\n[[hooks.steps]]\n",
  ]) {
    assert.equal(withoutDb(rest + DB), rest);
  }
});

test("a very long TOML value is no obstacle in another table, and is named in the one being edited", () => {
  const long = `notes = "${"x".repeat(MIB)}"\n`;
  assert.equal(withoutDb(long + DB), long);
  assert.throws(
    () => withoutDb(`a = 1\n${DB}${long}`),
    /f\.toml:3:1: cannot be edited: a value in this table is too long/,
  );
  assert.throws(
    () => withoutDb(`${DB}# ${"x".repeat(4 * MIB)}`),
    /f\.toml:2:1: cannot be edited: this table is over 4 MiB/,
  );
});

test("a JSONC text of only comments is empty, unless one is never closed", () => {
  assert.deepEqual(parseJsonc("f", "// a\n/* b */"), {});
  assert.throws(() => parseJsonc("f", "\n/* b"), /f:2:1: a comment that is never closed/);
  assert.throws(() => parseJsonc("f", '{"a": 1/**/2}'), /f:1:12: expected a comma/);
});
