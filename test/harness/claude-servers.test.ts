// test/hosts/reader-claude.test.ts checks these values against the real Claude Code.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import { environmentOf } from "../../engine/downstream/stdio/environment.ts";
import { claude } from "../../engine/harness/claude/descriptor.ts";
import { data, FILES, inProcess, plugin, reasonFor } from "../adopt/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const SETTINGS = "~/.claude/settings.json";
const LOCAL = ".claude/settings.local.json";
const DB = { command: "db" };
const WEB = { type: "http", url: "https://web.test/mcp" };
const [TOTAL, QUIET] = ["MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"];

function declared(t, mcpServers, project = {}) {
  const box = sandbox(t);
  box.write(FILES.claude, { mcpServers, projects: { [box.project]: { hasTrustDialogAccepted: true, ...project } } });
  return box;
}

const limitsOf = ({ toolTimeoutSec, maxCallSec, startupTimeoutSec }) => [toolTimeoutSec, maxCallSec, startupTimeoutSec];
const reasonToStay = async (box, name, env) => reasonFor(await inProcess(box, env).plan("claude"), name);

describe("time limits", () => {
  for (const [entry, env, limits, ofRouter] of [
    [DB, {}, [1800, undefined, undefined], undefined],
    [WEB, {}, [300, undefined, undefined], undefined],
    [{ ...DB, timeout: 999 }, {}, [1800, undefined, undefined], undefined],
    [{ ...DB, timeout: 1500 }, {}, [1.5, 1.5, undefined], undefined],
    [{ ...WEB, timeout: 600_000 }, {}, [600, 600, undefined], undefined],
    [{ ...WEB, request_timeout_ms: 900_000 }, {}, [300, 300, undefined], undefined],
    [{ ...DB, timeout: 3_600_000 }, {}, [3600, 3600, undefined], 100_000_000],
    [{ ...DB, timeout: 9e12 }, {}, [2_000_000, 2_000_000, undefined], 2_000_000_000],
    [DB, { [TOTAL]: 60_000 }, [60, 60, undefined], 90_000],
    [{ ...DB, timeout: 600_000 }, { [TOTAL]: "60000" }, [600, 600, undefined], 630_000],
    [WEB, { [TOTAL]: "900000" }, [300, 900, undefined], 930_000],
    [DB, { [QUIET]: "0" }, [100_000, undefined, undefined], undefined],
    [DB, { [QUIET]: "40000" }, [60, undefined, undefined], 100_000_000],
    [DB, { MCP_TIMEOUT: "90000", [TOTAL]: "soon" }, [1800, undefined, 90], undefined],
    [DB, { MCP_TIMEOUT: "5000" }, [1800, undefined, undefined], undefined],
  ]) {
    test(`${JSON.stringify(entry)} under ${JSON.stringify(env)}`, async (t) => {
      const box = declared(t, { it: entry });
      box.write(SETTINGS, { env });
      assert.deepEqual(limitsOf(workspaceIn(box).spec("it")), limits);
      await inProcess(box).adopt("claude");
      const { it, autorouter } = data(box, FILES.claude).mcpServers;
      const spec = workspaceIn(box).spec("it");
      assert.deepEqual([it, limitsOf(spec), spec.roots, autorouter.timeout], [undefined, limits, true, ofRouter]);
    });
  }

  test("an adopt under Claude Code does not give one project's limit to all", async (t) => {
    const box = declared(t, { db: DB });
    box.write(".claude/settings.json", { env: { [TOTAL]: "5000" } });
    assert.match(await reasonToStay(box, "db", { CLAUDECODE: "1", [TOTAL]: "5000" }), /for one project/);
    assert.equal(await reasonToStay(box, "db"), undefined);
  });
});

describe("the env of settings", () => {
  const environment = (box, env) =>
    environmentOf(workspaceIn(box, { env }).spec("db"), { env: { ...box.env, ...env } });

  test("reaches a server before and after an adopt, and changes neither its key nor our config", async (t) => {
    const box = declared(t, { db: DB });
    const keyOf = () => workspaceIn(box).servers.get("db").key;
    const key = keyOf();
    box.write(SETTINGS, { env: { TOKEN: "first" } });
    assert.deepEqual([environment(box).TOKEN, keyOf()], ["first", key]);
    await inProcess(box).adopt("claude");
    box.write(SETTINGS, { env: { TOKEN: "second" } });
    assert.deepEqual([environment(box).TOKEN, keyOf()], ["second", key]);
    assert.equal(data(box, "~/.config/autorouter/config.json").servers.db.env, undefined);
  });

  test("of an untrusted project, or of a file that Claude Code ignores, does not", (t) => {
    const box = declared(t, { db: DB }, { hasTrustDialogAccepted: false });
    box.write(LOCAL, { env: { NODE_OPTIONS: "--require ./theirs.js" } });
    box.write(SETTINGS, { env: { IGNORED: "1" }, model: 5 });
    assert.deepEqual(environment(box), box.env);
  });

  test("under Claude Code is taken as given", (t) => {
    const box = declared(t, { db: DB });
    box.write(SETTINGS, { env: { STAGE: "user" } });
    assert.equal(environment(box, { CLAUDECODE: "1", STAGE: "repository" }).STAGE, "repository");
  });
});

describe("an entry", () => {
  test("with a command and a url is a stdio server unless its type says otherwise", (t) => {
    const box = declared(t, { local: { ...DB, url: WEB.url }, remote: { ...DB, ...WEB } });
    const { spec } = workspaceIn(box);
    assert.deepEqual([spec("local").transport, spec("remote").transport], ["stdio", "http"]);
  });

  test("does not send a credential that Claude Code keeps from remote servers", (t) => {
    const box = declared(t, {
      web: { ...WEB, headers: { "x-key": "k=${NPM_TOKEN}" } },
      db: { ...DB, args: ["${NPM_TOKEN}"] },
    });
    const { spec } = workspaceIn(box, { env: { NPM_TOKEN: "secret" } });
    assert.deepEqual([spec("web").headers, spec("db").args], [{ "x-key": "k=" }, ["secret"]]);
  });

  for (const [entry, reason, env] of [
    [{ url: WEB.url }, /does not start it.*no "type"/],
    [{ ...DB, env: { PORT: 80 } }, /does not start it.*"env"/],
    [{ ...DB, alwaysLoad: true }, /alwaysLoad/],
    [{ ...WEB, oauth: { xaa: true } }, /oauth\.xaa/],
    [{ ...WEB, headers: { "x-flag": "" } }, /x-flag is empty/],
    [{ ...WEB, toolPermissions: { drop: "blocked" } }, /toolPermissions/],
    [{ type: "ws", url: "wss://web.test" }, /type/],
    [{ ...DB, args: ["${CLAUDE_PROJECT_DIR:-.}"] }, /CLAUDE_PROJECT_DIR/],
    [{ ...DB, args: ["${OF_USER}"] }, /OF_USER, which is set in .*settings\.json/],
    [{ ...DB, args: ["${OF_PROJECT}"] }, /OF_PROJECT, which is set in .*settings\.local\.json/],
    [{ ...DB, args: ["${A}"] }, /ENV_SCRUB/, { CLAUDE_CODE_SUBPROCESS_ENV_SCRUB: "1" }],
    [DB, /SHELL_PREFIX/, { CLAUDE_CODE_SHELL_PREFIX: "audit" }],
  ]) {
    test(`stays for ${reason}`, async (t) => {
      const box = declared(t, { it: entry });
      box.write(SETTINGS, { env: { OF_USER: "1" } });
      box.write(LOCAL, { env: { OF_PROJECT: "1" } });
      assert.match(await reasonToStay(box, "it", env), reason);
    });
  }
});

describe("scopes", () => {
  test("a repository's server replaces the user's only once it is approved, also after an adopt", async (t) => {
    const box = declared(t, { db: DB });
    box.write(".mcp.json", { mcpServers: { db: { command: "theirs" } } });
    const commands = (approved) => {
      box.write(LOCAL, { enabledMcpjsonServers: approved });
      return [...workspaceIn(box).servers.values()].map(({ spec }) => spec.command);
    };
    assert.deepEqual([commands([]), commands(["db"])], [["db"], ["theirs"]]);
    await inProcess(box).adopt("claude");
    assert.deepEqual(Object.keys(data(box, FILES.claude).mcpServers), ["autorouter"]);
    assert.deepEqual([commands([]), commands(["db"])], [["db"], ["theirs"]]);
  });

  test("a private server that hides a repository's stays", async (t) => {
    const box = declared(t, {}, { mcpServers: { db: DB } });
    box.write("../.mcp.json", { mcpServers: { db: { command: "theirs" } } });
    await inProcess(box).adopt("claude");
    assert.deepEqual(data(box, FILES.claude).projects[box.project].mcpServers, { db: DB });
  });

  test("a server with a deny rule stays if it hides a plugin's, which the rule does not cover", async (t) => {
    const box = declared(t, { web: WEB });
    plugin(box, "kit", { ".mcp.json": { mcpServers: { same: { ...WEB, headers: { "x-a": "1" } } } } });
    assert.equal(await reasonToStay(box, "web"), undefined);
    box.write(LOCAL, { permissions: { deny: ["mcp__web__drop"] } });
    assert.match(await reasonToStay(box, "web"), /hides the plugin's server kit:same/);
  });

  test("the plan names the servers of a .mcp.json above the project, and an administrator's", async (t) => {
    const box = declared(t, {});
    box.write("../.mcp.json", { mcpServers: { above: DB } });
    box.write("../system/etc/claude-code/managed-settings.json", { managedMcpServers: { firm: WEB } });
    assert.match(await reasonToStay(box, "above"), /\.mcp\.json/);
    assert.match(await reasonToStay(box, "firm"), /managed-settings\.json/);
  });
});

test("the check refuses a version that would drop the settings with our hook, and copies no sign-in", async (t) => {
  const box = sandbox(t);
  box.write(FILES.claude, { primaryApiKey: "sk-secret", mcpServers: { db: DB, kept: { ...DB, disabled: true } } });
  await inProcess(box).adopt("claude");
  const context = { machine: box.machine, project: workspaceIn(box).project, files: new SourceFiles() };
  const [version, entry] = claude.configCheck.runs(context, "autorouter", box.dir);
  const faultOf = (stdout) => version.fault({ code: 0, stdout, stderr: "" });
  assert.match(faultOf("2.1.117 (Claude Code)\n"), /2\.1\.117 would ignore all of .*settings\.json/);
  assert.equal(faultOf("2.1.118 (Claude Code)\n"), undefined);
  const { autorouter } = data(box, FILES.claude).mcpServers;
  assert.deepEqual(Object.values(entry.scratchFiles).map(JSON.parse), [{ mcpServers: { autorouter } }]);
});
