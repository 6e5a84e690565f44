import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { sandbox } from "../support/sandbox.ts";

test("sandbox-domains lists every host when one is denied, allows the others, and fails", async (t) => {
  const box = sandbox(t);
  const servers = { a: { url: "https://a.example/mcp" }, b: { url: "https://b.example/mcp" } };
  box.write("~/.pi/mcp-router.json", {
    accounts: { acme: { servers } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  const file = box.write(".pi/sandbox.json", { network: { allowedDomains: [], deniedDomains: ["a.example"] } });
  const listed = /^1. a.example \(denied\)\n2. b.example \(unlisted\)\n/;
  const { stdout: advice } = await box.run(["route", "sandbox-domains"]);
  assert.match(advice, listed);
  assert.match(advice, /deny rule .* covers a.example.*\nTo allow the others.*\n"b.example"\n$/);

  const { code, stdout, stderr } = await box.run(["route", "sandbox-domains", "--yes"]);
  assert.match(stdout, listed);
  assert.match(`${code} ${stderr}`, /^1 .*deny rule .* covers a.example/);
  assert.deepEqual(JSON.parse(readFileSync(file, "utf8")).network, {
    allowedDomains: ["b.example"],
    deniedDomains: ["a.example"],
  });
});
