import { realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { RouterError } from "../errors.ts";
import { readText, statIfPresent } from "./read.ts";

/** The folder being worked in, and the repository around it. Every path has its links resolved. */
export interface Project {
  readonly dir: string;
  /** The top of the checkout that holds `dir`; outside a repository, `dir` itself. */
  readonly root: string;
  /** The main checkout, which differs from `root` in a worktree. Trust and approvals are kept under it. */
  readonly mainRoot: string;
  readonly isRepository: boolean;
  /** From `root` down to `dir`. */
  readonly folders: readonly string[];
  /** The host's own folder, if that is not on this machine and the home folder, or one above it, stands in for it. */
  readonly standsInFor?: string;
}

/** Throws if `text` would give a server the home folder in place of a project that is not here. */
export function refuseStandIn({ standsInFor }: Project, text: string): void {
  if (standsInFor === undefined || !/\$\{workspace(Folder|Root)(\}|:-)/.test(text)) return;
  throw new RouterError("bad-config", `it needs the project's folder, and ${standsInFor} is not a folder here`);
}

const MAX_POINTER_BYTES = 1024 * 1024;

export function realPathIfPresent(path: string): string | undefined {
  return statIfPresent(path) && realpathSync.native(path);
}

/** Whether `path` is `folder`, or lies under it. */
export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** The real path that a one-line git pointer file names. */
export function pointee(file: string): string | undefined {
  const text = statIfPresent(file)?.isFile() ? readText(file, MAX_POINTER_BYTES) : undefined;
  return text ? realPathIfPresent(resolve(dirname(file), text.replace(/^gitdir:/, "").trim())) : undefined;
}

function mainCheckoutOf(root: string): string {
  const dotGit = join(root, ".git");
  const admin = pointee(dotGit);
  if (!admin || basename(dirname(admin)) !== "worktrees") return root;
  // Any folder can claim to be a worktree of a trusted repository, so check that the repository points back at it.
  if (pointee(join(admin, "gitdir")) !== dotGit) return root;
  const common = dirname(dirname(admin));
  return basename(common) === ".git" ? dirname(common) : common;
}

export function locateProject(path: string): Project {
  const dir = realPathIfPresent(path);
  if (!dir || !statIfPresent(dir)?.isDirectory()) throw new RouterError("usage", `${path} is not a folder.`);
  const folders: string[] = [];
  for (let folder = dir; folder !== folders[0]; folder = dirname(folder)) {
    folders.unshift(folder);
    if (statIfPresent(join(folder, ".git"))) {
      return { dir, root: folder, mainRoot: mainCheckoutOf(folder), isRepository: true, folders };
    }
  }
  return { dir, root: dir, mainRoot: dir, isRepository: false, folders: [dir] };
}

/** A project made of exactly these folders, without looking for a repository around them. */
export function bareProject(dir: string, folders: readonly string[]): Project {
  return { dir, root: dir, mainRoot: dir, isRepository: false, folders };
}

/** Where a folder of a worktree lies in the main checkout. Any other folder is returned as it is. */
export function inMainCheckout({ root, mainRoot }: Project, folder: string): string {
  return isWithin(root, folder) ? join(mainRoot, relative(root, folder)) : folder;
}

/** A config file inside the project. It may have come with the repository, so it is not trusted by default. */
export interface ProjectFile {
  readonly path: string;
  /** The project folder that it configures. */
  readonly folder: string;
}

/**
 * The files of these names in the project's folders, outermost first. `userFiles` are left out: in the home folder,
 * a harness's project file is the same file as its user file.
 */
export function projectFiles(
  project: Project,
  names: readonly string[],
  userFiles: readonly string[],
  exists: (path: string) => boolean,
): ProjectFile[] {
  const isUserFile = (path: string): boolean =>
    userFiles.some((file) => join(realPathIfPresent(dirname(file)) ?? dirname(file), basename(file)) === path);
  return project.folders
    .flatMap((folder) => names.map((name) => ({ folder, path: join(folder, name) })))
    .filter(({ path }) => exists(path) && !isUserFile(path));
}
