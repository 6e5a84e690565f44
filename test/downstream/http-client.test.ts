import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { request } from "../../engine/auth/oauth/oauth-http.ts";
import { boundedText, HttpClient, withHttpClient } from "../../engine/base/http/client.ts";
import { networkOf, proxyFor } from "../../engine/base/http/network.ts";
import { postJson } from "../../engine/base/http/provider-request.ts";
import { installModel } from "../../engine/search/embedding/model-download.ts";
import { latestVersion } from "../../engine/setup/update/latest-version.ts";
import { manualClock } from "../support/clock.ts";
import { httpServer, listen } from "../support/http-server.ts";
import { sandbox } from "../support/sandbox.ts";
import { connectionsIn, launchable } from "../support/servers.ts";

const get = (url, env = {}, headers = {}) =>
  withHttpClient(networkOf(env), async (http) => boundedText(await http.download(new URL(url), { headers }), 1000));

test("a proxy is chosen by scheme, and never for this machine or a host in NO_PROXY", () => {
  const env = { HTTP_PROXY: "plain.test:3128", HTTPS_PROXY: "http://ignored.test", https_proxy: "https://tls.test" };
  const proxy = (url, NO_PROXY) => proxyFor(new URL(url), networkOf({ ...env, NO_PROXY }));
  assert.deepEqual([proxy("http://a.test"), proxy("https://a.test")], ["http://plain.test:3128/", "https://tls.test/"]);
  for (const host of ["localhost", "app.localhost", "127.0.0.1", "127.8.9.1", "[::1]", "0.0.0.0"])
    assert.equal(proxy(`http://${host}:8000`), undefined, host);
  for (const entries of ["*", "a.test", ".a.test", "*.A.test", "b.test, mcp.a.test:443"])
    assert.equal(proxy("https://mcp.a.test", entries), undefined, entries);
  for (const entries of ["", ",", "p.a.test", "a.test:80", "mcp.a"]) assert.ok(proxy("https://mcp.a.test", entries));
  assert.equal(proxy("http://[2001:db8::1]", "2001:db8::1"), undefined);
  assert.throws(() => proxyFor(new URL("https://a.test"), networkOf({ HTTPS_PROXY: "socks5://me:secret@p.test" })), {
    message: "HTTPS_PROXY is not an http or https address",
  });
});

test("servers, OAuth, providers, downloads and the registry all go through the proxy", async (t) => {
  // The proxy answers for every host itself, so nothing leaves this machine.
  const seen = new Map();
  const proxy = await httpServer(t, {
    intercept: ({ url, headers }, response) => {
      seen.set(new URL(url).host, headers["proxy-authorization"]);
      return !url.endsWith("/mcp") && response.end('{"dist-tags":{"latest":"2.0.0"}}');
    },
  });
  const box = sandbox(t);
  const env = Object.assign(box.env, {
    HTTP_PROXY: `http://me:p%40ss@${new URL(proxy.url).host}`,
    HF_ENDPOINT: "http://hub.test",
    npm_config_registry: "http://registry.test",
  });
  const server = launchable("web", { url: "http://server.test/mcp" });
  assert.equal(await connectionsIn(box).text(server, "echo", { text: "hi" }), "hi");
  assert.ok((await request("http://issuer.test/token", box.machine)).isOk);
  const endpoint = { name: "provider", url: "http://provider.test/embed", headers: {}, network: networkOf(env) };
  await postJson(endpoint, {}, { retries: 0, timeoutMs: 60_000 });
  await installModel("me/small", { machine: box.machine, onProgress: () => {} });
  assert.equal(await latestVersion(box.machine, "some-router"), "2.0.0");
  const direct = await listen(t, (_request, response) => response.end("direct"));
  assert.equal(await get(direct.origin, env), "direct");
  assert.deepEqual(
    [...seen],
    ["server", "issuer", "provider", "hub", "registry"].map((name) => [`${name}.test`, `Basic ${btoa("me:p@ss")}`]),
  );
});

test("a proxy that refuses or hangs up fails the request once", async (t) => {
  const { origin, server } = await listen(t, (_request, response) => response.writeHead(407).end());
  const tunnels = [];
  const answers = ["HTTP/1.1 403 Forbidden\r\n\r\n", ""];
  server.on("connect", ({ url }, socket) => tunnels.push(url) && socket.end(answers.shift()));
  const env = { HTTP_PROXY: origin, HTTPS_PROXY: origin };
  await assert.rejects(get("https://a.test", env), /403.*through the proxy/);
  await assert.rejects(get("https://a.test", env), /closed, through the proxy/);
  await assert.rejects(get("http://a.test", env), /407/);
  assert.deepEqual(tunnels, ["a.test:443", "a.test:443"]);
});

test("an address's login is sent unless a header replaces it, and no header is sent twice", async (t) => {
  const { origin } = await listen(t, ({ headersDistinct }, response) =>
    response.end(`${headersDistinct.authorization} ${headersDistinct["user-agent"]}`),
  );
  const url = origin.replace("//", "//me:p%40ss@");
  assert.match(await get(url), /^Basic bWU6cEBzcw== autorouter\/[\d.]+$/);
  assert.equal(await get(url, {}, { Authorization: "Bearer mine", "User-Agent": "mine" }), "Bearer mine mine");
});

test("a download follows redirects to another origin, but not for ever, and its text is bounded", async (t) => {
  const store = await listen(t, ({ url }, response) => response.end(url === "/long" ? "x".repeat(1001) : "stored"));
  const hub = await listen(t, ({ url }, response) =>
    response.writeHead(302, { location: url === "/loop" ? url : store.origin + url }).end(),
  );
  assert.equal(await get(hub.origin), "stored");
  await assert.rejects(get(`${hub.origin}/loop`), /redirects too often/);
  await assert.rejects(get(`${hub.origin}/long`), /its answer is over/);
});

test("closing a client ends its open requests, and a silent issuer is given up on", async (t) => {
  const { origin, server } = await listen(t, () => {});
  const http = new HttpClient(networkOf({}), { hasNoTimeouts: true });
  const ended = assert.rejects(http.send(new URL(origin), { method: "GET" }));
  const [, response] = await once(server, "request");
  http.close();
  await Promise.all([ended, once(response, "close")]);

  const clock = manualClock();
  const givenUp = assert.rejects(request(origin, { env: {}, clock }), /cannot be reached: it does not answer/);
  await once(server, "request");
  await Promise.all([givenUp, clock.advance(20_000)]);
});
