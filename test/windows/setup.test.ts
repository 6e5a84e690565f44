import assert from "node:assert/strict";
import { closeSync, existsSync, mkdirSync, openSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { HARNESSES } from "../../engine/harness/registry.ts";
import { withToken } from "../accounts/support.ts";
import { CONFIG, data, FILES, outline, read, tree } from "../adopt/support.ts";
import { connect } from "../support/mcp-host.ts";
import { offering } from "../support/offering.ts";
import { eventually } from "../support/servers.ts";
import { offeredIds, QUIET, windowsBox } from "./support/box.ts";
import { startEntry } from "./support/entry.ts";

const USUAL_DESKTOP = "~/AppData/Roaming/Claude/claude_desktop_config.json";
const PACKAGE = "~/AppData/Local/Packages/Claude_pzs8sxrjxfjjc";
const PACKAGED_DESKTOP = `${PACKAGE}/LocalCache/Roaming/Claude/claude_desktop_config.json`;
const ON_WINDOWS = { ...FILES, vscode: "~/AppData/Roaming/Code/User/mcp.json", "claude-desktop": PACKAGED_DESKTOP };
/** Opens a file so that no other program can, not even to read it. */
const EXCLUSIVELY = 0x10000000;

/** A harness's file with one server, with the line ends of Windows. */
function fileOf({ name, key }, { command, args, env }) {
  const entry = {
    opencode: { type: "local", command: [command, ...args], environment: env },
    copilot: { type: "local", command, args, env, tools: ["*"] },
  }[name] ?? { command, args, env };
  const toml = `[${key}.crm]\ncommand = "${command}"\nargs = ${JSON.stringify(args)}\nenv = { TOKEN = "${env.TOKEN}" }\n`;
  return (name === "codex" ? toml : `${JSON.stringify({ [key]: { crm: entry } }, null, 2)}\n`).replaceAll("\n", "\r\n");
}

for (const harness of HARNESSES) {
  test(`${harness.title}: adopt, a call through its entry, restore, and uninstall`, async (t) => {
    const box = windowsBox(t);
    const file = ON_WINDOWS[harness.name].replaceAll("\\", "/");
    box.write(file, fileOf(harness, withToken(harness.name)));
    const before = tree(box.home);
    const adopt = () => box.json(["adopt", "--target", harness.name, "--yes"]);

    const report = await adopt();
    assert.ok(outline(report).includes("move crm"), JSON.stringify(report));
    const { crm, autorouter } = data(box, file)[harness.key];
    assert.equal(crm, undefined);
    assert.doesNotMatch(read(box, file), /[^\r]\n/);
    const host = await startEntry(box, autorouter);
    assert.match((await host.call("mcp:crm/whoami", {})).text, new RegExp(`You are ${harness.name}`));
    await host.close();

    await box.json(["restore", "--target", harness.name]);
    assert.equal(read(box, file), Object.values(before)[0]);
    assert.ok(outline(await adopt()).includes("move crm"));
    await box.json(["uninstall", "--purge", "--yes"]);
    assert.deepEqual(tree(box.home, /^$/), before);
  });
}

test("Claude Desktop's file is the one that its package reads", async (t) => {
  const box = windowsBox(t);
  const config = (name) => ({ mcpServers: { [name]: offering(box, ["query"]).entry } });
  const fileOfInit = async () => (await box.json(["init", "--target", "claude-desktop", "--dry-run"])).files[0];
  assert.equal(await fileOfInit(), box.path(USUAL_DESKTOP));
  mkdirSync(box.path(PACKAGE), { recursive: true });
  assert.equal(await fileOfInit(), box.path(PACKAGED_DESKTOP));
  box.write(USUAL_DESKTOP, config("usual"));
  assert.deepEqual(await offeredIds(box), ["mcp:usual/query"]);
  box.write(PACKAGED_DESKTOP, config("packaged"));
  assert.deepEqual(await offeredIds(box), ["mcp:packaged/query"]);
});

test("uninstall hands a folder's server to Claude Code under the key that it reads", async (t) => {
  const box = windowsBox(t);
  box.write(FILES.claude, {});
  box.config({ projects: { [box.project]: { servers: { crm: withToken("acme") } } } });
  await box.json(["uninstall", "--move-to", "claude", "--yes"]);
  assert.deepEqual(Object.keys(data(box, FILES.claude).projects), [box.project.replaceAll("\\", "/")]);
});

test("a save waits for a program that has the file open, and keeps what that program wrote", async (t) => {
  const box = windowsBox(t);
  const path = box.config({ ...QUIET, allow: [] });
  const held = openSync(path, "r");
  const saving = box.run(["allow", "db/query"]);
  await eventually(() => existsSync(join(path, "..", ".config.json.autorouter-draft")));
  box.config({ ...QUIET, allow: [], learn: false });
  closeSync(held);
  assert.equal((await saving).code, 0);
  assert.deepEqual(data(box, CONFIG), { ...QUIET, allow: ["db/query"], learn: false });
});

test("a file that stays open is named, and nothing is lost", async (t) => {
  const box = windowsBox(t);
  const path = box.config({ allow: [] });
  const held = openSync(path, "r");
  const { code, stderr } = await box.run(["allow", "db/query"]).finally(() => closeSync(held));
  assert.equal(code, 1);
  assert.match(stderr, /config\.json: cannot be saved \(another program has it open/);
  assert.deepEqual([data(box, CONFIG), readdirSync(join(path, ".."))], [{ allow: [] }, ["config.json"]]);
});

test("a session waits for a config that another program has locked for a moment", async (t) => {
  const box = windowsBox(t);
  box.config(QUIET);
  const host = await connect(box);
  const held = openSync(box.config({ ...QUIET, servers: { crm: withToken("acme") } }), EXCLUSIVELY);
  setTimeout(() => closeSync(held), 500);
  assert.match((await host.call("mcp:crm/whoami", {})).text, /You are acme/);
});
