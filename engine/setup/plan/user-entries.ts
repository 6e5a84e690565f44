import type { Problem } from "../../base/errors.ts";
import { refuseBrokenLink } from "../../base/files/edit.ts";
import { realPathIfPresent } from "../../base/files/project.ts";
import { type JsonObject, objectOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { isRouter } from "../../config/router-command.ts";
import { keysOfFolder } from "../../harness/folder-keys.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { serverTable } from "../../harness/layers.ts";
import type { Place } from "./change.ts";
import { harnessContextIn, type PlanContext } from "./plan-context.ts";
import { isSameData } from "./same-data.ts";

/** An entry in one of the user's own files. */
export interface UserEntry extends Place {
  readonly declared: DeclaredServer;
  /** The harness's view in which the entry was read. */
  readonly harnessContext: HarnessContext;
  /** The project's folder, if the entry applies to one project only. */
  readonly project?: string;
}

function entriesIn(context: PlanContext, harnessContext: HarnessContext, within: Path, project?: string): UserEntry[] {
  const { harness, machine } = context;
  const own = harness.files(machine);
  // A broken file must stop the command. `harness.servers` would only report it, so each file is parsed here first.
  for (const path of own) {
    refuseBrokenLink(path);
    serverTable({ path, document: harnessContext.files.document(path) }, harness.key);
  }
  return harness.servers(harnessContext).flatMap((declared) => {
    const { file, name } = declared;
    const path = [...within, harness.key, name];
    const value =
      own.includes(file) && !declared.fromRepository ? valueAt(harnessContext.files.document(file), path) : undefined;
    return value === undefined || isRouter(declared) ? [] : { file, path, value, declared, harnessContext, project };
  });
}

/** The servers in the user's own files, except the router. This includes Claude Code's per-project servers. */
export function userEntries(context: PlanContext): UserEntry[] {
  const { harness, anywhere } = context;
  const ofProjects = (harness.privateTables?.(anywhere) ?? []).flatMap(({ dir, within }) => {
    const harnessContext = harnessContextIn(context, dir);
    return harnessContext
      ? harnessContext.files.attempt(() => entriesIn(context, harnessContext, within, dir), [])
      : [];
  });
  return [...entriesIn(context, anywhere, []), ...ofProjects];
}

/** The key under `projects` in our config for a folder as a harness spells it: one that is there, or else a new one. */
export function projectKeyFor({ platform }: Machine, config: JsonObject, project: string): string {
  const real = realPathIfPresent(project);
  const present = Object.keys(objectOf(config.projects)).find((dir) => realPathIfPresent(dir) === real);
  // On Windows a harness may have one folder under several spellings.
  return present ?? ((platform === "win32" && real) || project);
}

/** Our config has a folder once, so it cannot hold two different servers that a harness has under two spellings of it. */
export function twinRefusal(
  { harness, anywhere, machine }: PlanContext,
  { project, file, declared, value }: UserEntry,
): Problem | undefined {
  if (project === undefined) return undefined;
  const tables = Object.fromEntries((harness.privateTables?.(anywhere) ?? []).map(({ dir, within }) => [dir, within]));
  const hasTwin = keysOfFolder(machine, tables, project)
    .map((dir) => valueAt(anywhere.files.document(file), [...(tables[dir] ?? []), harness.key, declared.name]))
    .some((other) => other !== undefined && !isSameData(other, value));
  const message = `${harness.title} has this folder twice, with a different server of this name in each`;
  return hasTwin ? { message, fix: "Rename one of the two, then run the command again." } : undefined;
}
