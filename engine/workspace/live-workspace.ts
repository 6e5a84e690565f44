import { statIfPresent } from "../base/files/read.ts";
import type { Machine } from "../base/machine.ts";
import { defaultProjectDir } from "./harness-variables.ts";
import { type ResolveOptions, resolveWorkspace } from "./resolve.ts";
import type { Workspace } from "./types.ts";

export interface LiveOptions extends Pick<ResolveOptions, "only"> {
  /** The project, until a host names another. By default, that of the process. */
  readonly dir?: string;
}

/** Follows the workspace as its files and its project change. */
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

  /** The folders that decide which accounts apply. Undefined means the project's own; an empty list, that the project is unknown. */
  setRoots(roots: readonly string[] | undefined): void {
    const key = (list: readonly string[] = [this.#dir]): string => JSON.stringify(list);
    this.#isOutdated ||= this.#last.hasAccountRules && key(roots) !== key(this.#options.roots);
    this.#options = { ...this.#options, roots };
  }

  moveTo(dir = this.#givenDir ?? defaultProjectDir(this.#machine)): void {
    this.#isOutdated ||= dir !== this.#dir;
    this.#dir = dir;
  }

  /** A host can name a folder that is not here: one on another machine, or a worktree since removed. */
  #resolve(): Workspace {
    const machine = this.#machine;
    const dir =
      [this.#dir, this.#givenDir ?? machine.cwd].find((path) => statIfPresent(path)?.isDirectory()) ?? machine.home;
    // If another folder stands in for the project, that folder's accounts must not apply.
    return resolveWorkspace(machine, dir, dir === this.#dir ? this.#options : { ...this.#options, roots: [] });
  }
}
