// Wine's cmd is a rewrite, which cannot be trusted on `%` or nested quotes. So these lines have neither.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { repository, who, withToken } from "../accounts/support.ts";
import { CONFIG, data } from "../adopt/support.ts";
import { offering } from "../support/offering.ts";
import { INSTALLED, NPM_PREFIX, PACKAGE, QUIET, SYSTEM, windowsBox } from "./support/box.ts";

const README = readFileSync(join(PACKAGE, "README.md"), "utf8");
const run = promisify(execFile);

function typed(box, shell, line, { cwd = box.project, env } = {}) {
  const options = { cwd, env: { ...box.env, ...env }, windowsHide: true };
  if (shell === "cmd")
    return run(box.env.ComSpec, ["/d", "/s", "/c", `"${line}"`], { ...options, windowsVerbatimArguments: true });
  // It takes npm's own `autorouter.ps1`.
  options.env.Path = `${NPM_PREFIX};${options.env.Path}`;
  const flags = ["-NoProfile", "-ExecutionPolicy", "RemoteSigned", "-EncodedCommand"];
  const powerShell = join(SYSTEM, "WindowsPowerShell", "v1.0", "powershell.exe");
  const running = run(powerShell, [...flags, Buffer.from(line, "utf16le").toString("base64")], options);
  running.child.stdin.end();
  return running;
}

test("the README's install line works in cmd", async (t) => {
  const box = windowsBox(t);
  // The packed package stands in for a clone in which `npm ci` has run.
  await cp(PACKAGE, box.project, { recursive: true, filter: (path) => path !== join(PACKAGE, "node_modules") });
  box.write("scripts/prepare.mjs", "");
  const ofNpm = Object.entries(process.env).filter(([name]) => /^npm_config_/i.test(name));
  const env = { ...Object.fromEntries(ofNpm), npm_config_prefix: box.path("~/npm") };
  await typed(box, "cmd", /^npm install .*/m.exec(README)[0], { env });
  const entry = box.path("~/npm/node_modules/autorouter-engine/dist/autorouter.cjs");
  assert.ok(existsSync(box.path("~/npm/autorouter.cmd")));
  assert.match((await box.run(["--version"], { entry })).stdout, /\d+\.\d+\.\d+/);
});

for (const shell of ["cmd", "PowerShell"]) {
  test(`the README's add, and a remedy that names a folder, work as typed in ${shell}`, async (t) => {
    const box = windowsBox(t);
    // The last line of npm's own `autorouter.cmd` runs nothing in Wine.
    box.batch(join(box.bin, "autorouter.cmd"), { args: [INSTALLED] });
    box.batch(join(box.bin, "npx.cmd"), offering(box, ["get-sum"]).entry);
    const client = repository(box, "R&D Acmé");
    box.config(QUIET);

    const [, add] = /^\$ (autorouter add .*)/m.exec(README);
    assert.match((await typed(box, shell, add)).stdout, /everything offers 1 capabilit/);
    const { command, args } = data(box, CONFIG).servers.everything;
    assert.deepEqual([command, ...args], add.split(" -- ")[1].split(" "));

    const { command: node, args: words } = withToken("");
    const added = ["add", "crm", "--account", "acme", "--env", "TOKEN=acme", "--", node, ...words];
    const { stdout, stderr } = await box.run(added, { cwd: client });
    const [remedy] = /autorouter route allow .* acme/.exec(stdout + stderr) ?? assert.fail(stdout + stderr);
    await typed(box, shell, remedy);
    assert.equal(await who(box, "acme__crm", client), "acme");
  });
}
