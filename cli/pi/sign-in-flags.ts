import { RouterError } from "../../engine/base/errors.ts";
import type { SignInOptions } from "../../engine/runtime/sign-ins.ts";
import { parseArguments } from "../arguments.ts";
import { flagsOf } from "../command.ts";
import { COMMANDS } from "../command-table.ts";
import { optionsOf } from "../commands/login.ts";
import { tableLines } from "../render/table.ts";
import { type Choices, choicesOf, wordsIn } from "./words.ts";

// `/mcp-auth` and `/mcp-auth-all` take the flags of `autorouter login`.

export type SignInCommand = "mcp-auth" | "mcp-auth-all";

const ONLY_AT_THE_COMMAND_LINE = ["json", "no-reindex"];
/** The other flags are about one server. */
const FOR_MANY_SERVERS = ["device", "manual", "port", "read-only", "all-scopes", "force"];

function flagsFor(command: SignInCommand): ReturnType<typeof flagsOf> {
  const fits = (name: string): boolean =>
    command === "mcp-auth" ? !ONLY_AT_THE_COMMAND_LINE.includes(name) : FOR_MANY_SERVERS.includes(name);
  return COMMANDS.filter(({ name }) => name === "login")
    .flatMap(flagsOf)
    .filter(({ name }) => fits(name));
}

export interface SignInRequest {
  /** A server's name, or for `/mcp-auth-all` a pattern. */
  readonly word: string | undefined;
  readonly options: SignInOptions;
  readonly listsScopes: boolean;
}

/** Gives the command's help instead, if the line asks for that. */
export function readSignInRequest(command: SignInCommand, line: string): SignInRequest | { readonly help: string } {
  const flags = flagsFor(command);
  const parsed = parseArguments(["login", ...wordsIn(line)]);
  if (parsed.command.name === "help") {
    const rows = flags.map(({ name, placeholder = "", about }) => [`  --${name} ${placeholder}`, about]);
    const usage = `/${command} [${command === "mcp-auth" ? "NAME" : "PATTERN"}] [FLAGS]`;
    return { help: [usage, ...tableLines(rows, [0, 1])].join("\n") };
  }
  const { words, values, switches } = parsed;
  const stray = [...switches, ...Object.keys(values)].find((given) => !flags.some(({ name }) => name === given));
  if (stray) throw new RouterError("usage", `/${command} has no --${stray}.`, { fix: `See /${command} --help.` });
  return { word: words[0], options: optionsOf(parsed), listsScopes: switches.has("list-scopes") };
}

export interface KnownServers {
  readonly names: readonly string[];
  scopesOf(name: string): readonly string[];
}

/** What can follow `before`: a server's name, a flag, or the next scope of a list. */
export function signInChoices(
  command: SignInCommand,
  servers: KnownServers,
  before: readonly string[],
  begun: string,
): Choices {
  const flags = flagsFor(command);
  const name = before.find((word) => servers.names.includes(word));
  if (before.at(-1) === "--scopes") {
    const listed = begun.slice(0, begun.lastIndexOf(",") + 1);
    const left = servers.scopesOf(name ?? "").filter((scope) => !listed.split(",").includes(scope));
    return choicesOf(left.map((scope) => listed + scope));
  }
  if (flags.some((flag) => flag.placeholder && before.at(-1) === `--${flag.name}`)) return choicesOf([]);
  if (!begun.startsWith("-")) return choicesOf(name ? [] : servers.names, command === "mcp-auth-all");
  const choices = flags.map(({ name: flag, about }) => ({ word: `--${flag}`, about }));
  return { choices: choices.filter(({ word }) => !before.includes(word)) };
}
