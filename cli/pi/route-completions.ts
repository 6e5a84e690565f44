import { ROUTE_COMMANDS } from "../../engine/accounts/route-commands.ts";
import { NO_ROUTING, type Routing, readRouting } from "../../engine/accounts/routing.ts";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { AUTH_MODES } from "../../engine/config/server-spec.ts";
import type { PiCompletion } from "./pi-api.ts";
import { type Choices, choicesOf, completions } from "./words.ts";

function subcommands([first]: readonly string[]): Choices {
  const choices = [...ROUTE_COMMANDS].flatMap(([name, [, , about]]) => {
    const words = name.split(" ");
    const word = first === undefined ? words[0] : words[0] === first && words[1];
    return word ? { word, about } : [];
  });
  return { choices };
}

function sandboxChoices(given: readonly string[]): Choices | undefined {
  if (given.length === 0) return choicesOf(["allow", "copy"], true);
  return given.join(" ") === "allow" ? choicesOf(["project", "global"]) : undefined;
}

/** The values that the routing has for a placeholder of a command's usage. */
function valuesOf(routing: Routing, command: string, placeholder: string, given: readonly string[]): Iterable<string> {
  if (placeholder === "MODE") return AUTH_MODES;
  if (placeholder === "ACCOUNT") return routing.accounts.keys();
  if (placeholder === "SERVER" && command !== "add")
    return routing.servers.filter(({ account }) => account === given[0]).map(({ name }) => name);
  return placeholder === "PATH" && command === "disallow" ? new Set(routing.rules.map(({ path }) => path)) : [];
}

/** What can follow these words of a `route` command. */
export function routeChoices(machine: Machine, before: readonly string[]): Choices | undefined {
  const length = ROUTE_COMMANDS.has(before[0] ?? "") ? 1 : 2;
  if (before.length < length) return subcommands(before);
  const [command, given] = [before.slice(0, length).join(" "), before.slice(length)];
  if (command === "sandbox-domains") return sandboxChoices(given);
  const written = ROUTE_COMMANDS.get(command)?.[1].split(" ")[given.length];
  if (!written) return undefined;
  // A broken file is reported when the command is run, not at each key.
  const routing = new SourceFiles().attempt(() => readRouting(machine), NO_ROUTING);
  return choicesOf(valuesOf(routing, command, written.replace(/\W/g, ""), given), written.startsWith("["));
}

/** Completes `/mcp-route`: its subcommands, and then what their usage asks for. */
export function routeCompletions(machine: Machine, line: string): PiCompletion[] | null {
  return completions(line, (before) => routeChoices(machine, before));
}
