import sade from "sade";
import { ROUTE_COMMANDS } from "../../engine/accounts/route-commands.ts";
import { type Command, findCommand, flagsOf, subcommandsOf } from "../command.ts";
import type { CommandModule } from "../invocation.ts";
import { tableLines } from "../render/table.ts";

const ABOUT = [
  "One MCP server in front of all your MCP servers and skills.",
  'To begin: "autorouter doctor", then "autorouter adopt --target claude".',
];

const EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  search: ["search create a pull request --limit 3"],
  call: ["call mcp:everything/get-sum a=19 b=23"],
  add: [
    "add everything -- npx -y @modelcontextprotocol/server-everything",
    "add tracker --url https://tracker.example/mcp",
  ],
  adopt: ["adopt --target claude --dry-run"],
};

/** The help lines that list a command's subcommands, if it has any. */
function continuations(commands: readonly Command[], { name }: Command): string[] {
  const rows =
    name === "route"
      ? [...ROUTE_COMMANDS].map(([its, [, words, about]]) => [`route ${its} ${words}`, about])
      : subcommandsOf(commands, name).map((command) => [command.name, command.summary]);
  return rows.length > 0 ? ["", ...tableLines(rows, [0, 1])] : [];
}

function programOf(commands: readonly Command[]): sade.Sade {
  const program = sade("autorouter").describe(ABOUT);
  for (const command of commands) {
    const { name, alias, summary, hint } = command;
    program.command(`${name} ${command.words ?? ""}`.trim(), "", { alias });
    program.describe([summary, ...(hint ? [hint] : []), ...continuations(commands, command)]);
    for (const flag of flagsOf(command)) {
      program.option(`--${flag.name}`, flag.placeholder ? `${flag.placeholder}: ${flag.about}` : flag.about);
    }
    for (const example of EXAMPLES[name] ?? []) program.example(example);
  }
  return program;
}

export function helpOn(commands: readonly Command[]): CommandModule {
  return {
    async run({ words }) {
      const topic = words.join(" ");
      // A word such as `embeddings` is not a command by itself, so its first subcommand's help is shown.
      const [only] = commands.some(({ name }) => name === topic) ? [] : subcommandsOf(commands, topic);
      programOf(commands).help(topic ? (only ?? findCommand(commands, words)[0]).name : undefined);
      return 0;
    },
  };
}
