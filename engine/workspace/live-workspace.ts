import { statIfPresent } from "../base/files/read.ts";
import type { Machine } from "../base/machine.ts";
import { defaultProjectDir } from "./harness-variables.ts";
import { type ResolveOptions, resolveWorkspace } from "./resolve.ts";
import type { Workspace } from "./types.ts";

export interface LiveOptions extends Pick<ResolveOptions, "only"> {
  /** The project's folder, until a host names another. The default is `defaultProjectDir`. */
  readonly dir?: string;
}

/** Holds the current workspace, and resolves it again when its files change or the project moves. */
export class LiveWorkspace {
  readonly #machine: Machine;
  readonly #onChange: (workspace: Workspace) => void;
  readonly #givenDir: string | undefined;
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

  /** The workspace, at most `maxAgeMs` old. Throws while our config is broken, so that nothing runs without guards. */
  current(maxAgeMs = 0): Workspace {
    const now = this.#machine.clock.monotonicMs();
    if (!this.#isOutdated && now - this.#checkedAtMs < maxAgeMs) return this.#last;
    if (this.#isOutdated || !this.#last.isCurrent()) {
      // Stays set if the read fails, so that the old workspace is not used again.
      this.#isOutdated = true;
      this.#last = this.#resolve();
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

  moveTo(dir = this.#givenDir ?? defaultProjectDir(this.#machine)): void {
    this.#isOutdated ||= dir !== this.#dir;
    this.#dir = dir;
  }

  /** Falls back to another folder if the host's does not exist, as with a remote machine or a removed worktree. */
  #resolve(): Workspace {
    const machine = this.#machine;
    const dir =
      [this.#dir, this.#givenDir ?? machine.cwd].find((path) => statIfPresent(path)?.isDirectory()) ?? machine.home;
    // The accounts of a fallback folder must not apply.
    return resolveWorkspace(machine, dir, dir === this.#dir ? this.#options : { ...this.#options, roots: [] });
  }
}
