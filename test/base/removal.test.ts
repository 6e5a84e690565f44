import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { removeFile, removeTree } from "../../engine/base/files/in-use.ts";
import { sandbox } from "../support/sandbox.ts";

test("a tree is removed whole, without following its links, and what is missing is no error", (t) => {
  const box = sandbox(t);
  const kept = box.write("~/kept/file", "");
  box.write("été/a/b", "");
  for (const link of ["été/a/link", "link"]) symlinkSync(box.path("~/kept"), box.path(link));
  for (const path of ["été", "link", "missing", "~/kept/file/below"]) removeTree(box.path(path));
  removeFile(box.path("missing"));
  assert.deepEqual([box.path("été"), box.path("link"), kept].map(existsSync), [false, false, true]);
  assert.throws(() => removeFile(box.path("~/kept")));
});
