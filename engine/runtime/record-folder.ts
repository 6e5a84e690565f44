import { chmodSync, existsSync, mkdirSync, statSync } from "node:fs";

const OWNER_ONLY = 0o700;

/** A folder in which a running router keeps records of its own accord. It must not come back after `uninstall --purge`. */
export class RecordFolder {
  readonly path: string;
  readonly #refuseIfPurged: () => unknown;
  #hasExisted: boolean;

  /** `refuseIfPurged` must throw once the router has seen that our files were deleted. */
  constructor(path: string, refuseIfPurged: () => unknown) {
    this.path = path;
    this.#refuseIfPurged = refuseIfPurged;
    this.#hasExisted = existsSync(path);
  }

  /** Makes it if it was never there, or throws. One that has been deleted is left for the next process to make. */
  prepare(): void {
    if (!this.#hasExisted) {
      this.#refuseIfPurged();
      mkdirSync(this.path, { recursive: true, mode: OWNER_ONLY });
      this.#hasExisted = true;
    }
    const stats = statSync(this.path);
    if (stats.isDirectory() && stats.mode & 0o077) chmodSync(this.path, OWNER_ONLY);
  }
}
