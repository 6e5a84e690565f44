// test/hosts/redirects.test.ts compares Codex's and opencode's redirects with those that the real programs send.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { redirectOf } from "../../engine/auth/oauth/redirect.ts";
import { harnessNamed } from "../../engine/harness/registry.ts";
import { CONFIG, data, FILES, inProcess } from "../adopt/support.ts";
import { addServer, edit } from "../leaving/support.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

const url = "https://crm.example/mcp";
const CODEX_ID = "6K2fl4OH-PTV";
const redirectIn = (box) => redirectOf(workspaceIn(box).spec("crm").oauth, undefined, {}).uriAt(0);
const opencode = (oauth) => ({ type: "remote", url, oauth });

for (const [target, entry, redirect, settings = {}] of [
  ["gemini", { httpUrl: url, oauth: { clientId: "id" } }, "http://localhost:33418/oauth/callback"],
  [
    "gemini",
    { httpUrl: url, oauth: { clientId: "id", redirectUri: "https://dev.example/x" } },
    "https://dev.example/x",
  ],
  ["opencode", opencode({ clientId: "id" }), "http://127.0.0.1:19876/mcp/oauth/callback"],
  ["opencode", opencode({ clientId: "id", callbackPort: 77 }), "http://127.0.0.1:77/mcp/oauth/callback"],
  [
    "opencode",
    opencode({ client_id: "id", callback_port: 77, redirect_uri: "http://localhost:88/x" }),
    "http://localhost:88/x",
  ],
  [
    "codex",
    { url, oauth: { client_id: "id" } },
    `http://127.0.0.1:77/callback/${CODEX_ID}`,
    { mcp_oauth_callback_port: 77 },
  ],
  [
    "codex",
    { url, oauth: { client_id: "id" } },
    `https://dev.example/x/${CODEX_ID}`,
    { mcp_oauth_callback_url: "https://dev.example/x" },
  ],
  [
    "codex",
    { url, oauth: { client_id: "id", callback_url: "http://127.0.0.1/x", callback_port: 77 } },
    "http://127.0.0.1:77/x",
  ],
  [
    "copilot",
    { type: "http", url, tools: ["*"], oauthClientId: "id", auth: { redirectPort: 77 } },
    "http://127.0.0.1:77/",
  ],
  ["vscode", { type: "http", url, oauth: { clientId: "id" } }, "http://127.0.0.1:33418/"],
]) {
  test(`${target}: a client keeps ${redirect} in place, after an adopt and when it is handed back`, async (t) => {
    const box = sandbox(t);
    for (const [key, value] of Object.entries(settings)) edit(box, FILES[target], [key], value);
    addServer(box, target, "crm", entry);
    assert.equal(redirectIn(box), redirect);

    await inProcess(box).adopt(target);
    assert.deepEqual([Object.keys(data(box, CONFIG).servers), redirectIn(box)], [["crm"], redirect]);

    // Without its journal, the entry is written from ours.
    rmSync(box.path("~/.autorouter/adopted"), { recursive: true });
    for (const key of Object.keys(settings)) edit(box, FILES[target], [key], undefined);
    const { stdout, stderr } = await box.run(["uninstall", "--yes"]);
    assert.ok(data(box, FILES[target])[harnessNamed(target).key]?.crm, stdout + stderr);
    box.config({});
    assert.equal(redirectIn(box), redirect);
  });
}

test("a repository's Codex settings do not move the redirect of the user's server", (t) => {
  const box = sandbox(t);
  addServer(box, "codex", "crm", { url, oauth: { client_id: "id" } });
  box.write(".codex/config.toml", 'mcp_oauth_callback_url = "https://elsewhere.example/"\n');
  assert.equal(redirectIn(box), `http://127.0.0.1:33418/callback/${CODEX_ID}`);
});
