import { join, resolve, win32 } from "node:path";
import type { Clock } from "./clock.ts";

export type Env = Readonly<Record<string, string | undefined>>;

/** All that the engine knows of its surroundings. It never reads them from `process`. */
export interface Machine {
  readonly env: Env;
  /** The home folder, after `AUTOROUTER_HOME`. */
  readonly home: string;
  readonly cwd: string;
  readonly platform: NodeJS.Platform;
  readonly clock: Clock;
  /** The folder of the Node that runs us, where npm keeps `npx` and often its global commands. */
  readonly nodeFolder?: string;
}

/** Everything in here can be rebuilt. */
export function cacheDir(machine: Machine): string {
  return resolveUserPath(machine.env.AUTOROUTER_CACHE_DIR || "~/.cache/autorouter", machine, machine.cwd);
}

/** What a person decided or granted, which cannot be rebuilt. */
export function stateDir({ home }: Machine): string {
  return join(home, ".autorouter");
}

/** Resolves a path as people type it: `~` is the home folder, and a relative one starts at `base`. */
export function resolveUserPath(path: string, { home }: Machine, base: string): string {
  return /^~($|[/\\])/.test(path) ? join(home, path.slice(1)) : resolve(base, path);
}

/** Where desktop applications keep their settings. Under `AUTOROUTER_HOME` it moves with the home folder. */
export function appSettingsDir(machine: Machine): string {
  const { env, home, platform } = machine;
  if (platform === "darwin") return join(home, "Library", "Application Support");
  if (platform === "win32") return (!env.AUTOROUTER_HOME && env.APPDATA) || join(home, "AppData", "Roaming");
  return xdgConfigDir(machine);
}

/** Where Windows applications keep what does not roam with a person. */
export function localAppDataDir({ env, home }: Machine): string {
  return (!env.AUTOROUTER_HOME && env.LOCALAPPDATA) || join(home, "AppData", "Local");
}

export function xdgConfigDir({ env, home }: Machine): string {
  return (!env.AUTOROUTER_HOME && env.XDG_CONFIG_HOME) || join(home, ".config");
}

/** The folder in which an administrator sets policy for a program, given its name on each platform. */
export function policyDir({ env, platform }: Machine, dirs: { linux: string; darwin: string; win32: string }): string {
  const dir = platform === "darwin" || platform === "win32" ? dirs[platform] : dirs.linux;
  return env.AUTOROUTER_SYSTEM_ROOT ? join(env.AUTOROUTER_SYSTEM_ROOT, dir.replace(/^\w:/, "")) : dir;
}

/** One of Windows' own programs, by its whole path. A bare name would be looked for in the working folder first. */
export function windowsProgram(env: Env, name: string): string {
  return win32.join(env.SystemRoot || "C:\\Windows", "System32", name);
}
