import { refuseBrokenLink } from "../../base/files/edit.ts";
import { objectOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { serverTable } from "../../harness/layers.ts";
import { HARNESSES } from "../../harness/registry.ts";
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
  return HARNESSES[target.name].servers(context).flatMap((declared) => {
    const { file, name } = declared;
    const path = [...within, target.key, name];
    const value = own.includes(file) && !declared.carried ? valueAt(context.files.document(file), path) : undefined;
    return value === undefined || isRouter(declared) ? [] : { file, path, value, declared, context, project };
  });
}

/** The servers in the user's own files, less the router. Claude Code also keeps some for one project only. */
export function userEntries(scene: Scene): UserEntry[] {
  const { target, machine, anywhere } = scene;
  const projects = target.name === "claude" ? objectOf(anywhere.files.document(target.files(machine)[0]).projects) : {};
  const ofProjects = Object.entries(projects).flatMap(([dir, state]) => {
    const context = Object.keys(objectOf(objectOf(state).mcpServers)).length > 0 && contextIn(scene, dir);
    return context ? context.files.attempt(() => entriesIn(scene, context, ["projects", dir], dir), []) : [];
  });
  return [...entriesIn(scene, anywhere, []), ...ofProjects];
}
