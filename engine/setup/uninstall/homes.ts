import { dirname, resolve } from "node:path";
import { withVariables } from "../../base/environment.ts";
import type { SourceFiles } from "../../base/files/source-files.ts";
import { objectOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { adoptionRecordPath } from "../../harness/adopt-records.ts";
import type { Harness } from "../../harness/harness.ts";
import { HARNESSES } from "../../harness/registry.ts";

/** One folder of a harness, as the machine on which the harness would use that folder. */
export interface Home {
  readonly harness: Harness;
  readonly machine: Machine;
}

/** The editors have no variable of their own, and follow this one on Linux. */
const SETTINGS_VARIABLE = "XDG_CONFIG_HOME";

/** The settings files in which adoption.json says that plugins or skills were turned off. */
function recordedFiles(machine: Machine, files: SourceFiles): string[] {
  const { plugins, skills } = files.attempt(() => files.document(adoptionRecordPath(machine)), {});
  return [plugins, skills].flatMap((table) => Object.keys(objectOf(table)));
}

function homesOf(harness: Harness, machine: Machine, written: readonly string[], files: SourceFiles): Home[] {
  const variable = harness.homeVariable ?? SETTINGS_VARIABLE;
  const at = (value?: string): Machine => withVariables(machine, { [variable]: value });
  // A journal names files, so the variable's value is found by trying the folders above each.
  const elsewhere = written.flatMap((path) =>
    ["..", "../..", "../../.."]
      .map((up) => at(resolve(path, up)))
      .filter((its) => harness.files(its).some((file) => dirname(file) === dirname(path) && files.watch(file))),
  );
  const machines = [machine, at(undefined), ...elsewhere];
  const firstFiles = machines.map((its) => harness.files(its)[0]);
  return machines.flatMap((its, index) =>
    firstFiles.indexOf(firstFiles[index] ?? "") === index ? { harness, machine: its } : [],
  );
}

/**
 * Every folder of every harness that we may have written to: the one in use, the default one, and those of the files that
 * `writtenFor` gives, such as each `--config-dir`.
 */
export function findHomes(machine: Machine, files: SourceFiles, writtenFor: (harness: Harness) => string[]): Home[] {
  return HARNESSES.flatMap((harness) => {
    const written = [...writtenFor(harness), ...(harness.plugins ? recordedFiles(machine, files) : [])];
    return homesOf(harness, machine, [...new Set(written)], files);
  });
}
