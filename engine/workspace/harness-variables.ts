import type { Machine } from "../base/machine.ts";

/** The project of a process that no host has told otherwise. */
export function defaultProjectDir({ env, cwd }: Machine): string {
  return env.CLAUDE_PROJECT_DIR || cwd;
}

/** A router that runs as a plugin must not lend its own plugin's folders to other servers. */
export function withoutPluginVariables(machine: Machine): Machine {
  const { CLAUDE_PLUGIN_ROOT, CLAUDE_PLUGIN_DATA, ...env } = machine.env;
  return { ...machine, env };
}
