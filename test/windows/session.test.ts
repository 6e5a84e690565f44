import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { repository, who, withToken } from "../accounts/support.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connect, hitIds } from "../support/mcp-host.ts";
import { offering, tool } from "../support/offering.ts";
import { login } from "../support/person.ts";
import { programmed } from "../support/servers.ts";
import { asInVsCode, found, QUIET, windowsBox } from "./support/box.ts";

const ROWS = `server.tools.rows = ({ count }) =>
  JSON.stringify(Array.from({ length: count }, (_, id) => ({ id, city: "Besançon " + id })));`;

test("a session searches, calls, saves a large result, filters it, and removes it when it ends", async (t) => {
  const box = windowsBox(t);
  const mail = offering(box, [tool("send_invoice", "Sends an invoice to a customer"), "archive"]);
  box.write(
    "~/.claude/skills/review/SKILL.md",
    "---\r\nname: review\r\ndescription: Review a patch\r\n---\r\nSteps.\r\n",
  );
  box.config({ ...QUIET, servers: { mail: mail.entry, db: programmed(box, ROWS).entry } });
  const host = await connect(box, { name: "claude-code" });
  assert.equal(hitIds(await found(host, "send an invoice"))[0], "mcp:mail/send_invoice");
  assert.equal(hitIds(await found(host, "review a patch"))[0], "skill:review");
  assert.match((await host.call("mcp:mail/archive", { name: "é" })).text, /"name":"é"/);

  const card = (await host.call("mcp:db/rows", { count: 3000 })).text;
  const [path] = /C:\\.*?\.jsonl/.exec(card);
  assert.equal(readFileSync(path, "utf8").trimEnd().split("\n").length, 3000);
  const [id] = /result:\w+/.exec(card);
  assert.match((await host.call(id, { jq: "select(.id == 2999) | .city" })).text, /Besançon 2999/);
  assert.match((await host.call(id, { grep: "çon 1234" })).text, /"id":1234/);
  assert.equal(await host.close(), 0);
  assert.equal(existsSync(dirname(path)), false);
  assert.equal((await box.json(["activity"])).events.filter(({ id }) => id === "mcp:db/rows").length, 1);
});

test("a session that holds the catalog open does not keep another from rebuilding it", async (t) => {
  const box = windowsBox(t);
  const db = offering(box, ["query"]);
  box.config({ ...QUIET, servers: { db: db.entry } });
  const host = await connect(box);
  assert.deepEqual(hitIds(await found(host, "query")), ["mcp:db/query"]);
  for (const names of [["query"], ["query", "migrate"]]) {
    db.offer(names);
    const { code, stderr } = await box.run(["reindex"]);
    assert.deepEqual([code, stderr], [0, ""]);
  }
  assert.equal(hitIds(await found(host, "migrate"))[0], "mcp:db/migrate");
});

test("a script runs in a session, and from a file as Notepad saves it", async (t) => {
  const box = windowsBox(t);
  box.config({ ...QUIET, servers: { db: programmed(box, ROWS).entry } });
  const code = 'const { data } = await call("mcp:db/rows", { count: 5000 });\r\nreturn data.at(-1).city;\r\n';
  assert.match((await (await connect(box)).tool("run_script", { code })).text, /Besançon 4999/);
  assert.match((await box.run(["run", box.write("my script.js", `\ufeff${code}`)])).stdout, /Besançon 4999/);
});

test("each folder gets its own account, however its path is spelt", async (t) => {
  const box = windowsBox(t);
  const [acme, beta] = [repository(box, "Clients/Acmé"), repository(box, "Clients/Beta")];
  box.write(join(box.bin, "vault.cmd"), "@echo off\r\necho %~1\r\n");
  box.config({ ...QUIET, servers: { crm: { ...withToken(""), env: { TOKEN: { command: ["vault", "mine"] } } } } });
  for (const [token, ...flags] of [
    ["acme", "--project", asInVsCode(acme).toLowerCase()],
    ["beta", "--account", "beta", "--project", `${beta}\\`],
  ]) {
    const { code, stderr } = await box.run([
      "add",
      "crm",
      ...flags,
      "--env",
      `TOKEN=${token}`,
      "--",
      "node",
      ...withToken("").args,
    ]);
    assert.equal(code, 0, stderr);
  }
  assert.equal(await who(box, "crm"), "mine");
  assert.equal(await who(box, "crm", acme.toUpperCase()), "acme");
  assert.equal(await who(box, "beta__crm", asInVsCode(beta)), "beta");
  assert.match(await who(box, "beta__crm", acme), /beta__crm/);

  const uri = `file:///c%3A/${acme.slice(3).split("\\").map(encodeURIComponent).join("/")}`;
  const answers = { "roots/list": () => ({ roots: [{ uri }] }) };
  const host = await connect(box, { capabilities: { roots: {} }, answers });
  assert.match((await host.call("mcp:crm/whoami", {})).text, /You are acme/);
});

test("a sign-in is stored, renewed and forgotten", async (t) => {
  const box = windowsBox(t);
  const as = await issuer(t);
  box.config({ ...QUIET, servers: { tracker: { url: (await protectedServer(t, as)).url } } });
  box.start = box.spawn;
  // Wine 8 fails a connection that asks for keep-alive before it is made, as Node's own `fetch` does.
  const preload = box.write("wine.cjs", 'require("net").Socket.prototype.setKeepAlive = function () { return this; };');
  box.env.NODE_OPTIONS = `--require ${JSON.stringify(preload)}`;
  process.getBuiltinModule("node:module").createRequire(preload)(preload);
  const { code, stderr } = await login(box, ["tracker"], { user: "member", env: { BROWSER: "hostname" } });
  assert.equal(code, 0, stderr);
  as.expireAccessTokens();
  assert.equal(await who(box, "tracker"), "member");
  assert.equal(as.count("refresh_token"), 1);
  await box.json(["logout", "tracker"]);
  assert.match(await who(box, "tracker"), /autorouter login tracker/);
});
