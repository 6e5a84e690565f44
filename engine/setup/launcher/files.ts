// The files that a harness's entry starts: one script, shared by all harnesses, one spare copy of the router, and on
// Windows a copy of Node.

import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { cannotWrite, replaceFile } from "../../base/files/edit.ts";
import { realPathIfPresent } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import type { Launch } from "../../harness/harness.ts";
import { copyNode, isNodeCopied, nodeCopyIn, refusesNodeCopy } from "./node-copy.ts";
import { type LauncherRecord, locatingVariables, recordIn, scriptOf } from "./script.ts";
import { isSpare, isSpareWhole, removeOtherSpares, spareFor, writeSpare } from "./spare.ts";

const SHELL = "/bin/sh";

export function launcherDir(machine: Machine): string {
  return join(stateDir(machine), "launcher");
}

/** Every release tells the router's entry by this file's name, and so never routes to itself. */
export function launcherPath(machine: Machine): string {
  return join(launcherDir(machine), machine.platform === "win32" ? "autorouter.cjs" : "autorouter");
}

export function canUseLauncher(machine: Machine): boolean {
  return machine.platform === "win32" ? !refusesNodeCopy(launcherDir(machine)) : existsSync(SHELL);
}

/** The shell is named, so that the script also runs from a home folder that is mounted `noexec`. */
export function throughLauncher(machine: Machine): Launch {
  const command = machine.platform === "win32" ? nodeCopyIn(launcherDir(machine)) : SHELL;
  return { command, args: [launcherPath(machine), "serve"] };
}

function readScript(machine: Machine): string {
  const files = new SourceFiles();
  return files.attempt(() => files.text(launcherPath(machine)), undefined) ?? "";
}

/** Undefined if the script is missing or has lost its record. */
export function readLauncher(machine: Machine): LauncherRecord | undefined {
  return recordIn(readScript(machine));
}

/** The record for starting a Node and a copy. A router that runs from the spare leaves the installed copy's path. */
export function recordFor(machine: Machine, { command: node, args: [entry = ""] }: Launch): LauncherRecord {
  const before = readLauncher(machine);
  return {
    // On Windows a version manager starts Node through a link, which may be for one shell or come to lead to an old Node.
    node: (machine.platform === "win32" && realPathIfPresent(node)) || node,
    copy: isSpare(entry) ? (before?.copy ?? "") : entry,
    spare: spareFor(launcherDir(machine), entry),
    variables: { ...before?.variables, ...locatingVariables(machine.env) },
  };
}

function lacksNode(machine: Machine, { node }: LauncherRecord): boolean {
  return machine.platform === "win32" && !isNodeCopied(launcherDir(machine), node);
}

export function isLauncherAs(machine: Machine, record: LauncherRecord): boolean {
  const isWritten = readScript(machine) === scriptOf(record, machine.platform) && isSpareWhole(record.spare);
  return isWritten && !lacksNode(machine, record);
}

/**
 * Makes the launcher start `launch`. The spare is there before the script names it, and the old one goes last, so a run
 * that is killed leaves a launcher that works. The caller holds the lock on set-up.
 */
export function writeLauncher(machine: Machine, launch: Launch): void {
  const record = recordFor(machine, launch);
  try {
    mkdirSync(launcherDir(machine), { recursive: true, mode: 0o700 });
    if (lacksNode(machine, record)) copyNode(launcherDir(machine), record.node);
    if (!isSpareWhole(record.spare)) writeSpare(record.spare, launch.args[0] ?? "");
    replaceFile(launcherPath(machine), scriptOf(record, machine.platform), 0o700);
    removeOtherSpares(record.spare);
  } catch (error) {
    throw cannotWrite(launcherPath(machine), error);
  }
}

/** All that is in the launcher's folder. */
export function launcherFiles(machine: Machine): string[] {
  const folder = launcherDir(machine);
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}
