// scripts/test-windows.ts runs these tests in Wine, once it has installed the package under SUITE_FOLDER.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { builtSandbox } from "../../support/sandbox.ts";
import { eventually, isAlive, logged } from "../../support/servers.ts";

process.env.TEMP = process.env.SUITE_FOLDER;

export const NPM_PREFIX = join(process.env.SUITE_FOLDER, "npm");
export const PACKAGE = join(NPM_PREFIX, "node_modules", "autorouter-engine");
export const INSTALLED = join(PACKAGE, "dist", "autorouter.cjs");
export const NODE_FOLDER = dirname(process.execPath);
export const SYSTEM = "C:\\windows\\system32";
export const QUIET = { selector: { mode: "off" }, autoAdopt: false, autoAdoptProject: false };

/** A sandbox that runs the installed package. Its variables are spelt as Windows spells them, since upper case hides faults. */
export function windowsBox(t) {
  const box = builtSandbox(t, { project: join("code", "Mon café") });
  const { TMPDIR } = box.env;
  for (const name of Object.keys(box.env)) delete box.env[name];
  Object.assign(box.env, {
    Path: [box.bin, NODE_FOLDER, SYSTEM].join(";"),
    PATHEXT: ".COM;.EXE;.BAT;.CMD",
    ComSpec: join(SYSTEM, "cmd.exe"),
    SystemRoot: "C:\\windows",
    ProgramFiles: "C:\\Program Files",
    USERPROFILE: box.home,
    APPDATA: box.path("~/AppData/Roaming"),
    LOCALAPPDATA: box.path("~/AppData/Local"),
    TEMP: TMPDIR,
    // Node takes TEMP and Wine's cmd takes this, in which it cannot have a space.
    TMP: "C:\\windows\\temp",
    POWERSHELL_TELEMETRY_OPTOUT: "1",
  });
  box.spawn = (args, { node = process.execPath, entry = INSTALLED, cwd = box.project, env } = {}) =>
    spawn(node, [entry, ...args], { cwd, env: { ...box.env, ...env }, windowsHide: true });

  /** Writes a batch file that starts a server. Its words are in a second file, since cmd would not read their accents. */
  box.batch = (path, { args }) => {
    const script = `process.argv.splice(1, 1, ...${JSON.stringify(args)}); require(process.argv[1]);`;
    box.write(`${path}.launch.cjs`, script);
    return box.write(path, `@echo off\r\n"${process.execPath}" "%~f0.launch.cjs" %*\r\n`);
  };
  return box;
}

/** A path as Claude Code files it under VS Code. */
export const asInVsCode = (path) => path.replace(/^C:/, "c:").replaceAll("\\", "/");

/** Controls the `Get-CimInstance` of cim.cs for what `box` starts. Its folder outlives the box, as a watchdog may. */
export function powerShellOf(box) {
  const folder = mkdtempSync(join(process.env.SUITE_FOLDER, "cim-"));
  box.env.CIM_CONTROL = folder;
  const runs = join(folder, "runs");
  const set = (name, isOn) =>
    isOn ? writeFileSync(join(folder, name), "") : rmSync(join(folder, name), { force: true });
  box.defer(() => set("hold", false));
  const pids = () => logged(runs);
  return { set, pids, runs: () => pids().length };
}

export const allEnded = (pids) => eventually(() => !pids.some(isAlive));

/** The ids of all that is offered. A list alone would leave out a server that Wine is slow to start. */
export async function offeredIds(box, options) {
  const indexed = await box.run(["reindex"], options);
  const { stdout, stderr } = await box.run(["list", "--json"], options);
  assert.doesNotMatch(indexed.stdout + indexed.stderr + stderr, /failed|indexing/);
  return JSON.parse(stdout)
    .map(({ id }) => id)
    .sort();
}

/** What a search answers once no server is still starting. */
export function found(host, query) {
  return eventually(async () => {
    const text = await host.find(query);
    return !text.includes("indexing") && text;
  });
}
