import { existsSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { locateProject } from "../base/files/project.ts";
import type { Machine } from "../base/machine.ts";
import { memoize } from "../base/memoize.ts";
import { DEFAULT_PATH, findProgram } from "../base/programs.ts";
import { systemPath } from "./device-policy.ts";
import type { HarnessContext } from "./harness.ts";

const GIT_TIMEOUT_MS = 5000;

const lacksDeveloperTools = memoize((machine: Machine): boolean => {
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const options = { env: { HOME: machine.env.HOME }, encoding: "utf8", timeout: GIT_TIMEOUT_MS } as const;
  const { error, stdout } = spawnSync(systemPath(machine, "/usr/bin/xcode-select"), ["--print-path"], options);
  return !error && !existsSync(stdout.trim());
});

/** macOS's own `git` only starts that of the developer tools. Without them it opens a dialog that offers to install them. */
function isEmptyShim(machine: Machine, git: string): boolean {
  return machine.platform === "darwin" && git === systemPath(machine, "/usr/bin/git") && lacksDeveloperTools(machine);
}

/** Asks git about a repository, without running any program that the repository names. */
export function runGit(
  machine: Machine,
  root: string,
  args: readonly string[],
): { status: number | null; stdout: string } {
  const { PATH = DEFAULT_PATH, PATHEXT, HOME, USERPROFILE, SystemRoot } = machine.env;
  const git = findProgram("git", { PATH, PATHEXT });
  if (!git || isEmptyShim(machine, git)) return { status: null, stdout: "" };
  const env = { PATH, HOME, USERPROFILE, SystemRoot };
  // Loaded here, because nothing else on the way to a search needs child processes.
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  const options = { cwd: machine.home, env, encoding: "utf8", timeout: GIT_TIMEOUT_MS, windowsHide: true } as const;
  return spawnSync(git, ["-C", root, "-c", "core.fsmonitor=false", ...args], options);
}

/**
 * Whether a file in a project is the user's own and did not come with the repository: git tracks neither the file nor a
 * link or submodule on its path. False if git cannot be run.
 */
export function isUntracked({ machine, project, files }: HarnessContext, folder: string, path: string): boolean {
  const { root, mainRoot, isRepository } = locateProject(folder);
  // If `.git` has gone during the session, the file may still have come with it.
  if (project.isRepository && project.folders.includes(folder) && (!isRepository || root !== project.root))
    return false;
  if (!isRepository) return true;
  const hasIndex = files.watch(join(root, ".git", "index"));
  if (!hasIndex && root === mainRoot && files.watch(join(root, ".git", "HEAD"))) return true;

  const inRepository = (file: string): string => relative(root, file).replaceAll(sep, "/").toLowerCase();
  const top = inRepository(join(folder, relative(folder, path).split(sep)[0] ?? ""));
  const { status, stdout } = runGit(machine, root, ["ls-files", "-z", "--", `:(icase,literal)${top}`]);
  if (status !== 0) return false;
  const tracked = stdout.toLowerCase().split("\0");
  return !tracked.includes(top) && !tracked.includes(inRepository(path));
}
