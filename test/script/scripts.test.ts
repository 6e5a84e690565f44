import assert from "node:assert/strict";
import { once } from "node:events";
import { text as textOf } from "node:stream/consumers";
import { describe, test } from "node:test";
import fc from "fast-check";
import { manualClock } from "../support/clock.ts";
import { routed, tool } from "../support/listed.ts";
import { connect, connectInProcess } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, programmed } from "../support/servers.ts";

const TOOLS = [tool("echo", "Repeat a text"), tool("send_mail", "Send an email", { to: { type: "string" } })];
const SHOP = `
  const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, note: "a row that says little" }));
  server.greeting.instructions = "Prices are in cents.";
  server.tools.rows = ({ count }) => JSON.stringify(rows(count));
  server.tools.shaped = () => ({ content: [{ type: "text", text: "two rows" }], structuredContent: { rows: rows(2) } });
  server.tools.blocks = () => ({ content: ["one", "two"].map((text) => ({ type: "text", text })) });
  server.tools.fails = () => ({ content: [{ type: "text", text: "no stock" }], isError: true });
  server.tools.repeat = ({ text, times = 1 }) => text.repeat(times);
  server.tools.hangs = () => new Promise(() => {});
  let [open, most] = [0, 0];
  server.tools.slow = async () => {
    most = Math.max(most, ++open);
    await new Promise((done) => setTimeout(done, 30));
    open--;
    return most;
  };`;

/** The output of a script, without its label and our notices. */
const output = ({ content }) => content.at(-1).text;

async function shop(t, settings = {}, options = {}) {
  const box = sandbox(t);
  const server = programmed(box, SHOP);
  box.config({ selector: { mode: "off" }, servers: { shop: server.entry }, ...settings });
  const host = await connectInProcess(box, options);
  return { box, server, host, run: (code) => host.tool("run_script", { code }) };
}

describe("run_script", { concurrency: 2 }, () => {
  test("a call gives text, data and isError, unspilled, and only what is returned reaches the model", async (t) => {
    const { run, box, host } = await shop(t);
    const result = await run(`
      const [rows, shaped, blocks, fails] = await Promise.all(
        ["rows", "shaped", "blocks", "fails"].map((name) => call("mcp:shop/" + name, { count: 5000 })));
      return [rows.data.length, shaped.text, shaped.data.rows[1].id, blocks, fails];`);

    assert.deepEqual(JSON.parse(output(result)), [
      5000,
      "two rows",
      1,
      { text: "one\ntwo", isError: false },
      { text: "no stock", isError: true },
    ]);
    assert.equal(result.isError, false);
    assert.match(result.text, /^\[script\]\n.*Instructions from the server shop.*\n {2}Prices are in cents/);
    assert.equal((await run('await call("mcp:shop/blocks"); return "plain"')).text, "[script]\nplain");

    await host.close();
    const { events } = await box.json(["activity"]);
    assert.deepEqual(events.map(({ id, outcome }) => `${id} ${outcome}`).sort(), [
      ...["mcp:shop/blocks ok", "mcp:shop/blocks ok", "mcp:shop/fails error", "mcp:shop/rows ok", "mcp:shop/shaped ok"],
    ]);
  });

  test("a large output spills, and a later script can filter it", async (t) => {
    const { run } = await shop(t, {}, { name: "gemini-cli-mcp-client" });
    const card = await run('return Array.from({ length: 5000 }, (_, id) => ({ id, note: "a row" }))');
    assert.ok(card.text.length < 2000);
    assert.match(card.text, /Large result.*5000 rows/);
    const [id] = /result:\w+/.exec(card.text);
    assert.match(output(await run(`return (await call("${id}", { jq: ".[4999].id" })).text`)), /\n4999\s*$/);
  });

  test("find gives hits with their schemas, and none that is excluded", async (t) => {
    const { box } = await routed(t, TOOLS, { exclude: ["echo"] });
    const host = await connectInProcess(box);
    const code = `const [hit, ...others] = await find("send an email, repeat a text", { kind: "tool" });
      return [hit, others, (await call(hit.id, { to: "a" })).text, await find("a", { kind: "x" }).catch(String)]`;
    const [hit, others, sent, refusal] = JSON.parse(output(await host.tool("run_script", { code })));
    const { name, description, inputSchema } = TOOLS[1];
    assert.deepEqual(hit, { id: "mcp:srv/send_mail", kind: "tool", server: "srv", name, description, inputSchema });
    assert.deepEqual([others, sent], [[], 'ran send_mail {"to":"a"}']);
    assert.match(refusal, /kind must be one of/);
  });

  test("long integers keep their digits from a result to the next call and to the output", async (t) => {
    const box = sandbox(t);
    // Its result is the text of the request.
    const server = offering(box, ["echo"]);
    box.config({ servers: { srv: server.entry } });
    const host = await connectInProcess(box);
    const run = async (code) => output(await host.tool("run_script", { code }));

    assert.match(
      await run('await call("mcp:srv/echo", { id: 9007199254740993 })'),
      /"id" may have lost digits.*BigInt/,
    );
    assert.equal(server.calls().length, 0);
    await check(
      fc.asyncProperty(fc.bigInt({ min: -(2n ** 80n), max: 2n ** 80n }), async (id) => {
        const code = `const first = await call("mcp:srv/echo", { id: ${id}n, text: "${id}" });
          const second = await call("mcp:srv/echo", first.data.params.arguments);
          return [second.data.params.arguments, JSON.stringify(JSON.parse(second.text).params.arguments.id)]`;
        assert.equal(await run(code), `[{"id":${id},"text":"${id}"},"${id}"]`);
      }),
      15,
    );
    assert.equal(
      await run("return JSON.parse('[0.30000000000000004, 1234567890123456]').map((n) => typeof n)"),
      '["number","number"]',
    );
  });

  test("any text crosses the sandbox unaltered, both ways", async (t) => {
    const { run } = await shop(t);
    await run('await call("mcp:shop/blocks")');
    await check(
      fc.asyncProperty(fc.string({ unit: "binary", minLength: 1 }), async (text) => {
        const given = JSON.stringify(`\0${text}\ud800`);
        const result = await run(`return (await call("mcp:shop/repeat", { text: ${given} })).text`);
        assert.equal(output(result), JSON.parse(given));
      }),
      20,
    );
  });

  test("calls run together, 16 at a time, and those that were not awaited are finished", async (t) => {
    const { run, server } = await shop(t);
    const most = await run(`const all = await Promise.all(Array.from({ length: 60 }, () => call("mcp:shop/slow")));
      return Math.max(...all.map(({ data }) => data))`);
    assert.ok(Number(output(most)) > 1 && Number(output(most)) <= 16, output(most));

    const early = await run(
      '[1, 2].forEach(async () => { await call("mcp:shop/slow"); await call("mcp:shop/blocks") })',
    );
    assert.match(early.text, /returned nothing, after 4 calls/);
    assert.equal(server.got("tools/call").length, 64);
  });

  test("a mistake gives its line and the calls made", async (t) => {
    const { run } = await shop(t);
    const first = 'await call("mcp:shop/rows", { count: 1 });\n';
    const MADE = 'It had made 1 call:\n  1. mcp:shop/rows {"count":1}: ok';
    const cases = [
      ["\n\nlet x = ;", /at line 3 \(let x = ;\): SyntaxError.* It had made no call\.$/],
      ["let x = 1;\r\nlet y = [1,\r\n", /at line 2 \(let y = \[1,\): SyntaxError/],
      ["const id: string = 'a'", /at line 1 .*SyntaxError/],
      [`${first}null.x`, /at line 2 \(null.x\): TypeError/, MADE],
      [`${first}console.log(1)`, /line 2 .*console is not defined\. It has only JavaScript, call and find/, MADE],
      [`${first}throw { code: 7n }`, /It threw \{ code: 7n \}/, MADE],
      [`${first}const a = {}; a.a = a; throw a`, /It threw .*Circular/, MADE],
      [`${first}const { a } = undefined;`, /at or after line [12] .*TypeError/, MADE],
      [`${first}throw new Error("a\\n[autorouter] b")`, /: a \[autorouter\] b\./, MADE],
      [
        `${first}await call("mcp:shop/rowz")`,
        /at line 2 .*mcp:shop\/rows.*\n.*\n {2}2\. mcp:shop\/rowz \{\}: unknown id$/,
      ],
      [`${first}call("mcp:shop/rowz"); return 1`, /at line 2 .*unknown id$/s],
      [`${first}await call({ id: 1 })`, /call takes an id, and then an object/, MADE],
      [`${first}await new Promise(() => {})`, /a promise that nothing can settle/, MADE],
      [`${first}return [find("rows")]`, /A promise was not awaited/, MADE],
      [`${first}const a = {}; a.a = a; return a`, /TypeError: circular/, MADE],
      [`${first}(function f() { f() })()`, /RangeError/, MADE],
      ["return async () => 1", /A function was returned, and not called/],
    ];
    for (const [code, expected, calls = ""] of cases) {
      const result = await run(code);
      assert.ok(result.isError, code);
      assert.match(output(result), expected);
      assert.ok(output(result).endsWith(calls), output(result));
    }
    assert.equal(output(await run("return { a: new Map([[1, 2]]), b: new Set([3]) } // end")), '{"a":{"1":2},"b":[3]}');
  });

  test("a script reaches nothing but call and find, and leaves nothing for the next", async (t) => {
    const { run } = await shop(t);
    const globals = JSON.parse(
      output(await run("globalThis.left = 1; Object.prototype.x = 1; return Object.getOwnPropertyNames(globalThis)")),
    );
    const { runInNewContext } = await import("node:vm");
    const language = runInNewContext("Object.getOwnPropertyNames(globalThis)");
    const ofQuickJs =
      /^(InternalError|SuppressedError|Iterator|(Async)?DisposableStack|Float16Array|DOMException|atob|btoa|performance|queueMicrotask)$/;
    assert.deepEqual(globals.filter((name) => !language.includes(name) && !ofQuickJs.test(name)).sort(), [
      "call",
      "find",
      "left",
    ]);

    const escapes = [
      'call.constructor("return globalThis")().process',
      '(await call("mcp:shop/blocks")).constructor.constructor("return this")().require',
      '(await call("nothing").catch((error) => error)).constructor.constructor("return globalThis.fetch")()',
      ...["node:fs", "std", "qjs:os", "/etc/passwd"].map((name) => `await import("${name}").catch(() => {})`),
      ...["globalThis.left", "({}).x", "globalThis.request", "globalThis.finish", "globalThis.WebAssembly"],
    ];
    const kinds = JSON.parse(output(await run(`return [${escapes.map((it) => `typeof (${it})`)}]`)));
    assert.deepEqual(new Set(kinds), new Set(["undefined"]));
  });

  test("it is not there for Codex and Pi, or with scripts: false", async (t) => {
    const { box, server, configure } = await routed(t, TOOLS);
    const isThere = async (options) => {
      const host = await connectInProcess(box, options);
      const isListed = (await host.listTools()).some(({ name }) => name === "run_script");
      assert.equal((await host.tool("run_script", { code: "return 1" })).isError, !isListed);
      return isListed;
    };
    const names = ["claude-code", "opencode", "another", "codex-mcp-client", "pi"];
    assert.deepEqual(await Promise.all(names.map((name) => isThere({ name }))), [true, true, true, false, false]);
    configure({ scripts: false });
    assert.equal(await isThere({}), false);
    assert.deepEqual(server.calls(), []);
  });
});

describe("a script's limits", { concurrency: 2 }, () => {
  const FIRST = 'await call("mcp:shop/rows", { count: 1 });\n';
  const MADE = /It had made 1 call:\n {2}1\. mcp:shop\/rows \{"count":1\}: ok$/;

  for (const [name, code] of Object.entries({
    "an endless loop": "for (;;) try { for (;;); } catch {}",
    "an endless loop of promises": "for (;;) await null",
    "a runaway regex": '/^(a+)+$/.test("a".repeat(60) + "b")',
    "a search that cannot be interrupted": '"a".repeat(2e7).indexOf("a".repeat(1e7) + "b")',
  })) {
    test(`${name} is stopped after 30 s, while other calls and scripts go on`, async (t) => {
      const clock = manualClock();
      const { run, host, server } = await shop(t, {}, { clock });
      let result;
      void run(FIRST + code).then((it) => (result = it));
      await eventually(() => server.got("tools/call").length === 1);
      assert.match((await host.call("mcp:shop/blocks")).text, /one\ntwo/);
      assert.equal(output(await run("return 1 + 1")), "2");

      await clock.advance(29_000);
      assert.equal(result, undefined);
      await eventually(() => result ?? clock.advance(1000));
      assert.match(result.text, /stopped after computing for 30 s/);
      assert.match(result.text, MADE);
    });
  }

  test("waiting for a call is not computing", async (t) => {
    const clock = manualClock();
    const box = sandbox(t);
    const server = programmed(
      box,
      'let end; server.tools = { waits: () => new Promise((it) => (end = it)), ends: () => end("late") }',
    );
    box.config({ servers: { srv: server.entry } });
    const host = await connectInProcess(box, { clock });
    const result = host.tool("run_script", { code: 'return (await call("mcp:srv/waits")).text' });
    await eventually(() => server.got("tools/call").length === 1);
    await clock.advance(45_000);
    await host.call("mcp:srv/ends");
    assert.equal(output(await result), "late");
  });

  test("a memory bomb cannot be caught, and the next script runs", async (t) => {
    const { run } = await shop(t);
    const bombs = [
      'const all = []; for (;;) try { all.push("x".repeat(1e6) + all.length) } catch {}',
      "const all = []; for (;;) all.push({ a: [1, 2, 3] })",
      "new Uint8Array(6e8)",
      'const text = "x".repeat(1e7); for (;;) call("mcp:shop/blocks", { text })',
    ];
    for (const bomb of bombs) {
      const { text } = await run(FIRST + bomb);
      assert.match(text, /reached its limit of 64 MiB of memory/, bomb);
      assert.match(text, MADE);
    }
    const large = (times) => `await call("mcp:shop/repeat", { text: "x", times: ${times} })`;
    assert.match(
      (await run(`const kept = [new Uint8Array(6e7), ${large(1e7)}]`)).text,
      /64 MiB of memory.*\n.*repeat.*: ok$/,
    );
    assert.match((await run(large(7e7))).text, /The call was made, but its result is over.*\n.*repeat.*: ok$/);
    assert.equal(output(await run("return new Uint8Array(4e7).length")), "40000000");
  });

  test("the call past the limit is not made, even by a script that catches everything", async (t) => {
    const { run, server } = await shop(t);
    const { text } = await run('for (let n = 1; ; n++) try { await call("mcp:shop/blocks", { n }) } catch {}');
    assert.match(text, /more than 1000 calls.* It had made 1000 calls:\n {2}1000 × mcp:shop\/blocks: ok\n/);
    assert.ok(text.endsWith('1000. mcp:shop/blocks {"n":1000}: ok') && text.length < 2000);
    assert.match((await run('for (;;) call("mcp:shop/blocks")')).text, /more than 1000 calls.* It had made no call/);
    assert.equal(server.got("tools/call").length, 1000);
  });

  test("code over 256 KiB is refused", async (t) => {
    const { run } = await shop(t);
    assert.equal(output(await run("return 1 //".padEnd(256 * 1024, "x"))), "1");
    assert.match((await run("return 1 //".padEnd(256 * 1024, "é"))).text, /over the limit of 256 KiB/);
  });

  for (const [name, code, last] of [
    [
      "waits",
      'await call("mcp:shop/hangs"); await call("mcp:shop/blocks")',
      /hangs \{\}: cancelled, and may have run$/,
    ],
    ["loops", 'await call("mcp:shop/fails"); for (;;);', /fails \{\}: (gave an error|cancelled, and may have run)$/],
  ]) {
    test(`a script that ${name} is cancelled, and the next result lists its calls`, async (t) => {
      const { host, server } = await shop(t);
      host.send({ id: "s", method: "tools/call", params: { name: "run_script", arguments: { code: FIRST + code } } });
      await eventually(() => server.got("tools/call").length === 2);
      host.notify("notifications/cancelled", { requestId: "s" });

      const next = () => host.tool("describe_capability", { id: "mcp:shop/rows" });
      const report = await eventually(async () => /The script was cancelled.*/s.exec((await next()).text)?.[0]);
      assert.match(report, /It had made 2 calls:\n {2}1\. mcp:shop\/rows \{"count":1\}: ok\n/);
      assert.match(report, last);
      assert.doesNotMatch((await next()).text, /cancelled/);
      if (name === "waits") await eventually(() => server.got("notifications/cancelled").length === 1);
      assert.equal(server.got("tools/call").length, 2);
    });
  }

  test("a router whose input ends does not wait for its script", async (t) => {
    const { box, server } = await shop(t);
    const host = await connect(box);
    host.send({
      id: 9,
      method: "tools/call",
      params: { name: "run_script", arguments: { code: `${FIRST}for (;;);` } },
    });
    await eventually(() => server.got("tools/call").length === 1);
    assert.equal(await host.close(), 0);
  });
});

describe("autorouter run", { concurrency: 2 }, () => {
  test("prints what a file returns, however the file was saved", async (t) => {
    const { box } = await routed(t, TOOLS);
    const code =
      '#!/usr/bin/env -S autorouter run\nconst { text } = await call("mcp:srv/echo", { a: "é" });\nreturn text\n';
    for (const saved of [code, `\ufeff${code.replaceAll("\n", "\r\n")}`, code.replaceAll("\n", "\r")]) {
      box.write("my script.js", saved);
      assert.deepEqual(await box.run(["run", "my script.js"]), { code: 0, stdout: 'ran echo {"a":"é"}\n', stderr: "" });
    }
    const { stdout } = await box.run(["run", "-", "--json"], {
      input: 'await call("mcp:srv/echo"); return [2n ** 64n]',
    });
    assert.equal(
      stdout.replace(/\s/g, ""),
      '{"value":[18446744073709551616],"isError":false,"calls":[{"id":"mcp:srv/echo","arguments":"{}","outcome":"ok"}]}',
    );
    assert.equal((await box.run(["run", "-"], { input: 'return "\\x1b[2J"' })).stdout, "\\u001b[2J\n");
  });

  test("names the cause of a failure, and exits with 1", async (t) => {
    const { box } = await routed(t, TOOLS, { confirm: ["send_mail"] });
    box.write("utf16.js", Buffer.from("\ufeffreturn 1", "utf16le"));
    box.write("empty.js", "\ufeff\r\n");
    box.write("long.js", " ".repeat(256 * 1024 + 1));
    box.write("mail.js", 'await call("mcp:srv/echo");\nawait call("mcp:srv/send_mail");');
    for (const [file, expected] of [
      ["missing.js", /missing\.js: does not exist/],
      ["empty.js", /The script is empty/],
      ["utf16.js", /is not UTF-8/],
      ["long.js", /over the limit of 256 KiB/],
      [".", /is a folder/],
      ["mail.js", /line 2 .*needs confirmation.*A script cannot confirm.*\nIt had made 2 calls:\n.*ok\n.*refused\n$/],
    ]) {
      const { code, stdout, stderr } = await box.run(["run", file]);
      assert.deepEqual([code, stdout], [1, ""]);
      assert.match(stderr, expected);
    }
  });

  test("Ctrl-C ends a script, and lists its calls", async (t) => {
    const { box, server } = await routed(t, TOOLS);
    box.write("wait.js", 'await call("mcp:srv/echo"); await call("mcp:srv/echo", { sleepMs: 60000 })');
    const child = box.spawn(["run", "wait.js"]);
    await eventually(() => server.calls().length === 2);
    child.kill("SIGINT");
    const [stderr, [code]] = await Promise.all([textOf(child.stderr), once(child, "close")]);
    assert.equal(code, 1);
    assert.match(stderr, /was cancelled\.\nIt had made 2 calls:\n.*: ok\n.*: cancelled, and may have run\n$/);
  });
});
