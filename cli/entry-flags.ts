import { realFolder } from "../engine/accounts/route-words.ts";
import { RouterError } from "../engine/base/errors.ts";
import { inMainCheckout, isWithin, locateProject } from "../engine/base/files/project.ts";
import { statIfPresent } from "../engine/base/files/read.ts";
import { type EntryPlace, placeByAccountName, placeHere } from "../engine/setup/entries/entry-place.ts";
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

export function placeOf(invocation: Invocation, name: string, folder = projectFolder(invocation)): EntryPlace {
  const { machine, values, switches } = invocation;
  const { account } = values;
  if (switches.has("global") && (account ?? folder) !== undefined)
    throw new RouterError("usage", "--global cannot go with --project or --account.");
  const named = placeByAccountName(machine, name);
  if (named && !switches.has("global") && (account ?? named.account) === named.account) return named;
  if (named) throw new RouterError("usage", `${name} is the name of a server of the account ${named.account}.`);
  if (account !== undefined) return { name, account };
  if (folder !== undefined)
    return { name, folder: statIfPresent(folder) ? inMainCheckout(locateProject(folder), folder) : folder };
  return switches.has("global") ? { name } : placeHere(machine, defaultProjectDir(machine), name);
}
