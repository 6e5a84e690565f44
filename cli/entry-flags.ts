import { realFolder } from "../engine/accounts/route-words.ts";
import { RouterError } from "../engine/base/errors.ts";
import { inMainCheckout, isWithin, locateProject } from "../engine/base/files/project.ts";
import { type EntryPlace, placeHere } from "../engine/setup/entries/entry-place.ts";
import { defaultProjectDir } from "../engine/workspace/harness-variables.ts";
import type { Invocation } from "./invocation.ts";

// The flags by which `add` and `remove` are told which entry is meant.

/** The folder of `--project`. Without a value that is the repository's top, unless the home folder is that repository. */
export function projectFolder({ machine, values, switches }: Invocation): string | undefined {
  if (values.project === undefined) return undefined;
  if (!switches.has("project")) return realFolder(values.project, machine);
  const { root, dir } = locateProject(defaultProjectDir(machine));
  return isWithin(root, machine.home) ? dir : root;
}

export function placeOf(invocation: Invocation, name: string): EntryPlace {
  const { machine, values, switches } = invocation;
  const { account } = values;
  const folder = projectFolder(invocation);
  if (switches.has("global") && (account ?? folder) !== undefined)
    throw new RouterError("usage", "--global cannot go with --project or --account.");
  if (account !== undefined) return { name, account };
  if (folder !== undefined) return { name, folder: inMainCheckout(locateProject(folder), folder) };
  return switches.has("global") ? { name } : placeHere(machine, defaultProjectDir(machine), name);
}
