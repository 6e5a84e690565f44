import { refuseBrokenLink } from "../../base/files/edit.ts";
import { valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { serverTable } from "../../harness/layers.ts";
import type { Place } from "./change.ts";
import { contextIn, type Scene } from "./plan-context.ts";
import { isRouter } from "./registration.ts";

/** An entry in one of the user's own files. */
export interface UserEntry extends Place {
  readonly declared: DeclaredServer;
  /** Where it was read. */
  readonly context: HarnessContext;
  /** The folder that it is private to. */
  readonly project?: string;
}

function entriesIn(scene: Scene, context: HarnessContext, within: Path, project?: string): UserEntry[] {
  const { target, machine } = scene;
  const own = target.files(machine);
  // A file that does not parse stops the command here, where reading in place would only report it.
  for (const path of own) {
    refuseBrokenLink(path);
    serverTable({ path, document: context.files.document(path) }, target.key);
  }
  return target.servers(context).flatMap((declared) => {
    const { file, name } = declared;
    const path = [...within, target.key, name];
    const value = own.includes(file) && !declared.carried ? valueAt(context.files.document(file), path) : undefined;
    return value === undefined || isRouter(declared) ? [] : { file, path, value, declared, context, project };
  });
}

/** The servers in the user's own files, less the router. Claude Code also keeps some for one project only. */
export function userEntries(scene: Scene): UserEntry[] {
  const { target, anywhere } = scene;
  const ofProjects = (target.privateTables?.(anywhere) ?? []).flatMap(({ dir, within }) => {
    const context = contextIn(scene, dir);
    return context ? context.files.attempt(() => entriesIn(scene, context, within, dir), []) : [];
  });
  return [...entriesIn(scene, anywhere, []), ...ofProjects];
}
