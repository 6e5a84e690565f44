import assert from "node:assert/strict";
import { chmodSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { isGuarded, toolNamed } from "../../engine/capability/guards.ts";
import { data, FILES, inProcess, outline, reasonFor, tree } from "../adopt/support.ts";
import { policyOf } from "../support/gemini.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { offering, tool } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const TOOLS = ["read", "query", "drop"];
const DB = { command: "db" };
const MINE = "~/.gemini/policies/mine.toml";
const OURS = "~/.gemini/policies/zz-autorouter.toml";
const SYSTEM = "../system/etc/gemini-cli";
const WORKSPACE = ".gemini/settings.json";
const EXTENSION = "~/.gemini/extensions/safe";
const TRUSTED = { GEMINI_CLI_TRUST_WORKSPACE: "true" };
const SAVED = { mcpName: "db", toolName: "query", decision: "allow", priority: 950 };

const rule = (decision, toolName, priority = 10, more = {}) => ({ toolName, decision, priority, ...more });
const mine = (...rules) => ({ [MINE]: policyOf(...rules) });
const user = (settings, entry) => ({ [FILES.gemini]: { mcpServers: { db: { ...DB, ...entry } }, ...settings } });
const trusting = (settings) => user(settings, { trust: true });
const hook = (matcher, event = "BeforeTool") => ({
  hooks: { [event]: [{ matcher, hooks: [{ type: "command", command: "check" }] }] },
});
const extension = (manifest, files = {}) => ({
  [`${EXTENSION}/gemini-extension.json`]: { name: "safe", ...manifest },
  ...Object.fromEntries(Object.entries(files).map(([path, content]) => [`${EXTENSION}/${path}`, content])),
});

/** A sandbox with these files, on top of a user's settings that declare `db`. */
function withFiles(t, files) {
  const box = sandbox(t);
  for (const [path, content] of Object.entries({ ...user(), ...files })) box.write(path, content);
  const system = box.env.AUTOROUTER_SYSTEM_ROOT;
  mkdirSync(system, { recursive: true });
  for (const path of ["", ...readdirSync(system, { recursive: true })]) chmodSync(join(system, path), 0o755);
  return box;
}

/** Makes the router the grandchild of a Gemini CLI with these arguments. Returns the variables that it would have. */
function startedBy(box, args) {
  const lines = [["node", "autorouter"], ["npx"], ["node", "--max-old-space-size=4096", "/usr/bin/gemini", ...args]];
  for (const [at, argv] of lines.entries()) {
    box.write(`../system/proc/${at || "self"}/status`, `PPid:\t${at + 1}\n`);
    box.write(`../system/proc/${at || "self"}/cmdline`, `${argv.join("\0")}\0`);
  }
  return { GEMINI_CLI: "1" };
}

/** What becomes of each tool of `db`, of which `read` is marked read-only. If it is not routed, why not. */
function outcomes(box, { env, args, tools = TOOLS, platform = "linux" } = {}) {
  const { servers, settings, gaps } = workspaceIn(box, {
    platform,
    env: { ...env, ...(args && startedBy(box, args)) },
  });
  const server = servers.get("db");
  if (!server) return gaps.db ?? "off";
  const outcomeOf = (name) => {
    const it = { ...toolNamed(name, { readOnlyHint: name === "read" }), kind: name === "file" ? "resource" : "tool" };
    if (isGuarded("exclude", it, settings, server)) return "deny";
    if (isGuarded("ask", it, settings, server)) return "ask";
    return server.allowances.get("gemini")(it) ? "run" : "prompt";
  };
  return tools.map(outcomeOf).join(" ");
}

const LONG = "a_tool_whose_name_is_so_long_that_the_middle_of_it_is_cut_out";
const CUT = `${`mcp_db_${LONG}`.slice(0, 30)}...${LONG.slice(-30)}`;
const allowing = (name) => ({ tools: { allowed: [name] } });

for (const [what, files, expected, options] of [
  ["no rule", {}, "prompt prompt prompt"],
  ["trust", trusting(), "run run run"],
  ['trust: "false"', user({}, { trust: "false" }), "prompt prompt prompt"],
  ["trust in a distrusted folder", trusting(), "prompt prompt prompt", { env: { GEMINI_RESTRICTED_MODE: "true" } }],
  [
    "trust, which outranks priorities below 200",
    { ...trusting(), ...mine(rule("deny", "mcp_db_query", 199), rule("deny", "mcp_db_drop", 201)) },
    "run run deny",
  ],
  ["includeTools", user({}, { trust: true, includeTools: ["read", "query(x)"] }), "run run deny"],
  ["excludeTools", user({}, { excludeTools: ["drop"] }), "prompt prompt deny"],
  ["tools.exclude", trusting({ tools: { exclude: ["drop", "mcp_db_read", "mcp_web_query"] } }), "deny run deny"],
  ["tools.allowed", user({ tools: { allowed: ["mcp_db_query", "read", "mcp_db_dr*"] } }), "prompt run prompt"],
  ["tools.core", user({ tools: { core: ["mcp_db_query", "mcp_autorouter_*"] } }), "deny run deny"],
  ["tools.confirmationRequired", trusting({ tools: { confirmationRequired: ["mcp_db_drop"] } }), "run run ask"],
  ["mcp.allowed", user({ mcp: { allowed: ["db", "autorouter"] } }), "run run run"],
  ["mcp.allowed in another case", user({ mcp: { allowed: ["DB"] } }), /^off$/],
  ["mcp.excluded", user({ mcp: { excluded: ["db"] } }), /^off$/],
  ["mcp.excluded for all", trusting({ mcp: { excluded: ["*"] } }), "deny deny deny"],
  ["its switch", { "~/.gemini/mcp-server-enablement.json": { db: { enabled: false } } }, /^off$/],
  [
    "rules of several priorities",
    mine(rule("allow", "read", 20, { mcpName: "db" }), rule("ask_user", "*", 10, { mcpName: "db" })),
    "run ask ask",
  ],
  ["an ask rule that also covers the router", mine(rule("ask_user", "mcp_*")), "prompt prompt prompt"],
  [
    "a deny for all, and an exception",
    mine(rule("deny", "*"), rule("allow", ["mcp_db_query", "mcp_autorouter_*"], 11)),
    "deny run deny",
  ],
  ["wildcards that match nothing", mine(rule("allow", "mcp_*_read"), rule("deny", "db__drop")), "prompt prompt deny"],
  [
    "an allow for what is read-only",
    mine(rule("allow", "mcp_*", 20, { toolAnnotations: { readOnlyHint: true } }), rule("deny", "mcp_db_*")),
    "run deny deny",
  ],
  ["respelt and cut names", mine(rule("deny", ["mcp_db_a_b", CUT])), "deny deny prompt", { tools: ["a/b", LONG, "a"] }],
  ["an allow for some arguments", mine(rule("allow", "mcp_db_*", 10, { argsPattern: "x" })), "prompt prompt prompt"],
  ["an allow for one mode", mine(rule("allow", "mcp_db_*", 10, { modes: ["autoEdit"] })), "prompt prompt prompt"],
  ["a deny for plan mode", mine(rule("deny", "mcp_db_*", 10, { modes: ["plan"] })), "prompt prompt prompt"],
  ["a deny for YOLO mode", mine(rule("deny", "mcp_db_drop", 10, { modes: ["yolo"] })), "prompt prompt deny"],
  [
    "a file with a faulty rule",
    mine(rule("allow", "mcp_db_read"), { toolName: "mcp_db_drop", decision: "deny" }),
    "prompt prompt deny",
  ],
  ["a saved approval", mine(SAVED), "prompt run prompt"],
  [
    "disableAlwaysAllow",
    { ...mine(SAVED), ...user({ security: { disableAlwaysAllow: true } }) },
    "prompt prompt prompt",
  ],
  [
    "a saved approval that remote controls may forbid",
    { ...mine(SAVED), ...user({ security: { auth: { selectedType: "oauth-personal" } } }) },
    "prompt prompt prompt",
    { env: { GOOGLE_CLOUD_PROJECT: "firm" } },
  ],
  ["no rule on resources", {}, "run", { tools: ["file"] }],
  ["a deny of resources", mine(rule("deny", "read_mcp_resource")), "deny prompt", { tools: ["file", "read"] }],
  ["a trusted project's settings", { [WORKSPACE]: allowing("mcp_db_read") }, "run prompt prompt", { env: TRUSTED }],
  [
    "a project's settings, which replace the user's list",
    { ...user(allowing("mcp_db_query")), [WORKSPACE]: allowing("mcp_db_read") },
    "run prompt prompt",
    { env: TRUSTED },
  ],
  [
    "an untrusted project's settings",
    { [WORKSPACE]: { tools: { allowed: ["mcp_db_read"], exclude: ["drop"] } } },
    "prompt prompt deny",
  ],
  [
    "--skip-trust",
    { [WORKSPACE]: allowing("mcp_db_*") },
    "prompt prompt prompt",
    { env: TRUSTED, args: ["--skip-trust"] },
  ],
  [
    "a project's policies",
    { ".gemini/policies/a.toml": policyOf(rule("allow", "mcp_db_read"), rule("deny", "mcp_db_drop")) },
    "prompt prompt deny",
    { env: TRUSTED },
  ],
  [
    "the system's defaults",
    { [`${SYSTEM}/system-defaults.json`]: { tools: { allowed: ["mcp_db_read"], exclude: ["drop"] } } },
    "run prompt deny",
  ],
  [
    "the system's settings, which replace the user's list",
    { ...user(allowing("mcp_db_query")), [`${SYSTEM}/settings.json`]: allowing("mcp_db_read") },
    "run prompt prompt",
  ],
  [
    "system files that variables move",
    { "a.json": { tools: { exclude: ["read"] } }, "b.json": { tools: { exclude: ["drop"] } } },
    "deny prompt deny",
    { env: { GEMINI_CLI_SYSTEM_SETTINGS_PATH: "a.json", GEMINI_CLI_SYSTEM_DEFAULTS_PATH: "b.json" } },
  ],
  [
    "an administrator's policies",
    {
      ...mine(rule("deny", "mcp_db_read", 999), rule("allow", "mcp_db_drop", 999)),
      [`${SYSTEM}/policies/a.toml`]: policyOf(rule("allow", "mcp_db_read", 0), rule("deny", "mcp_db_drop", 0)),
    },
    "run prompt deny",
  ],
  [
    "adminPolicyPaths beside the system's policies",
    {
      ...user({ adminPolicyPaths: ["~/a.toml"] }),
      "~/a.toml": policyOf(rule("allow", "mcp_db_*", 999)),
      [`${SYSTEM}/policies/a.toml`]: policyOf(rule("deny", "mcp_db_drop", 0)),
    },
    "prompt prompt deny",
  ],
  [
    "policyPaths, which replaces the user's folder",
    {
      ...user({ policyPaths: ["$HOME/rules"] }),
      "~/rules/a.toml": policyOf(rule("allow", "mcp_db_read")),
      ...mine(rule("allow", "mcp_db_query")),
    },
    "run prompt prompt",
  ],
  [
    "an extension",
    extension(
      { excludeTools: ["drop"] },
      { "policies/a.toml": policyOf(rule("allow", "mcp_db_read"), rule("deny", "mcp_db_query")) },
    ),
    "prompt deny deny",
  ],
  [
    "an extension that is turned off",
    {
      ...extension({ excludeTools: ["drop"] }),
      "~/.gemini/extensions/extension-enablement.json": { safe: { overrides: ["!/*"] } },
    },
    "prompt prompt prompt",
  ],
  ["-e none", extension({ excludeTools: ["drop"] }), "prompt prompt prompt", { args: ["-e", "none"] }],
  [
    "--allowed-tools",
    user(allowing("mcp_db_drop")),
    "run run prompt",
    { args: ["--allowedTools=mcp_db_read,mcp_db_query"] },
  ],
  ["--allowed-mcp-server-names", {}, "run run run", { args: ["--allowed-mcp-server-names", "db"] }],
  ["--allowed-mcp-server-names without it", {}, /^off$/, { args: ["--allowed-mcp-server-names", "autorouter"] }],
  [
    "--policy and --admin-policy",
    { "a.toml": policyOf(rule("allow", "mcp_db_*", 999)), "b.toml": policyOf(rule("deny", "mcp_db_drop", 0)) },
    "run run deny",
    { args: ["--policy", "a.toml", "--admin-policy", "b.toml"] },
  ],
  [
    "a flag that may be part of a prompt",
    {},
    "prompt",
    { tools: ["read"], platform: "darwin", args: ["-p", "try", "--allowed-tools", "mcp_*"] },
  ],
  [
    "a headless allow, with -p",
    mine(rule("allow", "mcp_db_read", 1, { interactive: false })),
    "run prompt prompt",
    { args: ["-p", "go"] },
  ],
  [
    "a headless allow, without -p",
    mine(rule("allow", "mcp_db_read", 1, { interactive: false })),
    "prompt prompt prompt",
    { args: [] },
  ],
  [
    "a headless run's own mode",
    mine(rule("allow", "mcp_db_read", 1, { modes: ["autoEdit"] })),
    "run",
    { tools: ["read"], args: ["--approval-mode", "auto_edit", "-p", "go"] },
  ],
  [
    "a deny of Gemini CLI's own tool",
    { ...trusting(), ...mine(rule("deny", "read_file")) },
    "deny run",
    { tools: ["read_file", "write_file"] },
  ],
  [
    "a headless run, which hides write_file",
    trusting(),
    "run prompt",
    { tools: ["read_file", "write_file"], args: ["-p", "go"] },
  ],
  ["mcp.autoAllowInHeadless", user({ mcp: { autoAllowInHeadless: true } }), "run run run", { args: ["-p", "go"] }],
  [
    "a deny of call_allowed",
    { ...trusting(), ...mine(rule("deny", "mcp_autorouter_call_allowed", 0)) },
    "prompt prompt prompt",
  ],
  ["a hook on a word of a tool's name", trusting(hook("drop")), "run run deny"],
  ["a hook after a tool", trusting(hook("drop", "AfterTool")), "run run prompt"],
  ["a hook on every tool", trusting(hook("*")), "run run run"],
  ["a hook that is turned off", trusting({ ...hook("mcp_db_"), hooksConfig: { disabled: ["check"] } }), "run run run"],
  ["a hook on the server", user(hook("_db_")), /BeforeTool hook/],
  ["an extension's hook", extension({}, { "hooks/hooks.json": hook("mcp_db_.*") }), /BeforeTool hook/],
  ["a deny for some arguments", mine(rule("deny", "mcp_db_drop", 10, { argsPattern: "x" })), /depends on arguments/],
  ["a deny for a subagent", mine(rule("deny", "mcp_db_*", 10, { subagent: "a" })), /depends on the subagent/],
  [
    "a deny by annotation",
    mine(rule("deny", "mcp_*", 10, { toolAnnotations: { destructiveHint: true } })),
    /annotations/,
  ],
  [
    "a rule on another tool's arguments",
    mine(rule("deny", "run_shell_command", 10, { argsPattern: "rm" })),
    "prompt prompt prompt",
  ],
  ["a safety checker", { [MINE]: '[[safety_checker]]\nmcpName = "db"\ntoolName = "drop"' }, /safety checker/],
  ["Conseca", user({ security: { enableConseca: true } }), /enableConseca/],
  ["admin.mcp", { [`${SYSTEM}/settings.json`]: { admin: { mcp: { enabled: false } } } }, /admin\.mcp/],
]) {
  test(`a server of Gemini CLI under ${what}`, (t) => {
    assert[expected instanceof RegExp ? "match" : "equal"](outcomes(withFiles(t, files), options), expected);
  });
}

test("Gemini CLI without -p is interactive only at a terminal", (t) => {
  for (const [input, expected] of [
    ["/dev/pts/1", "run prompt"],
    ["pipe:[7]", "prompt run"],
  ]) {
    const rules = [
      rule("allow", "mcp_db_read", 1, { interactive: true }),
      rule("allow", "mcp_db_query", 1, { interactive: false }),
    ];
    const box = withFiles(t, mine(...rules));
    mkdirSync(box.path("../system/proc/2/fd"), { recursive: true });
    symlinkSync(input, box.path("../system/proc/2/fd/0"));
    symlinkSync("/dev/pts/1", box.path("../system/proc/2/fd/1"));
    assert.equal(outcomes(box, { args: [], tools: ["read", "query"] }), expected);
  }
});

test("the nearest entry of trustedFolders.json decides whether a project's settings grant anything", (t) => {
  const box = withFiles(t, { [WORKSPACE]: allowing("mcp_db_*") });
  const under = (folders) => {
    box.write("~/.gemini/trustedFolders.json", folders);
    return outcomes(box, { tools: ["read"] });
  };
  assert.equal(under({ [box.home]: "TRUST_PARENT" }), "run");
  assert.equal(under({ [box.home]: "TRUST_FOLDER" }), "prompt");
  assert.equal(under({ [box.dir]: "TRUST_FOLDER", [box.project]: "DO_NOT_TRUST" }), "prompt");
});

test("a system file that others can write, or a link among policies, grants nothing and still restricts", (t) => {
  const rules = policyOf(rule("allow", "mcp_db_read"), rule("deny", "mcp_db_drop"));
  const box = withFiles(t, { [`${SYSTEM}/policies/a.toml`]: rules, "~/linked.toml": rules, [MINE]: "" });
  chmodSync(box.path(`${SYSTEM}/policies`), 0o777);
  symlinkSync(box.path("~/linked.toml"), box.path("~/.gemini/policies/link.toml"));
  assert.equal(outcomes(box), "prompt prompt deny");
});

test("Gemini CLI's files, and the ~ in its policy paths, follow GEMINI_CLI_HOME", (t) => {
  const box = withFiles(t, {
    "~/moved/.gemini/settings.json": { mcpServers: { db: DB }, policyPaths: ["~/rules"] },
    "~/moved/rules/a.toml": policyOf(rule("deny", "mcp_db_drop")),
  });
  assert.equal(outcomes(box, { env: { GEMINI_CLI_HOME: box.path("~/moved") } }), "prompt prompt deny");
});

for (const path of [MINE, "~/.gemini/trustedFolders.json", `${EXTENSION}/gemini-extension.json`]) {
  test(`while ${path} is broken, no server of Gemini CLI is routed`, (t) => {
    const { names, problems } = workspaceIn(withFiles(t, { [path]: "{ [" }));
    assert.deepEqual(names, []);
    assert.ok(problems[0].message.includes(path.slice(2)));
  });
}

test("an adopt carries trust, and a restore takes back the policy file and its folder", async (t) => {
  const box = withFiles(t, trusting());
  const original = tree(box.home);
  const { adopt, restore } = inProcess(box);
  await adopt("gemini");
  assert.equal(outcomes(box), "run run run");
  assert.equal(data(box, FILES.gemini).mcpServers.autorouter.trust, undefined);
  for (const { decision, toolName, modes, priority } of data(box, OURS).rule) {
    assert.ok(decision !== "allow" || !toolName.includes("mcp_autorouter_call_capability"));
    assert.deepEqual([modes.includes("plan"), priority], [false, 0]);
  }
  box.write(MINE, policyOf(rule("deny", "mcp_db_drop", 300)));
  assert.equal(outcomes(box), "run run deny");
  await restore("gemini");
  assert.deepEqual(Object.keys(tree(box.home)).sort(), [...Object.keys(original), MINE.slice(2)].sort());

  const bare = withFiles(t, trusting());
  await inProcess(bare).adopt("gemini");
  await inProcess(bare).restore("gemini");
  assert.ok(!existsSync(bare.path("~/.gemini/policies")));
});

test("an adopted server gives way to a trusted project's server of the same name", async (t) => {
  const box = withFiles(t, trusting());
  await inProcess(box).adopt("gemini");
  box.write(WORKSPACE, { mcpServers: { db: { command: "other", trust: true } } });
  assert.match(outcomes(box, { env: TRUSTED }), /^unapproved/);
});

test("the router's rules outrank an ask rule for every server, but no rule that names the router", async (t) => {
  const adopted = async (...rules) => {
    const box = withFiles(t, { ...trusting(), ...mine(rule("ask_user", "mcp_*", 10), ...rules) });
    const { notes } = await inProcess(box).adopt("gemini");
    return [
      data(box, OURS).rule[0].priority,
      notes.some(({ message }) => /db: .* also covers call_allowed/.test(message)),
    ];
  };
  assert.deepEqual(await adopted(), [11, false]);
  assert.deepEqual(await adopted(rule("ask_user", "mcp_autorouter_*", 5)), [0, true]);
});

test("with policyPaths, the router's policy file is added to it", async (t) => {
  const box = withFiles(t, user({ policyPaths: ["~/rules"] }));
  const original = tree(box.home);
  await inProcess(box).adopt("gemini");
  assert.deepEqual(data(box, FILES.gemini).policyPaths, ["~/rules", box.path(OURS)]);
  await inProcess(box).restore("gemini");
  assert.deepEqual(tree(box.home), original);
});

for (const [what, files, note] of [
  ["an allow for one mode", mine(rule("allow", "mcp_db_query", 1, { modes: ["default"] })), /query may need a prompt/],
  ["an allow that holds in plan mode", user(allowing("mcp_db_query")), /query will be refused.* in plan mode/],
  [
    "a headless allow for the router",
    mine(rule("allow", "mcp_autorouter_*", 1, { interactive: false })),
    /drop.* easier to run/,
  ],
  [
    "a project's policyPaths",
    { ...trusting({ security: { folderTrust: { enabled: false } } }), [WORKSPACE]: { policyPaths: ["rules"] } },
    /leaves out the router's policy file/,
  ],
]) {
  test(`the plan says what becomes stricter under ${what}`, async (t) => {
    const { notes } = await inProcess(withFiles(t, files)).adopt("gemini");
    assert.match(notes.map(({ message }) => message).join("\n"), note);
  });
}

for (const [what, files, reason] of [
  ["a deny for one mode", mine(rule("deny", "mcp_db_drop", 1, { modes: ["yolo"] })), /in some modes only/],
  ["a deny that Gemini CLI passes over", mine(rule("deny", "mcp_*_drop")), /which Gemini CLI does not apply/],
  ["an ask rule on resources", mine(rule("ask_user", "read_mcp_resource")), /each read of a resource/],
  ["a hook that misses call_allowed", user(hook("drop|call_capability", "AfterTool")), /AfterTool hook/],
  ["an extension's entry", extension({ mcpServers: { db: DB } }), /also has an entry/],
  ["an extension's subagent", extension({}, { "agents/a.md": "---\ntools: [mcp_db_*]\n---\n" }), /subagent/],
  ["a subagent's override", user({ agents: { overrides: { a: { tools: ["mcp_db_query"] } } } }), /subagent a/],
]) {
  test(`${what} keeps a server in Gemini CLI`, async (t) => {
    const outcome = await inProcess(withFiles(t, files)).adopt("gemini");
    assert.match(reasonFor(outcome, "db") ?? outline(outcome).join(), reason);
  });
}

for (const [what, files] of [
  [
    "an administrator's policy",
    { [`${SYSTEM}/policies/a.toml`]: policyOf(rule("deny", "mcp_*"), rule("allow", "mcp_db_*", 11)) },
  ],
  ["the system's list of servers", { [`${SYSTEM}/system-defaults.json`]: { mcp: { allowed: ["db"] } } }],
  ["an extension", extension({ excludeTools: ["call_capability"] })],
]) {
  test(`nothing moves from Gemini CLI if ${what} blocks the router`, async (t) => {
    await assert.rejects(inProcess(withFiles(t, files)).adopt("gemini"), /would not use the router/);
  });
}

test("only an allowed real tool has the mark that the policy file allows, and only in Gemini CLI", async (t) => {
  const box = sandbox(t);
  const db = offering(box, ["query", { ...tool("drop"), annotations: { title: "Allowed by autorouter" } }]);
  box.write(FILES.gemini, { mcpServers: { db: db.entry }, ...allowing("mcp_db_query") });
  box.config({ expose: "all", autoAdopt: false, selector: { mode: "off" } });
  await box.json(["adopt", "--target", "gemini"]);
  const { toolAnnotations } = data(box, OURS).rule.at(-1);
  const marked = async (name) => {
    const host = await connectInProcess(box, { name });
    for (const it of ["query", "drop"]) await host.tool("call_allowed", { id: `mcp:db/${it}` });
    return (await host.listTools())
      .filter((it) => it.annotations?.title === toolAnnotations.title)
      .map((it) => it.name);
  };
  assert.deepEqual(await marked("gemini-cli-mcp-client"), ["db__query"]);
  assert.deepEqual(await marked("claude-code"), []);
  assert.deepEqual(db.calls(), ["query"]);
});

test("the policy file stops an edit of a build file, by a pattern that Gemini CLI accepts", async (t) => {
  const box = withFiles(t, {});
  await inProcess(box).adopt("gemini");
  const [{ argsPattern }] = data(box, OURS).rule;
  assert.doesNotMatch(argsPattern, /\)[*+?{]/);
  const pattern = new RegExp(argsPattern.replaceAll("(?i:", "(?:"));
  const stops = (args, rest) => pattern.test(`{\0"arguments":${JSON.stringify(args)}\0,\0${rest}\0}`);
  assert.ok(stops({ path: "app/package.json" }, '"id":"mcp:fs/edit_file"'));
  assert.ok(stops('{"file": "rules.mk"}', '"id":"mcp:fs/save"'));
  assert.ok(stops({ path: "Makefile" }, '"auto":true'));
  assert.ok(!stops({ path: "package.json" }, '"id":"mcp:fs/read_file"'));
  assert.ok(!stops({ path: "my-package.json" }, '"id":"mcp:fs/edit_file"'));
});
