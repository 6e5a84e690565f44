import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { installationOf } from "../../engine/setup/update/installation.ts";
import { sandbox } from "../support/sandbox.ts";

const NAME = "some-router";
const SPEC = `${NAME}@1.10.0`;

/** An installed package at `~/FOLDER`, a registry on loopback, and package managers that only note their call. */
async function installed(
  t,
  folder,
  { manifest, answer = [200, { "dist-tags": { latest: "1.10.0" } }], exit = 0 } = {},
) {
  const box = sandbox(t);
  const root = box.path(`~/${folder}`);
  box.write(join(root, "package.json"), { name: NAME, version: "1.9.0", ...manifest });
  const entry = box.write(join(root, "dist", "autorouter.cjs"), "");
  const log = join(box.dir, "calls");
  for (const manager of ["npm", "pnpm", "yarn", "bun", "volta"]) {
    chmodSync(
      box.write(join(box.bin, manager), `#!/bin/sh\necho "${manager} $* in $PWD" >> ${log}\nexit ${exit}\n`),
      0o755,
    );
  }
  const asked = [];
  const registry = createServer(
    ({ url }, response) => asked.push(url) && response.writeHead(answer[0]).end(JSON.stringify(answer[1])),
  );
  await once(registry.listen(0, "127.0.0.1"), "listening");
  box.defer(() => registry.close().closeAllConnections());

  async function update(...flags) {
    const env = { npm_config_registry: `http://127.0.0.1:${registry.address().port}/mirror` };
    const { code, stdout, stderr } = await box.run(["update", ...flags], { env, entry });
    return {
      code,
      said: stdout + stderr,
      ran: existsSync(log) ? readFileSync(log, "utf8").trim().replaceAll(box.home, "~") : "",
    };
  }
  return { box, asked, update };
}

const NPM = `.nvm/versions/node/v20/lib/node_modules/${NAME}`;

for (const [layout, folder, command, lockfile] of [
  ["npm", NPM, `npm install --global --prefix=~/.nvm/versions/node/v20 ${SPEC} in ~`],
  ["pnpm", `.local/share/pnpm/global/5/.pnpm/${NAME}@1.9.0/node_modules/${NAME}`, `pnpm add --global ${SPEC} in ~`],
  ["yarn", `.config/yarn/global/node_modules/${NAME}`, `yarn global add ${SPEC} in ~`],
  ["bun", `.bun/install/global/node_modules/${NAME}`, `bun add --global ${SPEC} in ~`],
  ["volta", `.volta/tools/image/packages/${NAME}/lib/node_modules/${NAME}`, `volta install ${SPEC} in ~`],
  ["a project", `app/node_modules/${NAME}`, `yarn add ${SPEC} in ~/app`, "~/app/yarn.lock"],
]) {
  test(`a copy installed by ${layout} is upgraded by it`, async (t) => {
    const { box, asked, update } = await installed(t, folder);
    if (lockfile) box.write(lockfile, "");
    const { code, said, ran } = await update();
    assert.deepEqual([code, ran, asked], [0, command, [`/mirror/${NAME}`]]);
    assert.match(said, /restart your harnesses/);
  });
}

for (const [folder, why] of [
  [`.npm/_npx/0a1b/node_modules/${NAME}`, /npx keeps/],
  [`tmp/bunx-501-${NAME}@latest/node_modules/${NAME}`, /bunx keeps/],
  [`.cache/pnpm/dlx/0a1b/node_modules/${NAME}`, /dlx keeps/],
  ["checkout", /git pull/],
  ["opt/tool", /No package manager/],
]) {
  test(`a copy in ${folder} is not upgraded, and still learns of the newer version`, async (t) => {
    const { box, update } = await installed(t, folder);
    box.write("~/checkout/.git/HEAD", "");
    const { code, said, ran } = await update();
    assert.deepEqual([code, ran], [1, ""]);
    assert.match(said, new RegExp(`1\\.10\\.0 is out.*${why.source}`));
  });
}

test("npm's folder on Windows is recognised", () => {
  const { command } = installationOf(`C:\\Users\\a\\AppData\\Roaming\\npm\\node_modules\\${NAME}`, SPEC, () => false);
  assert.deepEqual(command, ["npm", "install", "--global", "--prefix=C:\\Users\\a\\AppData\\Roaming\\npm", SPEC]);
});

test("--check and --dry-run install nothing, nor does a copy that is the latest unless forced", async (t) => {
  const outdated = await installed(t, NPM);
  assert.equal(JSON.parse((await outdated.update("--check", "--json")).said).isOutdated, true);
  const { code, said, ran } = await outdated.update("--dry-run");
  assert.deepEqual([code, /Would run: npm install/.test(said), ran], [0, true, ""]);
  const latest = await installed(t, NPM, { manifest: { version: "1.10.0" } });
  assert.equal((await latest.update()).ran, "");
  assert.match((await latest.update("--force")).ran, /^npm install/);
});

test("a private package asks no registry, and installs nothing even when forced", async (t) => {
  const { asked, update } = await installed(t, NPM, { manifest: { private: true } });
  const { code, said, ran } = await update("--force");
  assert.deepEqual([code, ran, asked], [0, "", []]);
  assert.match(said, /upgraded from its source/);
});

for (const [fault, options, message] of [
  ["a registry that fails", { answer: [503, {}] }, /status 503/],
  ["a version that is no version", { answer: [200, { "dist-tags": { latest: "2.0.0 && x" } }] }, /names no version/],
  ["an install that fails", { exit: 1 }, /npm failed\.\n +Run it yourself: npm install/],
]) {
  test(`${fault} is an error`, async (t) => {
    const { code, said } = await (await installed(t, NPM, options)).update();
    assert.equal(code, 1);
    assert.match(said, message);
  });
}
