import type { Machine } from "../engine/base/machine.ts";
import { defaultProjectDir } from "../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../engine/workspace/resolve.ts";
import type { Workspace } from "../engine/workspace/types.ts";

/** The workspace of this folder, for a command that connects to no server and so needs no session. */
export function workspaceHere(machine: Machine): Workspace {
  return resolveWorkspace(machine, defaultProjectDir(machine));
}
