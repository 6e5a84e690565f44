import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { RouterError } from "../../engine/base/errors.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { oneLine } from "../../engine/base/text.ts";
import { cautionsOn, checkNewServer, serversInSnippet } from "../../engine/config/new-servers.ts";
import { saveServers } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { checkSavedServers } from "../../engine/session/new-server-check.ts";
import { splitPair } from "../call-arguments.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

/** Splits a command line into words. Quotes group a word that has spaces, and are removed. */
function splitCommandLine(line: string): string[] {
  return [...line.matchAll(/(?:"[^"]*"|'[^']*'|\S)+/g)].map(([word]) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

/** As in a shell, `NAME=value` before the program sets a variable. */
function commandEntry(words: readonly string[], cwd: string): JsonObject {
  const start = words.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  if (start < 0) throw new RouterError("usage", "The command has only variables, and no program.");
  // Relative paths are made absolute, since the server will be started from other folders.
  const [command, ...args] = words.slice(start).map((word) => (/^\.\.?[/\\]/.test(word) ? resolve(cwd, word) : word));
  return { command, args, ...(start > 0 && { env: Object.fromEntries(words.slice(0, start).map(splitPair)) }) };
}

async function requested({
  machine,
  terminal,
  words: [name],
  rest,
  values,
}: Invocation): Promise<Map<string, JsonObject>> {
  const { url, json } = values;
  const line = [...splitCommandLine(values.command ?? ""), ...rest];
  if ([url, json, line[0]].filter((way) => way !== undefined).length !== 1) {
    throw new RouterError("usage", "Give one of --url URL, --json SNIPPET, or a command after --.");
  }
  if (json !== undefined) return serversInSnippet(json === "-" ? await text(terminal.streams.stdin) : json, name);
  if (name === undefined) throw new RouterError("usage", '"add" needs a name for the server.');
  return new Map([[name, url === undefined ? commandEntry(line, machine.cwd) : { url }]]);
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, machine } = invocation;
  const entries = await requested(invocation);
  for (const [name, entry] of entries) checkNewServer(machine, name, entry);
  // Saved before it is checked, since it may need a login first.
  await saveServers(machine, entries);
  const names = [...entries.keys()];
  terminal.print(oneLine(`Added ${names.join(", ")} to ${userConfigPath(machine)}`));
  for (const [name, entry] of entries) for (const message of cautionsOn(name, entry)) terminal.warn({ message });
  const { answered, problems } = await withSession(invocation, (session) => checkSavedServers(session, entries));
  for (const line of answered) terminal.print(line);
  for (const problem of problems) terminal.warn(problem);
  return problems.length === 0 ? 0 : 1;
}
