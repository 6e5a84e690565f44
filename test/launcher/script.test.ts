import assert from "node:assert/strict";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { readLauncher } from "../../engine/setup/launcher/files.ts";
import { DEPENDENCY_FILES } from "../../engine/setup/launcher/spare.ts";
import manifest from "../../package.json" with { type: "json" };
import { data, FILES, LAUNCHER } from "../adopt/support.ts";
import { offering, tool } from "../support/offering.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";
import {
  bareEnv,
  entryCommand,
  initWith,
  installNode,
  installPackage,
  MANAGERS,
  nvm,
  remove,
  runProgram,
  startEntry,
  started,
  writeProgram,
} from "./support.ts";

const onPath = (name) =>
  process.env.PATH.split(delimiter)
    .map((dir) => join(dir, name))
    .find(existsSync);
const SHELLS = [["dash"], ["bash", "--posix"], ["busybox", "sh"]].flatMap(([name, ...args]) =>
  onPath(name) ? [[onPath(name), ...args]] : [],
);

/** With no PATH at all, a shell has a default one, which may lead to this machine's own Node. */
const emptyPath = (box) => ({ ...box.env, PATH: "" });

/** A home whose launcher was written by a Node under nvm, which has been removed since. */
async function withoutItsNode(t, { hasPackage = false } = {}) {
  const box = sandbox(t);
  const old = nvm(box, "20.19.0");
  await initWith(box, installNode(old), hasPackage ? installPackage(old) : ENTRY);
  remove(old);
  return box;
}

function serve(box, name, options) {
  const server = offering(box, [tool("send_invoice", "Sends an invoice")], options);
  box.config({ autoAdopt: false, servers: { [name]: { ...server.entry, command: process.execPath } } });
  return server;
}

for (const [name, { root, variable, version }] of Object.entries(MANAGERS)) {
  test(`under ${name}, the newest Node that is left starts the installed copy, with no PATH`, async (t) => {
    const box = sandbox(t);
    const [old, ...left] = ["24.1.0", "22.11.0", "22.9.0"].map((it) => box.path(`${root}/${version(it)}`));
    const [newest] = left.map(installNode);
    await initWith(box, installNode(old), ENTRY);
    assert.equal((await started(box)).node, join(old, "bin", "node"));
    remove(old);
    for (const shell of SHELLS) assert.deepEqual(await started(box, { shell }), { node: newest, program: ENTRY });
  });

  test(`under ${name} in a folder that ${variable} names, the package may go with its Node`, async (t) => {
    const box = sandbox(t);
    const custom = join(box.dir, 'it\'s "my" $HOME `id`\n*é\\');
    const [old, next] = [nvm(box, "20.19.0"), join(custom, version("22.1.0"))];
    await initWith(box, installNode(old), installPackage(old), { [variable]: custom });
    const node = installNode(next);
    remove(old);
    const { spare } = readLauncher(box.machine);
    for (const shell of SHELLS) {
      assert.deepEqual(await started(box, { shell, env: emptyPath(box) }), { node, program: spare });
    }
  });
}

test("paths of Node, the package and the home folder stay text", async (t) => {
  const box = sandbox(t);
  const odd = join(box.dir, "a b'c\"d $(touch ran) `touch ran` $x;\né*");
  const env = { AUTOROUTER_HOME: join(odd, "home") };
  const [node, program] = [installNode(join(odd, "v20.19.0")), installPackage(join(odd, "v20.19.0"))];
  await initWith(box, node, program, env);
  const moved = { ...box, path: (path) => join(env.AUTOROUTER_HOME, path.slice(2)) };
  assert.equal(data(moved, FILES.claude).mcpServers.autorouter.args[0], moved.path(LAUNCHER));
  for (const shell of SHELLS) assert.deepEqual(await started(moved, { shell }), { node, program });

  remove(join(odd, "v20.19.0"));
  // Some shells compare times in whole seconds.
  utimesSync(dirname(readLauncher({ ...box.machine, home: env.AUTOROUTER_HOME }).spare), 1, 1);
  const next = { node: installNode(join(odd, "v22.0.0")), program: installPackage(join(odd, "v22.0.0")) };
  for (const shell of SHELLS) assert.deepEqual(await started(moved, { shell }), next);
  assert.deepEqual([readdirSync(box.home), existsSync(box.path("ran"))], [[], false]);
});

test("the spare copy searches, saves a large result and filters it", async (t) => {
  assert.deepEqual(
    Object.keys(DEPENDENCY_FILES),
    Object.keys({ ...manifest.optionalDependencies, ...manifest.dependencies }),
  );
  const box = await withoutItsNode(t, { hasPackage: true });
  installNode(nvm(box, "22.0.0"));
  serve(box, "s");
  const host = await startEntry(box);
  assert.match(await host.find("invoices"), /mcp:s\/send_invoice/);
  const rows = Array.from({ length: 8000 }, (_, n) => ({ n, name: `row ${n}` }));
  const [id] = /result:\w+/.exec((await host.call("mcp:s/send_invoice", { rows })).text);
  assert.match((await host.call(id, { jq: "[.. | numbers] | max" })).text, /7999/);
  assert.equal(host.stderr(), "");
});

test("a router that runs from the spare adopts automatically, and leaves its entry alone", async (t) => {
  const box = await withoutItsNode(t, { hasPackage: true });
  const node = installNode(nvm(box, "22.0.0"));
  const { mcpServers } = data(box, FILES.claude);
  const before = readLauncher(box.machine);
  box.write(FILES.claude, { mcpServers: { ...mcpServers, db: { ...offering(box, ["query"]).entry, command: node } } });
  await startEntry(box);
  await eventually(() => !data(box, FILES.claude).mcpServers.db && readLauncher(box.machine).node === node);
  assert.deepEqual(data(box, FILES.claude).mcpServers, mcpServers);
  assert.deepEqual(readLauncher(box.machine), { ...before, node });
});

test("a copy installed since the spare was made is preferred to it, recorded, and gets the one spare", async (t) => {
  const box = sandbox(t);
  const [older, old, next] = ["20.19.0", "22.0.0", "24.0.0"].map((number) => nvm(box, number));
  installNode(older);
  installPackage(older);
  await initWith(box, installNode(old), installPackage(old));
  const { spare } = readLauncher(box.machine);
  remove(old);
  assert.equal((await started(box)).program, spare);

  const [node, copy] = [installNode(next), installPackage(next)];
  appendFileSync(copy, "// Another release.\n");
  await startEntry(box);
  await eventually(() => !existsSync(dirname(dirname(spare))));
  const record = readLauncher(box.machine);
  assert.deepEqual([record.node, record.copy], [node, copy]);
  assert.deepEqual(readFileSync(record.spare), readFileSync(copy));
});

test("a new copy is found where Volta keeps packages, and under a prefix that is on PATH", async (t) => {
  const box = await withoutItsNode(t, { hasPackage: true });
  installNode(box.path(`~/.volta/${MANAGERS.volta.version("22.0.0")}`));
  utimesSync(dirname(readLauncher(box.machine).spare), 1, 1);
  for (const prefix of ["~/.volta/tools/image/packages/autorouter-engine", "~/.npm-global"]) {
    const copy = installPackage(box.path(prefix));
    const PATH = dirname(box.write("~/.npm-global/bin/other", ""));
    for (const shell of SHELLS) assert.equal((await started(box, { shell, env: { ...box.env, PATH } })).program, copy);
    remove(copy);
  }
});

test("an upgrade in place renews the spare at the next start", async (t) => {
  const box = sandbox(t);
  const copy = installPackage(join(box.dir, "global"));
  await initWith(box, process.execPath, copy);
  const { spare } = readLauncher(box.machine);
  appendFileSync(copy, "// Another release.\n");
  await startEntry(box);
  await eventually(() => !existsSync(spare));
  assert.deepEqual(readFileSync(readLauncher(box.machine).spare), readFileSync(copy));
});

test("a Node on PATH is used, but none that a repository supplies or chooses", async (t) => {
  const box = await withoutItsNode(t);
  const good = installNode(join(box.dir, "opt"));
  const planted = [".", "bin", "../elsewhere/node_modules/.bin"].map((dir) => box.path(dir));
  for (const dir of planted) writeProgram(box, join(dir, "node"), `: > '${box.path("ran")}'`);
  box.write(".nvmrc", "16");
  writeProgram(box, "~/shims/node", `[ -f .nvmrc ] && exit 1\nexec '${good}' "$@"`);
  const PATH = ["", ".", "bin", ...planted, box.path("~/shims")].join(":");
  for (const shell of SHELLS) assert.equal((await started(box, { shell, env: { ...box.env, PATH } })).node, good);
  assert.ok(!existsSync(box.path("ran")));
});

test("a Node that does not run is passed over, for an older one or the system's", async (t) => {
  const box = await withoutItsNode(t);
  writeProgram(box, join(nvm(box, "25.0.0"), "bin", "node"), "exit 127");
  const system = installNode(join(box.env.AUTOROUTER_SYSTEM_ROOT, "usr", "local"));
  assert.equal((await started(box, { env: emptyPath(box) })).node, system);
  const older = installNode(nvm(box, "20.19.1"));
  assert.equal((await started(box)).node, older);
});

test("with only a Node that is too old, or none, the remedy is on stderr and in the answer", async (t) => {
  const box = await withoutItsNode(t);
  async function assertRemedy(env) {
    for (const [at, shell] of SHELLS.entries()) {
      const id = [0, "first", 7][at];
      const hello = `${JSON.stringify({ method: "initialize", params: {}, jsonrpc: "2.0", id })}\n`;
      const { code, stdout, stderr } = await runProgram(box, [...shell, ...entryCommand(box).slice(1)], env, hello);
      assert.match(stderr, /^autorouter found no Node.js 20.19 or later. Install one/);
      assert.deepEqual(
        [code, JSON.parse(stdout)],
        [1, { jsonrpc: "2.0", id, error: { code: -32603, message: stderr.trim() } }],
      );
    }
  }
  await assertRemedy(emptyPath(box));

  installNode(nvm(box, "20.18.3"));
  const asOld = box.write("~/old.cjs", 'Object.defineProperty(process.versions, "node", { value: "20.18.3" });');
  writeProgram(box, "~/old/node", `exec '${process.execPath}' --require '${asOld}' "$@"`);
  await assertRemedy({ ...box.env, PATH: box.path("~/old") });
});

test("with neither the package nor its spare, the remedy is to install it", async (t) => {
  const box = await withoutItsNode(t, { hasPackage: true });
  installNode(nvm(box, "22.0.0"));
  remove(readLauncher(box.machine).spare);
  await assert.rejects(started(box), /no longer installed.*Install it again/);
});

test("a server gets the harness's environment exactly, whatever the shell does to it", {
  skip: process.platform !== "linux",
}, async (t) => {
  const box = sandbox(t);
  await initWith(box, process.execPath, ENTRY);
  const server = serve(box, "s");
  const odd = { "a.b": "1", "c-d": "é\n=", OLDPWD: "/gone", IFS: "x", OPTIND: "4", autorouter_node: "mine", EMPTY: "" };
  for (const [at, shell] of SHELLS.entries()) {
    const env = { ...bareEnv(box), ...odd, ...(at === 1 && { SHELLOPTS: "errexit:nounset", PWD: "/else", _: "x" }) };
    const host = await startEntry(box, { shell, env });
    await host.call("mcp:s/send_invoice", {});
    assert.deepEqual(server.events("start").at(-1).env, env);
    await host.close();
  }
});

test("an environment too large to hand over does not stop the start", async (t) => {
  const box = sandbox(t);
  await initWith(box, process.execPath, ENTRY);
  const server = serve(box, "s");
  const host = await startEntry(box, { env: { ...box.env, LARGE: "x".repeat(120_000) } });
  await host.call("mcp:s/send_invoice", {});
  const { env } = server.events("start").at(-1);
  assert.deepEqual([env.LARGE.length, env.AUTOROUTER_PRIVATE_ENV], [120_000, undefined]);
});

test("the harness's signal ends the router itself, and leaves no process holding its pipes", async (t) => {
  const box = await withoutItsNode(t);
  installNode(nvm(box, "22.0.0"));
  const { child } = await startEntry(box);
  child.kill("SIGTERM");
  assert.deepEqual(await once(child, "close"), [null, "SIGTERM"]);
});
