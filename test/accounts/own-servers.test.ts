import assert from "node:assert/strict";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { stringify } from "smol-toml";
import { keychainNameFor } from "../../engine/setup/entries/entry-place.ts";
import { isOnAllowList } from "../../engine/workspace/allow-list.ts";
import { CONFIG, data, FILES, inProcess, reasonFor } from "../adopt/support.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { gitRepository, workspaceIn } from "../support/workspace.ts";
import { QUIET, repository, TOKEN_SERVER, who, whoIn, withToken } from "./support.ts";

const crm = (token) => ({ crm: withToken(token) });
const opencodeCrm = (TOKEN) => ({ crm: { type: "local", command: ["node", TOKEN_SERVER], environment: { TOKEN } } });
/** The token of each routed server, by its name. */
const tokens = (box, options) =>
  Object.fromEntries([...workspaceIn(box, options).servers].map(([name, { spec }]) => [name, spec.env.TOKEN]));
const inClaude = (box, state, mcpServers = {}) =>
  box.write(FILES.claude, { mcpServers, projects: { [box.project]: state } });
const TRUSTED = { hasTrustDialogAccepted: true, enabledMcpjsonServers: ["crm"] };

const GLOBALS = {
  "our config": (box) => box.config({ ...data(box, CONFIG), servers: crm("personal") }),
  Codex: (box) => box.write(FILES.codex, stringify({ mcp_servers: crm("personal") })),
  Cursor: (box) => box.write(FILES.cursor, { mcpServers: crm("personal") }),
  "Gemini CLI": (box) => box.write(FILES.gemini, { mcpServers: crm("personal") }),
};
const OWN = {
  "under projects": (box) =>
    box.config({ ...data(box, CONFIG), projects: { [box.project]: { servers: crm("client") } } }),
  "private to it in Claude Code": (box) => inClaude(box, { mcpServers: crm("client") }),
  "in .mcp.json, approved in Claude Code": (box) => {
    box.write(".mcp.json", { mcpServers: crm("client") });
    inClaude(box, TRUSTED);
  },
  "in the repository, approved by us": (box) => {
    box.write(".vscode/mcp.json", { servers: crm("client") });
    return box.json(["approve", "crm"]);
  },
};

describe("a folder's own server", () => {
  for (const [own, declareOwn] of Object.entries(OWN)) {
    test(`${own} hides the global one of any harness, there and nowhere else`, async (t) => {
      for (const [global, declareGlobal] of Object.entries(GLOBALS)) {
        const box = sandbox(t);
        declareGlobal(box);
        await declareOwn(box);
        assert.deepEqual(
          [tokens(box), tokens(box, { dir: box.bin })],
          [{ crm: "client" }, { crm: "personal" }],
          global,
        );
      }
    });
  }

  test("goes on hiding while it is faulty, turned off or waiting for a new approval", async (t) => {
    const box = sandbox(t);
    GLOBALS.Codex(box);
    inClaude(box, { mcpServers: { crm: { type: "http", url: "${CRM_URL}" } } });
    assert.match(await who(box, "crm"), /not routed.*CRM_URL/);
    inClaude(box, { mcpServers: crm("client"), disabledMcpServers: ["crm"] });
    assert.deepEqual(tokens(box), {});

    inClaude(box, { mcpServers: crm("client") });
    await inProcess(box).adopt("claude");
    inClaude(box, { disabledMcpServers: ["crm"] });
    assert.deepEqual(tokens(box), {});

    box.config({});
    inClaude(box, {});
    box.write(".mcp.json", { mcpServers: crm("client") });
    assert.match((await box.run(["approve", "crm"])).stdout, /in place of yours from .*config\.toml/);
    box.write(".mcp.json", { mcpServers: crm("rotated") });
    assert.match(await who(box, "crm"), /unapproved/);
    await box.json(["approve", "crm", "--revoke"]);
    await box.json(["approve", "crm"]);
    await box.json(["approve", "crm", "--revoke"]);
    assert.deepEqual(tokens(box), { crm: "personal" });
  });

  test("goes on hiding while the repository's file does not parse", async (t) => {
    const box = sandbox(t);
    GLOBALS.Codex(box);
    await OWN["in .mcp.json, approved in Claude Code"](box);
    assert.equal(await who(box, "crm"), "client");
    box.write(".mcp.json", "<<<<<<< HEAD\n");
    assert.match(await who(box, "crm"), /\.mcp\.json/);
  });

  test("hides nothing before it is approved, unless its harness would start it in place of the user's", (t) => {
    const files = {
      ".mcp.json": [{ mcpServers: crm("client") }, () => {}, { crm: "personal" }],
      "autorouter.json": [{ servers: crm("client") }, () => {}, { crm: "personal" }],
      ".vscode/mcp.json": [{ servers: crm("client") }, () => {}, { crm: "personal" }],
      ".cursor/mcp.json": [{ mcpServers: crm("client") }, GLOBALS.Cursor, {}],
      "opencode.json": [
        { mcp: opencodeCrm("client") },
        (box) => box.write(FILES.opencode, { mcp: opencodeCrm("personal") }),
        {},
      ],
      ".codex/config.toml": [stringify({ mcp_servers: crm("client") }), GLOBALS.Codex, { crm: "personal" }],
    };
    for (const [path, [content, declareGlobal, expected]] of Object.entries(files)) {
      const box = sandbox(t);
      GLOBALS["our config"](box);
      declareGlobal(box);
      box.write(path, content);
      assert.deepEqual(tokens(box), expected, path);
    }
  });

  test("of the nearest folder wins, in whatever order they are written, and so it does in a worktree", (t) => {
    const box = sandbox(t);
    const git = gitRepository(box);
    box.write("clients/acme/notes.md", "");
    git("add", ".");
    git("commit", "-qm", "Start");
    git("worktree", "add", "-q", join(box.dir, "tree"));
    box.config({
      projects: { [box.path("clients/acme")]: { servers: crm("acme") }, [box.project]: { servers: crm("top") } },
    });
    for (const root of [box.project, join(box.dir, "tree")]) {
      const found = [root, join(root, "clients/acme")].map((dir) => tokens(box, { dir }));
      assert.deepEqual(found, [{ crm: "top" }, { crm: "acme" }]);
    }
  });

  test("from a repository comes before the user's for a folder above, and hides a name in another case", async (t) => {
    const box = sandbox(t);
    box.config({ projects: { [box.dir]: { servers: { crm: { ...withToken("personal"), subfolders: true } } } } });
    box.write(FILES.cursor, { mcpServers: { CRM: withToken("older") } });
    assert.deepEqual(tokens(box), { crm: "personal" });
    await OWN["in the repository, approved by us"](box);
    assert.deepEqual(tokens(box), { crm: "client" });
  });

  test("that was routed waits for approval once its repository has moved", async (t) => {
    const box = sandbox(t);
    gitRepository(box);
    GLOBALS.Codex(box);
    await OWN["in .mcp.json, approved in Claude Code"](box);
    await box.json(["init", "--target", "claude"]);
    await box.json(["adopt", "--project"]);
    const cwd = join(box.dir, "moved");
    renameSync(box.project, cwd);
    assert.match(await who(box, "crm", cwd), /unapproved/);
    await box.json(["approve", "crm"], { cwd });
    assert.equal(await who(box, "crm", cwd), "client");
  });

  test("of a harness stays off if our config turns its name off", async (t) => {
    for (const [own, declareOwn] of Object.entries(OWN).slice(0, 3)) {
      const box = sandbox(t);
      box.config({ servers: { crm: { disabled: true } } });
      await declareOwn(box);
      assert.deepEqual(tokens(box), own === "under projects" ? { crm: "client" } : {}, own);
    }
  });

  test("does not become the global one in a running session when it is removed", async (t) => {
    const box = sandbox(t);
    box.config({ ...QUIET, servers: crm("personal"), projects: { [box.project]: { servers: crm("client") } } });
    const host = await connectInProcess(box);
    assert.equal(whoIn((await host.call("mcp:crm/whoami")).text), "client");
    assert.match((await box.run(["remove", "crm"])).stdout, /now means another entry/);
    await host.find("whoami");
    assert.match((await host.call("mcp:crm/whoami")).text, /no longer declared/);
  });

  test("from a repository gets none of the allow patterns that were written for the user's", async (t) => {
    const box = sandbox(t);
    box.config({ servers: crm("personal"), allow: ["crm/read", "*/list"] });
    await OWN["in the repository, approved by us"](box);
    const allowed = () => {
      const workspace = workspaceIn(box);
      const isAllowed = (name) =>
        isOnAllowList(workspace.settings.allow, workspace, { id: `mcp:crm/${name}`, name, server: "crm" });
      return ["read", "list"].filter(isAllowed);
    };
    assert.deepEqual(allowed(), ["list"]);
    await box.run(["allow", "crm/read", "--project"]);
    assert.deepEqual(allowed(), ["read", "list"]);
  });

  test("is shown by route test beside the accounts' servers, with what it hides", async (t) => {
    const box = sandbox(t);
    GLOBALS.Codex(box);
    await OWN["under projects"](box);
    await box.run(["add", "notes", "--account", "acme", "--project", "--", "TOKEN=a", "node", TOKEN_SERVER]);
    const { servers, ownServers, warnings } = await box.json(["route", "test"]);
    assert.deepEqual(
      [servers, ownServers],
      [["acme__notes"], [{ name: "crm", file: box.path(CONFIG), hides: [box.path(FILES.codex)] }]],
    );
    assert.match(warnings.join(), /Codex has a global crm, and still starts that by itself.*adopt --target codex/);
    assert.match(
      (await box.run(["route", "test"])).stdout,
      /acme__notes\nIts own servers:\n {2}crm, from .*\n {4}hides/,
    );
  });
});

describe("adopt", () => {
  test("says where a harness will get a folder's own server in place of its global one", async (t) => {
    const box = sandbox(t);
    GLOBALS.Codex(box);
    await OWN["private to it in Claude Code"](box);
    const { notes } = await inProcess(box).adopt("codex");
    assert.ok(
      notes.some(({ message }) => message === `crm: in ${box.project}, Codex will get that folder's own crm instead.`),
    );
    await inProcess(box).adopt("claude");
    assert.deepEqual([data(box, FILES.claude).projects[box.project].mcpServers, tokens(box)], [{}, { crm: "client" }]);
  });

  test("routes a repository's server only once Claude Code has no global one to start in its place", async (t) => {
    const box = sandbox(t);
    gitRepository(box);
    box.write(".mcp.json", { mcpServers: crm("client") });
    inClaude(box, TRUSTED, crm("personal"));
    await box.json(["init", "--target", "claude"]);
    assert.match(reasonFor(await box.json(["adopt", "--project"]), "crm"), /hides your own crm/);
    await box.json(["adopt", "--target", "claude"]);
    assert.ok((await box.json(["adopt", "--project"])).steps.some(({ action }) => action === "route"));
    assert.deepEqual([tokens(box), tokens(box, { dir: box.bin })], [{ crm: "client" }, { crm: "personal" }]);
    const { notes } = await box.json(["restore", "--target", "claude"]);
    assert.ok(notes.some(({ message }) => message.includes(`starts the global crm in ${box.project} too`)));
  });
});

describe("add and remove", { concurrency: 3 }, () => {
  const add = (box, token, flags = [], cwd) =>
    box.run(["add", "crm", ...flags, "--env", `TOKEN=${token}`, "--", "node", TOKEN_SERVER], { cwd });

  test("--project covers the folder and all below it, other repositories too", async (t) => {
    const box = sandbox(t);
    await add(box, "personal");
    const { stdout, code } = await add(box, "client", ["--project"]);
    assert.equal(code, 0);
    assert.match(
      stdout,
      new RegExp(`^Added crm to .*, as the entry for ${box.project}\\.\\nTOKEN is stored as plain text`),
    );
    const dirs = [box.project, repository(box, "project/site"), repository(box, "project2")];
    assert.deepEqual(await Promise.all(dirs.map((dir) => who(box, "crm", dir))), ["client", "client", "personal"]);
  });

  test("--project without a folder means the repository, unless that is the home folder", async (t) => {
    const box = sandbox(t);
    for (const top of [box.project, box.home]) box.write(join(top, ".git/HEAD"), "");
    const [source, client] = [box.path("src"), box.path("~/client")];
    for (const dir of [source, client]) mkdirSync(dir);
    await add(box, "a", ["--project"], source);
    await add(box, "b", ["--project", "."], source);
    await add(box, "c", ["--project"], client);
    assert.deepEqual(Object.keys(data(box, CONFIG).projects), [box.project, source, client]);
  });

  for (const [own, declareOwn] of Object.entries(OWN)) {
    test(`without a flag they leave the global entry alone in a folder that has its own ${own}`, async (t) => {
      const box = sandbox(t);
      GLOBALS["our config"](box);
      await declareOwn(box);
      assert.match((await add(box, "newer")).stdout, new RegExp(`the entry for ${box.project}\\.`));
      assert.equal(await who(box, "crm"), "newer");
      await box.json(["remove", "crm"]);
      if (own !== "under projects") assert.equal((await box.json(["remove", "crm"])).removed, false);
      assert.equal(await who(box, "crm", box.bin), "personal");
    });
  }

  test("--global reaches past the folder's own, and a value alone changes only that value", async (t) => {
    const box = sandbox(t);
    box.config({ servers: { crm: { ...withToken("personal"), keepAlive: true } } });
    await OWN["under projects"](box);
    const { code, stdout } = await box.run(["add", "crm", "--global", "--env", "TOKEN=a=b", "--env", "REGION"]);
    assert.deepEqual([code, /not checked here/.test(stdout)], [0, true]);
    assert.deepEqual(data(box, CONFIG).servers.crm, {
      ...withToken(),
      env: { TOKEN: "a=b", REGION: "${REGION}" },
      keepAlive: true,
    });
    await box.json(["remove", "crm", "--global"]);
    assert.deepEqual([tokens(box), tokens(box, { dir: box.bin })], [{ crm: "client" }, {}]);
  });

  test("an account's server is meant where it alone has the name, and otherwise they ask", async (t) => {
    const box = sandbox(t);
    assert.match((await add(box, "one", ["--account", "acme"])).stdout, /To let it: autorouter route allow .* acme/);
    await add(box, "one", ["--account", "acme", "--project"]);
    await box.json(["route", "describe", "acme", "crm", "Customers"]);
    assert.match((await add(box, "two")).stdout, /in place of the entry of the account acme/);
    assert.deepEqual(
      [tokens(box), workspaceIn(box).servers.get("acme__crm").description],
      [{ acme__crm: "two" }, "Customers"],
    );

    await add(box, "personal", ["--global"]);
    for (const { code, stderr } of [await add(box, "three"), await box.run(["remove", "crm"])])
      assert.deepEqual([code, /--account acme or --global/.test(stderr)], [1, true]);
    await box.json(["remove", "acme__crm"]);
    assert.deepEqual(tokens(box), { crm: "personal" });
  });

  test("an account's full name means its server from any folder, and with no other place", async (t) => {
    const box = sandbox(t);
    await add(box, "one", ["--account", "acme", "--project"]);
    const named = (name, ...flags) =>
      box.run(["add", name, ...flags, "--", "TOKEN=two", "node", TOKEN_SERVER], { cwd: box.bin });
    await named("acme__crm", "--account", "acme");
    await named("acme__db");
    assert.equal((await named("acme__wiki", "--global")).code, 1);
    assert.deepEqual([tokens(box), tokens(box, { dir: box.bin })], [{ acme__crm: "two", acme__db: "two" }, {}]);
  });

  test("they ask where a project's file changes the global server, or has one that is not approved", async (t) => {
    const box = sandbox(t);
    box.write(
      FILES.codex,
      stringify({ mcp_servers: crm("personal"), projects: { [box.project]: { trust_level: "trusted" } } }),
    );
    box.write(".codex/config.toml", '[mcp_servers.crm]\nenv = { TOKEN = "client" }');
    assert.match((await add(box, "newer")).stderr, /--project or --global/);
    box.write(".codex/config.toml", "");
    box.write(".mcp.json", { mcpServers: crm("unapproved") });
    assert.match((await add(box, "newer")).stderr, /--project or --global/);
  });

  test("they ask while the routing file does not parse", async (t) => {
    const box = sandbox(t);
    box.write("~/.pi/mcp-router.json", "{");
    assert.match((await add(box, "client")).stderr, /may be an account's.*mcp-router\.json.*--global/s);
    assert.match((await add(box, "personal", ["--global"])).stdout, /^Added/);
  });

  test("a new Authorization header replaces the keys that would win over it", async (t) => {
    const box = sandbox(t);
    const url = "http://127.0.0.1:9/mcp";
    box.env.OLD = "old";
    box.config({
      servers: { web: { url, bearerTokenEnv: "OLD" } },
      accounts: { acme: { servers: { api: { url, auth: "bearer", bearerToken: "old" } } } },
      access: [{ path: box.project, accounts: ["acme"] }],
    });
    for (const name of ["web", "acme__api"]) {
      assert.doesNotMatch((await box.run(["add", name, "--header", "authorization: Bearer new"])).stderr, /unknown/);
      assert.deepEqual(workspaceIn(box).spec(name).headers, { authorization: "Bearer new" });
    }
  });

  test("a folder that has gone can still lose its entry", async (t) => {
    const box = sandbox(t);
    const gone = repository(box, "gone");
    await add(box, "client", ["--project", gone]);
    rmSync(gone, { recursive: true });
    assert.equal((await box.json(["remove", "crm", "--project", gone])).removed, true);
  });

  test("add names the backup that still has a token which a secret replaced", async (t) => {
    const box = sandbox(t);
    box.program("vault", "echo other");
    await add(box, "client-4711", ["--account", "acme", "--project"]);
    assert.match((await box.run(["add", "crm", "--secret", "TOKEN=vault"])).stderr, /still in .*mcp-router\.json\.bak/);
  });

  test("restore's remedy drops the entry that it names, and uninstall says where the global one returns", async (t) => {
    const box = sandbox(t);
    box.write(FILES.claude, { mcpServers: crm("personal") });
    await box.json(["adopt", "--target", "claude"]);
    await add(box, "client", ["--project"]);
    const told = async (...flags) =>
      (await box.json(["uninstall", "--dry-run", ...flags])).notes.map((it) => it.message).join();
    assert.ok((await told()).includes(`starts the global crm in ${box.project}, which had its own`));
    assert.ok(
      (await told("--move-to", "claude")).includes(`starts the global crm in the folders below ${box.project}`),
    );
    box.program("vault", "echo other");
    await box.run(["add", "crm", "--global", "--secret", "TOKEN=vault"]);
    const { notes } = await box.json(["restore", "--target", "claude"]);
    await box.json(/autorouter (remove .*)/.exec(notes.map(({ fix }) => fix).join("\n"))[1].split(" "));
    assert.deepEqual([tokens(box), tokens(box, { dir: box.bin })], [{ crm: "client" }, { crm: "personal" }]);
  });

  test("a secret from a command reaches the server, and no file or output", async (t) => {
    const box = sandbox(t);
    writeFileSync(join(box.dir, "vault"), "client-4711\n");
    box.program("vault", `read -r value < "${box.dir}/vault"; [ "$1" = "client crm" ] && echo "$value"`);
    const flags = ["--project", "--secret", "TOKEN=vault 'client crm'"];
    const { code, stdout, stderr } = await box.run(["add", "crm", ...flags, "--", "node", TOKEN_SERVER]);
    assert.deepEqual([code, await who(box, "crm")], [0, "client-4711"]);
    assert.doesNotMatch(stdout + stderr + readFileSync(box.path(CONFIG), "utf8"), /4711|plain text/);
  });

  test("a new secret gets no name in the keychain that another entry uses", (t) => {
    const box = sandbox(t);
    const using = (keychain) => ({ servers: crm({ keychain }) });
    const [north, south, west] = ["north/app", "south/app", "west/app"].map((dir) => repository(box, dir));
    box.config({ ...using("common"), projects: { [north]: using("app/crm/TOKEN"), [south]: using("common") } });
    const names = [north, south, west].map((folder) => keychainNameFor(box.machine, { name: "crm", folder }, "TOKEN"));
    assert.deepEqual(names, ["app/crm/TOKEN", "app/crm/TOKEN-2", "app/crm/TOKEN-2"]);
  });

  test("bad flags are refused without repeating a value, and nothing is written", async (t) => {
    const box = sandbox(t);
    const url = ["--url", "http://127.0.0.1:9/mcp"];
    for (const [flags, cause] of [
      [[...url, "--env", "A=s3cret"], /Use --header/],
      [["--header", "A: s3cret", "--", "x"], /Use --env/],
      [[...url, "--header", "Bearer s3cret"], /NAME: VALUE/],
      [[...url, "--header", "A: s3cret", "--header", "a: s3cret"], /twice/],
      [[...url, "--header", "A: s3\ncret"], /line break/],
      [[...url, "--header", "Key:", "s3cret"], /Unexpected argument/],
      [["--secret", "TOKEN=s3cret", "--", "x"], /write only --secret NAME/],
      [["--env", 'TOKEN={"command":"show s3cret"}', "--", "x"], /looks like a secret's source/],
      [["--env", "s3cret!", "--", "x"], /NAME=VALUE/],
      [["--env", "A=s3cret"], /no entry crm for every folder/],
      [[...url, "--global", "--project"], /cannot go with/],
      [[...url, "--project", "absent"], /not an existing folder/],
      [[...url, "--account", "a__b"], /name will not do/],
      [["--secret", "TOKEN", "--", "x"], /keychain/],
    ]) {
      const { code, stderr } = await box.run(["add", "crm", ...flags], { input: "s3cret" });
      assert.deepEqual([code, cause.test(stderr), stderr.includes("s3")], [1, true, false], `${flags}: ${stderr}`);
    }
    assert.deepEqual([data(box, CONFIG), data(box, "~/.pi/mcp-router.json")], [{}, {}]);
  });

  test("add_server changes the entry that applies in its session", async (t) => {
    const box = sandbox(t);
    box.config({ ...QUIET, allowAddServer: true, servers: crm("personal") });
    await OWN["under projects"](box);
    const host = await connectInProcess(box);
    const request = { name: "crm", ...withToken("newer") };
    assert.ok((await host.tool("add_server", request)).text.includes(`crm for ${box.project}`));
    await host.tool("add_server", { ...request, confirm: true });
    assert.deepEqual([tokens(box), tokens(box, { dir: box.bin })], [{ crm: "newer" }, { crm: "personal" }]);
  });
});
