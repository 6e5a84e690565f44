import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { HARNESSES } from "../../engine/harness/registry.ts";
import { launcherFiles, readLauncher } from "../../engine/setup/launcher/files.ts";
import { data, FILES, LAUNCHER, launcherEntry, outline, ROUTER, read } from "../adopt/support.ts";
import { offering } from "../support/offering.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";
import {
  bareEnv,
  entryCommand,
  initWith,
  installNode,
  installPackage,
  nvm,
  remove,
  runProgram,
  started,
} from "./support.ts";

const [INIT, ADOPT, RESTORE] = ["init", "adopt", "restore"].map((command) => [command, "--target", "claude"]);
const entryIn = (box) => {
  const { command, args } = data(box, FILES.claude).mcpServers.autorouter;
  return { command, args };
};
const advice = async (box) => (await box.run(["doctor"])).stdout.replace(/\s+/g, " ");
const allowOnly = (box, ...entries) =>
  box.write("../system/etc/claude-code/managed-settings.json", {
    allowedMcpServers: entries.map(({ command, args }) => ({ serverCommand: [command, ...args] })),
  });

test("every harness gets the launcher, which is then known as the router", async (t) => {
  const box = sandbox(t);
  box.write(FILES.opencode, "");
  for (const { name } of HARNESSES) {
    await box.json(["init", "--target", name]);
    assert.deepEqual((await box.json(["init", "--target", name])).steps, [], name);
  }
  assert.deepEqual(data(box, FILES.cursor).mcpServers.autorouter, launcherEntry(box));
  assert.deepEqual(data(box, FILES.opencode).mcp.autorouter.command, Object.values(launcherEntry(box)).flat());
  assert.deepEqual(await box.json(["list"]), []);

  assert.equal(launcherFiles(box.machine).length, 2);
  await box.json(["uninstall"]);
  assert.deepEqual([launcherFiles(box.machine), existsSync(dirname(box.path(LAUNCHER)))], [[], false]);
});

test("a dry run and a refused adopt write no launcher, and a launcher that cannot be written gets no entry", async (t) => {
  const box = sandbox(t);
  const db = offering(box, ["query"]).entry;
  const before = readFileSync(box.write(FILES.claude, { mcpServers: { db } }), "utf8");
  for (const command of [INIT, ADOPT]) await box.json([...command, "--dry-run"]);
  const policy = allowOnly(box, db);
  assert.match((await box.run(ADOPT)).stderr, /would not use the router/);
  remove(policy);
  assert.deepEqual(launcherFiles(box.machine), []);

  box.write(dirname(LAUNCHER), "a file");
  assert.match((await box.run(ADOPT)).stderr, /launcher.*cannot be saved/);
  assert.equal(read(box, FILES.claude), before);
});

test("doctor names an earlier release's entry that needs a version of Node, and adopt moves it until a restore", async (t) => {
  const box = sandbox(t);
  box.write(FILES.claude, { mcpServers: { autorouter: ROUTER } });
  assert.doesNotMatch(await advice(box), /version of Node/);
  const direct = { ...ROUTER, command: installNode(nvm(box, "20.19.0")), env: { MINE: "1" } };
  box.write(FILES.claude, { mcpServers: { autorouter: direct } });
  const before = read(box, FILES.claude);
  assert.match(await advice(box), /v20\.19\.0\/bin\/node, which goes when that version of Node is removed/);

  assert.deepEqual(outline(await box.json(ADOPT)), ["update autorouter"]);
  assert.deepEqual(data(box, FILES.claude).mcpServers.autorouter, { ...direct, type: "stdio", ...launcherEntry(box) });
  assert.doesNotMatch(await advice(box), /version of Node/);
  remove(direct.command);
  assert.match((await box.run(RESTORE)).stderr, /bin\/node, which does not exist.*autorouter init/s);
  assert.equal(read(box, FILES.claude), before);
});

test("adopt leaves a command that the user wrote", async (t) => {
  for (const own of [
    { command: "npx", args: ["autorouter-engine"] },
    { ...ROUTER, args: ["--use-openssl-ca", ...ROUTER.args] },
  ]) {
    const box = sandbox(t);
    box.write(FILES.claude, { mcpServers: { autorouter: own } });
    await box.json(ADOPT);
    assert.deepEqual([entryIn(box), launcherFiles(box.machine)], [own, []]);
  }
});

test("an entry that an allow list admits by its command keeps that command", async (t) => {
  const box = sandbox(t);
  const db = offering(box, ["query"]).entry;
  allowOnly(box, ROUTER, db);
  box.write(FILES.claude, { mcpServers: { db } });
  for (const command of [ADOPT, INIT]) {
    await box.json(command);
    assert.deepEqual(entryIn(box), ROUTER);
  }

  const underOtherNode = { ...ROUTER, command: installNode(nvm(box, "20.19.0")) };
  allowOnly(box, underOtherNode);
  box.write(FILES.claude, { mcpServers: { autorouter: underOtherNode } });
  for (const command of [ADOPT, INIT]) {
    assert.doesNotMatch(JSON.stringify(await box.json(command)), /not use the router/);
    assert.deepEqual([entryIn(box), launcherFiles(box.machine)], [underOtherNode, []]);
  }

  allowOnly(box, underOtherNode, launcherEntry(box));
  await box.json(INIT);
  assert.deepEqual(entryIn(box), launcherEntry(box));
});

test("doctor reports a lost script or spare, and init and adopt mend it", async (t) => {
  const box = sandbox(t);
  await box.json(INIT);
  const [entry, script] = [read(box, FILES.claude), read(box, LAUNCHER)];
  const spare = dirname(dirname(readLauncher(box.machine).spare));
  const damages = [
    [() => remove(box.path(LAUNCHER)), /launcher\/autorouter, which does not exist/],
    [() => truncateSync(box.path(LAUNCHER), 20), /which is damaged/],
    [() => truncateSync(box.path(LAUNCHER), script.length - 20), /which is damaged/],
    [() => remove(spare), /spare copy is missing or damaged/],
    [() => remove(join(spare, "node_modules", "piscina")), /spare copy is missing or damaged/],
  ];
  for (const [at, [damage, fault]] of damages.entries()) {
    damage();
    assert.match(await advice(box), fault);
    assert.deepEqual(outline(await box.json(at % 2 ? INIT : ADOPT)), ["update autorouter"]);
    assert.doesNotMatch(await advice(box), fault);
    assert.deepEqual([read(box, FILES.claude), read(box, LAUNCHER)], [entry, script]);
  }
});

test("a copy in the cache of npx needs no warning, and the commands still run once that cache is emptied", async (t) => {
  const box = sandbox(t);
  const cache = box.path("~/.npm/_npx/1a");
  const { notes } = await box.json([...INIT, "--yes"], { entry: installPackage(cache) });
  assert.doesNotMatch(JSON.stringify(notes), /npx/);
  const record = readLauncher(box.machine);
  remove(cache);
  assert.match(await advice(box), /runs a spare copy of the router/);

  const command = (...args) => runProgram(box, [...entryCommand(box).slice(0, 2), ...args], bareEnv(box));
  assert.equal(JSON.parse((await command("update", "--json")).stdout).layout, "spare");
  assert.equal((await command("init", "--target", "cursor")).code, 0);
  assert.deepEqual(data(box, FILES.cursor).mcpServers.autorouter, launcherEntry(box));
  assert.deepEqual(readLauncher(box.machine), record);

  await initWith(box, process.execPath, ENTRY);
  assert.equal((await started(box)).program, ENTRY);
  assert.equal(readdirSync(dirname(box.path(LAUNCHER))).length, 2);
});
