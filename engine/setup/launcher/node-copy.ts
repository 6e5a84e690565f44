// On Windows the launcher has a Node of its own. A batch file could search for one, but cmd reads it in an old code page,
// leaves a network folder when it starts, and stands between the harness and the router. `node.exe` needs no other file.

import { constants, copyFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { RouterError, unlessItFails } from "../../base/errors.ts";
import { moveFile, removeFile, WAIT_MS } from "../../base/files/in-use.ts";
import { statIfPresent } from "../../base/files/read.ts";

const NEW_ENOUGH = 'const [a, b] = process.versions.node.split("."); process.exitCode = +(a * 1000 + +b < 20019)';
const CHECK_LIMIT_MS = 30_000;
const REPLACED = /^node-replaced-\w+\.exe$/;

export function nodeCopyIn(folder: string): string {
  return join(folder, "node.exe");
}

function refusalIn(folder: string): string {
  return join(folder, "node-refused.txt");
}

/** Whether this system has been found not to run a copy of Node from `folder`. */
export function refusesNodeCopy(folder: string): boolean {
  return existsSync(refusalIn(folder));
}

/** Two builds of Node all but never have the same size. A copy outlives its original. */
export function isNodeCopied(folder: string, node: string): boolean {
  const [copy, original] = [nodeCopyIn(folder), node].map(statIfPresent);
  return !!copy && copy.size === (original ?? copy).size;
}

function runs(node: string): boolean {
  const { spawnSync } = process.getBuiltinModule("node:child_process");
  return spawnSync(node, ["-e", NEW_ENOUGH], { env: {}, timeout: CHECK_LIMIT_MS, windowsHide: true }).status === 0;
}

function refuse(folder: string): never {
  const message = `A copy of Node does not run in ${folder}. A policy such as AppLocker may forbid programs there.`;
  writeFileSync(refusalIn(folder), `${message}\r\nDelete this file to have autorouter try again.\r\n`);
  throw new RouterError("cannot-write", message, {
    fix: "Run this command again. It will then name your Node itself.",
  });
}

/** Copies `node` into `folder`. A copy that is there stays unless the new one runs. The caller holds the lock. */
export function copyNode(folder: string, node: string): void {
  const [copy, draft] = [nodeCopyIn(folder), join(folder, "node-draft.exe")];
  // Windows lets a program that is running be renamed, but not replaced or removed.
  const aside = join(folder, `node-replaced-${Date.now().toString(36)}.exe`);
  if (existsSync(copy) && !runs(node)) return;
  try {
    copyFileSync(node, draft, constants.COPYFILE_FICLONE);
    if (runs(draft)) {
      if (existsSync(copy)) moveFile(copy, aside);
      moveFile(draft, copy);
    } else if (!existsSync(copy)) refuse(folder);
  } finally {
    if (existsSync(aside) && !existsSync(copy)) moveFile(aside, copy);
    const left = readdirSync(folder).filter((name) => REPLACED.test(name) || name === basename(draft));
    for (const name of left) unlessItFails(() => removeFile(join(folder, name), WAIT_MS.short));
  }
}

/** Removes the copies in `folder`. One that a harness is running goes to the temporary folder: returns those paths. */
export function removeNodeCopies(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".exe")) : [];
  return names.flatMap((name, at) => {
    const [path, aside] = [join(folder, name), join(tmpdir(), `autorouter-node-${Date.now().toString(36)}-${at}.exe`)];
    unlessItFails(() => removeFile(path, WAIT_MS.short));
    if (existsSync(path)) unlessItFails(() => moveFile(path, aside, WAIT_MS.short));
    return existsSync(aside) ? aside : [];
  });
}
