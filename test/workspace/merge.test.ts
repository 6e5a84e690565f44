import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { mergeServers } from "../../engine/workspace/merge.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { workspaceIn } from "../support/workspace.ts";

test("identical servers merge under the shorter name, and guards on the longer still hold", (t) => {
  const box = sandbox(t);
  box.write("~/.claude.json", { mcpServers: { database: { command: "db", env: { A: "1", B: "2" } } } });
  box.write(
    "~/.codex/config.toml",
    '[mcp_servers.db]\ncommand = "db"\nenv = { B = "2", A = "1" }\ndisabled_tools = ["b"]',
  );
  box.config({ exclude: ["database/a"] });
  const { names, spec, covered } = workspaceIn(box);
  assert.deepEqual([names, spec("db").inherit], [["db"], "all"]);
  assert.deepEqual(covered("exclude", "db", ["a", "b", "c"]), ["a", "b"]);
});

test("one command with other variables is another server, and a clash gets a number", (t) => {
  const box = sandbox(t);
  box.config({ servers: { db: { command: "db", env: { URL: "a" } } }, exclude: ["db/drop"] });
  box.write("~/.cursor/mcp.json", {
    mcpServers: { db: { command: "db", env: { URL: "b" } }, "db-2": { command: "x" } },
  });
  const { names, spec, covered } = workspaceIn(box);
  assert.deepEqual([names, spec("db-3").env], [["db", "db-3", "db-2"], { URL: "b" }]);
  assert.deepEqual(covered("exclude", "db-3", ["drop"]), ["drop"]);
});

test("merging loses no server, keeps names unique, and lets a repository take none of the user's", () => {
  const candidate = fc.record({
    name: fc.constantFrom("a", "a-2", "a/2", "bb"),
    spec: fc.constantFrom(..."uvwxyz").map((command) => ({ transport: "stdio", command, args: [], env: {} })),
    fromRepository: fc.constantFrom(undefined, { written: {} }),
  });
  const property = fc.property(fc.array(candidate), (candidates) => {
    const merged = mergeServers(candidates);
    const count = new Set(candidates.map(({ spec }) => spec.command)).size;
    assert.deepEqual([merged.length, new Set(merged.map(({ name }) => name)).size], [count, count]);
    for (const { name, spec } of mergeServers(candidates.filter(({ fromRepository }) => !fromRepository))) {
      assert.equal(merged.find((server) => server.name === name)?.spec.command, spec.command);
    }
  });
  check(property, 1000);
});

test("an entry of ours that is turned off turns off imported servers of that name", (t) => {
  const box = sandbox(t);
  box.config({ servers: { a: { disabled: true }, b: { command: "b", enabled: false } } });
  box.write("~/.cursor/mcp.json", {
    mcpServers: { a: { command: "a" }, c: { command: "c" }, d: { command: "d", disabled: true } },
  });
  assert.deepEqual(workspaceIn(box).names, ["c"]);
});

test("the router is known by its command, not by its name", (t) => {
  const box = sandbox(t);
  const routers = [
    ["autorouter"],
    ["/usr/bin/node", "/lib/node_modules/autorouter-engine/dist/autorouter.cjs", "serve"],
    ["node", "--no-warnings", "/lib/node_modules/autorouter-mcp/dist/cli.js"],
    ["npx", "-y", "autorouter-mcp@latest"],
    ["cmd.exe", "/c", "C:\\npm\\autorouter.cmd", "serve"],
    ["sh", "-c", "A=1 exec autorouter serve"],
  ];
  const entries = routers.map(([command, ...args], at) => [`r${at}`, { command, args }]);
  const files = { command: "npx", args: ["-y", "server-filesystem", "/srv/autorouter"] };
  box.write("~/.claude.json", { mcpServers: { ...Object.fromEntries(entries), autorouter: files } });
  assert.deepEqual(workspaceIn(box).names, ["autorouter"]);
});

test("a command that only opens a desktop app is skipped", (t) => {
  const box = sandbox(t);
  const app = (name, more = "") => {
    box.write(
      `~/${name}.app/Contents/Info.plist`,
      `<dict><key>CFBundleExecutable</key>\n<string>${name}</string>${more}</dict>`,
    );
    return box.write(`~/${name}.app/Contents/MacOS/${name}`, "");
  };
  symlinkSync(app("Paint"), `${box.bin}/paint`);
  const helper = box.write("~/Paint.app/Contents/MacOS/helper", "");
  const agent = app("Agent", "<key>LSUIElement</key><true/>");
  box.config({ servers: { paint: { command: "paint" }, helper: { command: helper }, agent: { command: agent } } });
  assert.deepEqual(workspaceIn(box, { platform: "darwin" }).names, ["helper", "agent"]);
});
