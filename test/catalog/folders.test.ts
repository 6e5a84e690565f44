import assert from "node:assert/strict";
import { mkdirSync, readdirSync } from "node:fs";
import { basename } from "node:path";
import { describe, test } from "node:test";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { inSession, reindex } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";

/** A sandbox with one server, `tasks`. What it offers is set before each visit, as if it depended on the folder. */
function withServer(t, entry = () => ({})) {
  const box = sandbox(t);
  const server = offering(box, ["build"]);
  box.config({ selector: { mode: "off" }, servers: { tasks: { ...server.entry, ...entry(box) } } });
  const at = (name) => {
    mkdirSync(box.path(`~/${name}`), { recursive: true });
    return { cwd: box.path(`~/${name}`) };
  };
  const visit = async (name, tools, manner) => {
    if (tools) server.offer(tools, manner);
    return (await inSession(box, (session) => session.list(), at(name))).value.map((tool) => tool.name);
  };
  return { box, server, at, visit, startedIn: () => server.events("start").map(({ cwd }) => basename(cwd)) };
}

describe("a server's list in several folders", { concurrency: 2 }, () => {
  test("each folder has the list that the server gave there, and a failure stays in its folder", async (t) => {
    const { visit, startedIn } = withServer(t);
    assert.deepEqual(await visit("empty", [], { exit: "no tasks here" }), []);
    assert.deepEqual(await visit("shop", ["deploy"]), ["deploy"]);
    assert.deepEqual(await visit("docs", ["publish"]), ["publish"]);
    assert.deepEqual([await visit("shop"), await visit("empty")], [["deploy"], []]);
    assert.deepEqual(startedIn(), ["empty", "shop", "docs"]);
  });

  test("once two folders agree, a new one starts nothing and builds no index of its own", async (t) => {
    const { box, visit, startedIn } = withServer(t);
    for (const folder of ["a", "b", "c", "d"]) assert.deepEqual(await visit(folder), ["build"]);
    assert.deepEqual(startedIn(), ["a", "b"]);
    assert.equal(readdirSync(box.path("~/.cache/autorouter/catalogs")).length, 1);
  });

  test("a reused list gives way at the server's next connection, and is not reused once a folder differs", async (t) => {
    const { box, server, at, visit, startedIn } = withServer(t);
    for (const folder of ["a", "b"]) await visit(folder);
    server.offer(["build", "deploy"]);
    const host = await connectInProcess(box, at("c"));
    assert.deepEqual(hitIds(await host.find("deploy")), []);
    assert.ok(!(await host.call("mcp:tasks/build")).isError);
    await eventually(async () => hitIds(await host.find("deploy")).includes("mcp:tasks/deploy"));
    assert.deepEqual([await visit("a"), await visit("d", ["lint"])], [["build"], ["lint"]]);
    assert.deepEqual(startedIn(), ["a", "b", "c", "d"]);
  });

  test("a tool that a reused list lacks can still be called", async (t) => {
    const { box, server, at, visit } = withServer(t);
    for (const folder of ["a", "b"]) await visit(folder);
    server.offer(["deploy"]);
    const host = await connectInProcess(box, at("c"));
    assert.ok(!(await host.call("mcp:tasks/deploy")).isError);
    assert.deepEqual(await visit("c"), ["deploy"]);
  });

  test("a folder where the server has failed does not get the list of the others", async (t) => {
    const { box, server, at, visit } = withServer(t);
    for (const folder of ["a", "b"]) await visit(folder);
    server.offer([], { exit: "no tasks here" });
    const { value, uncovered } = await reindex(box, at("c"));
    assert.deepEqual([value, uncovered.map(({ state }) => state)], [[], ["failed"]]);
  });

  test("after an upgrade of the server, folders that are never opened again do not prevent reuse", async (t) => {
    const { box, server, at, visit, startedIn } = withServer(t);
    for (const folder of ["a", "abandoned"]) await visit(folder);
    server.offer(["build", "test"]);
    await reindex(box, at("a"));
    for (const folder of ["b", "c"]) assert.deepEqual(await visit(folder), ["build", "test"]);
    assert.deepEqual(startedIn(), ["a", "abandoned", "a", "b"]);
  });

  test("a server with a folder of its own is listed once for all projects", async (t) => {
    const { visit, startedIn } = withServer(t, (box) => ({ cwd: box.home }));
    for (const folder of ["a", "b"]) assert.deepEqual(await visit(folder), ["build"]);
    assert.deepEqual(startedIn(), ["home"]);
  });
});

test("an entry that never signs in is another server than the same address with a login", (t) => {
  const box = sandbox(t);
  const keyOf = (entry) => {
    box.config({ servers: { web: { url: "https://web.example/mcp", ...entry } } });
    return resolveWorkspace(box.machine, box.project).servers.get("web").key;
  };
  assert.notEqual(keyOf({ oauth: false }), keyOf({}));
  assert.equal(keyOf({ toolTimeoutSec: 5 }), keyOf({}));
});
