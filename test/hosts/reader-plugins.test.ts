// What the real Claude Code loads of plugins in every layout, against what we read from the same files.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { renameSync } from "node:fs";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { crc32 } from "node:zlib";
import { Random } from "../../bench/generated/random.ts";
import { isWithin } from "../../engine/base/files/project.ts";
import { readAsset } from "../../engine/catalog/asset.ts";
import { scanAssets } from "../../engine/catalog/asset-scan.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { reasonFor, SETTINGS } from "../adopt/support.ts";
import { amend, MANIFEST, marketplace } from "../support/marketplace.ts";
import { builtSandbox } from "../support/sandbox.ts";
import { harness } from "./support/harness.ts";
import { FOLDER_LAYOUTS, keyLayouts, PICKS, SHARED_FILES, scopeLayouts, skills } from "./support/plugin-layouts.ts";
import { witnesses } from "./support/readers.ts";
import { AWAITING_SERVERS } from "./support/server-cases.ts";
import { administeredSandbox } from "./support/system-files.ts";

const PLAIN = { manifest: {}, files: skills("skills/usual") };
const catalogOf = (market) => `~/.claude/plugins/marketplaces/${market}/.claude-plugin/marketplace.json`;

/** Whether one of a plugin's paths for commands lies inside another. */
function hasNestedCommandPaths({ manifest: { commands = [] } }) {
  return commands.some((outer) => commands.some((inner) => inner !== outer && isWithin(outer, inner)));
}

/** Compares the plugins that are loaded, their roots, and the names of their skills, commands and agents. */
async function assertSameAssets(box, env = {}) {
  // We read first, since a session rewrites the install records.
  const workspace = resolveWorkspace({ ...box.machine, env: { ...box.env, ...env } }, box.project);
  const assets = scanAssets(workspace).files.map(readAsset);
  const namesOf = (...kinds) =>
    assets.filter(({ kind }) => kinds.includes(kind)).map((it) => it.harnessName ?? `${it.server}:${it.name}`);
  const ours = {
    roots: Object.fromEntries(workspace.plugins.map(({ namespace, root }) => [namespace, root])),
    typed: namesOf("skill", "command").sort(),
    agents: namesOf("agent").sort(),
  };

  const start = async () => {
    const { events } = await harness(box, "claude").session({ env });
    return events.find(({ subtype }) => subtype === "init");
  };
  const init = await start();
  const ofPlugins = (names) => names.filter((name) => name.includes(":")).sort();
  const loaded = init.plugins.filter(({ path }) => path !== "builtin");
  const theirs = {
    roots: Object.fromEntries(loaded.map(({ name, path }) => [name, path.replace(/\/$/, "")])),
    typed: ofPlugins(init.slash_commands),
    agents: ofPlugins(init.agents),
  };
  // Where two paths lead to one command, Claude Code's name for it varies: about once in 2,000 loads the farther path
  // gives it. So if such a plugin differs, its names are taken from a second session.
  for (const { namespace } of workspace.plugins.filter(hasNestedCommandPaths)) {
    const isOwn = (name) => name.startsWith(`${namespace}:`);
    if (isDeepStrictEqual(ours.typed.filter(isOwn), theirs.typed.filter(isOwn))) continue;
    const again = (await start()).slash_commands.filter(isOwn);
    theirs.typed = [...theirs.typed.filter((name) => !isOwn(name)), ...again].sort();
  }

  const lines = ({ roots, typed, agents }) => [
    ...Object.entries(roots).map(([name, root]) => `${name} in ${root}`),
    ...typed,
    ...agents.map((name) => `agent ${name}`),
  ];
  const only = (these, those) => lines(these).filter((line) => !lines(those).includes(line));
  assert.deepEqual({ ours: only(ours, theirs), theirs: only(theirs, ours) }, { ours: [], theirs: [] });
  assert.equal(new Set(assets.map(({ id }) => id)).size, assets.length, "two files have one id");
  return theirs;
}

for (const kind of ["git", "directory"]) {
  test(`skills, commands and agents in every layout of a ${kind} marketplace`, async (t) => {
    const box = builtSandbox(t);
    const plugins = {
      ...keyLayouts(new Random(Number(process.env.PROPERTY_SEED ?? 1)), 40),
      ...FOLDER_LAYOUTS,
      ...scopeLayouts(box.project),
    };
    marketplace(box, "market", plugins, { kind, catalog: { metadata: { pluginRoot: "./plugins" } } });
    // In a local marketplace, the first plugin to name a file gets it, so there each has a marketplace of its own.
    for (const [at, picked] of PICKS.entries()) {
      const entry = { source: at % 2 ? "./" : ".", skills: picked };
      const twin = kind === "git" && { [`twin${at}`]: { entry } };
      marketplace(box, `shared${at}`, { [`picks${at}`]: { entry }, ...twin }, { kind, shared: SHARED_FILES });
      const manifest = { skills: "./fire" };
      marketplace(box, `rooted${at}`, { [`top${at}`]: { entry, manifest } }, { kind, shared: SHARED_FILES });
    }

    const { roots, typed, agents } = await assertSameAssets(box);

    t.diagnostic(`${Object.keys(roots).length} plugins, ${typed.length} skills and commands, ${agents.length} agents`);
    assert.ok(Object.keys(roots).length > 100);
  });
}

test("other kinds of marketplace, a dropped plugin, and a plugins folder that has moved", async (t) => {
  const box = builtSandbox(t);
  const extra = { entry: { skills: "./x" }, files: skills("x/one") };
  const fetched = { ...extra, entry: { ...extra.entry, source: { source: "github", repo: "a/b" } } };
  marketplace(box, "web", { fetched }, { kind: "url" });
  marketplace(box, "single", { local: extra }, { kind: "file" });
  marketplace(box, "market", { dropped: PLAIN, unset: { ...PLAIN, manifest: { defaultEnabled: false } } });
  amend(box, catalogOf("market"), (catalog) => ({ ...catalog, plugins: catalog.plugins.slice(1) }));
  amend(box, SETTINGS, ({ enabledPlugins: { "unset@market": _, ...enabledPlugins } }) => ({ enabledPlugins }));
  assert.deepEqual((await assertSameAssets(box)).typed, ["fetched:one", "local:one"]);

  const other = builtSandbox(t);
  marketplace(other, "single", { local: extra }, { kind: "directory" });
  renameSync(other.path("~/.claude/plugins"), other.path("~/moved"));
  const env = { CLAUDE_CODE_PLUGIN_CACHE_DIR: other.path("~/moved") };
  assert.deepEqual((await assertSameAssets(other, env)).typed, ["local:one"]);
});

test("an administrator's lists of marketplaces bar the same plugins", async (t) => {
  const box = administeredSandbox(t);
  const git = (name) => ({ source: "git", url: `https://git.example.test/${name}.git` });
  const origins = {
    exact: git("exact"),
    branch: { ...git("exact"), ref: "next" },
    hosted: { source: "git", url: "https://inside.example.test/any.git" },
    owned: { source: "github", repo: "team/tools" },
    cloned: { source: "git", url: "git@github.com:team/other.git" },
    foreign: { source: "github", repo: "stranger/tools" },
  };
  for (const [name, source] of Object.entries(origins)) {
    marketplace(box, name, { [name]: PLAIN });
    amend(box, "~/.claude/plugins/known_marketplaces.json", (known) => ({
      ...known,
      [name]: { ...known[name], source },
    }));
  }
  marketplace(box, "folder", { folder: PLAIN }, { kind: "directory" });
  const rules = [
    git("exact"),
    { source: "hostPattern", hostPattern: "^inside\\." },
    { source: "github", repo: "team/*" },
    { source: "pathPattern", pathPattern: "/markets/" },
  ];
  const under = async (policy) => {
    box.policy("claude-code/managed-settings.json", policy);
    return Object.keys((await assertSameAssets(box)).roots).sort();
  };
  assert.deepEqual(await under({ strictKnownMarketplaces: rules }), ["exact", "folder", "hosted", "owned"]);
  assert.deepEqual(await under({ blockedMarketplaces: rules }), ["foreign"]);
  assert.deepEqual(await under({ allowedMarketplaces: [] }), []);
});

test("servers in every place, with their arguments, variables, folder and headers", async (t) => {
  const box = builtSandbox(t);
  const seen = await witnesses(t, box);
  const forms = ["PLUGIN_ROOT}/a", "PLUGIN_DATA}", "PROJECT_DIR}", "PLUGIN_ROOT:-else}"].map((it) => `\${CLAUDE_${it}`);
  forms.push("$CLAUDE_PLUGIN_ROOT", "${SET}", "${UNSET}", "${UNSET:-${CLAUDE_PLUGIN_ROOT}}", "${LATER}", "./x", "~/x");
  const table = (prefix) => Object.fromEntries(forms.map((form, at) => [`${prefix}${at}`, form]));
  const stdio = (label, keys) => ({
    command: "node",
    args: [...seen.args(label), ...forms],
    env: table("GIVEN"),
    ...keys,
  });
  const remote = (label) => ({ type: "http", url: seen.url(label), headers: table("x-given") });
  marketplace(box, "market", {
    wrapped: { manifest: {}, files: { ".mcp.json": { mcpServers: { a: stdio("wrapped"), web: remote("web") } } } },
    bare: { files: { ".mcp.json": { $schema: "x", a: stdio("bare", { cwd: "${CLAUDE_PLUGIN_ROOT}" }) } } },
    inline: {
      manifest: { name: "otherwise", mcpServers: { a: stdio("inline", { env: { CLAUDE_PLUGIN_ROOT: "own" } }) } },
    },
    path: { manifest: { mcpServers: "./conf/m.json" }, files: { "conf/m.json": { a: stdio("path") } } },
    list: {
      manifest: { mcpServers: ["./one.json", { a: stdio("second_a"), c: stdio("second_c") }, "./two.json"] },
      files: {
        ".mcp.json": { a: stdio("first_a"), b: stdio("first_b") },
        "one.json": { mcpServers: { d: stdio("one_d"), e: stdio("one_e") } },
        "two.json": { d: stdio("two_d"), e: { note: "starts nothing" } },
      },
    },
    entry: { entry: { mcpServers: { a: stdio("entry") } }, files: { ".mcp.json": { a: stdio("replaced") } } },
    "entry-path": { entry: { strict: false, mcpServers: "./m.json" }, files: { "m.json": { a: stdio("entry_path") } } },
    both: {
      manifest: {},
      entry: { mcpServers: { a: stdio("ignored") } },
      files: { ".mcp.json": { b: stdio("both") } },
    },
    conflict: { manifest: { mcpServers: { a: stdio("conflict") } }, entry: { strict: false, skills: [] } },
    variable: {
      manifest: { mcpServers: "${CLAUDE_PLUGIN_ROOT}/m.json" },
      files: { "m.json": { a: stdio("variable") } },
    },
    outside: { manifest: { mcpServers: "./../../path/1/conf/m.json" } },
    marked: {
      files: {
        [MANIFEST]: '\ufeff{"name": "marked"}\r\n',
        ".mcp.json": { a: stdio("bom") },
      },
    },
  });
  marketplace(box, "local", { source: { files: { ".mcp.json": { a: stdio("in_place") } } } }, { kind: "directory" });
  amend(box, SETTINGS, (settings) => ({ ...settings, env: { LATER: "from settings" } }));
  box.config({ selector: { mode: "off" }, autoAdopt: false });
  const env = { SET: "a value", ...AWAITING_SERVERS };
  const ofEntry = (values) =>
    Object.entries(values)
      .filter(([name]) => /given|^CLAUDE_PLUGIN_|^LATER$/i.test(name))
      .sort();
  const launches = () =>
    Object.entries(seen.take())
      .map(([label, { env, headers, ...rest }]) => [label, { ...rest, values: ofEntry(env ?? headers) }])
      .sort();

  const { events } = await harness(box, "claude").session({ env });
  const direct = launches();
  await box.run(["reindex"], { env });

  assert.equal(direct.length, 15);
  assert.deepEqual(launches(), direct);
  const theirs = events.find(({ subtype }) => subtype === "init").mcp_servers.map(({ name }) => name);
  const ours = [...resolveWorkspace({ ...box.machine, env: { ...box.env, ...env } }, box.project).servers.keys()];
  assert.deepEqual(ours.map((name) => `plugin:${name.replace(/^inline:/, "otherwise:")}`).sort(), theirs.sort());
});

test("what Claude Code loads and we cannot is named in the plan, and its plugin stays", async (t) => {
  const box = builtSandbox(t);
  const seen = await witnesses(t, box);
  const mcp_config = { command: "node", args: seen.args("bundled") };
  const bundle = {
    ...{ manifest_version: "0.2", name: "packed", version: "1.0.0", description: "A server", author: { name: "A" } },
    server: { type: "node", entry_point: "index.js", mcp_config },
  };
  const twice = { one: { source: "./a.md" }, two: { source: "./a.md" } };
  marketplace(box, "market", {
    inline: { manifest: { commands: { hello: { content: "Say hello." } } } },
    bundled: {
      manifest: { mcpServers: "./packed.mcpb" },
      files: { "packed.mcpb": zipOf("manifest.json", JSON.stringify(bundle)) },
    },
    twice: { manifest: { commands: twice }, files: ["a.md"] },
  });

  const { events } = await harness(box, "claude").session();
  const plan = await box.json(["adopt", "--target", "claude", "--dry-run"]);

  const { slash_commands, mcp_servers } = events.find(({ subtype }) => subtype === "init");
  assert.deepEqual(slash_commands.filter((name) => name.includes(":")).sort(), ["inline:hello", "twice:one"]);
  assert.deepEqual(
    mcp_servers.map(({ name }) => name),
    ["plugin:bundled:packed"],
  );
  assert.match(reasonFor(plan, "inline@market"), /hello/);
  assert.match(reasonFor(plan, "bundled@market"), /packed\.mcpb/);
});

/** A zip archive of one file, stored as it is. */
function zipOf(name, text) {
  const [title, data] = [Buffer.from(name), Buffer.from(text)];
  const words = (...values) => Buffer.from(Uint16Array.from(values).buffer);
  const longs = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const about = Buffer.concat([
    words(20, 0, 0, 0, 33),
    longs(crc32(data), data.length, data.length),
    words(title.length, 0),
  ]);
  const file = Buffer.concat([longs(0x04034b50), about, title, data]);
  const index = Buffer.concat([longs(0x02014b50), words(20), about, words(0, 0, 0), longs(0, 0), title]);
  return Buffer.concat([file, index, longs(0x06054b50), words(0, 0, 1, 1), longs(index.length, file.length), words(0)]);
}
