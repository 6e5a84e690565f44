import { typedPath } from "../../engine/accounts/route-words.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { statIfPresent } from "../../engine/base/files/read.ts";
import { SourceFiles } from "../../engine/base/files/source-files.ts";
import { oneLine } from "../../engine/base/text.ts";
import { fileOf, placeText, projectKeyOf, removeEntry } from "../../engine/setup/entries/entry-place.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import { placeOf, projectFolder } from "../entry-flags.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, words, values, switches } = invocation;
  const [name = ""] = words;
  if (values.account !== undefined && values.project !== undefined)
    throw new RouterError("usage", "Give --project or --account, not both.");
  // The entry of a folder that has gone can still be removed.
  const typed = values.project && typedPath(values.project, machine);
  const folder = typed && !statIfPresent(typed) ? typed : projectFolder(invocation);
  const place = placeOf(invocation, name, folder);
  const [file, project] = [fileOf(machine, place), projectKeyOf(machine, place)];
  const removed = await removeEntry(machine, place);
  if (switches.has("json")) {
    terminal.printJson({ name, removed, file, project: removed ? project : undefined, account: place.account });
    return 0;
  }
  // The config may be invalid for another reason, which is no failure of this command.
  const dir = folder ?? defaultProjectDir(machine);
  const origin = new SourceFiles().attempt(() => resolveWorkspace(machine, dir).servers.get(name)?.origin, undefined);
  if (removed) {
    terminal.print(oneLine(`Removed ${place.name} from ${file}: the entry ${placeText(place)}.`));
    if (origin) terminal.print(oneLine(`Here ${name} now means another entry, in ${origin}.`));
  } else {
    terminal.print(
      oneLine(
        `${file} has no server named ${name} ${place.folder || switches.has("global") ? placeText(place) : "for this folder"}.`,
      ),
    );
    if (origin) terminal.print(oneLine(`It is declared in ${origin}, and can be removed there.`));
  }
  return 0;
}
