import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { httpServer } from "../support/http-server.ts";
import { forwardProxy } from "../support/proxy.ts";
import { sandbox } from "../support/sandbox.ts";
import { data, FILES, reasonFor, SETTINGS } from "./support.ts";

/** A server that only the proxy can reach. */
async function behindProxy(t) {
  const [box, proxy] = [sandbox(t), await forwardProxy(t)];
  const { url } = await httpServer(t, { site: { host: "mcp.corp.test" } });
  const adopt = async (target, env) =>
    JSON.parse((await box.run(["adopt", "--target", target, "--json"], { env })).stdout);
  const call = async () => (await box.run(["call", "mcp:web/echo", "text=hello"])).stdout;
  return { box, url, proxy: proxy.origin.replace("//", "//me:hunter22@"), adopt, call };
}

test("a proxy in a harness's own files is used for its server, before an adopt and after it", async (t) => {
  const files = {
    claude: (url, proxy) => [{ mcpServers: { web: { type: "http", url } } }, SETTINGS, { env: { HTTPS_PROXY: proxy } }],
    codex: (url, proxy) => [`[mcp_servers.web]\nurl = "${url}"\n`, "~/.codex/.env", `HTTP_PROXY=${proxy}\n`],
    gemini: (url, proxy) => [{ mcpServers: { web: { httpUrl: url } } }, "~/.gemini/.env", `HTTP_PROXY=${proxy}\n`],
  };
  for (const [target, filesOf] of Object.entries(files)) {
    const { box, url, proxy, adopt, call } = await behindProxy(t);
    const [servers, path, content] = filesOf(url, proxy);
    box.write(FILES[target], servers);
    box.write(path, content);
    assert.match(await call(), /hello/, target);
    assert.equal((await adopt(target)).steps.find(({ name }) => name === "web").action, "move");
    assert.match(await call(), /hello/, target);
    for (const args of [["export"], ["list", "--json"], ["doctor", "--json"]])
      assert.doesNotMatch((await box.run(args)).stdout, /hunter22/);
  }
});

test("Codex is told to pass every proxy variable, and Gemini CLI those that it would withhold", async (t) => {
  const { box, url, proxy, adopt } = await behindProxy(t);
  const env = { HTTP_PROXY: proxy, NO_PROXY: "a.test", SSL_CERT_FILE: "/ca.pem" };
  box.write(FILES.codex, `[mcp_servers.web]\nurl = "${url}"\n`);
  box.write(FILES.gemini, { mcpServers: { web: { httpUrl: url } } });
  for (const target of ["codex", "gemini"]) await adopt(target, env);
  const { env_vars } = data(box, FILES.codex).mcp_servers.autorouter;
  for (const name of ["HTTP_PROXY", "https_proxy", "ALL_PROXY", "no_proxy"]) assert.ok(env_vars.includes(name), name);
  const named = data(box, FILES.gemini).mcpServers.autorouter.env;
  assert.deepEqual(named, {
    HTTP_PROXY: "${HTTP_PROXY}",
    SSL_CERT_FILE: "${SSL_CERT_FILE}",
    PASSWORD_STORE_DIR: "${PASSWORD_STORE_DIR}",
  });
});

test("Claude Desktop's entry gets the values of the network's variables, but no password", async (t) => {
  const box = sandbox(t);
  const written = { HTTPS_PROXY: "http://proxy.test:3128", NO_PROXY: "a.test", NODE_EXTRA_CA_CERTS: "/ca.pem" };
  await box.json(["init", "--target", "claude-desktop"], { env: { ...written, HTTP_PROXY: "me:secret@proxy.test" } });
  assert.deepEqual(data(box, FILES["claude-desktop"]).mcpServers.autorouter.env, written);
});

test("a server stays if the router would lack its proxy or its client certificate", async (t) => {
  const { box, url, proxy, adopt } = await behindProxy(t);
  const mcpServers = { web: { type: "http", url }, secure: { type: "http", url: url.replace("http", "https") } };
  box.write(FILES.claude, { mcpServers });
  const plan = await adopt("claude", {
    HTTP_PROXY: proxy,
    CLAUDE_CODE_MCP_ALLOWLIST_ENV: "1",
    CLAUDE_CODE_CLIENT_CERT: "/me.pem",
  });
  assert.match(reasonFor(plan, "web"), /HTTP_PROXY, which CLAUDE_CODE_MCP_ALLOWLIST_ENV may keep/);
  assert.match(reasonFor(plan, "secure"), /CLAUDE_CODE_CLIENT_CERT/);

  box.write(FILES.gemini, { mcpServers: { near: { httpUrl: (await httpServer(t)).url } } });
  box.write(".env", "NODE_EXTRA_CA_CERTS=/ca.pem\n");
  assert.match(reasonFor(await adopt("gemini"), "near"), /NODE_EXTRA_CA_CERTS from .*\.env/);
});

test("CLAUDE_CODE_CERT_STORE can turn off the system's CAs for Claude Code's servers, and changes no key", (t) => {
  const box = sandbox(t);
  box.write(FILES.claude, { mcpServers: { web: { type: "http", url: "https://mcp.corp.test" } } });
  const [bundled, both] = ["bundled", "bundled,system"].map((CLAUDE_CODE_CERT_STORE) => {
    box.write(SETTINGS, { env: { CLAUDE_CODE_CERT_STORE, NO_PROXY: "*" } });
    return resolveWorkspace(box.machine, box.project).servers.get("web");
  });
  assert.deepEqual([!!bundled.spec.network.systemRoot, !!both.spec.network.systemRoot], [false, true]);
  assert.equal(bundled.key, both.key);
});
