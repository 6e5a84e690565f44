import assert from "node:assert/strict";
import { appendFileSync, copyFileSync, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { withToken } from "../accounts/support.ts";
import { data, FILES } from "../adopt/support.ts";
import { offering } from "../support/offering.ts";
import { eventually, programmed } from "../support/servers.ts";
import { INSTALLED, PACKAGE, QUIET, windowsBox } from "./support/box.ts";
import { startEntry } from "./support/entry.ts";

const FOLDER = "~/.autorouter/launcher";
const INIT = ["init", "--target", "cursor"];
const entryIn = (box) => data(box, FILES.cursor).mcpServers.autorouter;
const throughLauncher = (box) => ({
  command: box.path(`${FOLDER}/node.exe`),
  args: [box.path(`${FOLDER}/autorouter.cjs`), "serve"],
});

/** A version of Node with the package among its global ones, as nvm for Windows lays them out. */
async function managedNode(box) {
  const folder = box.path("~/AppData/Local/nvm/v22.1.0");
  const [node, root] = [join(folder, "node.exe"), join(folder, "node_modules", "autorouter-engine")];
  // `cpSync` aborts on a path that is not ASCII.
  await cp(PACKAGE, root, { recursive: true });
  copyFileSync(process.execPath, node);
  return { folder, node, entry: join(root, "dist", "autorouter.cjs") };
}

test("the entry outlives the Node and the package that wrote it", async (t) => {
  const box = windowsBox(t);
  const rows = "server.tools.rows = () => JSON.stringify(Array.from({ length: 3000 }, (_, id) => ({ id })));";
  box.config({ ...QUIET, servers: { crm: withToken("acme"), db: programmed(box, rows).entry } });
  const managed = await managedNode(box);
  await box.json(INIT, managed);
  assert.deepEqual(entryIn(box), throughLauncher(box));
  assert.deepEqual((await box.json(INIT, managed)).steps, []);
  rmSync(managed.folder, { recursive: true });

  const host = await startEntry(box, entryIn(box));
  assert.match((await host.call("mcp:crm/whoami", {})).text, /You are acme/);
  // The spare has the pool, the tokenizer and jq.
  const [id] = /result:\w+/.exec((await host.call("mcp:db/rows", {})).text);
  assert.match((await host.call(id, { jq: "select(.id == 2999)" })).text, /2999/);
  assert.match((await box.run(["doctor"])).stdout, /runs a spare copy of the router/);
  await host.close();
  // A watchdog may still be running the launcher's Node.
  await eventually(async () => (await box.run(["uninstall", "--yes"])).code === 0);
  box.defer(() => eventually(() => readdirSync(box.env.TEMP).every((name) => isRemoved(join(box.env.TEMP, name)))));
});

function isRemoved(path) {
  try {
    rmSync(path, { recursive: true });
    return true;
  } catch {
    return false;
  }
}

test("servers are found beside the recorded Node, and an upgrade of that renews the running copy", async (t) => {
  const box = windowsBox(t);
  const managed = await managedNode(box);
  const server = offering(box, ["query"]);
  box.batch(join(managed.folder, "db.cmd"), server.entry);
  box.config({ ...QUIET, servers: { db: { command: "db" } } });
  await box.json(INIT, managed);
  appendFileSync(managed.node, "a later build");

  const host = await startEntry(box, entryIn(box));
  assert.equal((await host.call("mcp:db/query", {})).isError, false);
  assert.equal(server.events("start")[0].env.AUTOROUTER_PRIVATE_ENV, undefined);
  const sizeOf = (path) => statSync(path, { throwIfNoEntry: false })?.size;
  await eventually(() => sizeOf(throughLauncher(box).command) === sizeOf(managed.node));
  await host.close();
  await eventually(() => isRemoved(managed.node));
});

test("an entry that names Node itself moves to the launcher, and uninstall copes with a router that runs", async (t) => {
  const box = windowsBox(t);
  box.write(FILES.cursor, { mcpServers: { autorouter: { command: process.execPath, args: [INSTALLED, "serve"] } } });
  await box.json(["adopt", "--target", "cursor", "--yes"]);
  assert.deepEqual(entryIn(box), throughLauncher(box));
  await startEntry(box, entryIn(box));
  const { code, stdout } = await box.run(["uninstall", "--yes"]);
  assert.deepEqual([code, existsSync(box.path(FOLDER))], [0, false], stdout);
  assert.match(stdout, /still running, so it was moved to/);
});

test("where a copy of Node does not run, no entry names one", async (t) => {
  const box = windowsBox(t);
  // It stands in for a policy that forbids programs in the home folder.
  const policy = `const { spawnSync } = require("child_process");
require("child_process").spawnSync = (file, ...rest) => file.startsWith(process.env.USERPROFILE) ? { status: null } : spawnSync(file, ...rest);`;
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(box.write("policy.cjs", policy))}` };
  const { code, stderr } = await box.run(INIT, { env });
  assert.deepEqual([code, existsSync(box.path(FILES.cursor))], [1, false]);
  assert.match(stderr, /A copy of Node does not run in .*Run this command again/s);
  await box.json(INIT, { env });
  assert.deepEqual(entryIn(box), { command: process.execPath, args: [INSTALLED, "serve"] });
});
