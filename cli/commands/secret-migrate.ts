import { encryptsGrants } from "../../engine/auth/store/grant-file.ts";
import { RouterError } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import { type Migration, migrate, planMigration } from "../../engine/setup/secrets/migration.ts";
import { labelOf } from "../../engine/setup/secrets/stored-entries.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { remedyText } from "../setup/plan-report.ts";
import { withheldByHarnesses } from "../setup/withheld-variables.ts";

function linesOf({ moves, grants, copies, notes }: Migration, machine: Machine): string[] {
  return [
    ...moves.map(
      ({ stored, path, name }) => `move ${path.join(".")} of ${labelOf(stored)} to the keychain, as ${name}`,
    ),
    ...(grants.length > 0
      ? [`${encryptsGrants(machine) ? "encrypt" : "decrypt"} ${counted(grants.length, "grant")}`]
      : []),
    ...copies.map((path) => `A copy remains in ${path}`),
    ...(copies.length > 0
      ? ["To be rid of the copies, make a new token and store it with: autorouter secret set NAME"]
      : []),
    ...notes.map(({ message, fix }) => message + (fix ? ` ${remedyText(fix)}` : "")),
  ].map(oneLine);
}

function jsonOf({ moves, grants, copies, notes }: Migration, dryRun: boolean): unknown {
  const moved = moves.map(({ stored: { name: server, project, account, config: file }, path, name }) => ({
    server,
    project,
    account,
    file,
    key: path.join("."),
    name,
  }));
  return { dryRun, moves: moved, grants, copies, notes };
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, switches, words } = invocation;
  const found = await planMigration(machine, words);
  const isDue = found.moves.length + found.grants.length > 0;
  const plan = { ...found, notes: [...found.notes, ...(isDue ? withheldByHarnesses(invocation) : [])] };
  const isAsking = isDue && !switches.has("yes") && !switches.has("dry-run");
  const shown = isAsking && terminal.isInteractive ? linesOf(plan, machine).join("\n") : undefined;
  if (shown && !(await terminal.askYesOrNo(`${shown}\nGo ahead?`)))
    throw new RouterError("declined", "Nothing was changed.");
  const isDryRun = switches.has("dry-run") || (isAsking && !shown);
  const outcome = isDue && !isDryRun ? await migrate(machine, plan) : plan;
  if (switches.has("json")) {
    terminal.printJson(jsonOf(outcome, isDryRun));
    return 0;
  }
  const lines = linesOf(outcome, machine);
  if (!terminal.streams.stdout.isTTY || shown !== lines.join("\n")) for (const line of lines) terminal.print(line);
  if (!isDue) terminal.print("There is no plain token to move.");
  else if (isDryRun) terminal.print(`Dry run: nothing was written.${isAsking ? " To go ahead, add --yes." : ""}`);
  else terminal.print(outcome.moves.length > 0 ? `Moved ${counted(outcome.moves.length, "token")}.` : "Done.");
  return 0;
}
