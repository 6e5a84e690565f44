import assert from "node:assert/strict";
import { test } from "node:test";
import { challengeIn } from "../../engine/auth/login-needed.ts";
import { loneText, saysLoginIsLost } from "../../engine/auth/lost-login.ts";
import { browserCommand, isHeadless } from "../../engine/auth/oauth/browser.ts";
import { pastedRedirect } from "../../engine/auth/oauth/code-flow.ts";
import { checkAddress } from "../../engine/auth/oauth/discovery.ts";
import { isReadOnlyScope, offeredScopes } from "../../engine/auth/oauth/scopes.ts";
import { LOST, NOT_LOST } from "./wordings.ts";

const isLost = (text) => saysLoginIsLost(text, ["acme__linear", "linear"], ["acme__linear", "home__linear", "notes"]);

test("these errors say that the sign-in is lost", () =>
  assert.deepEqual(
    LOST.filter((text) => !isLost(text)),
    [],
  ));
test("these errors do not", () => assert.deepEqual(NOT_LOST.filter(isLost), []));

test("only a result's one and only text block counts, up to 1,000 characters", () => {
  const text = { type: "text", text: "Token expired" };
  assert.deepEqual([[text], [text, { type: "image" }], [text, text], []].map(loneText), [
    text.text,
    text.text,
    undefined,
    undefined,
  ]);
  assert.deepEqual(
    [1000, 1001].map((length) => isLost(text.text.padEnd(length, "."))),
    [true, false],
  );
});

test("a scope is read-only by its words, and one shaped like a URL only if it says so", () => {
  const reading = ["read", "issues:read", "calls", "install.view", "https://api.example/auth/drive.readonly"];
  const writing = [
    "write",
    "repo:WRITE",
    "org_admin",
    "manageUsers",
    "Files.ReadWrite",
    "read:all",
    "*",
    "https://read.example/auth/drive",
  ];
  assert.deepEqual([...reading, ...writing].filter(isReadOnlyScope), reading);
  const issuers = { authorizationServerMetadata: { scopes_supported: ["a", "b"] } };
  assert.deepEqual(offeredScopes({ ...issuers, resourceMetadata: { scopes_supported: ["a"] } }), ["a"]);
  assert.deepEqual(offeredScopes(issuers), ["a", "b"]);
});

test("the browser is started without a shell on every platform, and only for http(s)", () => {
  const url = "https://id.example/auth?a=1&b=%22x%22&c=$(y)";
  const programs = ["linux", "darwin", "win32"].map((platform) => browserCommand({ env: {}, platform }, url));
  assert.deepEqual(programs, [
    ["xdg-open", url],
    ["open", url],
    ["C:\\Windows\\System32\\rundll32.exe", "url.dll,FileProtocolHandler", url],
  ]);
  for (const bad of ["file:///tmp/page", "javascript:0", "--flag"])
    assert.throws(() => browserCommand({ env: {} }, bad), /not http/);
  const machines = [
    ["linux", {}],
    ["linux", { WAYLAND_DISPLAY: "w" }],
    ["darwin", {}],
    ["darwin", { SSH_CONNECTION: "s" }],
  ];
  assert.deepEqual(
    machines.map(([platform, env]) => isHeadless({ platform, env })),
    [true, false, false, true],
  );
});

test("an https server cannot send the sign-in through plain http", () => {
  assert.throws(() => checkAddress("http://id.example/token", { url: "https://mcp.example" }), /not https/);
  assert.throws(() => checkAddress("file:///tmp/page", { url: "http://mcp.example" }), /not https/);
  assert.ok(checkAddress("http://id.example/token", { url: "http://mcp.example" }));
});

test("a redirect is read as people paste it, and a challenge wherever Bearer stands", () => {
  const url = "http://localhost:33418/callback?code=a%2Fb&state=s";
  for (const pasted of [url, ` "${url}"\r`, `<${url}#_>`, url.slice(7), url.split("?")[1], url.replace("&", "&amp;")]) {
    assert.deepEqual(
      [...pastedRedirect(pasted)],
      [
        ["code", "a/b"],
        ["state", "s"],
      ],
    );
  }
  assert.deepEqual(challengeIn('Basic realm="scope=x", bearer max_scope="y", Scope="a b", error=invalid_token'), {
    resourceMetadataUrl: undefined,
    scope: "a b",
    error: "invalid_token",
  });
});

test("a code is read as it is copied out of the address bar", () => {
  assert.equal(pastedRedirect("4%2F0Ab"), "4/0Ab");
  assert.equal(String(pastedRedirect("4%2F0Ab&state=s")), "code=4%2F0Ab&state=s");
  assert.equal(pastedRedirect("code=a&iss=https://id.example/?tenant=1").get("code"), "a");
  assert.equal(pastedRedirect("localhost:33418/callback?state=s"), undefined);
});

test("a challenge's escaped quotes and other schemes do not count as its parameters", () => {
  const header = String.raw`DPoP error="use_dpop_nonce", Bearer error_description="no \" scope=admin", scope="read"`;
  assert.deepEqual(challengeIn(header), { resourceMetadataUrl: undefined, scope: "read", error: undefined });
  assert.equal(challengeIn('Bearer realm=My Server resource_metadata="/m", scope=a').scope, "a");
  assert.equal(challengeIn('Bearer, Basic error="theirs"').error, undefined);
  assert.equal(challengeIn('resource_metadata="/m"').resourceMetadataUrl, "/m");
});
