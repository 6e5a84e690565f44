// Finds the program that a command means. Left to themselves, Windows would take one from the working folder, which a
// repository can fill, and a desktop app's short PATH would have no `npx`.

import { closeSync, openSync, readSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { joinedEnv } from "../base/environment.ts";
import { unlessItFails } from "../base/errors.ts";
import { statIfPresent } from "../base/files/read.ts";
import { type Env, type Machine, windowsProgram } from "../base/machine.ts";
import { DEFAULT_PATH, findProgram } from "../base/programs.ts";

export interface ProgramLaunch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Env;
  readonly cwd: string;
  /** Whether a person chose or approved that folder. On Windows a name that is not on PATH is then looked for in it. */
  readonly trustsFolder?: boolean;
}

/** While this variable is set, cmd does not look for programs in the working folder. */
export const NOT_IN_FOLDER = "NoDefaultCurrentDirectoryInExePath";
const FIRST_LINE_BYTES = 256;
const SHELL = /^(sh|bash|dash|zsh|fish|env|cmd|pwsh|powershell)(\.exe)?$/i;
const BATCH_FILE = /\.(bat|cmd)$/i;
const NATIVE_FILE = /\.(com|exe)$/i;

function isBare(command: string, { platform }: Machine): boolean {
  return !(platform === "win32" ? /[/\\:]/ : /\//).test(command);
}

/** The name of the program that a script's `#!` line names. */
function interpreterOf(path: string): string | undefined {
  const start = Buffer.alloc(FIRST_LINE_BYTES);
  unlessItFails(() => {
    if (!statIfPresent(path)?.isFile()) return;
    const file = openSync(path, "r");
    try {
      readSync(file, start);
    } finally {
      closeSync(file);
    }
  });
  return /^#!\s*(?:\S*\/)?(?:env\s+(?:-S\s+)?)?([\w.-]+)/.exec(start.toString("latin1"))?.[1];
}

/** The names of the programs that a launch may look for on its PATH. */
function namesUsedBy({ command, args, cwd }: ProgramLaunch, searched: Env, machine: Machine): string[] {
  const file = findProgram(isBare(command, machine) ? command : resolve(cwd, command), searched);
  // The `.cmd` files that npm writes for a package's commands run `node`.
  const interpreter = file && (BATCH_FILE.test(file) ? "node" : interpreterOf(file));
  const ofShell = SHELL.test(basename(command)) ? args.flatMap((arg) => arg.split(/[\s;&|()]+/)) : [];
  return [command, interpreter ?? [], ofShell].flat().filter((word) => /^\w[\w.-]*$/.test(word));
}

/** The launch's PATH with our Node's folder at its end, if it needs a program that is only there. */
export function pathWithNodeFolder(launch: ProgramLaunch, machine: Machine): string | undefined {
  const { nodeFolder, platform } = machine;
  if (!nodeFolder) return undefined;
  // Windows hands the router's PATH to a program that is given none.
  const { PATH = platform === "win32" ? machine.env.PATH : DEFAULT_PATH, PATHEXT } = launch.env;
  const searched = { PATH, PATHEXT };
  const isOnlyBeside = (name: string): boolean =>
    !!findProgram(join(nodeFolder, name), searched) && !findProgram(name, searched);
  const isNeeded = namesUsedBy(launch, searched, machine).some(isOnlyBeside);
  return isNeeded ? [PATH, nodeFolder].filter(Boolean).join(delimiter) : undefined;
}

function withNodeFolder(launch: ProgramLaunch, machine: Machine): ProgramLaunch {
  const PATH = pathWithNodeFolder(launch, machine);
  return PATH ? { ...launch, env: joinedEnv(machine, launch.env, { PATH }) } : launch;
}

function fileOnWindows(name: string, { env, cwd, trustsFolder }: ProgramLaunch, machine: Machine): string | undefined {
  const folders = [env.PATH ?? machine.env.PATH, windowsProgram(machine.env, ""), trustsFolder && cwd];
  const PATH = folders.filter(Boolean).join(delimiter);
  const command = isBare(name, machine) ? name : resolve(cwd, name);
  // The second also finds a script, whose name has none of the usual endings.
  return findProgram(command, { PATH, PATHEXT: env.PATHEXT }) ?? findProgram(command, { PATH, PATHEXT: ";" });
}

/** `cmd /c npx …` is how many entries start a batch file. Unless it uses cmd's syntax, it is the same as `npx …`. */
function withoutCmd(launch: ProgramLaunch, machine: Machine): ProgramLaunch {
  const start = launch.args.findIndex((arg) => !/^\/[dsq]$/i.test(arg));
  const [flag = "", command = "", ...args] = launch.args.slice(start);
  const isPlain =
    /^cmd(\.exe)?$/i.test(basename(launch.command)) && /^\/c$/i.test(flag) && !/["%&<>^|]/.test(`${args}`);
  return isPlain && /^\w[\w.-]*$/.test(command) && fileOnWindows(command, launch, machine)
    ? { ...launch, command, args }
    : launch;
}

function onWindows(launch: ProgramLaunch, machine: Machine): ProgramLaunch {
  const fileOf = (name: string): string => {
    const file = fileOnWindows(name, launch, machine);
    if (file) return file;
    throw Object.assign(new Error(`${name} was not found`), { code: "ENOENT" });
  };
  const file = fileOf(launch.command.replaceAll('"', ""));
  const interpreter = NATIVE_FILE.test(file) || BATCH_FILE.test(file) ? undefined : interpreterOf(file);
  const [command, args] = interpreter ? [fileOf(interpreter), [file, ...launch.args]] : [file, launch.args];
  const usesCmd = !NATIVE_FILE.test(command) || /^cmd\.exe$/i.test(basename(command));
  // cross-spawn reads this from our own process. Without it, Windows would look for cmd.exe in the working folder.
  process.env.ComSpec ||= windowsProgram(machine.env, "cmd.exe");
  const guard = usesCmd && !launch.trustsFolder ? { [NOT_IN_FOLDER]: "1" } : undefined;
  return { ...launch, command, args, env: joinedEnv(machine, guard, launch.env) };
}

/** What to hand to cross-spawn. On Windows it throws `ENOENT` if there is no such program. */
export function resolveLaunch(given: ProgramLaunch, machine: Machine): ProgramLaunch {
  if (machine.platform === "win32") {
    const launch = withNodeFolder({ ...given, env: joinedEnv(machine, given.env) }, machine);
    return onWindows(withoutCmd(launch, machine), machine);
  }
  // A program that is given no PATH is still looked for in the router's.
  const isUnsought = given.env.PATH === undefined && isBare(given.command, machine);
  const command = (isUnsought && findProgram(given.command, machine.env)) || given.command;
  return withNodeFolder({ ...given, command }, machine);
}

/** For a package manager that a person's command runs. It is the one on their PATH, since another may install elsewhere. */
export function resolveOnPath(given: ProgramLaunch, machine: Machine): ProgramLaunch {
  return resolveLaunch(given, { ...machine, nodeFolder: undefined });
}
