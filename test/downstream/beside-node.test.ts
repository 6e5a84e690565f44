import assert from "node:assert/strict";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { listedIds, offering } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";

/** A sandbox with a desktop app's PATH, whose Node lies in a folder with an `npx` that starts a server. */
function desktop(t) {
  const box = sandbox(t);
  const [nodeFolder, PATH] = [join(box.dir, "node 22", "bin"), join(box.dir, "bare")];
  const server = offering(box, ["query"]);
  const script = `#!/usr/bin/env node\nprocess.argv.splice(1, Infinity, ...${JSON.stringify(server.entry.args)}); require(process.argv[1]);`;
  const npx = box.write(join(nodeFolder, "npx"), script);
  chmodSync(npx, 0o755);
  symlinkSync(process.execPath, join(nodeFolder, "node"));
  mkdirSync(PATH);
  box.env.PATH = PATH;
  box.machine.nodeFolder = nodeFolder;
  return { box, server, npx, longer: `${PATH}:${nodeFolder}` };
}

for (const [title, entryOf] of [
  ["by its name", () => ({ command: "npx" })],
  ["by its path", ({ npx }) => ({ command: npx })],
  ["through a shell", () => ({ command: "/bin/sh", args: ["-c", "true&&npx -y db"] })],
]) {
  test(`a program beside our Node starts ${title}, and finds that Node`, async (t) => {
    const world = desktop(t);
    world.box.config({ servers: { db: entryOf(world) } });
    assert.deepEqual(await listedIds(world.box), ["mcp:db/query"]);
    assert.equal(world.server.events("start")[0].env.PATH, world.longer);
  });
}

test("a server that needs nothing from beside our Node keeps its PATH, which also goes first", async (t) => {
  const { box, server } = desktop(t);
  const own = offering(box, ["own"]);
  box.program("npx", `exec node ${own.entry.args.map((arg) => `"${arg}"`).join(" ")}`);
  const direct = { command: process.execPath, args: server.entry.args };
  box.config({ servers: { direct, db: { command: "npx", env: { PATH: box.bin } } } });
  assert.deepEqual((await listedIds(box)).sort(), ["mcp:db/own", "mcp:direct/query"]);
  assert.deepEqual(
    [server, own].map(({ events }) => events("start")[0].env.PATH),
    [box.env.PATH, box.bin],
  );
});

test("a session whose Node has no npx does not keep another, with the same variables, from starting it", async (t) => {
  const { box } = desktop(t);
  box.config({ selector: { mode: "off" }, servers: { db: { command: "npx" } } });
  const without = { ...box, machine: { ...box.machine, nodeFolder: box.bin } };
  assert.match(await (await connectInProcess(without)).find("query"), /the command npx was not found/);
  assert.deepEqual(hitIds(await (await connectInProcess(box)).find("query")), ["mcp:db/query"]);
});
