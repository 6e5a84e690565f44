import assert from "node:assert/strict";
import { test } from "node:test";
import { builtSandbox } from "../support/sandbox.ts";
import { unruly } from "../support/servers.ts";
import { harness } from "./support/harness.ts";

for (const name of ["claude", "codex"]) {
  test(`a server added with \`${name} mcp add\` is in the catalog`, async (t) => {
    const box = builtSandbox(t);
    const { command, args } = unruly(box).entry;

    const added = await harness(box, name).cli(["mcp", "add", "probe", "--", command, ...args]);

    assert.equal(added.code, 0, added.stderr);
    assert.match((await box.run(["list"])).stdout, /mcp:probe\/echo/);
  });
}
