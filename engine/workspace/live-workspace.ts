import { statIfPresent } from "../base/files/read.ts";
import type { Machine } from "../base/machine.ts";
import { defaultProjectDir } from "./host.ts";
import { type ResolveOptions, resolveWorkspace } from "./resolve.ts";
import type { Workspace } from "./types.ts";

/** Follows the workspace as its files and its project change. */
export class LiveWorkspace {
  readonly #machine: Machine;
  readonly #onChange: (workspace: Workspace) => void;
  #dir: string;
  #options: ResolveOptions;
  #isOutdated = false;
  #last: Workspace;
  #checkedAtMs = Date.now();

  constructor(machine: Machine, onChange: (workspace: Workspace) => void, options: ResolveOptions = {}) {
    this.#options = options;
    this.#machine = machine;
    this.#onChange = onChange;
    this.#dir = defaultProjectDir(machine);
    this.#last = this.#resolve();
  }

  /** As it was last read. */
  get last(): Workspace {
    return this.#last;
  }

  /** Whether `last` is known not to hold any more, as when the project has moved. */
  get isOutdated(): boolean {
    return this.#isOutdated;
  }

  /** As the files had it at most `maxAgeMs` ago. While our config is broken this throws, so nothing runs unguarded. */
  current(maxAgeMs = 0): Workspace {
    const now = Date.now();
    if (!this.#isOutdated && Math.abs(now - this.#checkedAtMs) < maxAgeMs) return this.#last;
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

  /** The folders that accounts go by. Undefined means the project's own; an empty list, that the project is unknown. */
  setRoots(roots: readonly string[] | undefined): void {
    const key = (list: readonly string[] = [this.#dir]): string => JSON.stringify(list);
    this.#isOutdated ||= this.#last.hasAccountRules && key(roots) !== key(this.#options.roots);
    this.#options = { ...this.#options, roots };
  }

  moveTo(dir = defaultProjectDir(this.#machine)): void {
    this.#isOutdated ||= dir !== this.#dir;
    this.#dir = dir;
  }

  /** A host can name a folder that is not here: one on another machine, or a worktree since removed. */
  #resolve(): Workspace {
    const machine = this.#machine;
    const dir = [this.#dir, machine.cwd].find((path) => statIfPresent(path)?.isDirectory()) ?? machine.home;
    // A stand-in for the project must not bring its accounts.
    return resolveWorkspace(machine, dir, dir === this.#dir ? this.#options : { ...this.#options, roots: [] });
  }
}
