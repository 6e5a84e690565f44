import assert from "node:assert/strict";
import { test } from "node:test";
import { sandbox } from "../support/sandbox.ts";

test("a working folder that macOS withholds is not called gone, and the remedy names the setting", async (t) => {
  const box = sandbox(t);
  const preload = box.write(
    "withheld.cjs",
    `Object.defineProperty(process, "platform", { value: "darwin" });
     process.cwd = () => { throw Object.assign(new Error("EPERM: operation not permitted, uv_cwd"), { code: "EPERM" }); };`,
  );
  const { code, stderr } = await box.launch(["list"], {
    env: { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` },
  });
  assert.equal(code, 1);
  assert.match(stderr, /^autorouter: The working folder may not be opened\.\n.*Files and Folders/);
});
