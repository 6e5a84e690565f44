import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { httpServer } from "../support/http-server.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { reindex } from "../support/runtime.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";

test("tools, prompts and resources of real servers are found and used over stdio, Streamable HTTP and SSE", async (t) => {
  const box = sandbox(t);
  const web = await httpServer(t);
  const everything = join(ROOT, "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js");
  box.config({
    servers: { all: { command: "node", args: [everything] }, http: { url: web.url }, sse: { url: web.sseUrl } },
  });
  await reindex(box);
  const host = await connectInProcess(box);
  for (const name of ["http", "sse"]) {
    assert.deepEqual(hitIds(await host.find("greet a person", { server: name, limit: 1 })), [`prompt:${name}/greet`]);
    assert.equal((await host.call(`mcp:${name}/echo`, { text: "hé" })).text, `[${name}/echo]\nhé`);
    assert.equal((await host.call(`prompt:${name}/greet`, { name: 7 })).text, `[${name}/greet]\nHello, 7`);
    assert.equal((await host.call(`resource:${name}/motto`)).text, `[${name}/motto]\nLess is more`);
  }
  assert.ok((await host.call("mcp:all/get-tiny-image")).content.some(({ type }) => type === "image"));
  const [template] = hitIds(await host.find("dynamic text resource", { kind: "resource" }));
  assert.match((await host.call(template, { resourceId: 3 })).text, /Resource 3/);
  assert.match((await host.call(template)).text, /needs the arguments resourceId/);
});

test("the demo shows a search and a call", async (t) => {
  const box = sandbox(t);
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "scripts/demo.ts"], {
    cwd: ROOT,
    // tsx keeps what it has compiled in the temporary folder.
    env: { ...box.env, TMPDIR: tmpdir() },
  });
  assert.match(stdout, /^1\. mcp:everything\/get-sum[\s\S]*The sum of 19 and 23 is 42[\s\S]*Rotate the keys/m);
});
