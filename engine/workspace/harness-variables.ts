import { withVariables } from "../base/environment.ts";
import type { Machine } from "../base/machine.ts";

/** The project's folder, unless a host names another through its roots. */
export function defaultProjectDir({ env, cwd }: Machine): string {
  return env.CLAUDE_PROJECT_DIR || cwd;
}

/** Removes the variables that Claude Code sets when the router runs as a plugin, so other servers do not get them. */
export function withoutPluginVariables(machine: Machine): Machine {
  return withVariables(machine, { CLAUDE_PLUGIN_ROOT: undefined, CLAUDE_PLUGIN_DATA: undefined });
}
