import sade from "sade";
import { ROUTE_COMMANDS } from "../../engine/accounts/route-commands.ts";
import { type Command, findCommand, flagsOf, GROUPS, subcommandsOf } from "../command.ts";
import type { CommandModule } from "../invocation.ts";
import type { Paint } from "../terminal.ts";

const COLUMNS = 80;
/** sade indents each line by this much, and puts as much between a flag and its text. */
const SADE_INDENT = 4;
const HELP_FLAG = "-h, --help";

const OPENING = [
  "autorouter is one MCP server in front of all your MCP servers and skills.",
  'To begin, run "autorouter doctor" to check them, then "autorouter adopt".',
];
const CLOSING = `For a command's arguments and flags, run "autorouter help COMMAND".`;

const EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  search: ["search create a pull request --limit 3"],
  call: ["call mcp:everything/get-sum a=19 b=23"],
  add: ["add memory -- npx -y @modelcontextprotocol/server-memory", "add tracker --url https://tracker.example/mcp"],
  adopt: ["adopt --target claude --dry-run"],
};

/** Breaks text at spaces, into lines that fit after `indent` columns. */
function wrapped(text: string, indent: number): string[] {
  return text.match(new RegExp(`\\S.{0,${COLUMNS - indent - 1}}(?!\\S)|\\S+`, "g"))?.map((it) => it.trimEnd()) ?? [];
}

function overview(commands: readonly Command[], paint: Paint): string[] {
  const width = Math.max(...commands.map(({ name }) => name.length));
  const groups = Object.entries(GROUPS).flatMap(([key, title]) => [
    "",
    paint("bold", title),
    ...commands.filter(({ group }) => group === key).map(({ name, summary }) => `  ${name.padEnd(width)}  ${summary}`),
  ]);
  return [...OPENING, ...groups, "", CLOSING];
}

/** The lines that list a command's subcommands, if it has any. */
function continuations(commands: readonly Command[], { name }: Command): string[] {
  const rows =
    name === "route"
      ? [...ROUTE_COMMANDS].map(([its, [, words, about]]) => [`route ${its} ${words}`.trim(), about] as const)
      : subcommandsOf(commands, name).map((command) => [command.name, command.summary] as const);
  return rows.length > 0 ? ["", ...rows.flatMap(([usage, about]) => [usage, `    ${about}`])] : [];
}

/** sade does not wrap, so it is given text that is already broken into lines. */
function printHelpOf(commands: readonly Command[], command: Command): void {
  const { name, words = "", alias, summary, details = "", hint = "" } = command;
  const program = sade("autorouter").command(`${name} ${words}`.trim(), "", { alias });
  const description = [summary, details, hint].flatMap((text) => wrapped(text, SADE_INDENT));
  program.describe([...description, ...continuations(commands, command)]);
  const flags = flagsOf(command);
  const indent = Math.max(HELP_FLAG.length, ...flags.map((flag) => `--${flag.name}`.length)) + 2 * SADE_INDENT;
  for (const flag of flags) {
    const text = flag.placeholder ? `${flag.placeholder}: ${flag.about}` : flag.about;
    program.option(`--${flag.name}`, wrapped(text, indent).join(`\n${" ".repeat(indent)}`));
  }
  for (const example of EXAMPLES[name] ?? []) program.example(example);
  program.help(name);
}

/** A word such as `secret` is not a command by itself, so it gets the help of each of its subcommands. */
function commandsMeantBy(commands: readonly Command[], words: readonly string[]): Command[] {
  const topic = words.join(" ");
  const family = commands.some(({ name }) => name === topic) ? [] : subcommandsOf(commands, topic);
  return family.length > 0 ? family : [findCommand(commands, words)[0]];
}

export function helpOn(commands: readonly Command[]): CommandModule {
  return {
    async run({ words, terminal }) {
      if (words.length === 0) terminal.print(overview(commands, terminal.paint).join("\n"));
      else for (const command of commandsMeantBy(commands, words)) printHelpOf(commands, command);
      return 0;
    },
  };
}
