import assert from "node:assert/strict";
import { appendFileSync, renameSync } from "node:fs";
import { test } from "node:test";
import { connect } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually } from "../support/servers.ts";
import { counter, folder, following } from "./world.ts";

const say = (box, name, text, options) => box.json(["call", `mcp:${name}/say`, `text=${text}`], options);
const linesOf = async (box, name, options) => (await box.json(["logs", name], options)).lines;

test("logs finds what a server printed in another environment, also once it is disabled", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box, { env: { REGION: `\${REGION:-none}` } }).entry } });
  await say(box, "notes", "from a harness", { env: { REGION: "eu" } });
  await box.json(["disable", "notes"]);
  assert.deepEqual(await box.run(["logs", "notes"]), { code: 0, stdout: "from a harness\n", stderr: "" });
});

test("this project's log comes before another's, and a namesake's is never shown", async (t) => {
  const box = sandbox(t);
  const [other, third] = [folder(box, "other"), folder(box, "third")];
  const own = { servers: { db: counter(box).entry } };
  box.config({
    servers: { db: counter(box).entry, 文書: counter(box).entry, 検索: counter(box).entry },
    projects: { [third]: own },
  });
  await say(box, "db", "a client's own", { cwd: third });
  await say(box, "検索", "searched");
  assert.deepEqual([await linesOf(box, "db"), await linesOf(box, "文書")], [[], []]);
  await say(box, "db", "elsewhere", { cwd: other });
  assert.deepEqual(await linesOf(box, "db"), ["elsewhere"]);
  await say(box, "db", "here");
  await say(box, "db", "elsewhere again", { cwd: other });
  assert.deepEqual(await linesOf(box, "db"), ["here"]);
});

test("logs says why there is none, and keeps a log's text as text", async (t) => {
  const box = sandbox(t);
  const notes = counter(box, { env: { API_TOKEN: "sk-very-secret-value" } });
  box.config({ servers: { notes: notes.entry, crm: { url: "http://127.0.0.1:1/mcp" } } });
  const outcome = async (name) => Object.values(await box.run(["logs", name])).join(" ");
  assert.match(await outcome("notes"), /^0 .*notes has printed nothing yet/);
  assert.match(await outcome("crm"), /^1 .*crm is a remote server/);
  assert.match(await outcome("ntoes"), /^1 .*Did you mean "notes"/s);
  assert.deepEqual(notes.pids(), []);

  await say(box, "notes", "first");
  appendFileSync((await box.json(["logs", "notes"])).file, "\x1b[2J sk-very-secret-value\n");
  assert.equal((await box.run(["logs", "notes"])).stdout, "first\n\\u001b[2J [redacted]\n");
});

test("--follow waits for a log, and gives each line once across a rotation", async (t) => {
  const box = sandbox(t);
  box.config({ servers: { notes: counter(box).entry } });
  const seen = following(box, box.spawn(["logs", "notes", "--follow", "--json"]));
  await eventually(() => seen.errors.includes("nothing yet"));
  const host = await connect(box);
  await host.call("mcp:notes/say", { text: "one" });
  await seen.until(/one/);
  const { file } = await box.json(["logs", "notes"]);
  appendFileSync(file, "two\n");
  renameSync(file, `${file}.1`);
  await host.call("mcp:notes/say", { text: "three" });
  await seen.until(/three/);
  const lines = ["one", "two", "three"];
  assert.deepEqual(
    seen.text.trim().split("\n").map(JSON.parse),
    lines.map((line) => ({ file, line })),
  );
  assert.deepEqual(await linesOf(box, "notes"), lines);
});
