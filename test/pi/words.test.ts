import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { test } from "node:test";
import { routeCompletions } from "../../cli/pi/route-completions.ts";
import { signInChoices } from "../../cli/pi/sign-in-flags.ts";
import { completions } from "../../cli/pi/words.ts";
import { sandbox } from "../support/sandbox.ts";

const valuesOf = (items) => items?.map(({ value }) => value) ?? null;

test("/mcp-route completes subcommands, accounts, servers, modes and folders", (t) => {
  const box = sandbox(t);
  const [web, folder] = [{ url: "https://tracker.example/mcp" }, box.path("~/my work")];
  mkdirSync(folder);
  box.write("~/.pi/mcp-router.json", {
    accounts: { acme: { servers: { tracker: web, wiki: web } }, acme2: { servers: { crm: web } } },
    access: [{ path: folder, accounts: ["acme"] }],
  });
  const complete = (line) => valuesOf(routeCompletions(box.machine, line));
  for (const [line, values] of [
    ["a", ["add", "auth", "allow", "account"]],
    ["account ", ["account remove"]],
    ["account remove ", ["account remove acme", "account remove acme2"]],
    ["remove  acme2 ", ["remove  acme2 crm"]],
    ["describe acme w", ["describe acme wiki"]],
    ["auth acme wiki i", ["auth acme wiki if-needed"]],
    ["add acme new https://new.example al", ["add acme new https://new.example always"]],
    ["disallow ", [`disallow "${folder}"`]],
    ['allow "my work" acme2', null],
    ['allow "my work" ', ['allow "my work" acme', 'allow "my work" acme2']],
    ["sandbox-domains allow g", ["sandbox-domains allow global"]],
    ["add acme ", null],
    ["remove acme wiki ", null],
    ["constructor x ", null],
  ])
    assert.deepEqual(complete(line), values, line);
  assert.ok(complete("").includes("sandbox-domains"));
  // Enter would accept a completion, so a command that can run gets none.
  for (const line of ["list", "show ", "show acme", "add ", "sandbox-domains "])
    assert.equal(complete(line), null, line);

  box.write("~/.pi/mcp-router.json", "{");
  assert.deepEqual([complete("show a"), complete("ed")], [null, ["edit"]]);
});

test("the sign-in commands complete servers, their own flags and each scope of a list", () => {
  const servers = { names: ["acme__wiki"], scopesOf: (name) => (name === "acme__wiki" ? ["read", "write"] : []) };
  const complete = (command, line) =>
    valuesOf(completions(line, (...typed) => signInChoices(command, servers, ...typed)));
  assert.deepEqual(complete("mcp-auth", "--device "), ["--device acme__wiki"]);
  assert.deepEqual(complete("mcp-auth", "acme__wiki --sc"), ["acme__wiki --scopes"]);
  assert.deepEqual(complete("mcp-auth", "acme__wiki --scopes read,"), ["acme__wiki --scopes read,write"]);
  for (const line of ["acme__wiki ", "acme__wiki --scopes read", "--port ", "--js", "--device --de"])
    assert.equal(complete("mcp-auth", line), null, line);
  assert.deepEqual([complete("mcp-auth-all", ""), complete("mcp-auth-all", "--sc")], [null, null]);
});
