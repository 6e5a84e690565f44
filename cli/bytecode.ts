// Compiling the program takes most of a start. So the first run of each command saves V8's bytecode for the Node that
// runs it, and later runs load that. Whatever goes wrong with the saved file, the program is compiled from its source.

import { accessSync, constants, existsSync, lstatSync, mkdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";
import { sweep, writeAtomically } from "../engine/base/cache/folder.ts";
import { unlessItFails } from "../engine/base/errors.ts";
import { builtFile } from "../wasm/built-files.ts";
import type * as program from "./main.ts";

/** The name of the build's folder in `dist`. The bundler defines it. */
declare const BUILD_NAME: string;

const PROGRAM_FILE = "program.js";
const CHECKSUM_BYTES = 4;
/** Each is about 1 MB. */
const MAX_FILES = 40;

export interface LoadedProgram {
  readonly program: typeof program;
  /** Absent if bytecode was loaded, or has no place. Only its first call does anything. */
  readonly saveBytecode: (() => void) | undefined;
}

/** Windows has no owners in this sense. There, bytecode stays beside the program, whose permissions it inherits. */
const uid = process.geteuid?.();

function isOurs(stats: Stats): boolean {
  return uid === undefined || stats.uid === uid;
}

/** Bytecode is code, so it is trusted only where no other user can have written it. */
function isPrivate(path: string): boolean {
  const stats = lstatSync(path);
  return isOurs(stats) && !stats.isSymbolicLink() && (uid === undefined || (stats.mode & 0o022) === 0);
}

function isPrivateAndWritable(folder: string): boolean {
  accessSync(folder, constants.W_OK);
  return isPrivate(folder);
}

/**
 * The user's cache folder, for an install that they cannot write. A relative path is refused, since it could lead into
 * a cloned repository. So is another user's home folder, in which `sudo` would leave files that its owner cannot remove.
 */
function userFolder(): string | undefined {
  const { AUTOROUTER_CACHE_DIR, AUTOROUTER_HOME, HOME } = process.env;
  const home = AUTOROUTER_HOME || HOME;
  if (uid === undefined || !home || !isOurs(statSync(home))) return undefined;
  const cache = (AUTOROUTER_CACHE_DIR || "~/.cache/autorouter").replace(/^~(?=\/|$)/, () => home);
  return isAbsolute(cache) ? join(cache, "bytecode") : undefined;
}

/** The first of the two places that is, or can be made, a private folder. */
function bytecodeFolder(buildFolder: string): string | undefined {
  const installFolder = (): string | undefined =>
    isOurs(statSync(buildFolder)) ? join(buildFolder, "bytecode") : undefined;
  for (const place of [installFolder, userFolder]) {
    const folder = unlessItFails(place);
    if (!folder) continue;
    unlessItFails(() => mkdirSync(folder, { recursive: true, mode: 0o700 }));
    if (unlessItFails(() => isPrivateAndWritable(folder))) return folder;
  }
  return undefined;
}

/** V8 crashes on damaged bytecode, so the file ends in a checksum. */
function readBytecode(path: string, seed: number): Buffer | undefined {
  if (!isPrivate(path)) return undefined;
  const file = readFileSync(path);
  const bytecode = file.subarray(0, -CHECKSUM_BYTES);
  return file.readUInt32LE(bytecode.length) === crc32(bytecode, seed) ? bytecode : undefined;
}

function writeBytecode(path: string, seed: number, bytecode: Buffer): void {
  const file = Buffer.concat([bytecode], bytecode.length + CHECKSUM_BYTES);
  file.writeUInt32LE(crc32(bytecode, seed), bytecode.length);
  writeAtomically(path, file);
  sweep(dirname(path), MAX_FILES, () => false);
}

/** Runs the program's top level. `command` chooses the bytecode, since each command runs other functions. */
export function loadProgram(distFolder: string, command: string): LoadedProgram {
  const buildFolder = join(distFolder, BUILD_NAME);
  const programPath = (): string => builtFile(PROGRAM_FILE, buildFolder);
  const filename = programPath();
  // V8 checks only the length of the source. So the file's name has the build's hash, and its checksum starts from the
  // source's modification time, in case somebody has edited that.
  const seed = crc32(String(statSync(filename).mtimeMs));
  const folder = /^[a-z-]+$/.test(command) ? bytecodeFolder(buildFolder) : undefined;
  const path = folder && join(folder, `${BUILD_NAME}-${process.version}-${process.arch}-${command}`);
  const cachedData = path ? unlessItFails(() => readBytecode(path, seed)) : undefined;
  // The build makes the source ASCII, and Node reads that several times faster as Latin-1 than as UTF-8.
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });

  // A package is loaded only while this build is installed, since an upgrade replaces the packages too.
  const require = (name: string): unknown =>
    process.getBuiltinModule(name) ?? process.getBuiltinModule("node:module").createRequire(programPath())(name);
  const module = { exports: {} as typeof program };
  script.runInThisContext()(module, require, buildFolder);

  if (!path || (cachedData && !script.cachedDataRejected)) return { program: module.exports, saveBytecode: undefined };
  let isSaved = false;
  const saveBytecode = (): void => {
    // After an upgrade, saving would bring back a folder of the removed build.
    if (!isSaved && existsSync(filename)) unlessItFails(() => writeBytecode(path, seed, script.createCachedData()));
    isSaved = true;
  };
  return { program: module.exports, saveBytecode };
}
