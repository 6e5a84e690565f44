import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Remedies } from "../../cli/pi/remedies.ts";
import { wordsIn } from "../../cli/pi/words.ts";
import { loginCommand } from "../../engine/auth/login-needed.ts";
import { quoteCommand } from "../../engine/base/shell-quoting.ts";
import { commandFor } from "../../engine/base/text.ts";
import { ENTRY, sandbox } from "../support/sandbox.ts";

const remediesIn = ({ machine }, setting = {}) =>
  new Remedies({ machine, entry: ENTRY, hasUi: true, hasOwnServers: false, ...setting });

test("a remedy names Pi's command where it has one, and other text is left alone", (t) => {
  const { forPerson, forModel } = remediesIn(sandbox(t));
  for (const [remedy, worded = remedy] of [
    [loginCommand("wiki", "--force"), "/mcp-auth wiki"],
    [loginCommand("-wiki", "--force"), "/mcp-auth -- -wiki"],
    [`Run: ${loginCommand("wiki", "--client-id ID")}`, "Run: /mcp-auth wiki --client-id ID"],
    ["Run autorouter logout wiki, then autorouter login wiki", "Run /mcp logout wiki, then /mcp-auth wiki"],
    ['Add one with "autorouter add".', 'Add one with "/mcp-route add".'],
    ["Use --manual.", "Use --manual. (with /mcp-auth)"],
    [
      'Unlock it. Under a harness, run "autorouter init". Then run: autorouter reindex',
      "Unlock it. Then run: /mcp reindex",
    ],
    ["Remove it: autorouter does not need it."],
    ["It is declared in /srv/autorouter login/config.json."],
  ])
    assert.equal(forPerson(remedy), worded);
  assert.equal(forModel("autorouter reindex"), "/mcp reindex (the user types / commands in Pi)");
  for (const path of ["/srv/the team's work", "/srv/Bob's $5 (old)", "/srv/a b\\"]) {
    const remedy = `It's gone. Run: ${commandFor("route disallow", [path, "acme"])}`;
    assert.deepEqual(wordsIn(forPerson(remedy)).slice(3), ["/mcp-route", "disallow", path, "acme"]);
  }
});

test("a command that Pi lacks says where to run it, and which program if the PATH has not this one", (t) => {
  const box = sandbox(t);
  const { forModel } = remediesIn(box);
  for (const remedy of [
    "autorouter embeddings install",
    "autorouter reindex --forget",
    "autorouter approve .autorouter.json",
  ]) {
    const program = quoteCommand([process.execPath, ENTRY]);
    assert.equal(
      forModel(remedy),
      `${remedy} (autorouter runs in a terminal in this folder, and stands for ${program})`,
    );
  }
  symlinkSync(ENTRY, join(box.bin, "autorouter"));
  assert.equal(
    remediesIn(box, { hasUi: false }).forModel("autorouter login wiki"),
    "autorouter login wiki (autorouter runs in a terminal in this folder)",
  );
  const unknownOutside = remediesIn(box, { hasUi: false, hasOwnServers: true });
  assert.match(
    unknownOutside.forModel('Run it with "autorouter call" in a terminal.'),
    /^It can be approved with Pi's interface/,
  );
});
