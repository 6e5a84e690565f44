import assert from "node:assert/strict";
import { mkdirSync, symlinkSync } from "node:fs";
import { test } from "node:test";
import { readAsset } from "../../engine/catalog/asset.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { sandbox } from "../support/sandbox.ts";

const PLAIN = "---\nname: bills\ndescription: Sends bills to clients\n---\nDo it.\n";
const withDescription = (lines) => PLAIN.replace("Sends bills to clients", lines);

const ALIAS_BOMB = Array.from(
  { length: 30 },
  (_, at) => `  - &a${at} [${Array(9).fill(at ? `*a${at - 1}` : "x")}]`,
).join("\n");

const SAME_SKILL = {
  "a byte order mark": `\ufeff${PLAIN}`,
  CRLF: PLAIN.replaceAll("\n", "\r\n"),
  "CR alone": PLAIN.replaceAll("\n", "\r"),
  "a blank line first, and spaces after the fences": `\n${PLAIN.replaceAll("---", "---  ")}`,
  "no body": PLAIN.replace("\nDo it.\n", ""),
  "no front matter": "Sends bills\nto clients\n\nDo it.",
  "no closing fence": PLAIN.replace("---\nDo", "\nDo"),
  "no name": PLAIN.replace("name: bills\n", ""),
  "an empty name": PLAIN.replace("name: bills", "name:"),
  "a folded description": withDescription(">-\n  Sends bills\n  to clients"),
  "a folded description with CRLF": withDescription(">\n  Sends bills\n  to clients").replaceAll("\n", "\r\n"),
  "a folded description indented with tabs": withDescription(">\n\tSends bills\n\tto clients"),
  "stray and no-break spaces": withDescription(">\n  Sends bills  \n  to\u00a0clients "),
  "a wrapped description": withDescription("Sends bills\n  to clients"),
  "a description wrapped without indent": withDescription("Sends bills\nto clients"),
  "a description on the next line": withDescription("\n  Sends bills to clients"),
  "a quoted description": withDescription('"Sends bills\n  to clients"'),
  "comments and other fields": withDescription(
    "Sends bills to clients\n# why\nmetadata:\n  name: other\nallowed-tools: [a] [b]",
  ),
  "every field indented": PLAIN.replace(/^(name|description)/gm, "  $1"),
  "a comment after the name": PLAIN.replace("name: bills", "name: bills #short"),
  "a name that is null": PLAIN.replace("name: bills", "name: ~"),
  "a name too long to type": PLAIN.replace("name: bills", `name: ${"n".repeat(201)}`),
  "an anchor and its alias": PLAIN.replace("name: bills", "about: &it Sends bills to clients").replace(
    /n: S.*/,
    "n: *it",
  ),
  "JSON for YAML": '---\n{ "name": "bills",\n  "description": "Sends bills to clients" }\n---\nDo it.',
  "an alias of nothing": withDescription("Sends bills to clients\ntags: [*none]"),
  "aliases that multiply": withDescription(`Sends bills to clients\ntags:\n${ALIAS_BOMB}`),
  "brackets that never close": withDescription(`Sends bills to clients\ntags: ${"[".repeat(100_000)}`),
  "an enormous indent": `---\n${" ".repeat(100_000)}description: Sends bills to clients\n---\n`,
  "a field twice, and __proto__": withDescription("Sends bills to clients\nname: other\n__proto__:\n  name: other"),
  "keys in capitals": PLAIN.replace("name", "Name").replace("description", "Description"),
};

for (const [way, content] of Object.entries(SAME_SKILL)) {
  test(`a skill with ${way} reads like a plain one`, (t) => {
    const { id, description } = readAsset({ kind: "skill", path: sandbox(t).write("bills/SKILL.md", content) });
    assert.deepEqual({ id, description }, { id: "skill:bills", description: "Sends bills to clients" });
  });
}

test("a description that is not YAML, or that YAML would cut, is the text that was written", (t) => {
  const box = sandbox(t);
  const texts = [
    "Use when: bills are due",
    "[beta] Sends bills",
    "*Always* use it",
    '"Quoted" first',
    "Fixes issue #12 and C# code",
    "!important: sends bills",
    "!now sends bills",
    "007",
  ];
  for (const text of texts) {
    assert.equal(
      readAsset({ kind: "skill", path: box.write("bills/SKILL.md", withDescription(text)) }).description,
      text,
    );
  }
});

test("a remark after a flag does not lift it", (t) => {
  const path = sandbox(t).write(
    "bills/SKILL.md",
    withDescription("Bills\ndisable-model-invocation: true (it costs money)"),
  );
  assert.equal(readAsset({ kind: "skill", path }).isForPeopleOnly, true);
});

test("links, loops and any script are indexed, and a file that cannot be read costs only itself", async (t) => {
  const box = sandbox(t);
  const at = (path) => box.path(`~/.claude/skills/${path}`);
  box.write(at("請求書/SKILL.md"), "# 請求書\n\n請求書を検索します");
  box.write(at("cafe\u0301/skill.md"), "Réserve un café");
  box.write(at("latin/SKILL.md"), Buffer.from("Réserve", "latin1"));
  box.write(at("huge/SKILL.md"), "x".repeat(5 * 2 ** 20));
  box.write("~/dotfiles/bills/SKILL.md", PLAIN);
  mkdirSync(at("file"));
  mkdirSync(at("broken"));
  mkdirSync(at("folder/SKILL.md"), { recursive: true });
  symlinkSync(box.path("~/moved"), at("moved"));
  symlinkSync(box.path("~/dotfiles/bills"), at("linked"));
  symlinkSync(box.write("~/dotfiles/notes.md", "Keeps notes"), at("file/SKILL.md"));
  symlinkSync(at(""), at("file/up"));
  symlinkSync(at("circle"), at("circle"));
  symlinkSync(box.path("~/moved.md"), at("broken/SKILL.md"));

  const { stdout, stderr, code } = await box.run(["list", "--json"]);

  assert.equal(code, 0);
  assert.deepEqual(
    JSON.parse(stdout).map(({ id }) => id),
    ["skill:bills", "skill:café", "skill:file", "skill:請求書"],
  );
  for (const problem of [
    /latin\/SKILL.md: is not UTF-8/,
    /huge\/SKILL.md: is over the limit/,
    /broken\/SKILL.md: is a link to nothing/,
    /skills\/moved: is a link to nothing/,
    /folder\/SKILL.md: is a folder, not a file/,
  ]) {
    assert.match(stderr, problem);
  }
  const host = await connectInProcess(box);
  const found = await host.find("請求書を探す");
  assert.deepEqual(hitIds(found), ["skill:請求書"]);
  assert.match(found, /latin\/SKILL.md: is not UTF-8/);
  assert.match((await host.call("skill:huge")).text, /No capability .*huge\/SKILL.md: is over the limit/);
  assert.match((await host.call("skill:café")).text, /Réserve un café$/);
});
