import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { newName } from "../../engine/accounts/route-words.ts";
import { accountsAt, readRouting } from "../../engine/accounts/routing.ts";
import { allow } from "../../engine/accounts/routing-edits.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { type JsonObject, stringOf, valueAt } from "../../engine/base/formats/json.ts";
import { findProgram } from "../../engine/base/programs.ts";
import { DASHES, quoteFlag } from "../../engine/base/shell-quoting.ts";
import { commandFor, fewOf, oneLine } from "../../engine/base/text.ts";
import { cautionsOn, checkNewServer, plainSecretsIn, serversInSnippet } from "../../engine/config/new-servers.ts";
import { sourcesIn } from "../../engine/config/secret-source.ts";
import { programName } from "../../engine/secrets/command.ts";
import { checkSavedServers } from "../../engine/session/new-server-check.ts";
import {
  declaredAt,
  type EntryPlace,
  entryAt,
  fileOf,
  placeText,
  saveEntry,
} from "../../engine/setup/entries/entry-place.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { splitPair } from "../call-arguments.ts";
import { withSession } from "../command-session.ts";
import { placeOf, projectFolder } from "../entry-flags.ts";
import { splitCommandLine, type WithValues, withValues } from "../entry-values.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

interface Addition extends WithValues {
  readonly place: EntryPlace;
}

/** As in a shell, `NAME=value` before the program sets a variable. */
function commandEntry(words: readonly string[], cwd: string): JsonObject {
  const start = words.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  if (start < 0) throw new RouterError("usage", "The command has only variables, and no program.");
  // Relative paths are made absolute, since the server will be started from other folders.
  const [command, ...args] = words.slice(start).map((word) => (/^\.\.?[/\\]/.test(word) ? resolve(cwd, word) : word));
  return { command, args, ...(start > 0 && { env: Object.fromEntries(words.slice(0, start).map(splitPair)) }) };
}

/**
 * Without `--`, a stray word would be taken for the command: the second half of a name, or a token after `--env NAME`.
 * So it must name a program that is there. The error does not repeat the word.
 */
function checkUnmarkedCommand({ machine, rest, values }: Invocation): void {
  const program = stringOf(commandEntry(rest, machine.cwd).command) ?? "";
  const isOnlyWay = (values.url ?? values.json ?? values.command) === undefined;
  if (isOnlyWay && findProgram(programName(program, machine), machine.env)) return;
  const cause = isOnlyWay ? ": it is no program on PATH" : "";
  throw new RouterError("usage", `Unexpected argument${cause}.`, {
    fix: `Quote a value that has spaces. If it starts the server's command, put ${DASHES} before it, with the quotes.`,
  });
}

/** The servers by name. One has no entry if only its variables or headers are to change. */
async function requested(invocation: Invocation): Promise<Map<string, JsonObject | undefined>> {
  const { machine, terminal, words, rest, values, lists } = invocation;
  if (invocation.isRestUnmarked) checkUnmarkedCommand(invocation);
  const [name] = words;
  const { url, json } = values;
  const line = [...splitCommandLine(values.command ?? ""), ...rest];
  const ways = [url, json, line[0]].filter((way) => way !== undefined).length;
  const hasValues = Object.keys(lists).length > 0;
  if (ways > 1 || (ways === 0 && !hasValues)) {
    throw new RouterError("usage", `Give one of --url URL, --json SNIPPET, or a command after ${DASHES}.`);
  }
  if (json !== undefined) {
    const servers = serversInSnippet(json === "-" ? await text(terminal.streams.stdin) : json, name);
    if (!hasValues || servers.size === 1) return servers;
    throw new RouterError("usage", "The snippet holds several servers. Name the one that gets these values.");
  }
  if (name === undefined) {
    const fix = values.project && "Put the name first: the word after --project is taken for a folder.";
    throw new RouterError("usage", '"add" needs a name for the server.', { fix });
  }
  return new Map([[name, url !== undefined ? { url } : ways > 0 ? commandEntry(line, machine.cwd) : undefined]]);
}

function additionOf(invocation: Invocation, name: string, given: JsonObject | undefined): Addition {
  const place = placeOf(invocation, name);
  const base = given ?? entryAt(invocation.machine, place);
  if (!base) {
    throw new RouterError("usage", `Your config has no entry ${place.name} ${placeText(place)} to change.`, {
      fix: `To add one, also give --url URL or a command after ${DASHES}.`,
    });
  }
  const { entry, asked } = withValues(invocation, place, base);
  checkNewServer(invocation.machine, place.name, entry);
  if (place.account !== undefined) {
    newName("account", place.account);
    newName("server", place.name);
  }
  return { place, entry, asked };
}

/** All are asked for before any is stored, so that giving up halfway changes nothing. */
async function storeSecrets({ machine, terminal, values }: Invocation, { asked }: Addition): Promise<void> {
  if (asked.size === 0) return;
  if (!terminal.streams.stdin.isTTY && (asked.size > 1 || values.json === "-"))
    throw new RouterError("usage", "Only one thing can be read from a pipe.", { fix: "Add one --secret at a time." });
  const [{ askSecret }, { storeSecret }] = await Promise.all([
    import("../secret-input.ts"),
    import("../../engine/secrets/keychain.ts"),
  ]);
  const answers = new Map<string, string>();
  for (const [key, name] of asked) answers.set(name, await askSecret(terminal, `${key}:`));
  for (const [name, value] of answers) await storeSecret(machine, name, value);
}

/** A token that a source has replaced may still stand in a backup, or in a harness's file. */
async function warnOfCopies(
  { machine, terminal }: Invocation,
  former: JsonObject | undefined,
  entry: JsonObject,
): Promise<void> {
  const replaced = sourcesIn(entry).flatMap(([path]) => stringOf(valueAt(former, path)) ?? []);
  if (replaced.length === 0) return;
  const { filesWithCopies } = await import("../../engine/setup/secrets/migration-plan.ts");
  const copies = filesWithCopies(
    machine,
    replaced.filter((value) => !value.includes("${")).map((value) => ({ value })),
  );
  if (copies.length > 0)
    terminal.warn({ message: `The value that it had is still in ${fewOf(copies)}, as plain text.` });
}

async function save(invocation: Invocation, addition: Addition): Promise<void> {
  const { machine, terminal } = invocation;
  const { place, entry } = addition;
  const former = entryAt(machine, place);
  await storeSecrets(invocation, addition);
  await saveEntry(machine, place, entry);
  const role = `${former ? "in place of" : "as"} the entry ${placeText(place)}`;
  terminal.print(oneLine(`Added ${place.name} to ${fileOf(machine, place)}, ${role}.`));
  // An account's entry has more keys, and is checked when it is read.
  for (const message of place.account ? [] : cautionsOn(place.name, entry)) terminal.warn({ message });
  await warnOfCopies(invocation, former, entry);
  const [plain] = plainSecretsIn(entry);
  if (!plain) return;
  terminal.print(
    oneLine(`${plain} is stored as plain text. ${quoteFlag("--secret", plain)} keeps it in the keychain.`),
  );
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, machine } = invocation;
  const additions = [...(await requested(invocation))].map(([name, entry]) => additionOf(invocation, name, entry));
  const folder = projectFolder(invocation);
  const dir = folder ?? defaultProjectDir(machine);
  // Saved before it is checked, since it may need a login first.
  for (const addition of additions) await save(invocation, addition);
  const account = additions[0]?.place.account;
  if (account !== undefined && folder !== undefined)
    terminal.print(oneLine((await allow({ machine }, [folder, account])).lines.join(" ")));
  if (account !== undefined && !accountsAt(readRouting(machine), dir).includes(account)) {
    const command = commandFor("route allow", [dir, account]);
    terminal.print(oneLine(`It is not checked, since this folder may not use ${account}. To let it: ${command}`));
    return 0;
  }
  const saved = additions.map(({ place, entry }) => declaredAt({ ...machine, cwd: dir }, place, entry));
  const check = await withSession(invocation, (session) => checkSavedServers(session, saved), { dir });
  for (const line of check.answered) terminal.print(line);
  for (const problem of [...check.warnings, ...check.problems]) terminal.warn(problem);
  return check.problems.length === 0 ? 0 : 1;
}
