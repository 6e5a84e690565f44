import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { runRoute } from "../../engine/accounts/route-commands.ts";
import { DEFAULT_ALLOWED, readSandboxRules, verdictOn } from "../../engine/accounts/sandbox-rules.ts";
import { sandbox } from "../support/sandbox.ts";

const ROUTING = "~/.pi/mcp-router.json";
const URL = "https://tracker.example/mcp";

function routing(t, session = {}) {
  const box = sandbox(t);
  const text = (path = ROUTING) => readFileSync(box.path(path), "utf8");
  const route = async (...words) =>
    (await runRoute({ machine: box.machine, restartNote: "Nothing.", ...session }, words)).lines.join("\n");
  return {
    box,
    text,
    route,
    json: (path) => JSON.parse(text(path)),
    modeOf: (path) => statSync(box.path(path)).mode & 0o777,
  };
}

test("the commands build the released format, and take it apart again", async (t) => {
  const { box, route, json, text, modeOf } = routing(t);
  await route("add", "acme", "tracker", URL, "always");
  await route("add", "acme", "wiki", URL);
  await route("describe", "acme", "wiki", "Our", "pages");
  await route("allow", ".", "acme");
  assert.deepEqual(json(), {
    version: 1,
    accounts: {
      acme: {
        servers: { tracker: { url: URL, authOnSessionStart: "always" }, wiki: { url: URL, description: "Our pages" } },
      },
    },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  assert.equal(
    await route("list"),
    `acme\n  server tracker (sign-in: always)\n  server wiki: Our pages\n  folder ${box.project}`,
  );
  assert.match(await route("test"), /may use acme.\n {2}acme__tracker\n {2}acme__wiki$/);
  assert.match(await route("test", "~"), /has no account/);
  assert.match(await route("reload"), /1 account and 2 servers.\nNothing./);

  await route("auth", "acme", "tracker", "off");
  await route("describe", "acme", "wiki");
  assert.deepEqual(json().accounts.acme.servers, { tracker: { url: URL }, wiki: { url: URL } });
  await route("remove", "acme", "wiki");
  const before = text();
  await route("account", "remove", "acme");
  assert.deepEqual(json(), { version: 1, accounts: {}, access: [] });
  assert.deepEqual([text(`${ROUTING}.bak`), modeOf(ROUTING), modeOf(`${ROUTING}.bak`)], [before, 0o600, 0o600]);
});

test("allow expands ~ and variables and stores the real path; disallow also removes a rule that has gone bad", async (t) => {
  const { box, route, json } = routing(t);
  const real = box.path("~/my work");
  mkdirSync(join(real, "sub"), { recursive: true });
  symlinkSync(real, box.path("link"));
  for (const account of ["a", "b"]) await route("add", account, "s", URL);
  for (const path of ["~/my work", "$HOME/my work/", "${HOME}/my work", "link"]) await route("allow", path, "a");
  await route("allow", "link", "b");
  assert.deepEqual(json().access, [{ path: real, accounts: ["a", "b"] }]);
  assert.match(await route("disallow", "link/sub", "a"), /has no rule for a, but a rule for a folder above/);
  await route("disallow", "link", "a");
  rmSync(real, { recursive: true });
  await assert.rejects(route("test"), { message: /not an existing folder/, fix: /route disallow '.*my work' b/ });
  await route("disallow", real, "b");
  assert.deepEqual(json().access, []);
});

test("comments and unknown keys stay, and an account in the user's config is changed there", async (t) => {
  const { box, route, text } = routing(t);
  const rule = `{ "path": ${JSON.stringify(box.home)}, "accounts": ["a"], "why": "mine" } // Home`;
  const original = `{\n  "settings": { "defaultServers": [9007199254740993] },\n  "accounts": { "a": { "colour": "red" } },\n  "access": [\n    ${rule}\n  ]\n}\n`;
  box.write(ROUTING, original);
  await route("allow", ".", "a");
  await route("disallow", ".", "a");
  assert.equal(text(), original);
  const config = box.config({ accounts: { own: {} } });
  await route("add", "own", "s", URL);
  await route("allow", ".", "own");
  assert.deepEqual([text(), JSON.parse(text(config)).access.length], [original, 1]);
});

test("bad words are refused, and change nothing", async (t) => {
  const { route, text } = routing(t);
  await route("add", "acme", "s", URL);
  const before = text();
  for (const [line, cause] of Object.entries({
    [`add acme s ${URL}`]: /already has a server/,
    [`add a__b s ${URL}`]: /cannot hold "__"/,
    [`add acme __proto__ ${URL}`]: /a name starts with/,
    "add acme t ftp://host": /not http/,
    [`add acme t ${URL} sometimes`]: /mode is one of/,
    "add acme": /Give ACCOUNT SERVER URL/,
    add: /Nobody can be asked/,
    "allow gone acme": /not an existing folder/,
    "allow $NOPE/x acme": /\$NOPE is not set/,
    "allow . constructor": /No account is named/,
    "auth acme t always": /No server of acme/,
    "list all": /takes nothing more/,
    lsit: /No route command is named/,
  })) {
    await assert.rejects(route(...line.split(" ")), cause);
  }
  assert.equal(text(), before);
});

test("no report holds a URL or a secret", async (t) => {
  const { box, route } = routing(t);
  const servers = {
    web: {
      url: "https://me:S3CRET@S3CRET.example/S3CRET?k=S3CRET",
      headers: { type: "S3CRET" },
      bearerToken: "S3CRET",
      oauth: { clientSecret: "S3CRET" },
      description: "Plain \x1b[2J",
    },
    local: {
      command: "npx",
      args: ["--key", "S3CRET", "-pS3CRET"],
      env: { description: "S3CRET", PIN: 73_737_373 },
      future: { deep: ["S3CRET"], description: "S3CRET" },
    },
    line: {
      command: "npx serve --key S3CRET",
      auth: "Bearer S3CRET",
      oauth: { clientSecret: 73_737_373, description: "S3CRET" },
    },
  };
  box.write(ROUTING, { accounts: { a: { servers } }, access: [{ path: box.project, accounts: ["a"] }] });
  const shown = (await Promise.all(["show", "list", "test", "reload"].map((name) => route(name)))).join("\n");
  assert.doesNotMatch(shown, /s3cret|7373|https/i);
  assert.ok(!shown.includes("\x1b"));
  assert.match(await route("show", "a"), /"command": "npx".*"--key"/s);
});

test("commands that run at once all land, and edit saves only a sound text", async (t) => {
  const { box, json, text } = routing(t);
  await Promise.all(["a", "b", "c", "d"].map((name) => box.json(["route", "add", "acme", name, URL])));
  assert.deepEqual(Object.keys(json().accounts.acme.servers).sort(), ["a", "b", "c", "d"]);

  const editor = box.write(
    "editor.cjs",
    `const fs = require("fs"), [, , from, to, file] = process.argv;
    console.log((fs.statSync(file).mode & 0o777).toString(8), file);
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(from, to));`,
  );
  const edit = (from, to) =>
    box.launch(["route", "edit"], { env: { EDITOR: `node ${editor} ${from} ${to}`, XDG_RUNTIME_DIR: box.dir } });
  assert.match((await edit("acme", "apex")).stdout, /^600 .*\/pi-mcp-router\/.*\nSaved/);
  assert.deepEqual([Object.keys(json().accounts), readdirSync(join(box.dir, "pi-mcp-router"))], [["apex"], []]);
  const before = text();
  const { code, stderr } = await edit("apex", "a__b");
  assert.deepEqual([code, text()], [1, before]);
  assert.match(text(/kept in (.*)/.exec(stderr)[1]), /a__b/);
});

test("add asks again after a slip, and keeps the other answers", async (t) => {
  const [asked, answers] = [[], ["my work", "work", "s", "tracker.example", URL, "if needed", "if-needed", "work", ""]];
  const ask = async (question) => asked.push(question) && answers.shift();
  const { route, json } = routing(t, { ui: { ask, choose: ask } });
  await route("add");
  assert.match(asked.join("\n"), /^Account\n.*will not do.* Account\n.*\n.*\nThe URL is not.*\n.*\nThe mode is/);
  assert.equal(await route("add"), "Nothing was added.");
  assert.deepEqual(json().accounts, { work: { servers: { s: { url: URL, authOnSessionStart: "if-needed" } } } });
});

test("edit goes back to a faulty text if asked to, and leaves no copy that holds no work", async (t) => {
  const [asked, seen, texts] = [[], [], ['{"accounts":', '{"accounts":{"a":{}}}']];
  const edit = async (path) => {
    seen.push(readFileSync(path, "utf8"));
    if (texts.length === 0) throw new Error("The editor failed.");
    return !!box.write(path, texts.shift());
  };
  const { box, route, json } = routing(t, { edit, ui: { confirm: async (_title, text) => asked.push(text) } });
  assert.match(await route("edit"), /^Saved/);
  assert.match(asked.join(), /^Not saved.*:1:13: expected a value.$/);
  assert.deepEqual([seen[1], json()], ['{"accounts":', { accounts: { a: {} } }]);
  await assert.rejects(route("edit"), { message: "Not saved. The editor failed.", fix: undefined });
  assert.equal(readdirSync(box.env.TMPDIR, { recursive: true }).length, 1);
});

test("a key that stands in for a missing one of ours is pointed out", async (t) => {
  const { box, route } = routing(t);
  box.write(ROUTING, { settings: {}, accounts: { a: { mcpServers: {} }, b: { colour: "red" } }, acess: [] });
  for (const command of ["list", "test"]) {
    assert.deepEqual((await route(command)).match(/\S+ is ignored.*/g), [
      'acess is ignored (did you mean "access"?).',
      'accounts.a.mcpServers is ignored (did you mean "servers"?).',
    ]);
  }
});

const GLOBAL = "~/.pi/agent/sandbox.json";
const PROJECT = ".pi/sandbox.json";

function sandboxed(t, { merging = "replace", answer = true, ...session } = {}) {
  const asked = [];
  const ui = { confirm: async (title, text) => asked.push(`${title}\n${text}`) && answer };
  const it = routing(t, { sandbox: { merging }, ui, ...session });
  const urls = [
    "https://b.example:8443/x",
    "https://A.example./mcp",
    "http://127.0.0.1:9/",
    "http://[::1]:9/",
    "https://b.example/y",
  ];
  const servers = { ...Object.fromEntries(urls.map((url, at) => [`s${at}`, { url }])), local: { command: "x" } };
  it.box.write(ROUTING, {
    accounts: { a: { servers }, far: { servers: { s: { url: URL } } } },
    access: [{ path: it.box.project, accounts: ["a"] }],
  });
  return { ...it, asked };
}

test("hosts are judged deny first, by each version's way of merging", (t) => {
  const box = sandbox(t);
  const verdicts = (merging, ...hosts) =>
    hosts.map((host) => verdictOn(host, readSandboxRules(box.machine, { merging })));
  assert.deepEqual(verdicts("replace", "github.com", "a.example"), ["allowed", "unlisted"]);
  box.write(GLOBAL, { network: { allowedDomains: ["*.a.example"], deniedDomains: ["*.b.example"] } });
  assert.deepEqual(verdicts("unite", "github.com", "a.example", "x.a.example", "xa.example"), [
    "unlisted",
    "allowed",
    "allowed",
    "unlisted",
  ]);
  box.write(PROJECT, { network: { allowedDomains: ["*.b.example"], deniedDomains: [] } });
  const hosts = ["a.example", "b.example", "x.b.example"];
  assert.deepEqual(verdicts("replace", ...hosts), ["unlisted", "allowed", "allowed"]);
  assert.deepEqual(verdicts("unite", ...hosts), ["allowed", "allowed", "denied"]);
  assert.deepEqual(verdicts("unknown", ...hosts), ["unlisted", "allowed", "denied"]);
});

test("a sandbox file that is faulty says why, and never allows more than pi-sandbox would", (t) => {
  const box = sandbox(t);
  const network = (lists) => JSON.stringify({ name: "José", network: lists });
  for (const [content, verdict, cause] of [
    ["", "allowed", /^$/],
    ['{\n"network" {}}', "allowed", /sandbox.json:2:11: expected a colon/],
    [`\ufeff${network({ deniedDomains: ["*"] })}`, "allowed", /pi-sandbox ignores it/],
    [Buffer.from(network({ deniedDomains: ["github.com"] }), "latin1"), "denied", /not UTF-8.*counts as denied/],
    [network({ allowedDomains: "*" }), "unlisted", /allowedDomains: expected a list/],
    [network({ deniedDomains: "github.com" }), "denied", /deniedDomains: expected a list/],
  ]) {
    box.write(PROJECT, content);
    const rules = readSandboxRules(box.machine, { merging: "unite" });
    assert.equal(verdictOn("github.com", rules), verdict);
    assert.match(rules.problems.map(({ message }) => message).join(), cause);
  }
});

test("sandbox-domains appends this folder's exact hosts after one question, and keeps what was allowed", async (t) => {
  const { box, route, json, text, modeOf, asked } = sandboxed(t);
  const before = text(box.write(PROJECT, { future: 1, network: { deniedDomains: ["c.example"] } }));
  assert.match(
    await route("sandbox-domains"),
    /^1. a.example \(unlisted\)\n2. b.example \(unlisted\)\n.*whole host.*\/reload/,
  );
  assert.deepEqual(json(PROJECT), {
    future: 1,
    network: { deniedDomains: ["c.example"], allowedDomains: [...DEFAULT_ALLOWED, "a.example", "b.example"] },
  });
  assert.deepEqual([text(`${PROJECT}.bak`), modeOf(PROJECT)], [before, 0o600]);
  assert.match(await route("sandbox-domains", "allow", "project"), /allowed already/);
  assert.equal(asked.length, 1);

  box.write(GLOBAL, { network: { allowedDomains: ["b.example"] } });
  await route("sandbox-domains", "allow", "global");
  assert.match(asked[1], /Warning: .*every project/);
  assert.deepEqual(json(GLOBAL).network.allowedDomains, ["b.example", "a.example"]);
});

test("sandbox-domains writes nothing over a deny rule, a broken file, a link, a wildcard or a no", async (t) => {
  const { box, route, text } = sandboxed(t);
  for (const [content, cause] of [
    ['{"network":{"deniedDomains":["*.example"]}}', /deny rule/],
    ["// Mine\n{}", /not plain JSON/],
  ]) {
    box.write(PROJECT, content);
    await assert.rejects(route("sandbox-domains"), cause);
    assert.equal(text(PROJECT), content);
  }
  assert.match((await box.run(["route", "sandbox-domains"])).stdout, /not plain JSON, so pi-sandbox ignores it/);
  rmSync(box.path(PROJECT));
  symlinkSync(box.write(GLOBAL, "{}"), box.path(PROJECT));
  await assert.rejects(route("sandbox-domains"), /through a link/);
  await route("add", "a", "wild", "https://*.example/mcp");
  await assert.rejects(route("sandbox-domains", "allow", "global"), /wildcards are never written/);
  assert.equal(text(GLOBAL), "{}");

  for (const [options, told] of [
    [{ answer: false }, /Nothing was changed/],
    [{ ui: undefined }, /"a.example", "b.example"$/],
    [{ sandbox: undefined }, /"a.example", "b.example"$/],
  ]) {
    const other = sandboxed(t, options);
    assert.match(await other.route("sandbox-domains"), told);
    assert.ok(!existsSync(other.box.path(PROJECT)));
  }
});

test("sandbox-domains copies one host, or all", async (t) => {
  const copied = [];
  const { route } = sandboxed(t, { copy: async (text) => copied.push(text) });
  await route("sandbox-domains", "copy", "2");
  await route("sandbox-domains", "copy");
  await assert.rejects(route("sandbox-domains", "copy", "0"), /from 1 to 2/);
  assert.deepEqual(copied, ["b.example", "a.example\nb.example"]);
});
