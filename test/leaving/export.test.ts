import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { FILES, plugin, read, SETTINGS, tree } from "../adopt/support.ts";
import { httpServer } from "../support/http-server.ts";
import { listedIds, offering } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";
import { fixture } from "../support/servers.ts";
import { workspaceIn } from "../support/workspace.ts";

const SERVER = fixture("witness-server.cjs");

/** Exports a home, and gives the result to a fresh one. */
async function shared(t, box) {
  const { code, stdout, stderr } = await box.run(["export"]);
  assert.equal(code, 0, stderr);
  const fresh = sandbox(t);
  fresh.config(stdout);
  assert.ok(!stdout.includes(box.home), stdout);
  return { fresh, stdout, stderr, config: JSON.parse(stdout) };
}

test("a teammate who sets the listed variables can call a local and a remote server", async (t) => {
  const box = sandbox(t);
  const web = await httpServer(t);
  cpSync(SERVER, box.path("~/tools/server.cjs"));
  const args = [box.path("~/tools/server.cjs"), box.path("~/log"), "crm", "--token", "swordfish"];
  box.config({
    servers: { crm: { command: box.path("~/.nvm/v20/bin/node"), args, env: { API_KEY: "k-1", MODE: "fast" } } },
  });
  box.write(FILES.codex, `[mcp_servers.web]\nurl = "${web.url}"\nhttp_headers = { Authorization = "Bearer mine" }\n`);
  const before = tree(box.home, /^$/);

  const { fresh, stdout, stderr } = await shared(t, box);

  assert.deepEqual(tree(box.home, /^$/), before);
  assert.doesNotMatch(stdout + stderr, /swordfish|k-1|mine/);
  const env = { CRM_TOKEN: "a", CRM_API_KEY: "b", WEB_AUTHORIZATION: "c" };
  assert.deepEqual(stderr.match(/(?<=^ {2})\w+(?= {2})/gm), Object.keys(env));
  cpSync(SERVER, fresh.path("~/tools/server.cjs"));
  assert.match((await fresh.run(["call", "mcp:crm/witness_crm"], { env })).stdout, /crm ran/);
  const { launch } = JSON.parse(read(fresh, "~/log").split("\n")[0]);
  assert.deepEqual([launch.args, launch.env.API_KEY, launch.env.MODE], [["--token", "a"], "b", "fast"]);
  assert.match((await fresh.run(["call", "mcp:web/echo", "text=hello"], { env })).stdout, /hello/);
  assert.equal(web.requests.at(-1).headers.authorization, "Bearer c");
});

test("what is plainly no secret stays, so that the reader need not guess it", async (t) => {
  const box = sandbox(t);
  const servers = {
    docker: {
      command: "docker",
      args: ["run", "-i", "-e", "GITHUB_TOKEN", "-p", "8080:80", "-t", "ghcr.io/acme/mcp:1.2"],
    },
    npx: { command: "npx", args: ["-y", "@upstash/context7-mcp@latest", "--size", "1280,720", "/tmp/x1Y2z3abcd"] },
    uvx: { command: "uvx", args: ["--from", "git+https://github.com/acme/tools", "--region=us-east-1", "mcp-neo4j"] },
    go: { command: "server", args: ["-port", "8080", "-project-dir", "/srv", "postgres://db/shop?sslmode=require"] },
    env: {
      command: "env",
      env: { LOG_LEVEL: "ERROR", TIMEOUT: 30000, KEY_FILE: "/etc/key.pem", API: "https://a.example/v2" },
    },
    shell: { command: "sh", args: ["-c", "cd /srv; TOKEN=$(pass crm) exec server --key $KEY"] },
    literal: { command: "format", args: ["${name}"], expand: false },
    web: {
      url: "http://127.0.0.1:3845/v1/mcp",
      headers: { "X-Api-Version": "2024-01-01" },
      oauth: { clientId: "Iv1a2B3c4D5" },
    },
  };
  box.config({ servers });
  const { config, stderr } = await shared(t, box);
  assert.deepEqual([config, stderr], [{ servers }, ""]);
});

test("a path with spaces is one path, and a secret after a program's path is still found", async (t) => {
  const box = sandbox(t, { home: "Home Folder" });
  const program = box.write("~/My Tools/Crm Server", "");
  const args = [box.path("~/My Tools/Data"), `--root=${box.home}`, "-c", `${program} --token swordfish`];
  box.config({ servers: { crm: { command: program, args } } });
  const { command, args: exported } = (await shared(t, box)).config.servers.crm;
  assert.deepEqual(
    [command, ...exported],
    [
      ...["${HOME}/My Tools/Crm Server", "${HOME}/My Tools/Data", "--root=${HOME}", "-c"],
      "${HOME}/My Tools/Crm Server --token ${CRM_TOKEN}",
    ],
  );
});

test("the choice to keep a server private travels", async (t) => {
  const box = sandbox(t);
  const written = { sharing: { github: "off" }, servers: { db: { command: "db-mcp", share: "project" } } };
  box.config(written);
  assert.deepEqual((await shared(t, box)).config, written);
});

test("restrictions travel, and approvals do not", async (t) => {
  const box = sandbox(t);
  const [db, post, wiki] = [1, 2, 3].map(() => offering(box, ["read", "drop_all", "drop.all", "send"]).entry);
  box.write(FILES.claude, { mcpServers: { db, longer: post } });
  box.write(SETTINGS, { permissions: { deny: ["mcp__db__drop_all"], ask: ["mcp__db__send"], allow: ["mcp__db"] } });
  box.write(FILES.gemini, { mcpServers: { wiki: { ...wiki, includeTools: ["read"], trust: true } } });
  box.config({
    servers: { post },
    exclude: ["longer/send"],
    allow: ["post/*"],
    allowReadOnly: true,
    projects: { [box.project]: { allow: ["db/*"] } },
  });
  const offered = await listedIds(box);
  await box.json(["adopt", "--target", "gemini"]);

  const { fresh, stdout, config } = await shared(t, box);

  assert.deepEqual(await listedIds(fresh), offered);
  assert.deepEqual([config.exclude, config.ask], [["longer/send", "post/send", "db/drop_all"], ["db/send"]]);
  assert.doesNotMatch(stdout, /"(allow|allowReadOnly|trust|permissions|projects)":/);
});

test("a server for one folder or one account stays so", async (t) => {
  const box = sandbox(t);
  box.write("~/shop/README", "");
  const accounts = { acme: { servers: { crm: { url: "https://crm.example/mcp", bearerToken: "letmein" } } } };
  box.write("~/.pi/mcp-router.json", { accounts, access: [{ path: box.path("~/shop"), accounts: ["acme"] }] });
  box.config({ projects: { [box.path("~/shop")]: { servers: { till: { command: "till" } } } } });
  box.write(FILES.claude, { projects: { [box.path("~/shop")]: { mcpServers: { stock: { command: "stock" } } } } });
  box.write(".mcp.json", { mcpServers: { committed: { command: "committed" } } });

  const { fresh, stdout, stderr } = await shared(t, box);

  fresh.write("~/shop/README", "");
  const [outside, inside] = [fresh.project, fresh.path("~/shop")].map((dir) => workspaceIn(fresh, { dir }));
  assert.deepEqual([outside.names, inside.names, inside.problems], [[], ["till", "stock"], []]);
  assert.doesNotMatch(stdout, /letmein/);
  assert.match(stderr, /route allow[\s\S]*ACME_CRM_BEARER_TOKEN/);
});

test("settings lose their secrets and home paths, and what is left out is named", async (t) => {
  const box = sandbox(t);
  plugin(box, "kit", {
    ".mcp.json": {
      mcpServers: {
        own: { command: "${CLAUDE_PLUGIN_ROOT}/run" },
        web: { type: "http", url: "https://kit.example/mcp" },
      },
    },
  });
  box.config({
    skillPaths: [box.path("~/skills")],
    selector: {
      provider: "openai-compatible",
      baseUrl: "https://ada:letmein@llm.example/v1",
      apiKeyEnv: "sk-pasted12345",
    },
    embeddings: { provider: "openai", baseUrl: "https://vectors.example/v1" },
  });

  const { config, stderr } = await shared(t, box);

  assert.deepEqual([config.skillPaths, Object.keys(config.servers)], [["~/skills"], ["kit:web"]]);
  assert.deepEqual(config.selector, { provider: "openai-compatible", apiKeyEnv: "SELECTOR_TOKEN" });
  assert.equal(config.embeddings.baseUrl, "https://vectors.example/v1");
  for (const part of ["kit:own is left out", "AUTOROUTER_SELECTOR_BASE_URL", "OPENAI_API_KEY"])
    assert.ok(stderr.includes(part), stderr);
});
