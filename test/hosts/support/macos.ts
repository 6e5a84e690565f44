// Makes this test file's own mount namespace look like macOS to the built product. docs/platforms.md says how far that goes.
import "./isolation.ts";
import { execFileSync, spawn } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { builtSandbox, ENTRY } from "../../support/sandbox.ts";

const NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, "macos-preload.cjs"))}`;
const TEMPORARY_FOLDER = "var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/";

const system = mkdtempSync(join(tmpdir(), "autorouter-macos-"));
const [proc, selectedShell] = [join(system, "proc"), join(system, "selected")];
const mount = (...args) => execFileSync("mount", args);

/** Puts a script in the place of one of the system's programs. With `-p`, bash reads no start-up file. */
function replaceProgram(path, script) {
  const standIn = join(mkdtempSync(join(system, "program-")), "script");
  writeFileSync(standIn, `#!/bin/bash -p\n${script}\n`, { mode: 0o755 });
  mount("--bind", standIn, path);
}

/** As on macOS, `/bin/sh` starts the shell that a link names: bash, zsh or dash. It holds for all tests that are running. */
export function selectShell(name) {
  rmSync(selectedShell, { force: true });
  symlinkSync(join(system, name), selectedShell);
}

// They are copied, since /bin/sh is a link to one of them, which the stand-in hides.
for (const name of ["bash", "zsh", "dash"]) copyFileSync(join("/bin", name), join(system, name));
selectShell("bash");
// The router starts a shared server's holder through this shell and with no variables, so the preload is added here.
replaceProgram("/bin/sh", `export NODE_OPTIONS='${NODE_OPTIONS}'\nexec -a sh '${selectedShell}' "$@"`);
const ps = [process.execPath, join(import.meta.dirname, "macos-ps.cjs"), proc].map((word) => `'${word}'`);
replaceProgram("/bin/ps", `NODE_OPTIONS= exec ${ps.join(" ")} "$@"`);
mkdirSync(proc);
mount("--bind", "/proc", proc);
mount("-t", "tmpfs", "none", "/proc");
process.on("exit", () => {
  // umount needs /proc.
  mount("--bind", proc, "/proc");
  execFileSync("umount", ["--lazy", proc]);
  rmSync(system, { recursive: true });
});

/** Whether a process runs. The tests' usual check reads /proc. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(join(proc, `${pid}`, "stat"), "utf8"));
  } catch {
    return false;
  }
}

/** What has run as macOS in a process: its script's name, and "thread" for each worker. */
export function preloadedIn(pid) {
  const lines = readFileSync("/proc/preloaded", "utf8").split("\n");
  return lines.flatMap((line) => (line.startsWith(`${pid} `) ? line.slice(`${pid} `.length) : []));
}

/** Moves the folder `name` of a sandbox under `private`, and leaves a link, as macOS does with /var and /tmp. */
function linkIntoPrivate(box, name) {
  renameSync(join(box.dir, name), join(box.dir, "private", name));
  symlinkSync(join("private", name), join(box.dir, name));
}

/**
 * A sandbox whose commands run as on macOS, with at most 256 open files. Its home and temporary folders are behind links,
 * and its PATH has no Node, as a desktop app's has none. `box.exec` starts any other command line in the same way.
 */
export function macSandbox(t, { user = "Zoë M", project = "Côté client/app" } = {}) {
  const box = builtSandbox(t, { home: join("Users", user), project });
  box.env.TMPDIR = join(box.dir, TEMPORARY_FOLDER);
  for (const folder of [box.env.TMPDIR, join(box.dir, "private")]) mkdirSync(folder, { recursive: true });
  for (const name of ["Users", "var"]) linkIntoPrivate(box, name);
  rmSync(join(box.bin, "node"));
  // With this variable, the product would read a /proc under it and never run `ps`.
  delete box.env.AUTOROUTER_SYSTEM_ROOT;
  Object.assign(box.env, { NODE_OPTIONS, USER: "zoe" });

  box.exec = (words, { cwd = box.project, env } = {}) =>
    spawn("/bin/sh", ["-c", 'ulimit -n 256 && exec "$@"', "sh", ...words], { cwd, env: { ...box.env, ...env } });
  box.spawn = (args, { node = process.execPath, entry = ENTRY, ...options } = {}) =>
    box.exec([node, entry, ...args], options);
  return box;
}

/** Makes a link, and the folders that it is in. */
export function link(target, path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(target, path);
}
