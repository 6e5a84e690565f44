import { delimiter, isAbsolute, join } from "node:path";
import which from "which";
import type { Env } from "./machine.ts";

/** Where a program without a PATH looks for others. */
export const DEFAULT_PATH = "/usr/bin:/bin";

/**
 * The executable file for `command`, which is a name on `env`'s PATH or an absolute path. It never looks in the working
 * folder, where a repository could have put a program of that name.
 */
export function findProgram(command: string, env: Env): string | undefined {
  // On Windows a folder of PATH may be in quotes.
  const folders = (env.PATH ?? "").split(delimiter).map((folder) => folder.replace(/^"(.*)"$/, "$1"));
  // `which` gets whole paths, because on Windows it would search the working folder first for a bare name.
  for (const path of isAbsolute(command) ? [command] : folders.filter(isAbsolute).map((it) => join(it, command))) {
    const found = which.sync(path, { nothrow: true, pathExt: env.PATHEXT });
    if (found) return found;
  }
  return undefined;
}
