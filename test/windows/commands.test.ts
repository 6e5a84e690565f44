import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { who, withToken } from "../accounts/support.ts";
import { FILES, read } from "../adopt/support.ts";
import { HEADERS, launchHttpRouter } from "../support/http-host.ts";
import { connect } from "../support/mcp-host.ts";
import { offering, tool } from "../support/offering.ts";
import { eventually, logged, programmed } from "../support/servers.ts";
import { allEnded, offeredIds, QUIET, SYSTEM, windowsBox } from "./support/box.ts";

/** Puts a batch file on the PATH, as npm installs a harness's program. Returns the arguments of each of its runs. */
function harnessProgram(box, name, script) {
  const log = join(box.dir, `${name}.log`);
  const note = `require("fs").appendFileSync(${JSON.stringify(log)}, JSON.stringify(process.argv.slice(2)) + "\\n");`;
  box.batch(join(box.bin, `${name}.cmd`), { args: [box.write(`~/${name}.cjs`, note + script)] });
  return () => logged(log);
}

test("the selector asks a harness's batch file, and not a repository's", async (t) => {
  const box = windowsBox(t);
  const mail = offering(
    box,
    ["move", "read", "save", "scan", "send"].map((name) => tool(name, "Handles a message")),
  );
  box.config({ ...QUIET, selector: { mode: "cli" }, servers: { mail: mail.entry } });
  const answer = JSON.stringify({ selections: [{ id: "mcp:mail/send", reason: "it fits", confidence: 0.9 }] });
  const runs = harnessProgram(box, "claude", `console.log(${JSON.stringify(answer)});`);
  copyFileSync(join(SYSTEM, "hostname.exe"), box.path("claude.exe"));
  await offeredIds(box);
  assert.match((await box.run(["search", "message", "--raw"])).stdout, /^1\. mcp:mail\/move/);
  const { stdout, stderr } = await box.run(["search", "message"]);
  assert.match(stdout, /^1\. mcp:mail\/send/, stderr);
  // An empty argument is what takes its tools away.
  const [args] = runs();
  assert.equal(args[args.indexOf("--tools") + 1], "");
});

test("a harness's batch file has the last word on an adopt", async (t) => {
  const box = windowsBox(t);
  box.config(QUIET);
  box.write(FILES.claude, { mcpServers: { crm: withToken("mine") } });
  const before = read(box, FILES.claude);
  const runs = harnessProgram(box, "claude", 'console.error("Invalid MCP configuration"); process.exit(1);');
  const { code } = await box.run(["adopt", "--target", "claude", "--yes"]);
  assert.ok(runs().some((args) => args.join(" ") === "mcp get autorouter"));
  assert.deepEqual([code, read(box, FILES.claude)], [1, before]);
});

test("logs, restart and disable reach a running session", async (t) => {
  const box = windowsBox(t);
  const db = programmed(box, 'console.error("prêt"); server.tools.query = () => "rows";');
  box.config({ ...QUIET, servers: { db: db.entry } });
  const host = await connect(box);
  const query = async () => (await host.call("mcp:db/query", {})).text;
  assert.match(await query(), /rows/);
  await eventually(async () => /prêt/.test((await box.run(["logs", "db"])).stdout));
  await box.json(["restart", "db"]);
  await allEnded([db.got("start")[0].pid]);
  assert.match(await query(), /rows/);
  await box.json(["disable", "db"]);
  assert.match(await query(), /autorouter enable db/);
  await allEnded(db.got("start").map(({ pid }) => pid));
});

test("a secret is kept in the Credential Manager, and export shows neither it nor the home folder", async (t) => {
  const box = windowsBox(t);
  const crm = { ...withToken("", box.write("~/data", "")), env: { TOKEN: { keychain: "crm-token" } } };
  box.config({ ...QUIET, servers: { crm } });
  await box.json(["secret", "set", "crm-token"], { input: "s3cret-value\r\n" });
  assert.equal(await who(box, "crm"), "s3cret-value");
  const { stdout } = await box.run(["export"]);
  assert.match(stdout, /\$\{USERPROFILE\}\\\\data/);
  assert.doesNotMatch(stdout, /s3cret-value|autorouter-test-/);
  await box.json(["secret", "remove", "crm-token"]);
  assert.match(await who(box, "crm"), /no secret named crm-token/);
});

test("the router serves over HTTP, and keeps its token from servers under any spelling", async (t) => {
  const box = windowsBox(t);
  const db = offering(box, ["query"]);
  box.config({ ...QUIET, servers: { db: db.entry } });
  const { url } = await launchHttpRouter(box, [], { Autorouter_Http_Token: HEADERS.authorization.split(" ")[1] });
  const post = async (message, more) => {
    const sent = request(url, { method: "POST", agent: false, headers: { ...HEADERS, ...more } });
    const [response] = await once(sent.end(JSON.stringify({ jsonrpc: "2.0", ...message })), "response");
    return { session: { "mcp-session-id": response.headers["mcp-session-id"] }, body: await text(response) };
  };
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const { session } = await post({ id: 1, method: "initialize", params });
  const call = { name: "call_capability", arguments: { id: "mcp:db/query" } };
  assert.match((await post({ id: 2, method: "tools/call", params: call }, session)).body, /\[db\/query\]/);
  assert.doesNotMatch(Object.keys(db.events("start")[0].env).join(), /http_token/i);
});
