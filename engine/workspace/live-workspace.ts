import { SourceFiles, SubstitutedFiles } from "../base/files/source-files.ts";
import type { Machine } from "../base/machine.ts";
import { FileMemory, type LostFile } from "./file-memory.ts";
import { defaultProjectDir } from "./harness-variables.ts";
import { withKeptRules } from "./kept-rules.ts";
import { purgeCheck } from "./purge-check.ts";
import { type ResolveOptions, readWorkspace } from "./resolve.ts";
import { ServerNames } from "./server-names.ts";
import { SessionProjects } from "./session-projects.ts";
import type { Workspace } from "./types.ts";

/** Checking every config file costs as much as the rest of a small call, so a burst of calls checks once in this time. */
export const CALL_RECHECK_MS = 50;

export interface LiveOptions extends Pick<ResolveOptions, "only"> {
  /** The project's folder, until a host names another. The default is `defaultProjectDir`. */
  readonly dir?: string;
}

/**
 * Holds the current workspace, and resolves it again when its files change or the project moves. What it has seen
 * limits what a change can do: a lost file keeps its restrictions, and a name stays with its server.
 */
export class LiveWorkspace {
  readonly #machine: Machine;
  readonly #onChange: (workspace: Workspace) => void;
  readonly #givenDir: string | undefined;
  readonly #projects = new SessionProjects();
  readonly #memory = new FileMemory();
  readonly #refuseIfPurged: () => void;
  #names = new ServerNames();
  /** What `last` was read from. */
  #source: { readonly files: SourceFiles; readonly lost: ReadonlyMap<string, LostFile> } | undefined;
  /** The last workspace whose ids were given out or used. */
  #used: Workspace | undefined;
  #dir: string;
  #options: ResolveOptions;
  #isOutdated = false;
  #last: Workspace;
  #checkedAtMs: number;

  constructor(machine: Machine, onChange: (workspace: Workspace) => void, { dir, only }: LiveOptions = {}) {
    this.#options = { only };
    this.#machine = machine;
    this.#onChange = onChange;
    this.#givenDir = dir;
    this.#refuseIfPurged = purgeCheck(machine);
    this.#dir = dir ?? defaultProjectDir(machine);
    this.#checkedAtMs = machine.clock.monotonicMs();
    this.#last = this.#resolve();
  }

  /** The workspace as it was last resolved, without checking for changes. */
  get last(): Workspace {
    return this.#last;
  }

  /** Whether `last` is known to be stale, as when the project has moved. */
  get isOutdated(): boolean {
    return this.#isOutdated;
  }

  /** The workspace, at most `maxAgeMs` old. Throws while our config is broken or the project is gone, so that nothing runs without guards. */
  current(maxAgeMs = 0): Workspace {
    const now = this.#machine.clock.monotonicMs();
    if (!this.#isOutdated && now - this.#checkedAtMs < maxAgeMs) return this.#last;
    this.#refuseIfPurged();
    if (this.#isOutdated || !this.#last.isCurrent()) {
      // Stays set if the read fails, so that the old workspace is not used again.
      this.#isOutdated = true;
      this.#last = this.#resolve(this.#last);
      this.#isOutdated = false;
      this.#onChange(this.#last);
    }
    this.#checkedAtMs = now;
    return this.#last;
  }

  /**
   * Sets the folders that decide which accounts apply. Undefined means the project's folder. An empty list means that
   * the project is unknown.
   */
  setRoots(roots: readonly string[] | undefined): void {
    const key = (list: readonly string[] = [this.#dir]): string => JSON.stringify(list);
    this.#isOutdated ||= this.#last.hasAccountRules && key(roots) !== key(this.#options.roots);
    this.#options = { ...this.#options, roots };
  }

  /** Without `dir` the project is the default one again, unless the host has dropped its folder because it is gone. */
  moveTo(dir?: string): void {
    if (dir === undefined && this.#projects.hasGone(this.#dir)) return;
    const next = dir ?? this.#givenDir ?? defaultProjectDir(this.#machine);
    if (next === this.#dir) return;
    // A host names its folder just after the handshake. The names of the folder that we started in bind nobody.
    if (!this.#used) this.#names = new ServerNames();
    this.#isOutdated = true;
    this.#dir = next;
  }

  /** Has the next use resolve again, for a change that shows in no file. */
  outdate(): void {
    this.#isOutdated = true;
  }

  /** Notes that the ids of `workspace` are being given out or used. */
  use(workspace: Workspace): void {
    if (workspace === this.#used) return;
    this.#used = workspace;
    workspace.saveDeclarations();
  }

  #resolve(previous?: Workspace): Workspace {
    const machine = this.#machine;
    const { project, isStandIn } = this.#projects.locate(this.#dir, this.#givenDir ?? machine.cwd, machine.home);
    // The accounts of a stand-in must not apply.
    const options = isStandIn ? { ...this.#options, roots: [] } : this.#options;
    const read = (files: SourceFiles): Workspace => readWorkspace(machine, project, files, options, this.#names);
    if (this.#source) this.#memory.learn(this.#source.files, this.#source.lost);
    const files = new SourceFiles();
    files.watchFolder(project.dir);
    const lost = this.#memory.lostIn(files);
    const workspace = previous && lost.size > 0 ? readWithLost(read, files, lost, previous) : read(files);
    this.#source = { files, lost };
    return workspace;
  }
}

function readWithLost(
  read: (files: SourceFiles) => Workspace,
  files: SourceFiles,
  lost: ReadonlyMap<string, LostFile>,
  previous: Workspace,
): Workspace {
  const former = new SubstitutedFiles(files, new Map([...lost].map(([path, { reading }]) => [path, reading])));
  // This goes first, so that the servers of a lost file keep their names.
  const kept = read(former);
  const losses = (): LostFile[] => [...former.used].flatMap((path) => lost.get(path) ?? []);
  return withKeptRules({ kept, now: read(files), previous }, losses);
}
