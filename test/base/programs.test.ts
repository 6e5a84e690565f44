import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { test } from "node:test";
import { findProgram } from "../../engine/base/programs.ts";
import { sandbox } from "../support/sandbox.ts";

test("a program is the first executable file of its name in an absolute folder of PATH", (t) => {
  const box = sandbox(t);
  box.program("tool", "");
  box.write("~/tool", "not executable");
  mkdirSync(box.path("tool"));
  const program = join(box.bin, "tool");
  assert.equal(findProgram("tool", { PATH: [box.home, box.project, box.bin].join(delimiter) }), program);
  assert.equal(findProgram(program, {}), program);
  assert.equal(findProgram("tool", { PATH: ["", relative(process.cwd(), box.bin)].join(delimiter) }), undefined);
  assert.equal(findProgram("node", {}), undefined);
});
