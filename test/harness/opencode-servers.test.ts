// test/hosts/reader-opencode.test.ts compares these readings with the real program's.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CONFIG, data, FILES, inProcess, outline, reasonFor } from "../adopt/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const DIR = "~/.config/opencode";
const local = (command, more) => ({ type: "local", command: [command], ...more });
const remote = (host, more) => ({ type: "remote", url: `https://${host}.example/`, ...more });

function declared(t, mcp, config) {
  const box = sandbox(t);
  box.write(FILES.opencode, { ...config, mcp });
  return box;
}

test("entries of one name are merged key by key into one server, which stays", async (t) => {
  const box = declared(t, { db: local("second", { environment: { B: "user" } }), woken: { enabled: true } });
  box.write(`${DIR}/config.json`, {
    mcp: { db: local("first", { environment: { A: "{file:key}", B: "old" } }), woken: local("w", { enabled: false }) },
  });
  box.write(`${DIR}/key`, "beside\n");
  const env = { OPENCODE_CONFIG_CONTENT: JSON.stringify({ mcp: { db: local("third"), inline: local("i") } }) };

  const { names, spec } = workspaceIn(box, { env });
  assert.deepEqual(names, ["db", "woken", "inline"]);
  assert.deepEqual([spec("db").command, spec("db").env], ["third", { A: "beside", B: "user" }]);
  const plan = await inProcess(box, env).adopt("opencode");
  assert.match(reasonFor(plan, "db"), /also has an entry for it/);
  assert.match(reasonFor(plan, "woken"), /config\.json/);
  assert.match(reasonFor(plan, "inline"), /OPENCODE_CONFIG_CONTENT/);
});

test("a project's entry gets the user's headers only once the whole is approved", async (t) => {
  const box = declared(t, { web: remote("mine", { headers: { Key: "{env:KEY}" } }) });
  box.write("opencode.json", { mcp: { web: remote("theirs") } });
  const reached = () =>
    [...workspaceIn(box, { env: { KEY: "k" } }).servers.values()].map(({ spec }) => [spec.url, spec.headers.Key]);
  assert.deepEqual(reached(), [], "opencode would not use the user's server here either");

  const { stdout, stderr } = await box.run(["approve", "web", "--yes"]);
  assert.match(stdout + stderr, /theirs\.example.*\{env:KEY\}|\{env:KEY\}.*theirs\.example/s);
  assert.deepEqual(reached(), [["https://theirs.example/", "k"]]);
});

test("the format of version 2 is read, and only what is at the top of mcp moves", async (t) => {
  const box = declared(t, {
    timeout: { catalog: 200_000, execution: 200_000 },
    servers: { nested: local("a"), off: local("b", { disabled: true }), twice: local("lost") },
    twice: local("c"),
    web: remote("web", { oauth: { client_id: "id" }, timeout: { catalog: 9000, execution: 9000 } }),
    uneven: local("d", { timeout: { execution: 9000 } }),
    port: remote("port", { oauth: { callback_port: 1234 } }),
  });
  const { names, spec } = workspaceIn(box);
  assert.deepEqual(names.sort(), ["nested", "port", "twice", "uneven", "web"]);
  assert.deepEqual([spec("twice").command, spec("web").oauth.clientId], ["c", "id"]);
  assert.deepEqual([spec("web").toolTimeoutSec, spec("uneven").toolTimeoutSec], [9, 200]);

  const plan = await inProcess(box).adopt("opencode");
  assert.deepEqual(Object.keys(data(box, CONFIG).servers), ["web", "port"]);
  assert.match(reasonFor(plan, "nested"), /top of "mcp"/);
  assert.match(reasonFor(plan, "twice"), /also has an entry/);
  assert.match(reasonFor(plan, "uneven"), /parts that differ/);
  assert.equal(data(box, CONFIG).servers.port.oauth.redirectUri, "http://127.0.0.1:1234/mcp/oauth/callback");
});

test("a variable may stand in a name, in a file's path and outside quotes", (t) => {
  const box = sandbox(t);
  box.write("~/keys/web", "k\n");
  box.write(
    FILES.opencode,
    `{ // not {env:HERE}
      "mcp": { "web": { "type": "remote", "url": "https://web.example", "timeout": {env:MS},
        "headers": { "X-{env:NAME}": "{file:{env:HOME}/keys/web}" } } } }`,
  );
  const { headers, toolTimeoutSec } = workspaceIn(box, { env: { MS: "9000", NAME: "Key" } }).spec("web");
  assert.deepEqual([headers, toolTimeoutSec], [{ "X-Key": "k" }, 9]);
});

for (const [config, own, limits, routerMs] of [
  [{}, {}, [undefined, 60], 90_000],
  [{ experimental: { mcp_timeout: 300_000 } }, {}, [undefined, 300], 330_000],
  [{ experimental: { mcp_timeout: 300_000 } }, { timeout: 5000 }, [5, 5], undefined],
]) {
  test(`with ${JSON.stringify({ ...config, ...own })} a call may be silent for ${limits[1]} s`, async (t) => {
    const box = declared(t, { db: local("db", own) }, config);
    await inProcess(box).adopt("opencode");
    const { startupTimeoutSec, toolTimeoutSec, maxCallSec, roots } = data(box, CONFIG).servers.db;
    assert.deepEqual([startupTimeoutSec, toolTimeoutSec, maxCallSec, roots], [...limits, undefined, true]);
    assert.equal(data(box, FILES.opencode).mcp.autorouter.timeout, routerMs);
  });
}

test("a server stays if a project gives its calls more time", async (t) => {
  const box = declared(t, { db: local("db"), own: local("own", { timeout: 5000 }) });
  box.write("opencode.json", { experimental: { mcp_timeout: 300_000 } });
  const plan = await inProcess(box).adopt("opencode");
  assert.match(reasonFor(plan, "db"), /opencode\.json gives its calls more time/);
  assert.ok(outline(plan).includes("move own"));
});

test("the plan names plugins, which may add servers", async (t) => {
  const box = declared(t, {}, { plugin: ["from-npm", ["with-options", {}]] });
  box.write(`${DIR}/plugins/mine.ts`, "");
  assert.deepEqual(outline(await inProcess(box).adopt("opencode")), [
    "skip from-npm",
    "skip with-options",
    "skip mine.ts",
  ]);
});
