import { RouterError } from "../base/errors.ts";
import { realPathIfPresent } from "../base/files/project.ts";
import { statIfPresent } from "../base/files/read.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import { clip, nearest } from "../base/text.ts";
import { AUTH_MODES, type AuthMode } from "../config/server-spec.ts";
import { type AccountServer, nameFault, type Routing } from "./routing.ts";

// Parsers for the arguments of the `route` commands. Each throws a usage error if its argument is invalid.

const MAX_NAMES_CHARS = 400;

export function usage(message: string, fix?: string): RouterError {
  return new RouterError("usage", message, { fix });
}

export function unknownName(kind: string, name: string, known: readonly string[]): RouterError {
  const guess = nearest(name, known);
  const others =
    known.length > 0 ? `There are: ${clip(known.join(", "), MAX_NAMES_CHARS)}.` : 'Start with "autorouter route add".';
  return usage(`No ${kind} is named "${name}".`, guess ? `Did you mean "${guess}"?` : others);
}

export function fileOfAccount({ accounts }: Routing, account: string): string {
  const file = accounts.get(account);
  if (file === undefined) throw unknownName("account", account, [...accounts.keys()]);
  return file;
}

export function serverIn(routing: Routing, account: string, name: string): AccountServer {
  fileOfAccount(routing, account);
  const own = new Map(routing.servers.filter((it) => it.account === account).map((it) => [it.name, it]));
  const server = own.get(name);
  if (!server) throw unknownName(`server of ${account}`, name, [...own.keys()]);
  return server;
}

/** The error does not repeat the word. If the arguments are in the wrong order, it may be a URL that holds a key. */
export function newName(kind: "account" | "server", word: string): string {
  const fault = nameFault(kind, word);
  if (fault) throw usage(`The ${kind}'s name will not do: ${fault}.`);
  return word;
}

export function httpUrl(word: string): string {
  if (/^https?:\/\//i.test(word) && URL.canParse(word.replace(/\$\{[^${}]*\}/g, "0"))) return word;
  throw usage("The URL is not http(s).");
}

export function modeOf(word: string): AuthMode {
  const mode = AUTH_MODES.find((it) => it === word);
  if (!mode) throw usage(`The mode is one of ${AUTH_MODES.join(", ")}.`);
  return mode;
}

/** Resolves a path that no shell has expanded, so it may hold `~`, `$NAME`, `${NAME}` or, on Windows, `%NAME%`. */
export function typedPath(word: string, machine: Machine): string {
  // A folder whose name really holds a dollar sign is taken as it is.
  if (statIfPresent(resolveUserPath(word, machine, machine.cwd))) return resolveUserPath(word, machine, machine.cwd);
  const variable = machine.platform === "win32" ? /\$\{(\w+)\}|\$(\w+)|%(\w+)%/g : /\$\{(\w+)\}|\$(\w+)/g;
  const expanded = word.replace(variable, (written) => {
    const value = machine.env[written.replace(/\W/g, "")];
    if (!value) throw usage(`${written} is not set.`);
    return value;
  });
  return resolveUserPath(expanded, machine, machine.cwd);
}

export function realFolder(word: string, machine: Machine): string {
  const path = typedPath(word, machine);
  const real = word ? realPathIfPresent(path) : undefined;
  if (!real || !statIfPresent(real)?.isDirectory())
    throw usage(`${word ? path : "The empty path"} is not an existing folder.`);
  return real;
}
