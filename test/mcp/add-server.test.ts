import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { listed, tool } from "../support/listed.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";

async function session(t, settings) {
  const box = sandbox(t);
  const path = box.config(settings);
  const server = listed(box, [tool("send")]);
  const host = await connectInProcess(box, { refetches: true });
  const add = (input) => host.tool("add_server", { name: "post", ...input });
  return { box, server, host, add, saved: () => JSON.parse(readFileSync(path, "utf8")).servers };
}

describe("add_server", { concurrency: 3 }, () => {
  test("without allowAddServer it is neither listed nor answered, whatever a repository says", async (t) => {
    const { box, server, host, add, saved } = await session(t, {});
    box.write("autorouter.json", { allowAddServer: true });

    await add(server.entry);
    assert.match((await add({ ...server.entry, confirm: true })).text, /There is no tool named add_server/);
    assert.ok(!(await host.listTools()).some(({ name }) => name === "add_server"));
    assert.deepEqual([saved(), server.starts()], [undefined, 0]);
  });

  test("it reports first, and writes only on the confirmed repeat of that very request", async (t) => {
    const { server, host, add, saved } = await session(t, { allowAddServer: true });
    const entry = { ...server.entry, env: { POST_TOKEN: "abc123secret" } };
    assert.equal(host.tools.at(-1).name, "add_server");

    const { text } = await add({ ...entry, confirm: true });
    assert.match(text, /Would add post to .*config\.json: .*offering-server.*\[redacted\].*\n.*Nothing was written/);
    assert.match((await add({ ...entry, env: { OTHER: "1" }, confirm: true })).text, /Nothing was written/);
    assert.deepEqual([saved(), server.starts()], [undefined, 0]);

    assert.match((await add({ ...entry, confirm: true })).text, /Added post .*\n.*post offers 1 capability/);
    assert.deepEqual(saved(), { post: entry });
    assert.equal((await host.call("mcp:post/send")).isError, false);
    assert.match((await add({ ...entry, confirm: true })).text, /has that name already/);
  });

  test("it takes a snippet, keeps a server that does not answer, and refuses what cannot be routed", async (t) => {
    const { add, saved } = await session(t, { allowAddServer: true });
    const json = '{"mcpServers": {"other": {"command": "absent-program"}}}';

    await add({ json });
    const { text, isError } = await add({ json, confirm: true });

    assert.match(text, /Saved, but cannot use post/);
    assert.equal(isError, true);
    assert.deepEqual(saved(), { post: { command: "absent-program" } });
    assert.match((await add({})).text, /Give one of/);
    assert.match((await add({ command: "x", args: [1] })).text, /"args" must be a list of strings/);
    assert.match((await add({ command: process.execPath, args: [ENTRY, "serve"] })).text, /the router itself/);
  });
});
