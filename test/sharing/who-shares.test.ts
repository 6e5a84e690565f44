import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { ROOT, underLimit } from "../support/sandbox.ts";
import { eventually, fixture, programmed } from "../support/servers.ts";
import { askingHost, routerProcess, SCRIPT, session, shared, sharingBox } from "./support.ts";

const folder = (box, name) => {
  mkdirSync(join(box.dir, name), { recursive: true });
  return join(box.dir, name);
};
const pidsOf = (hosts, server) => Promise.all(hosts.map(async (host) => (await host.who(server)).pid));
/** Equal pids become equal numbers, in order of appearance: [0, 0, 1]. */
const groups = (pids) => pids.map((pid) => [...new Set(pids)].indexOf(pid));

test("a server is private unless its entry says otherwise", async (t) => {
  const box = sharingBox(t);
  shared(box, { share: undefined });
  assert.deepEqual(groups(await pidsOf([await session(box), await session(box)])), [0, 1]);
  assert.deepEqual(await box.holders(), []);
});

test("sessions of different projects and harnesses use one process under share: user", async (t) => {
  const box = sharingBox(t);
  const server = shared(box);
  const link = join(box.dir, "one-shell");
  symlinkSync(box.bin, link);
  const ofCodex = folder(box, "codex-arg0AbC123");
  const first = await routerProcess(box, {
    env: { CLAUDE_CODE_SESSION_ID: "1", CLAUDE_CODE_MESSAGING_TOKEN: "t", TERM: "a" },
  });
  const second = await routerProcess(box, {
    cwd: folder(box, "other"),
    env: { PATH: [ofCodex, link, "/nowhere", box.bin].join(":"), TMPDIR: folder(box, "tmp2") },
  });

  assert.deepEqual([await first.text("count"), await second.text("count")], ["1", "2"]);
  const { env, cwd } = await second.who();
  assert.deepEqual(env, { HOME: box.home, PATH: box.bin });
  assert.match(cwd, /\.autorouter\/shared\/\w+$/);
  assert.equal(server.got("start").length, 1);
  assert.equal(server.got("initialize").length, 1);
  assert.equal(server.got("notifications/initialized").length, 1);
});

for (const hasOwnFolder of [false, true]) {
  test(`two projects never share under share: project${hasOwnFolder ? ", even with a cwd" : ""}`, async (t) => {
    const box = sharingBox(t);
    shared(box, { share: "project", cwd: hasOwnFolder ? box.dir : undefined });
    const hosts = [await routerProcess(box), await session(box), await session(box, { cwd: folder(box, "other") })];
    assert.deepEqual(groups(await pidsOf(hosts)), [0, 0, 1]);
    assert.equal((await hosts[0].who()).cwd, hasOwnFolder ? box.dir : box.project);
  });
}

test("two accounts never share, though their entries are the same", async (t) => {
  const box = sharingBox(t);
  const { entry } = programmed(box, SCRIPT, { share: "user", cwd: box.dir });
  const accounts = { one: { servers: { s: entry } }, two: { servers: { s: entry } } };
  box.config({ import: [], accounts, access: [{ path: box.project, accounts: ["one", "two"] }] });
  const hosts = [await routerProcess(box), await session(box)];
  assert.deepEqual(groups([...(await pidsOf(hosts, "one__s")), ...(await pidsOf(hosts, "two__s"))]), [0, 0, 1, 1]);
});

const ENVIRONMENTS = {
  "a variable in its entry": [{ env: { TOKEN: "${WHO}" } }, "WHO", "TOKEN"],
  "a variable that it is listed to inherit": [{ inheritEnv: ["WHO"] }, "WHO", "WHO"],
  "a secret from a command": [{ env: { TOKEN: { command: ["node", "-p", "process.env.WHO"] } } }, "WHO", "TOKEN"],
  "a proxy": [{}, "https_proxy", "https_proxy"],
};
for (const [what, [entry, variable, seenAs]] of Object.entries(ENVIRONMENTS)) {
  test(`sessions that differ in ${what} never share`, async (t) => {
    const box = sharingBox(t);
    shared(box, entry);
    const values = ["http://127.0.0.1:1", "http://127.0.0.1:1", "http://127.0.0.1:2"];
    const seen = [];
    for (const value of values) seen.push(await (await session(box, { env: { [variable]: value } })).who());
    assert.deepEqual(groups(seen.map(({ pid }) => pid)), [0, 0, 1]);
    assert.deepEqual(
      seen.map(({ env }) => env[seenAs]),
      values,
    );
  });
}

test("a variable that bears a server's name, or that its arguments name, still reaches it and keeps sessions apart", async (t) => {
  const box = sharingBox(t);
  const { entry } = programmed(box, SCRIPT, { share: "user" });
  box.config({ import: [], servers: { "aws-docs": { ...entry, args: [...entry.args, "-e", "REGION"] } } });
  const seen = [];
  for (const env of [
    { AWS_PROFILE: "a" },
    { AWS_PROFILE: "b" },
    { AWS_PROFILE: "a", REGION: "x" },
    { AWS_PROFILE: "a", OTHER: "x" },
  ])
    seen.push(await (await session(box, { env })).who("aws-docs"));
  assert.deepEqual(groups(seen.map(({ pid }) => pid)), [0, 1, 2, 0]);
  assert.deepEqual([seen[1].env.AWS_PROFILE, seen[2].env.REGION], ["b", "x"]);
});

test("two builds of ours never share, and two copies of one build do", async (t) => {
  const box = sharingBox(t);
  shared(box);
  const copyOf = (name, change) => {
    const dist = join(box.dir, name, "dist");
    cpSync(join(ROOT, "dist"), dist, { recursive: true, filter: (path) => !path.endsWith("bytecode") });
    symlinkSync(join(ROOT, "node_modules"), join(dist, "..", "node_modules"));
    const [entry, build] = [join(dist, "autorouter.cjs"), readdirSync(dist).find((it) => it.startsWith("build-"))];
    if (change) {
      renameSync(join(dist, build), join(dist, "build-0123456789abcdef"));
      writeFileSync(entry, readFileSync(entry, "utf8").replaceAll(build, "build-0123456789abcdef"));
    }
    return entry;
  };
  const entries = [undefined, copyOf("same", false), copyOf("newer", true)];
  const hosts = await Promise.all(entries.map((entry) => routerProcess(box, { entry })));
  assert.deepEqual(groups(await pidsOf(hosts)), [0, 0, 1]);
});

test("sessions under different confinement never share", async (t) => {
  const box = sharingBox(t);
  shared(box);
  const hosts = [await session(box), await session(box, { env: { SANDBOX: "sandbox-exec" } })];
  if (process.platform === "linux") hosts.push(await routerProcess(underLimit(box, "-c 0 && umask 017")));
  assert.deepEqual(groups(await pidsOf(hosts)), [0, 1, 2].slice(0, hosts.length));
});

test("a server is told only what all of its sessions' hosts can do", async (t) => {
  const box = sharingBox(t);
  const server = shared(box);
  const hosts = [
    await session(box, askingHost()),
    await session(box, { capabilities: { elicitation: {} } }),
    await session(box),
  ];
  const pids = [];
  for (const host of hosts) pids.push((await host.who()).pid);
  assert.deepEqual(groups(pids), [0, 0, 1]);
  assert.deepEqual(
    server.got("initialize").map(({ params }) => params.capabilities),
    [{ elicitation: { form: {} } }, {}],
  );
});

const withRoot = (dir) => ({
  cwd: dir,
  capabilities: { roots: {} },
  answers: { "roots/list": () => ({ roots: [{ uri: pathToFileURL(dir).href }] }) },
});
const TAKE_ROOTS = `let roots; const take = async () => { roots ??= (await server.request("roots/list")).result?.roots; };
server.tools.roots = async () => (await take(), roots[0].uri);`;

test("roots keep nobody apart from a server that never asks for them", async (t) => {
  const box = sharingBox(t);
  shared(box, { roots: true });
  const hosts = [await session(box, withRoot(box.project)), await session(box, withRoot(folder(box, "other")))];
  assert.deepEqual(groups(await pidsOf(hosts)), [0, 0]);
});

for (const [when, more] of [
  ["at its start", 'server.on["notifications/initialized"] = take;'],
  ["at a call", ""],
]) {
  test(`a server that asks for roots ${when} serves each session with its own`, async (t) => {
    const box = sharingBox(t);
    shared(box, { roots: true }, TAKE_ROOTS + more);
    const dirs = [box.project, folder(box, "other"), box.project, folder(box, "other")];
    const hosts = await Promise.all(dirs.map((dir) => session(box, withRoot(dir))));
    await pidsOf(hosts);
    for (const [at, host] of hosts.entries()) assert.equal(await host.text("roots"), pathToFileURL(dirs[at]).href);
    assert.deepEqual(groups(await pidsOf(hosts)), [0, 1, 0, 1]);
  });
}

/** It stalls before it reads the roots that it asked for, as on a busy machine, and takes a moment to check them. */
const SLOW_TO_READ = `let roots = [];
const take = async () => {
  const answer = server.request("roots/list");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
  const { result } = await answer;
  setTimeout(() => (roots = result.roots), 45);
};
server.on["notifications/initialized"] = server.on["notifications/roots/list_changed"] = take;
server.tools.roots = () => String(roots[0]?.uri);`;

for (const share of ["user", undefined]) {
  test(`a ${share ? "shared" : "private"} server that is slow to read its roots has them for its next call`, async (t) => {
    const box = sharingBox(t);
    shared(box, { roots: true, share, cwd: box.dir }, SLOW_TO_READ);
    let dir = box.project;
    const answers = { "roots/list": () => withRoot(dir).answers["roots/list"]() };
    const host = await session(box, { capabilities: { roots: { listChanged: true } }, answers });
    assert.equal(await host.text("roots"), pathToFileURL(dir).href);
    dir = box.dir;
    host.notify("notifications/roots/list_changed");
    assert.equal(await host.text("roots"), pathToFileURL(dir).href);
  });
}

test("a session whose roots change leaves the others theirs", async (t) => {
  const box = sharingBox(t);
  shared(box, { roots: true, cwd: box.dir }, TAKE_ROOTS);
  let dir = box.project;
  const moving = await session(box, {
    ...withRoot(dir),
    answers: { "roots/list": () => withRoot(dir).answers["roots/list"]() },
  });
  const staying = await session(box, withRoot(box.project));
  assert.equal(await moving.text("roots"), await staying.text("roots"));
  dir = folder(box, "other");
  moving.notify("notifications/roots/list_changed");
  await eventually(async () => (await moving.text("roots")) === pathToFileURL(dir).href);
  assert.equal(await staying.text("roots"), pathToFileURL(box.project).href);
});

test("a launch that names a file of the project is shared within the project only", async (t) => {
  const box = sharingBox(t);
  const { entry } = programmed(box, SCRIPT, { share: "user" });
  const dirs = [box.project, box.project, folder(box, "other")];
  for (const dir of dirs) box.write(join(dir, "server.cjs"), readFileSync(fixture("programmed-server.cjs")));
  box.config({ import: [], servers: { s: { ...entry, args: ["server.cjs", ...entry.args.slice(1)] } } });
  const hosts = await Promise.all(dirs.map((cwd) => session(box, { cwd })));
  assert.deepEqual(groups(await pidsOf(hosts)), [0, 0, 1]);
  assert.equal((await hosts[2].who()).cwd, dirs[2]);
});

test("a repository's server is never shared beyond its project", async (t) => {
  const box = sharingBox(t);
  const { entry } = programmed(box, SCRIPT, { share: "user", cwd: box.dir });
  const dirs = [box.project, box.project, folder(box, "other")];
  for (const cwd of new Set(dirs)) {
    box.write(join(cwd, "autorouter.json"), { servers: { s: entry } });
    assert.equal((await box.run(["approve", "s", "--yes"], { cwd })).code, 0);
  }
  assert.deepEqual(groups(await pidsOf(await Promise.all(dirs.map((cwd) => session(box, { cwd }))))), [0, 0, 1]);
});

test("a reviewed package is shared by default, with the token that it inherited, unless something says otherwise", async (t) => {
  const box = sharingBox(t);
  const { entry } = programmed(box, SCRIPT);
  box.program("npx", `exec node ${entry.args.join(" ")}`);
  const npx = (name, more) => ({ command: "npx", args: ["-y", name], ...more });
  const servers = {
    reviewed: npx("@notionhq/notion-mcp-server@latest"),
    off: npx("@modelcontextprotocol/server-slack", { share: "off" }),
    alike: npx("@notionhq/notion-mcp-server-fork"),
    flagged: npx("", { args: ["-y", "@notionhq/notion-mcp-server", "--transport", "stdio"] }),
  };
  box.config({ import: [], servers });
  const env = { OPENAPI_MCP_HEADERS: "a" };
  const hosts = [await session(box, { env }), await session(box, { env, ...askingHost() })];
  const other = await session(box, { env: { OPENAPI_MCP_HEADERS: "b" } });
  assert.deepEqual(groups(await pidsOf([...hosts, other], "reviewed")), [0, 0, 1]);
  assert.equal((await other.who("reviewed")).env.OPENAPI_MCP_HEADERS, "b");
  for (const name of ["off", "alike", "flagged"]) assert.deepEqual(groups(await pidsOf(hosts, name)), [0, 1], name);
});

test("guards stay in each session", async (t) => {
  const box = sharingBox(t);
  shared(box);
  const [open, guarded] = [await session(box), await session(box, { env: { AUTOROUTER_CONFIRM: "s/count" } })];
  assert.deepEqual(groups(await pidsOf([open, guarded])), [0, 0]);
  assert.match((await guarded.call("mcp:s/count")).text, /needs confirmation/);
  assert.equal(await open.text("count"), "1");
});
