import { type Dirent, readdirSync, realpathSync } from "node:fs";
import { basename, isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, type Problem, RouterError } from "../base/errors.ts";
import { statIfPresent } from "../base/files/read.ts";
import { stringsOf } from "../base/formats/json.ts";
import { resolveUserPath } from "../base/machine.ts";
import type { Plugin } from "../harness/claude/plugins.ts";
import type { Workspace } from "../workspace/types.ts";

/** The file of a skill, command or agent, found but not read. */
export interface AssetFile {
  readonly kind: "skill" | "command" | "agent";
  readonly path: string;
  readonly plugin?: string;
  /**
   * The name to use if the front matter gives none. It is set only where the folder's or file's own name would not do.
   */
  readonly placeName?: string;
  /** A skill's `agents/openai.yaml`. */
  readonly policyPath?: string;
  /** The size and change time of the file and of its policy file, so that an edit to either is noticed. */
  readonly stamp: string;
}

export interface AssetScan {
  /** In order of precedence. */
  readonly files: readonly AssetFile[];
  readonly problems: readonly Problem[];
}

const MAX_DEPTH = 4;
const MAX_NESTED_FOLDERS = 2000;
const NESTED_SKILLS = ".claude/skills";
const NOT_SOURCE = new Set([
  "node_modules",
  "vendor",
  "dist",
  "build",
  "out",
  "target",
  "venv",
  "__pycache__",
  "coverage",
]);

type ScanTarget = Pick<AssetFile, "kind" | "plugin" | "placeName">;

function stampOf(path: string): string | undefined {
  const stats = statIfPresent(path);
  return stats && `${stats.size}:${stats.ctimeMs}`;
}

/**
 * Finds asset files. It runs before every search, so it calls `stat` only when a folder's listing does not say enough.
 */
class Scanner implements AssetScan {
  readonly files: AssetFile[] = [];
  readonly problems: Problem[] = [];
  /** The real paths already visited. This ends a loop of links, and a file that two roots reach counts once. */
  readonly #seen = new Set<string>();

  /** `root` is a folder or a file, and may be missing. */
  scan(root: string, sought: ScanTarget): void {
    this.#attempt(() => {
      const stats = statIfPresent(root);
      if (stats?.isDirectory()) this.#visitFolder(root, realpathSync.native(root), sought, 0);
      else if (stats) this.#add(root, realpathSync.native(root), sought);
    });
  }

  #attempt(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.problems.push({ message: messageOf(error) });
    }
  }

  #isNew(real: string): boolean {
    return !this.#seen.has(real) && !!this.#seen.add(real);
  }

  #visitFolder(folder: string, realFolder: string, sought: ScanTarget, depth: number): void {
    if (!this.#isNew(realFolder)) return;
    const entries = readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    const hasPolicy = sought.kind === "skill" && entries.some(({ name }) => name === "agents");
    for (const entry of entries) {
      const isWanted = (sought.kind === "skill" ? /^skill\.md$/i : /\.md$/i).test(entry.name);
      const isLink = entry.isSymbolicLink();
      const mayHoldMore = depth < MAX_DEPTH && (isLink || entry.isDirectory()) && isSearched(entry);
      if (!isWanted && !mayHoldMore) continue;
      const path = join(folder, entry.name);
      this.#attempt(() => {
        const target = isLink ? statIfPresent(path) : entry;
        // A broken link further down belongs to a skill's own files, and is not reported.
        if (!target && (isWanted || depth === 0)) throw new RouterError("bad-file", `${path}: is a link to nothing.`);
        if (!target) return;
        const real = isLink ? realpathSync.native(path) : `${realFolder}${sep}${entry.name}`;
        if (isWanted) this.#add(path, real, sought, hasPolicy ? join(folder, "agents", "openai.yaml") : undefined);
        else if (target.isDirectory()) this.#visitFolder(path, real, sought, depth + 1);
      });
    }
  }

  #add(path: string, real: string, sought: ScanTarget, policyPath?: string): void {
    if (!this.#isNew(real)) return;
    // A symbolic link in a cloned repository must not expose some other file to the model, such as a private key.
    if (!/\.md$/i.test(real)) throw new RouterError("bad-file", `${path}: does not lead to a Markdown file.`);
    const policyStamp = policyPath && stampOf(policyPath);
    const stamp = [stampOf(path), policyStamp].join();
    this.files.push({ ...sought, path, stamp, ...(policyStamp && { policyPath }) });
  }
}

function isSearched({ name }: Dirent): boolean {
  return name !== "node_modules" && !name.startsWith(".");
}

function subfoldersOf(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => name);
  } catch {
    // A folder that cannot be read, such as a database's volume, holds no skills of the user's.
    return [];
  }
}

/** The folders of a repository that have a `.claude` of their own, shallowest first. */
function nestedProjects(root: string): string[] {
  const found: string[] = [];
  const queue = [{ folder: root, depth: 0 }];
  for (const { folder, depth } of queue) {
    for (const name of subfoldersOf(folder)) {
      if (name === ".claude") found.push(folder);
      const isSource = !name.startsWith(".") && !NOT_SOURCE.has(name);
      if (isSource && depth < MAX_DEPTH && queue.length < MAX_NESTED_FOLDERS) {
        queue.push({ folder: `${folder}/${name}`, depth: depth + 1 });
      }
    }
  }
  return found;
}

function skillRoots({ machine, project, skillPaths }: Workspace): string[] {
  return skillPaths.flatMap((path) => {
    if (isAbsolute(path) || path.startsWith("~")) return resolveUserPath(path, machine, project.dir);
    const nested = path === NESTED_SKILLS && project.isRepository ? nestedProjects(project.root) : [];
    return [...project.folders.toReversed(), ...nested].map((folder) => resolve(folder, path));
  });
}

/**
 * Names files that share a base name after their folders, as Claude Code does: `git/commit.md` becomes `git:commit` if
 * there is another `commit.md`.
 */
function withDistinctNames(files: readonly AssetFile[], folder: string): AssetFile[] {
  const counts = new Map<string, number>();
  for (const { path } of files) counts.set(basename(path), (counts.get(basename(path)) ?? 0) + 1);
  return files.map((file) =>
    counts.get(basename(file.path)) === 1
      ? file
      : { ...file, placeName: relative(folder, file.path).slice(0, -".md".length).replaceAll(sep, ":") },
  );
}

function scanPlugin(scanner: Scanner, { name: plugin, root, manifest }: Plugin): void {
  const { files } = scanner;
  for (const kind of ["skill", "command", "agent"] as const) {
    const before = files.length;
    for (const path of [`${kind}s`, ...stringsOf(manifest[`${kind}s`])]) {
      const [folder, start] = [resolve(root, path), files.length];
      scanner.scan(folder, { kind, plugin });
      if (kind !== "skill") for (const file of withDistinctNames(files.splice(start), folder)) files.push(file);
    }
    // A plugin with a single skill may keep SKILL.md in its root. That folder is named after a version, so the skill
    // takes the plugin's name.
    if (kind === "skill" && files.length === before)
      scanner.scan(join(root, "SKILL.md"), { kind, plugin, placeName: plugin });
  }
}

/**
 * Finds every skill, command and agent file of a workspace. One that cannot be read is reported as a problem, and the
 * scan goes on.
 */
export function scanAssets(workspace: Workspace): AssetScan {
  const scanner = new Scanner();
  for (const root of skillRoots(workspace)) scanner.scan(root, { kind: "skill" });
  for (const plugin of workspace.plugins) scanPlugin(scanner, plugin);
  return scanner;
}
