import { join } from "node:path";
import { statIfPresent } from "../base/files/read.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";

// This is separate from load.ts so that a command can name the config file without loading zod and the schema.

export function usualPaths({ home }: Machine): [string, string] {
  return [join(home, ".config", "autorouter", "config.json"), join(home, ".autorouter.json")];
}

/** The user's config, which is also the only one that commands write. */
export function userConfigPath(machine: Machine, exists = (path: string): boolean => !!statIfPresent(path)): string {
  const named = machine.env.AUTOROUTER_CONFIG;
  if (named) return resolveUserPath(named, machine, machine.cwd);
  return usualPaths(machine).find(exists) ?? usualPaths(machine)[0];
}
