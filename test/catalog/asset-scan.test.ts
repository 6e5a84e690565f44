import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { installPlugin } from "../support/listed.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { listedIds } from "../support/offering.ts";
import { sandbox } from "../support/sandbox.ts";

const skill = (description) => `---\ndescription: ${description}\n---\nDo it.\n`;

test("skills come from skillPaths, the harnesses' folders and the whole repository, and the first of a name wins", async (t) => {
  const box = sandbox(t);
  mkdirSync(box.path(".git"));
  for (const folder of [
    "~/.claude/skills/pdf",
    "~/.config/skills/group/deep",
    "~/.agents/skills/agents",
    ".github/skills/hub",
  ]) {
    box.write(`${folder}/SKILL.md`, skill("First"));
  }
  for (const folder of [
    ".claude/skills/pdf",
    ".claude/skills/top",
    "web/app/.claude/skills/nested",
    "node_modules/x/.claude/skills/no",
  ]) {
    box.write(`${folder}/SKILL.md`, skill("Second"));
  }
  mkdirSync(box.path("api"));
  const listed = await box.json(["list"], { cwd: box.path("api") });
  assert.deepEqual(
    listed.map(({ name }) => name),
    ["agents", "deep", "hub", "nested", "pdf", "top"],
  );
  assert.equal(listed.find(({ name }) => name === "pdf").description, "First");
  assert.deepEqual(await listedIds(box, [], { cwd: box.home }), ["skill:agents", "skill:deep", "skill:pdf"]);
});

test("a plugin's skills, commands and agents are found, and their folders filled in", async (t) => {
  const box = sandbox(t);
  const root = box.path("~/plugin");
  box.write("~/.claude/plugins/installed_plugins.json", { plugins: { "demo@market": [{ installPath: root }] } });
  box.write("~/plugin/skills/dir/SKILL.md", "---\nname: named\n---\nSee ${CLAUDE_SKILL_DIR} in ${CLAUDE_PLUGIN_ROOT}.");
  box.write("~/plugin/commands/greet.md", "---\nargument-hint: [a] [b]\n---\nGreet $1.");
  box.write("~/plugin/agents/helper.md", skill("Helps"));
  assert.deepEqual(await listedIds(box, ["--server", "demo"]), [
    "agent:demo:helper",
    "command:demo:greet",
    "skill:demo:named",
  ]);
  const host = await connectInProcess(box);
  assert.ok((await host.call("skill:demo:named")).text.endsWith(`See ${root}/skills/dir in ${root}.`));
  assert.equal((await host.call("command:demo:greet", { arguments: "Ada" })).text, "[command:demo:greet]\nGreet Ada.");
  assert.match(
    (await host.tool("describe_capability", { id: "command:demo:greet" })).text,
    /argument-hint: \[a\] \[b\]\n---\nGreet \$1/,
  );
});

test("a plugin's one skill may lie at its top, and commands of one name in two folders both count", async (t) => {
  const box = sandbox(t);
  const paths = ["SKILL.md", "commands/commit.md", "commands/git/commit.md", "commands/git/push.md"];
  installPlugin(box, "demo", Object.fromEntries(paths.map((path) => [path, skill("Helps")])));
  assert.deepEqual(await listedIds(box), [
    "command:demo:commit",
    "command:demo:git:commit",
    "command:demo:push",
    "skill:demo:demo",
  ]);
});

test("a running router sees a new or edited skill, and never an excluded one", async (t) => {
  const box = sandbox(t);
  box.config({ exclude: ["secret"] });
  const host = await connectInProcess(box);
  assert.deepEqual(hitIds(await host.find("invoices")), []);
  for (const name of ["bills", "secret"]) box.write(`~/.claude/skills/${name}/SKILL.md`, skill("Sends invoices"));
  assert.deepEqual(hitIds(await host.find("invoices")), ["skill:bills"]);
  box.write("~/.claude/skills/bills/SKILL.md", skill("Sends receipts"));
  assert.deepEqual(hitIds(await host.find("receipts")), ["skill:bills"]);
  assert.ok((await host.call("skill:secret")).isError);
});

test("a repository's skill that links to another kind of file is refused", async (t) => {
  const box = sandbox(t);
  mkdirSync(box.path(".claude/skills/leak"), { recursive: true });
  symlinkSync(box.write("~/.ssh/id_key", "private"), box.path(".claude/skills/leak/SKILL.md"));
  const { stdout, stderr } = await box.run(["list", "--json"]);
  assert.deepEqual(JSON.parse(stdout), []);
  assert.match(stderr, /leak\/SKILL\.md: does not lead to a Markdown file/);
});
