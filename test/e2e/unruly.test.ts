import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, test } from "node:test";
import { family, readProcessTable } from "../../engine/processes/process-table.ts";
import { connect, connectInProcess } from "../support/mcp-host.ts";
import { namedIn } from "../support/results.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { eventually, isAlive, scripted, unruly } from "../support/servers.ts";

const ELICITING = {
  name: "claude-code",
  capabilities: { elicitation: {} },
  answers: { "elicitation/create": ({ message }) => ({ action: "accept", content: { name: message } }) },
};

/** The router before the unruly server in `mode`, as `bad`, and a good one. */
async function routerWith(t, mode, start = connect) {
  const box = builtSandbox(t);
  const bad = unruly(box, mode, "--delay", "300", "--ttl", "240");
  box.config({
    spillOverrides: { "bad.big": 500 },
    servers: { bad: { ...bad.entry, startupTimeoutSec: 100 }, good: scripted(box) },
  });
  const host = await start(box, ELICITING);
  const call = (tool, args) => host.call(`mcp:bad/${tool}`, args);
  const assertGoodAnswers = async () =>
    assert.match((await host.call("mcp:good/request")).text, /^\[good\/request\]\n\{/);
  return { host, bad, call, assertGoodAnswers };
}

describe("the unruly server beside a good one", { concurrency: 3 }, () => {
  // Modes that do not hide each other share a process. `UNRULY_APART=1` runs each alone.
  const together = [
    "ok",
    "junk,junk-glued,cursor-loop,bad-tools",
    "split,paged,odd-schemas",
    "stderr-flood,slow-init,many",
    "cursor-fresh,stubborn",
  ];
  for (const mode of process.env.UNRULY_APART ? together.join().split(",") : together) {
    test(`every tool gives the right answer or a clear error in mode ${mode}`, async (t) => {
      const { host, bad, call, assertGoodAnswers } = await routerWith(
        t,
        mode,
        mode.includes("junk") ? connect : connectInProcess,
      );
      const text = async (tool, args) => (await call(tool, args)).content.at(-1).text;
      const hung = call("hang");
      await assertGoodAnswers();

      assert.equal((await call("echo", { text: "héllo 😀" })).text, "[bad/echo]\nhéllo 😀");
      assert.equal(await text("sleep", { ms: 10 }), "slept 10");
      assert.equal(await text("twice"), "first");
      assert.equal(await text("progress", { steps: 1 }), '{"gotProgressToken":true}');
      assert.equal(JSON.parse(await text("elicit")).content.name, "[bad] Your name?");
      assert.deepEqual(JSON.parse(await text("client_info")).capabilities, { elicitation: {} });
      for (const [tool, message] of [
        ["tool_error", /^the tool failed$/],
        ["rpc_error", /error -32000: quota exceeded \{"retryAfter":7\}/],
      ]) {
        const { isError, content } = await call(tool);
        assert.deepEqual([isError, content[0].text], [true, `[bad/${tool}]`]);
        assert.match(content[1].text, message);
      }
      const { path } = namedIn(await text("big", { mb: 0.002, shape: "rows" }));
      assert.equal(JSON.parse(readFileSync(path, "utf8").split("\n")[20]).id, "cus_20");
      await call("grow");
      await eventually(async () => !(await call("grown")).isError);
      assert.equal(JSON.parse(await text("counter")).n, 1);

      for (const { isError, text } of await Promise.all([call("crash"), hung])) {
        assert.ok(isError);
        assert.match(text, /bad exited with code 3\..*panic: unruly crashed on purpose.*Log: /);
      }
      await assertGoodAnswers();
      assert.match((await call("counter")).text, /^\[bad\/counter\]\n\[autorouter\] bad was restarted.*\n.*"n":1/);

      const sent = bad.received("tools/call").map(({ params }) => params.name);
      assert.deepEqual(
        sent.filter((name, at) => sent.indexOf(name) !== at),
        ["counter"],
      );
      assert.ok(host.lines.every((line) => JSON.parse(line).jsonrpc === "2.0"));
    });
  }

  test("a server that hangs in its handshake or its list times out, and does not hold up the good one", async (t) => {
    const box = builtSandbox(t);
    const modes = { "hang-init": /did not start in 1 s/, "hang-list": /did not .* in 1 s/ };
    const stuck = Object.keys(modes).map((mode) => unruly(box, mode));
    const entries = Object.keys(modes).flatMap((mode, at) => [
      [mode, { ...unruly(box, mode).entry, startupTimeoutSec: 1 }],
      [`stuck${at}`, { ...stuck[at].entry, startupTimeoutSec: 100 }],
    ]);
    box.config({ servers: { ...Object.fromEntries(entries), good: scripted(box) } });
    const host = await connect(box);
    for (const id of ["stuck0", "stuck1"])
      host.send({ id, method: "tools/call", params: { name: "call_capability", arguments: { id: `mcp:${id}/echo` } } });
    await Promise.all(
      Object.entries(modes).map(async ([mode, message]) =>
        assert.match((await host.call(`mcp:${mode}/echo`)).text, message),
      ),
    );
    await eventually(() => stuck.every((server) => server.received("initialize").length > 0));
    assert.match((await host.call("mcp:good/request")).text, /^\[good\/request\]\n\{/);
    assert.ok(!host.lines.some((line) => line.includes("stuck")));
    assert.equal(await host.close(), 0);
    await eventually(() => !stuck.flatMap((server) => server.pids()).some(isAlive));
  });

  test("mode exit-init gives the server's own reason", async (t) => {
    const { call, assertGoodAnswers } = await routerWith(t, "exit-init", connectInProcess);
    assert.match((await call("echo")).text, /^\[bad\/echo\]\n.*exited with code 1.*UNRULY_API_KEY is not set/);
    await assertGoodAnswers();
  });

  for (const ending of ["end of input", "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"]) {
    test(`no process outlives the router after ${ending}`, async (t) => {
      const { host, bad, call } = await routerWith(t, "stubborn");
      const escaped = Number((await host.call("mcp:good/launch", { detached: true })).content[1].text);
      const { path } = namedIn((await call("big", { mb: 0.1 })).text);
      const pids = family(await readProcessTable(process.platform), host.child.pid, new Set()).map(({ pid }) => pid);
      assert.ok([escaped, ...bad.pids()].every((pid) => pids.includes(pid)));

      const exited = once(host.child, "close");
      if (ending === "end of input") host.child.stdin.end();
      else host.child.kill(ending);
      await exited;
      await eventually(() => !pids.some(isAlive));
      assert.equal(existsSync(dirname(path)), ending === "SIGKILL");
    });
  }
});
