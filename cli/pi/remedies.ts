import { realPathIfPresent } from "../../engine/base/files/project.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { findProgram } from "../../engine/base/programs.ts";
import { quoteArgument, quoteCommand, rewriteQuoted } from "../../engine/base/shell-quoting.ts";
import { flagsOf } from "../command.ts";
import { COMMANDS } from "../command-table.ts";
import { MCP_CONFIG } from "./mcp-config.ts";
import { typedWord } from "./words.ts";

// The engine's remedies name commands of the command line, and other processes leave such remedies in the cache. So they
// are put into Pi's terms here, where they are shown.

/** Pi's command for each of the command line that it has. The lookaheads leave out the forms that it lacks. */
const PI_COMMANDS: readonly (readonly [pattern: string, inPi: string])[] = [
  ["login", "/mcp-auth"],
  ["logout", "/mcp logout"],
  ["route", "/mcp-route"],
  ["reindex(?! --)", "/mcp reindex"],
  ["list(?! --)", "/mcp"],
  [`approve(?= (\\(?['"])?mcp:)`, "/mcp approve"],
  ['add(?=")', "/mcp-route add"],
];

function command(pattern: string): RegExp {
  return new RegExp(String.raw`(?<![^\s"(\`])autorouter (?:${pattern})(?![\w-])`, "g");
}

function namesCommand(text: string): boolean {
  return command(COMMANDS.map(({ name }) => name).join("|")).test(text);
}

function namesLoginFlag(text: string): boolean {
  const flags = COMMANDS.filter(({ name }) => name === "login").flatMap(flagsOf);
  return text.split(/[\s.,]+/).some((word) => flags.some(({ name }) => word === `--${name}`));
}

export interface Setting {
  readonly machine: Machine;
  /** The command line's entry file, in the package that Pi has loaded. */
  readonly entry: string;
  readonly hasUi: boolean;
  /** Whether the servers come from `--mcp-config`, which the command line knows nothing of. */
  readonly hasOwnServers: boolean;
}

/** Words remedies so that they can be followed from a Pi session. */
export class Remedies {
  readonly #setting: Setting;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  readonly forPerson = (remedy: string): string => this.#worded(remedy, []);

  /** For a line that may hold a remedy among other text. */
  readonly forReport = (line: string): string => (namesCommand(line) ? this.forPerson(line) : line);

  /** A model cannot run Pi's commands, and would try them in its shell. */
  readonly forModel = (remedy: string): string => this.#worded(remedy, ["the user types / commands in Pi"]);

  #worded(given: string, piNotes: readonly string[]): string {
    // `init` sets up the other harnesses, so advice to run it is no help here.
    const remedy = given
      .split(/(?<=\.) /)
      .filter((sentence) => !command("init").test(sentence))
      .join(" ");
    const { hasUi, hasOwnServers } = this.#setting;
    const withUi = `with Pi's interface and the same --${MCP_CONFIG}`;
    if (!namesCommand(remedy))
      return hasUi && namesLoginFlag(remedy) && !remedy.includes("/mcp") ? `${remedy} (with /mcp-auth)` : remedy;
    if (hasOwnServers && command("call").test(remedy)) return `It can be approved ${withUi}.`;
    const text = hasUi || hasOwnServers ? inPi(remedy) : remedy.replace(command('add(?=")'), "autorouter route add");
    const notes = [
      ...(text !== remedy && (hasUi || hasOwnServers) ? [...piNotes, ...(hasUi ? [] : [withUi])] : []),
      ...(namesCommand(text) ? [this.#terminalNote()] : []),
    ];
    return notes.length > 0 ? `${text} (${notes.join("; ")})` : text;
  }

  /** `pi install` puts no program on the PATH, and the one that is there may be another install's. */
  #terminalNote(): string {
    const { machine, entry } = this.#setting;
    const found = findProgram("autorouter", machine.env);
    if (found && realPathIfPresent(found) === realPathIfPresent(entry))
      return "autorouter runs in a terminal in this folder";
    // PowerShell takes a line that starts with a quote for a string.
    const call = quoteArgument(process.execPath) === process.execPath ? "" : ", with & before it in PowerShell";
    return `autorouter runs in a terminal in this folder, and stands for ${quoteCommand([process.execPath, entry])}${call}`;
  }
}

function inPi(remedy: string): string {
  const text = PI_COMMANDS.reduce((worded, [pattern, own]) => worded.replace(command(pattern), own), remedy);
  if (namesCommand(text)) return text;
  // `/mcp-auth` always authorises anew.
  return text
    .replace(/(?<=\/mcp-auth( \S+)?) --force\b/g, "")
    .replace(/(?<=\/mcp\S* ).*/s, (words) => rewriteQuoted(words, typedWord));
}
