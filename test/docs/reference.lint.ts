// Lint, for `npm run check`: the manual must agree with the product's commands, flags, config keys and variables.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseArguments } from "../../cli/arguments.ts";
import { COMMANDS } from "../../cli/command-table.ts";
import { ROUTE_COMMANDS } from "../../engine/accounts/route-commands.ts";
import { environmentLayers } from "../../engine/config/environment.ts";
import { configJsonSchema } from "../../engine/config/schema.ts";
import { CONFIG_SCHEMA } from "../../engine/harness/registry.ts";
import { ROOT } from "../support/sandbox.ts";
import { codeSpansOf, examplesOf, PAGES, proseOf, textOf } from "./pages.ts";

const SPANS = PAGES.flatMap(codeSpansOf);
const MANUAL = PAGES.map(textOf).join("\n");
const SOURCE = ["cli", "engine", "workers"]
  .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => file.endsWith(".ts"))
  .map(textOf)
  .join("\n");

const matches = (text, pattern) => [...new Set([...text.matchAll(pattern)].map((match) => match[1] ?? match[0]))];
const lacking = (wanted, present) => wanted.filter((item) => !present.includes(item));

/** The first cell of each row of the tables under a heading. */
function rowNames(page, heading) {
  const [section] = `\n${proseOf(page)}`.split(`# ${heading}\n`)[1].split("\n#");
  return matches(section, /^\|((?:\\\||[^|])*)\|/gm).flatMap((cell) => matches(cell, /`([^`]+)`/g));
}

/** Why the parser refuses a command as prose gives it: with what is optional, or only by name. */
function refusal(usage) {
  const words = usage.replace(/[[\]]|…/g, "").match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const [first, second] = words.filter((word) => !word.startsWith("-"));
  if (first === "route" && second && ![...ROUTE_COMMANDS.keys()].some((name) => name.split(" ")[0] === second)) {
    return `${usage}: no such route command`;
  }
  try {
    parseArguments(words);
  } catch (error) {
    if (words.length > 1 || !/ needs </.test(error.message)) return `${usage}: ${error.message}`;
  }
  return undefined;
}

test("every command in the prose passes the parser", () => {
  const inline = SPANS.flatMap((span) => /^autorouter (.*?)(?: \\?\| .*)?$/.exec(span)?.[1] ?? []);
  const tabled = rowNames("docs/cli.md", "Command line");
  assert.ok(inline.length > 0 && tabled.length >= COMMANDS.length);
  assert.deepEqual([...inline, ...tabled].map(refusal).filter(Boolean), []);
});

test("every command is in the reference, and every flag in the manual", () => {
  const rows = rowNames("docs/cli.md", "Command line");
  assert.deepEqual(
    COMMANDS.map(({ name }) => name).filter((name) => !rows.some((row) => `${row} `.startsWith(`${name} `))),
    [],
  );
  const flags = COMMANDS.flatMap(({ flags = {} }) => Object.keys(flags).map((flag) => `--${flag.split(" ")[0]}`));
  assert.deepEqual(lacking(flags, matches(MANUAL, /--[\w-]+/g)), []);
});

test("every npm script in the manual exists", () => {
  const { scripts } = JSON.parse(textOf("package.json"));
  assert.deepEqual(lacking(matches(MANUAL, /npm run (?:-s )?([\w:-]+)/g), Object.keys(scripts)), []);
});

function keysIn(schema) {
  if (typeof schema !== "object" || schema === null) return [];
  const { adoptedFrom, ...properties } = schema.properties ?? {};
  const inner = [...Object.values(properties), ...(schema.anyOf ?? []), schema.additionalProperties];
  return [...Object.keys(schema.properties ?? {}), ...inner.flatMap(keysIn)];
}

test("every config key is in the manual, and the reference has no other", () => {
  const schema = configJsonSchema(CONFIG_SCHEMA);
  const examples = PAGES.flatMap(examplesOf).map(({ text }) => text);
  assert.deepEqual(lacking(keysIn(schema), matches([...SPANS, ...examples].join(" "), /[$\w]+/g)), []);

  const { $schema, ...settings } = schema.properties;
  for (const [heading, known] of [
    ["Keys", settings],
    ["Server entries", settings.servers.additionalProperties.properties],
  ]) {
    const rows = rowNames("docs/configuration.md", heading).map((row) => row.split(":")[0]);
    assert.deepEqual(rows.sort(), Object.keys(known).sort());
  }
});

test("every variable that is read is in the manual, and the manual has no other of ours", () => {
  const overrides = [];
  environmentLayers(new Proxy({}, { get: (_, name) => void overrides.push(name) }));
  const read = [...overrides, ...matches(SOURCE, /\benv\.(AUTOROUTER_\w+)/g)];
  const documented = matches(MANUAL, /\bAUTOROUTER_\w*[A-Z]\b/g);
  assert.deepEqual(lacking(read, documented), []);
  assert.deepEqual(lacking(documented, [...read, ...matches(SOURCE, /"(AUTOROUTER_\w+)"/g)]), []);
});
