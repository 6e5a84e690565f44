// Runs every fenced example of the manual as it stands. CONTRIBUTING.md says how to write one.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { parse as parseToml } from "smol-toml";
import { parseJsonc } from "../../engine/base/formats/jsonc.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { workspaceIn } from "../support/workspace.ts";
import { ELSEWHERE } from "./elsewhere.ts";
import { examplesOf, PAGES, textOf } from "./pages.ts";
import { SHOWN } from "./shown.ts";
import { world } from "./world.ts";

const TOOL_CALL = /^(\w+_(?:capabilit(?:y|ies)|server)) (\{.*\})$/;
const HANDLE = /\bresult:[0-9a-f]{8}\b/g;

/** In `shown`, `…` matches any text, white space matches any white space, and a handle or digest matches any of its length. */
function assertShows(shown, actual) {
  const plain = (text) =>
    text
      .replace(/\b(?=\d*[a-f]|\d{8}\b|\d{12}\b)[0-9a-f]{8,}\b/g, (digits) => "0".repeat(digits.length))
      .replace(/\s+/g, " ")
      .trim();
  const parts = plain(shown)
    .split(/ ?… ?/)
    .map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  assert.ok(new RegExp(`^${parts.join(".*")}$`).test(plain(actual)), `Shown:\n${shown}\n\nReally:\n${actual}`);
}

const withoutComment = (command) => command.replace(/(^|\s+)# .*$/gm, "");

function runsElsewhere(command) {
  return withoutComment(command)
    .split(" && ")
    .every((part) => ELSEWHERE.some(([its]) => its === part));
}

/** Each command must succeed, unless its comment says "exits 1". */
async function runCommands(box, steps) {
  const here = steps.filter(({ command }) => !runsElsewhere(command));
  for (const [at, { output, status }] of (await box.shell(here.map(({ command }) => command))).entries()) {
    const { command, shown } = here[at];
    assert.equal(status, /# .*\bexits 1\b/.test(command) ? 1 : 0, `${command}\n${output}`);
    if (shown) assertShows(shown, box.asShown(output));
  }
}

/** A line that is indented goes on with the command before it. */
const commandsIn = (text) => text.split(/\n+(?=\S)/).map((command) => ({ command }));

function runSession(box, text) {
  const steps = text.split(/^\$ /m).slice(1);
  assert.ok(text.startsWith("$ "), "A console example opens with a command");
  return runCommands(
    box,
    steps.map((step) => /^(?<command>(?:.*\\\n)*.*)\n?(?<shown>[\s\S]*)/.exec(step).groups),
  );
}

/** Sends each line of the form `TOOL {input}` to a router. Any lines below it must match the answer. */
async function sendCalls(box, text) {
  const host = await connectInProcess(box, {
    name: "claude-code",
    version: "2.1.232",
    env: { AUTOROUTER_ALLOW_ADD_SERVER: "1" },
  });
  let handle;
  for (const step of text.split(/\n+(?=\w+ \{.*\}$)/m)) {
    const [line, ...shown] = step.split("\n");
    const [, name, input] = TOOL_CALL.exec(box.real(line).replace(HANDLE, handle));
    const answer = await host.tool(name, JSON.parse(input));
    assert.ok(!answer.isError || shown.length > 0, `${line}\n${answer.text}`);
    if (shown.length > 0) assertShows(shown.join("\n"), box.asShown(answer.text));
    handle ??= answer.text.match(HANDLE)?.[0];
  }
}

/** Loads a config in this process, and runs no command, so that no provider that the config names is contacted. */
function loadConfig(box, text) {
  const written = parseJsonc("the example", text);
  box.write("version" in written ? "~/.pi/mcp-router.json" : "~/.config/autorouter/config.json", box.real(text));
  const { problems, gaps, names } = workspaceIn(box, { dir: box.real("/srv/code/acme") });
  assert.deepEqual([problems, gaps], [[], {}]);
  for (const name of Object.keys(written.servers ?? {})) assert.ok(names.includes(name), `${name} is not routed`);
  if (written.access) assert.match(names.join(), /__/, "No account's server is routed in /srv/code/acme");
}

async function compareSample(box, { section, language, text }) {
  const actual = box.asShown(await SHOWN[section](box));
  if (language !== "json") return assertShows(text, actual);
  const compact = (json) => JSON.stringify(JSON.parse(json)).replace(/"[A-Z]{3,}"/g, '"…"');
  assertShows(compact(text), compact(actual));
}

function exercise(box, example) {
  const { section, language, text } = example;
  if (language === "sh") return runCommands(box, commandsIn(text));
  if (language === "console") return runSession(box, text);
  if (TOOL_CALL.test(text.split("\n")[0])) return sendCalls(box, text);
  // Pi's `/mcp-route` runs the same code as `autorouter route`.
  if (text.startsWith("/mcp-route")) return runCommands(box, commandsIn(text.replace(/^\/mcp-/gm, "autorouter ")));
  // These are other programs' files. test/hosts/http.test.ts gives each harness its own.
  if (section === "docs/http.md#a-dev-container") return (language === "toml" ? parseToml : JSON.parse)(text);
  if (section in SHOWN) return compareSample(box, example);
  if (language === "json" || language === "jsonc") return loadConfig(box, text);
  assert.fail(`Nothing runs this example. If it is the product's output, add "${section}" to test/docs/shown.ts.`);
}

const EXAMPLES = PAGES.flatMap(examplesOf);

describe("the example", { concurrency: 3 }, () => {
  for (const example of EXAMPLES) {
    // An example config defines its own servers, so none is set up for it.
    const mentions = example.language.startsWith("json") && !(example.section in SHOWN) ? "" : example.text;
    test(`at ${example.place} works`, async (t) => exercise(await world(t, mentions), example));
  }
});

test("what is left to another suite is run there, and nothing is listed for an example that has gone", () => {
  for (const [command, file, text] of ELSEWHERE) {
    assert.ok(textOf(file).includes(text), `${file} does not run ${command}`);
    assert.ok(
      EXAMPLES.some((example) => example.text.includes(command)),
      `No example has ${command}`,
    );
  }
  const sections = EXAMPLES.map(({ section }) => section);
  assert.deepEqual(
    Object.keys(SHOWN).filter((section) => !sections.includes(section)),
    [],
  );
});
