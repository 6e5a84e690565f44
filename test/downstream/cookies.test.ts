import assert from "node:assert/strict";
import { test } from "node:test";
import { Cookies } from "../../engine/downstream/http/cookies.ts";
import { httpServer } from "../support/http-server.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { login } from "../support/person.ts";
import { sandbox } from "../support/sandbox.ts";
import { connectionsIn, launchable } from "../support/servers.ts";

const calls = ({ requests }) => requests.filter(({ body }) => body?.method === "tools/call");

test("a cookie goes back to the server and account that got it, after those of the entry", async (t) => {
  let count = 0;
  const intercept = ({ method, url }, response, body) => {
    const isFirst = url === "/sse" ? method === "GET" : body?.method === "initialize" && url === "/mcp";
    if (isFirst)
      response.setHeader("set-cookie", [`replica=${++count}; Expires=Fri, 01 Jan 2100 00:00:00 GMT`, "own=no"]);
  };
  const web = await httpServer(t, { intercept });
  const { text } = connectionsIn(sandbox(t));
  const servers = [
    launchable("work", { url: web.url, account: { name: "work", server: "web" } }),
    launchable("home", { url: web.url, account: { name: "home", server: "web" } }),
    launchable("old", { transport: "sse", url: web.sseUrl, headers: { Cookie: "own=yes;" } }),
  ];
  for (const server of [...servers, servers[0]]) await text(server, "echo", { text: "hi" });
  assert.deepEqual(
    calls(web).map(({ headers }) => headers.cookie),
    ["replica=1; own=no", "replica=2; own=no", "own=yes; replica=3", "replica=1; own=no"],
  );
});

test("cookies follow their path, domain, expiry and Secure, and are bounded", async () => {
  const url = new URL("http://mcp.corp.test/api/mcp");
  const after = async (...lines) => {
    const cookies = new Cookies();
    for (const line of lines) await cookies.keep(url, [line]);
    return cookies.header(url, undefined);
  };
  assert.equal(await after("a=1", "a=2", "b=1; Path=/other", "c=1; Secure", "d=1", "d=; Max-Age=0", "junk"), "a=2");
  assert.equal(await after("a=1; Domain=.corp.test", "b=1; Domain=other.test", `c=${"x".repeat(5000)}`), "a=1");
  const many = Array.from({ length: 80 }, (_, at) => `c${at}=1`);
  assert.equal(await after(...many), many.slice(-50).join("; "));
});

test("a cookie's value is redacted from a server's error", async (t) => {
  const intercept = ({ headers }, response, body) => {
    response.setHeader("set-cookie", "session=c00kie-value");
    return body?.method === "tools/call" && response.writeHead(500).end(`Bad: ${headers.cookie}`);
  };
  const server = launchable("web", { url: (await httpServer(t, { intercept })).url });
  await assert.rejects(connectionsIn(sandbox(t)).text(server, "echo"), /Bad: session=\[redacted\]/);
});

test("a cookie goes neither to the issuer nor with another person's login", async (t) => {
  const [box, as] = [sandbox(t), await issuer(t)];
  const web = await protectedServer(t, as);
  box.config({ servers: { web: { url: web.url } } });
  web.state.intercept = (_request, response, body) =>
    void (body?.method === "tools/call" && response.setHeader("set-cookie", `call=${calls(web).length}`));
  const atIssuer = [];
  as.intercept = ({ url, headers }) => void (url === "/token" && atIssuer.push(headers.cookie));
  await login(box, ["web"], { user: "ada" });
  const host = await connectInProcess(box);
  const call = () => host.call("mcp:web/whoami");
  await call();
  as.expireAccessTokens();
  await call();
  await login(box, ["web", "--switch"], { user: "bob" });
  await call();
  assert.deepEqual(web.calls, ["ada", "ada", "bob"]);
  assert.deepEqual(
    calls(web).map(({ headers }) => headers.cookie),
    [undefined, "call=1", "call=2", undefined],
  );
  assert.deepEqual([...new Set(atIssuer)], [undefined]);
});
