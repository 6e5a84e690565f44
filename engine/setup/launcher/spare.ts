// A global package is removed with its Node version. The spare is a copy of what the router needs at run time.

import {
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, sep } from "node:path";
import { digest } from "../../base/digest.ts";
import { unlessItFails } from "../../base/errors.ts";
import { moveFile, removeTree, WAIT_MS } from "../../base/files/in-use.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { objectOf } from "../../base/formats/json.ts";

const ENTRY = "dist/autorouter.cjs";
/** Holds the size of each file, by which a spare that has lost one is told. */
const LIST = "files.json";

const KEYRING = "@napi-rs/keyring";
const OWN_FILES = /^(autorouter\.cjs|THIRD-PARTY-NOTICES\.txt|build-\w+\/[^/]+\.\w+)$/;
/** The files that are loaded from each package that is not bundled. They are a fifth of its size. */
export const DEPENDENCY_FILES: Readonly<Record<string, RegExp>> = {
  [KEYRING]: /^index\.js$/,
  "jq-wasm": /^dist\/(index\.cjs|build\/jq\.wasm)$/,
  piscina: /^dist\/.*\.js$/,
  tiktoken: /^(lite\/tiktoken(_bg)?\.(cjs|wasm)|encoders\/o200k_base\.json)$/,
};
/** The keychain's library has its native part in a package for each platform. */
const NATIVE_FILES = /\.node$/;
const PACKAGE_FILES = /^(package\.json|LICENSE)$/;

function rootOf(entry: string): string {
  return dirname(dirname(entry));
}

function filesIn(folder: string, ...patterns: RegExp[]): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => path.replaceAll(sep, "/"));
  return paths.filter((path) => patterns.some((pattern) => pattern.test(path)));
}

/** The files of a package that `importer` would load, if it is installed. */
function packageFiles(importer: string, name: string, pattern: RegExp): [path: string, source: string][] {
  const folders = (createRequire(importer).resolve.paths(name) ?? []).map((folder) => join(folder, name));
  const folder = folders.find((it) => existsSync(join(it, "package.json")));
  if (!folder) return [];
  const manifest = realpathSync(join(folder, "package.json"));
  const natives =
    name === KEYRING ? Object.keys(objectOf(new SourceFiles().document(manifest).optionalDependencies)) : [];
  return [
    ...filesIn(folder, pattern, PACKAGE_FILES).map((path): [string, string] => [
      `node_modules/${name}/${path}`,
      join(folder, path),
    ]),
    ...natives.flatMap((native) => packageFiles(manifest, native, NATIVE_FILES)),
  ];
}

/** For each file of the spare, its path in there and the file that it is a copy of. */
function sourcesOf(entry: string): [path: string, source: string][] {
  const root = rootOf(entry);
  const own = ["package.json", ...filesIn(dirname(entry), OWN_FILES).map((path) => `dist/${path}`)];
  const dependencies = Object.entries(DEPENDENCY_FILES).flatMap(([name, pattern]) =>
    packageFiles(entry, name, pattern),
  );
  return [...own.map((path): [string, string] => [path, join(root, path)]), ...dependencies].filter(([, source]) =>
    existsSync(source),
  );
}

/** Where the spare of a copy belongs. Its entry names its build, so each build has a place of its own. */
export function spareFor(folder: string, copy: string): string {
  return join(folder, `spare-${digest(readFileSync(copy)).slice(0, 16)}`, ENTRY);
}

export function isSpare(entry: string): boolean {
  return /[/\\]launcher[/\\]spare-\w+$/.test(rootOf(entry));
}

export function isSpareWhole(spare: string): boolean {
  const [root, files] = [rootOf(spare), new SourceFiles()];
  const sizes = files.attempt(() => files.document(join(root, LIST)), {});
  return (
    ENTRY in sizes && Object.entries(sizes).every(([path, size]) => statIfPresent(join(root, path))?.size === size)
  );
}

/** Fills a draft folder and renames it, so a spare is never there in part. The caller holds the lock. */
export function writeSpare(spare: string, copy: string): void {
  const root = rootOf(spare);
  const draft = join(dirname(root), "spare-draft");
  removeTree(draft);
  try {
    const sizes = sourcesOf(copy).map(([path, source]) => {
      mkdirSync(dirname(join(draft, path)), { recursive: true, mode: 0o700 });
      copyFileSync(source, join(draft, path), constants.COPYFILE_FICLONE);
      return [path, statIfPresent(source)?.size];
    });
    writeFileSync(join(draft, LIST), JSON.stringify(Object.fromEntries(sizes)));
    removeTree(root);
    moveFile(draft, root);
  } finally {
    removeTree(draft);
  }
}

export function removeOtherSpares(spare: string): void {
  const root = rootOf(spare);
  const others = readdirSync(dirname(root)).filter((name) => name.startsWith("spare-") && name !== basename(root));
  // On Windows, one from which a router has loaded the keychain's library stays until the next upgrade.
  for (const name of others) unlessItFails(() => removeTree(join(dirname(root), name), WAIT_MS.short));
}
