import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import spawn from "cross-spawn";
import { joinedEnv } from "../../base/environment.ts";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { removeTree } from "../../base/files/in-use.ts";
import { MIB, readText, statIfPresent } from "../../base/files/read.ts";
import { npmEnvironment } from "../../base/http/npm-environment.ts";
import type { Machine } from "../../base/machine.ts";
import { redact } from "../../base/redact.ts";
import { clip, oneLine } from "../../base/text.ts";
import { resolveOnPath } from "../../processes/launch.ts";
import { HNSW, INSTALL, runtimeDir, TRANSFORMERS } from "./model.ts";

export interface Installation {
  readonly machine: Machine;
  /** Fetch again what is there already. */
  readonly isForced: boolean;
  onProgress(text: string): void;
}

const MANIFEST = {
  private: true,
  dependencies: { [TRANSFORMERS]: "2.17.2", [HNSW]: "3.0.0" },
  // The library's own sharp fetches its binary in an install script, and cannot be imported without it. Its protobufjs
  // has known vulnerabilities; a newer one is safe to substitute, since it only has to load.
  overrides: { sharp: "0.35.6", protobufjs: "7.6.6" },
};

/** Returns npm's error message, or undefined if it succeeded. */
async function npm(args: readonly string[], machine: Machine): Promise<string | undefined> {
  const dir = runtimeDir(machine);
  const flags = ["--prefix", dir, "--no-audit", "--no-fund", "--loglevel=error"];
  try {
    const wanted = { command: "npm", args: [...args, ...flags], env: npmEnvironment(machine.env), cwd: dir };
    const { command, args: words, env } = resolveOnPath(wanted, machine);
    const child = spawn(command, words, { cwd: dir, env, stdio: ["ignore", "ignore", "pipe"] });
    const [stderr, [code]] = await Promise.all([child.stderr ? text(child.stderr) : "", once(child, "close")]);
    return code === 0 ? undefined : clip(oneLine(redact(stderr, []).replace(/^npm (error|ERR!)/gm, "")), 300);
  } catch (error) {
    return hasCode(error, "ENOENT") ? "npm is not on PATH" : messageOf(error);
  }
}

/** Installs the packages in a folder of their own, running no install script. */
export async function installPackages({ machine, isForced, onProgress }: Installation): Promise<void> {
  const dir = runtimeDir(machine);
  const manifest = `${JSON.stringify(MANIFEST, undefined, 2)}\n`;
  const stamp = join(dir, "node_modules", ".installed");
  if (!isForced && readText(stamp, MIB) === manifest) return;
  onProgress(`Installing ${TRANSFORMERS}`);
  for (const name of ["node_modules", "package-lock.json"]) removeTree(join(dir, name));
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  writeFileSync(join(dir, "package.json"), manifest);
  const failure = await npm(["install", "--ignore-scripts", "--include=optional"], machine);
  if (failure !== undefined) {
    throw new RouterError("provider-failed", `${TRANSFORMERS} could not be installed (${failure}).`, {
      fix: `Mend that, then run: ${INSTALL}`,
    });
  }
  writeFileSync(stamp, manifest);
}

/** Compiles the HNSW library, and returns whether that worked. Without a compiler it fails, and the exact scan is used. */
export async function compileGraphLibrary({ machine, onProgress }: Installation, nodePath: string): Promise<boolean> {
  const addon = join(runtimeDir(machine), "node_modules", HNSW, "build", "Release", "addon.node");
  if (statIfPresent(addon)) return true;
  onProgress(`Compiling ${HNSW}`);
  // With the headers that came with this Node, the compiler needs no download.
  const nodeDir = dirname(dirname(nodePath));
  const headers = statIfPresent(join(nodeDir, "include", "node", "node_api.h")) && { npm_config_nodedir: nodeDir };
  await npm(["rebuild", HNSW], { ...machine, env: joinedEnv(machine, headers || undefined, machine.env) });
  return statIfPresent(addon) !== undefined;
}
