// What `disable` and `enable` have recorded. It has a file of its own, so that neither changes a config or voids an approval.

import { join } from "node:path";
import { problemOf, RouterError } from "../base/errors.ts";
import { inMainCheckout, type Project } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import { isObject, type JsonObject } from "../base/formats/json.ts";
import { parseJsonc } from "../base/formats/jsonc.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import { commandFor } from "../base/text.ts";
import type { Choice, Uncovered } from "./types.ts";

export function disabledPath(machine: Machine): string {
  return join(stateDir(machine), "disabled.json");
}

function isChoice(value: unknown): value is Choice {
  if (!isObject(value)) return false;
  const { name, project = "", disabled } = value;
  return typeof name === "string" && typeof project === "string" && typeof disabled === "boolean";
}

/** A damaged file throws, since going on without it would start the servers that it names. */
function choicesIn(path: string, read: () => JsonObject): Choice[] {
  try {
    const { servers = [] } = read();
    if (Array.isArray(servers) && servers.every(isChoice)) return servers;
    throw new Error(`${path}: "servers" must be a list of objects with "name" and "disabled".`);
  } catch (cause) {
    const fix = "Mend it, or remove it to enable every server.";
    throw new RouterError("bad-file", problemOf(cause).message, { fix, cause });
  }
}

export function readChoices(machine: Machine, files: SourceFiles): Choice[] {
  const path = disabledPath(machine);
  return choicesIn(path, () => files.document(path));
}

/** Whether a choice was made for this project, or for another worktree of it. */
export function isForProject({ project: folder }: Choice, project: Project): boolean {
  return project.folders.some((it) => inMainCheckout(project, it) === folder);
}

/** By name, the choices that keep servers off in a project. */
export function disabledIn(choices: readonly Choice[], project: Project): Map<string, Choice> {
  const applying = [
    ...choices.filter((it) => it.project === undefined),
    ...choices.filter((it) => isForProject(it, project)),
  ];
  const deciding = new Map(applying.map((it) => [it.name, it]));
  return new Map([...deciding].filter(([, { disabled }]) => disabled));
}

export function disabledGap(server: string, { name, project }: Choice): Uncovered {
  return project === undefined
    ? { server, state: "disabled", message: "the user has turned it off", fix: commandFor("enable", name) }
    : {
        server,
        state: "disabled",
        message: "the user has turned it off in this project",
        fix: commandFor("enable", name, "--project"),
      };
}

/** Returns whether anything changed. The file stays when it is empty: a session keeps to one that has been removed. */
export async function editChoices(machine: Machine, edit: (choices: Choice[]) => Choice[]): Promise<boolean> {
  const { OWNER_ONLY, rewriteFile, changeText } = await import("../base/files/edit.ts");
  const path = disabledPath(machine);
  const change = (text: string): string => {
    const before = choicesIn(path, () => parseJsonc(path, text));
    const servers = edit(before);
    const sorted = (choices: readonly Choice[]): string =>
      JSON.stringify(choices.map(({ name, project, disabled }) => [name, project, disabled]).sort());
    return sorted(servers) === sorted(before) ? text : `${JSON.stringify({ servers }, undefined, 2)}\n`;
  };
  return rewriteFile(path, (verbatim) => changeText(verbatim, change), OWNER_ONLY);
}
