import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Claim, Claims } from "../../engine/catalog/claims.ts";
import { pinsPath } from "../../engine/catalog/pin-store.ts";
import { Runtime } from "../../engine/runtime/runtime.ts";
import { Session } from "../../engine/session/session.ts";
import { routerJobs } from "../../workers/router-jobs.ts";
import { data, FILES, ROUTER } from "../adopt/support.ts";
import { manualClock } from "../support/clock.ts";
import { sharingPool } from "../support/command.ts";
import { httpServer } from "../support/http-server.ts";
import { connect, connectInProcess, hitIds } from "../support/mcp-host.ts";
import { listedIds, offering, tool } from "../support/offering.ts";
import { runtimeIn } from "../support/runtime.ts";
import { sandbox, underLimit } from "../support/sandbox.ts";
import { eventually, programmed } from "../support/servers.ts";

const CACHE = "~/.cache/autorouter";
/** Well under the time after which a claim is stale. */
const MAX_STALL_NS = 1e9;
const several = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));
const finds = (host, query, count = 1) => eventually(async () => hitIds(await host.find(query)).length === count);
const names = ({ value }) => value.map(({ name }) => name);

/** A sandbox with the server `s`. Each start of it waits until `open` is called, and then runs `script`. */
function gated(t, script = "", settings = {}) {
  const box = sandbox(t);
  const gate = box.path("~/gate");
  const server = programmed(
    box,
    `server.tools.read = () => "done";
    const greet = server.on.initialize;
    server.on.initialize = async (params) => {
      while (!process.env.UNGATED && !require("fs").existsSync(${JSON.stringify(gate)}))
        await new Promise((resolve) => setTimeout(resolve, 20));
      ${script}
      return greet(params);
    };`,
  );
  box.config({ selector: { mode: "off" }, servers: { s: server.entry }, ...settings });
  return { box, open: () => box.write(gate, ""), starts: () => server.got("start").length };
}

/** A router in a process of its own, which has started the server and is waiting for it. */
async function lister({ box, starts }, options) {
  const host = await connect(box, options);
  const found = host.find("read").catch(() => "");
  await eventually(() => starts() === 1);
  return { host, found };
}

/** A session that has begun to wait for its lists. Its clock stands still, so it waits until they come. */
async function waiter(box, options) {
  const clock = manualClock();
  const session = new Session(runtimeIn(box, { clock, ...options }));
  const listed = session.list();
  await once(session.events, "indexing");
  return { session, listed, clock };
}

function folder(box, name) {
  mkdirSync(box.path(`~/${name}`));
  return box.path(`~/${name}`);
}

const LATE_TOOL = `server.greeting = { capabilities: { tools: { listChanged: true } } };
  const list = server.on["tools/list"];
  let timer;
  server.on["tools/list"] = () => {
    timer ??= setTimeout(() => ((server.tools.late = () => "here"), server.announce()), 400);
    return list();
  };`;

describe("sessions that start together", { concurrency: 3 }, () => {
  test("list each server once between them, whatever they ask first, and leave no claim", async (t) => {
    const { box, open, starts } = gated(t);
    const hosts = await several(4, (at) =>
      connect(box, { env: { CLAUDE_CODE_SESSION_ID: `${at}`, OTHER: `${at % 2}` } }),
    );
    const described = hosts[0].tool("describe_capability", { id: "mcp:s/read" });
    const found = hosts.slice(1).map((host) => finds(host, "read"));
    const command = box.launch(["describe", "mcp:s/read"]);
    await eventually(() => starts() > 0);
    open();
    await Promise.all(found);
    assert.deepEqual([(await described).isError, (await command).code, starts()], [undefined, 0, 1]);
    await Promise.all(hosts.map((host) => host.close()));
    assert.deepEqual(readdirSync(box.path(`${CACHE}/claims`)), []);
  });

  test("each hear of standing tools, late ones too, without a search", async (t) => {
    const { box, open, starts } = gated(t, LATE_TOOL, { expose: "all" });
    const hosts = await several(3, () => connect(box, { refetches: true }));
    await eventually(() => starts() > 0);
    open();
    await eventually(() => hosts.every(({ tools }) => tools.some(({ name }) => name.endsWith("late"))));
    assert.equal(starts(), 1);
  });

  test("keep to one bound on launches", async (t) => {
    let [open, most, all] = [0, 0, 0];
    const web = await httpServer(t, {
      async intercept(_request, _response, body) {
        if (body?.method !== "initialize") return;
        [most, all] = [Math.max(most, ++open), all + 1];
        await new Promise((resolve) => setTimeout(resolve, 150));
        open--;
      },
    });
    const entries = Array.from({ length: 14 }, (_, n) => [`s${n}`, { url: `${web.url}?n=${n}` }]);
    const isBounded = () => all === 14 && most <= 6;
    const delays = monitorEventLoopDelay();
    t.after(() => delays.disable());
    delays.enable();
    // A busy machine can hold this process up until its claims are stale, and the work is then rightly done twice.
    await eventually(async () => {
      const box = sandbox(t);
      box.config({ servers: Object.fromEntries(entries) });
      [most, all] = [0, 0];
      delays.reset();
      for (const { listed } of await several(3, () => waiter(box))) assert.deepEqual((await listed).uncovered, []);
      return isBounded() || delays.max < MAX_STALL_NS;
    });
    assert.ok(isBounded(), `${all} launches, ${most} at once`);
  });

  test("build one index between them", async (t) => {
    const box = sandbox(t);
    box.write("~/.claude/skills/notes/SKILL.md", "---\ndescription: Take notes\n---\nTake them.");
    const jobs = routerJobs(sharingPool());
    const buildSnapshot = t.mock.fn(jobs.buildSnapshot);
    const lists = await several(4, () => {
      const runtime = new Runtime({ machine: box.machine, jobs: { ...jobs, buildSnapshot }, isLongLived: true });
      return new Session(runtime).list().finally(() => runtime.close());
    });
    assert.deepEqual([lists.flatMap(names), buildSnapshot.mock.callCount()], [Array(4).fill("notes"), 1]);
  });

  test("check a new server for adoption in one of them", async (t) => {
    const box = sandbox(t);
    const server = offering(box, ["read"]);
    box.config({ selector: { mode: "off" } });
    box.write(FILES.claude, { mcpServers: { autorouter: ROUTER, db: server.entry } });
    const hosts = await several(4, () => connect(box));
    await eventually(() => hosts.some((host) => host.stderr().includes("Adopted db")));
    await Promise.all(hosts.map((host) => finds(host, "read")));
    assert.deepEqual([Object.keys(data(box, FILES.claude).mcpServers), server.starts()], [["autorouter"], 1]);
  });
});

describe("a session that waits for another's listing", { concurrency: 3 }, () => {
  test("says that it is indexing, and then pins the tools and tells of the list", async (t) => {
    const world = gated(t);
    const { box, open, starts } = world;
    await lister(world, { env: { AUTOROUTER_PIN_TOOLS: "off" } });
    const { session, listed, clock } = await waiter(box);
    await clock.advance(4000);
    assert.equal((await listed).uncovered[0].state, "indexing");
    open();
    await once(session.events, "listed");
    assert.deepEqual([names(await session.list()), starts()], [["read"], 1]);
    const pins = pinsPath(box.machine, session.workspace.servers.get("s"));
    assert.match(await eventually(() => existsSync(pins) && readFileSync(pins, "utf8")), /"read"/);
  });

  test("takes its failure, if only the terminal and the session's id differ", async (t) => {
    const world = gated(t, `console.error("no database"); process.exit(1);`);
    await lister(world, { env: { TMUX_PANE: "%1", CLAUDE_CODE_SESSION_ID: "1" } });
    const { session, listed } = await waiter(world.box, { env: { TMUX_PANE: "%2" } });
    const described = assert.rejects(session.describe("mcp:s/read"), /no database/);
    world.open();
    const [{ state, message }] = (await listed).uncovered;
    await described;
    assert.deepEqual([state, message.includes("no database"), world.starts()], ["failed", true, 1]);
  });

  test("does not take a failure under other variables, and its like still share one listing", async (t) => {
    const world = gated(t, `if (process.env.TOKEN !== "good") process.exit(1);`);
    await lister(world, { env: { TOKEN: "bad" } });
    const waiters = await several(3, () => waiter(world.box, { env: { TOKEN: "good" } }));
    world.open();
    for (const { listed } of waiters) assert.deepEqual(names(await listed), ["read"]);
    assert.equal(world.starts(), 2);
  });

  test("does not wait out a server that hangs only under other variables", async (t) => {
    const world = gated(t);
    const { host } = await lister(world);
    const { listed } = await waiter(world.box, { env: { UNGATED: "1" } });
    assert.deepEqual([names(await listed), world.starts()], [["read"], 2]);
    assert.ok(!readdirSync(world.box.path(`${CACHE}/servers-2`)).some((name) => name.endsWith(".failure")));
    await finds(host, "read");
  });

  for (const [ending, end] of Object.entries({
    "is killed": (host) => host.child.kill("SIGKILL"),
    "is suspended": (host) => host.child.kill("SIGSTOP"),
    exits: (host) => host.close(),
  })) {
    test(`takes over, and only one of them, when the other ${ending}`, async (t) => {
      const world = gated(t);
      const { host } = await lister(world);
      world.box.defer(() => host.child.kill("SIGCONT"));
      const waiters = await several(3, () => waiter(world.box));
      await end(host);
      await eventually(() => world.starts() === 2);
      world.open();
      for (const { listed } of waiters) assert.deepEqual(names(await listed), ["read"]);
      assert.equal(world.starts(), 2);
    });
  }

  test("does not start the server if it ends just after the other", async (t) => {
    const world = gated(t);
    const { host } = await lister(world);
    const runtime = runtimeIn(world.box, { clock: manualClock() });
    const session = new Session(runtime);
    session.list().catch(() => {});
    await once(session.events, "indexing");
    const claims = () => readdirSync(world.box.path(`${CACHE}/claims`));
    await sleep(200);
    const closed = host.close();
    await eventually(() => claims().some((name) => name.endsWith(".1")));
    await sleep(400);
    await Promise.all([runtime.close(), closed]);
    assert.equal(world.starts(), 1);
  });

  test("gets the late tools, though the other is killed after the first list", async (t) => {
    const world = gated(t, LATE_TOOL, { pinTools: "off" });
    const { host } = await lister(world);
    const { session } = await waiter(world.box);
    world.open();
    await once(session.events, "listed");
    host.child.kill("SIGKILL");
    await eventually(async () => names(await session.list()).includes("late"));
    assert.ok(world.starts() <= 2);
  });

  test("as a command, has the late tools too", async (t) => {
    const world = gated(t, LATE_TOOL);
    await lister(world);
    const { listed } = await waiter(world.box, { isLongLived: false });
    world.open();
    assert.deepEqual([names(await listed), world.starts()], [["late", "read"], 1]);
  });

  test("as a command that gives up, does not note the server as slow", async (t) => {
    const world = gated(t);
    await lister(world);
    const runtime = runtimeIn(world.box, { isLongLived: false });
    const session = new Session(runtime);
    assert.equal((await session.list()).uncovered[0].state, "indexing");
    await runtime.close();
    assert.deepEqual(
      [runtime.lists.failureOf({ key: session.workspace.servers.get("s").key }), world.starts()],
      [undefined, 1],
    );
  });

  test("starts the server itself for a call", async (t) => {
    const world = gated(t);
    await lister(world);
    const host = await connectInProcess(world.box);
    const described = host.tool("describe_capability", { id: "mcp:s/read" });
    const called = host.call("mcp:s/read");
    await eventually(() => world.starts() === 2);
    world.open();
    assert.deepEqual([(await called).text.includes("done"), (await described).isError], [true, undefined]);
  });

  test("lists the server itself when it is asked for a fresh list, as do reindex and doctor", async (t) => {
    const world = gated(t);
    await lister(world);
    const { session } = await waiter(world.box);
    const fresh = [session.reindex(), world.box.run(["reindex"]), world.box.run(["doctor"])];
    await eventually(() => world.starts() === 4);
    world.open();
    const [{ failures }, { code }] = await Promise.all(fresh);
    assert.deepEqual([failures.size, code], [0, 0]);
  });

  test("lists the server itself if the other could not store its list", async (t) => {
    const box = underLimit(sandbox(t), "-f 16");
    const tools = Array.from({ length: 200 }, (_, at) => tool(`read_${at}`, `Reads shelf ${at}. `.repeat(10)));
    const server = offering(box, tools, { holdHandshake: true });
    box.config({ selector: { mode: "off" }, pinTools: "off", servers: { s: server.entry } });
    const hosts = await several(3, () => connect(box));
    const found = hosts.map((host) => eventually(async () => hitIds(await host.find("read_77")).length > 0));
    await eventually(() => server.starts() > 0);
    server.offer(tools);
    await Promise.all(found);
    assert.equal(server.starts(), 3);
  });

  test("lists the server itself if the cache takes no claim", async (t) => {
    const { box, open, starts } = gated(t);
    box.write(`${CACHE}/claims`, "");
    const waiters = await several(2, () => waiter(box));
    await eventually(() => starts() === 2);
    open();
    for (const { listed } of waiters) assert.deepEqual(names(await listed), ["read"]);
  });
});

test("a remembered failure keeps only sessions with the same variables from trying", async (t) => {
  const box = sandbox(t);
  const server = offering(box, [], { exit: "no key" });
  box.config({ servers: { s: server.entry } });
  for (const KEY of ["a", "b", "a", "b"]) assert.deepEqual(await listedIds(box, [], { env: { KEY } }), []);
  server.offer(["read"]);
  assert.deepEqual([await listedIds(box, [], { env: { KEY: "c" } }), server.starts()], [["mcp:s/read"], 3]);
});

describe("sessions that start together in different projects", { concurrency: 3 }, () => {
  async function inProjects(t, script) {
    const world = gated(t, script);
    const waiters = await several(5, (at) => waiter(world.box, { cwd: folder(world.box, `p${at}`) }));
    await eventually(() => world.starts() === 2);
    world.open();
    return { ...world, waiters, lists: await Promise.all(waiters.map(({ listed }) => listed)) };
  }

  test("use the list on which two of them agree, with its late tools", async (t) => {
    const { waiters, starts } = await inProjects(t, LATE_TOOL);
    const hasAll = ({ session }) => [...session.cached().values()].flat().length === 2;
    await eventually(() => waiters.every(hasAll));
    assert.equal(starts(), 2);
  });

  test("each list a server whose tools depend on the folder", async (t) => {
    const script = `server.tools = { [require("path").basename(process.cwd())]: () => "" };`;
    const { waiters, lists, starts } = await inProjects(t, script);
    const own = waiters.map(({ session }) => [basename(session.workspace.project.dir)]);
    assert.deepEqual([lists.map(names), starts()], [own, 5]);
  });

  test("do not take another folder's failure", async (t) => {
    const { lists, starts } = await inProjects(t, `console.error("not in " + process.cwd()); process.exit(1);`);
    const blamed = lists.map(({ uncovered }) => /not in \S+\/(p\d)/.exec(uncovered[0].message)[1]);
    assert.deepEqual([blamed, starts()], [["p0", "p1", "p2", "p3", "p4"], 5]);
  });
});

test("a claim has one owner, passes to one other when it is abandoned, and survives a deleted cache", (t) => {
  const box = sandbox(t);
  const claims = new Claims(box.path(CACHE));
  const first = claims.take("work", "first");
  assert.deepEqual([first.isTakenOver, claims.take("work"), claims.labelOf("work")], [false, "held", "first"]);
  first.abandon();
  const second = claims.take("work", "second");
  first.release();
  assert.deepEqual([second.isTakenOver, claims.take("work"), claims.labelOf("work")], [true, "held", "second"]);
  second.release();
  assert.deepEqual(readdirSync(box.path(`${CACHE}/claims`)), []);
  const third = claims.take("work");
  rmSync(box.path(CACHE), { recursive: true });
  third.release();
  assert.ok(third instanceof Claim && !existsSync(box.path(CACHE)));
});
