import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { systemClock } from "../engine/base/clock.ts";
import { removeTree } from "../engine/base/files/in-use.ts";
import type { Machine } from "../engine/base/machine.ts";

/** A temporary home folder, and an environment built from nothing. `close` removes the folder. */
export class ScratchHome {
  readonly dir: string = realpathSync(mkdtempSync(join(tmpdir(), "autorouter-")));
  /**
   * Inherited variables such as `NODE_EXTRA_CA_CERTS` would slow every Node start, and make our ratios look better than
   * they are.
   */
  readonly env: Record<string, string> = {
    HOME: this.dir,
    USERPROFILE: this.dir,
    AUTOROUTER_SYSTEM_ROOT: this.dir,
    PATH: "",
    ...(process.env.SystemRoot && { SystemRoot: process.env.SystemRoot }),
  };
  readonly machine: Machine = {
    env: this.env,
    home: this.dir,
    cwd: this.dir,
    platform: process.platform,
    clock: systemClock,
  };

  /** Writes a file at a path relative to the home folder, and returns its full path. */
  write(path: string, text: string): string {
    const file = join(this.dir, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    return file;
  }

  configure(config: unknown): void {
    this.write(".config/autorouter/config.json", JSON.stringify(config, undefined, 2));
  }

  close(): void {
    removeTree(this.dir);
  }
}
