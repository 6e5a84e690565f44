import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { runGit } from "../../engine/harness/git-tracking.ts";
import { writeProgram } from "../launcher/support.ts";
import { sandbox } from "../support/sandbox.ts";

for (const [title, answer, hasOwnGit, isRun] of [
  ["is not run without the developer tools", "exit 2", false, false],
  ["is not run once the developer tools' folder has gone", "echo /gone/CommandLineTools", false, false],
  ["is run with the developer tools", 'echo "$HOME"', false, true],
  ["does not stand in the way of another git", "exit 2", true, true],
]) {
  test(`macOS's own git ${title}`, (t) => {
    const box = sandbox(t);
    const git = join(box.env.AUTOROUTER_SYSTEM_ROOT, "usr/bin/git");
    writeProgram(box, git, ': > "$HOME/ran"');
    writeProgram(box, join(dirname(git), "xcode-select"), answer);
    if (hasOwnGit) box.program("git", ': > "$HOME/ran"');
    const env = { ...box.env, PATH: `${box.bin}:${dirname(git)}` };
    const { status } = runGit({ ...box.machine, env, platform: "darwin" }, box.project, ["ls-files"]);
    assert.deepEqual([status, existsSync(box.path("~/ran"))], [isRun ? 0 : null, isRun]);
  });
}
