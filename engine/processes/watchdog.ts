import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";

// Each line of input lists the process groups to end. The input closes when the router exits, even if it is killed.
// It is a shell script because a shell costs 1 MB and 1 ms, and a second Node process 40 MB and 40 ms.
const SCRIPT = `
trap '' INT TERM HUP
groups=
while read -r line; do groups=$line; done
signal() { left=; for group in $groups; do kill -s "$1" -- "-$group" && left="$left $group"; done; groups=$left; }
[ -n "$groups" ] || exit 0
command -p sleep 0.2
signal TERM
[ -n "$groups" ] || exit 0
command -p sleep 1
signal KILL
`;

/** A process that ends the servers' process groups once the router cannot, as after `kill -9`. Not for Windows. */
export class Watchdog {
  readonly #groups = new Set<number>();
  #shell: ChildProcess | undefined;

  watch(group: number): void {
    this.#groups.add(group);
    this.#tell();
  }

  /** An ended group must be forgotten, because its number can be given to another. */
  forget(group: number): void {
    if (this.#groups.delete(group)) this.#tell();
  }

  close(): void {
    this.#shell?.stdin?.end();
    this.#shell = undefined;
  }

  #tell(): void {
    if (this.#groups.size > 0) this.#shell ??= this.#start();
    this.#shell?.stdin?.write(`${[...this.#groups].join(" ")}\n`);
  }

  #start(): ChildProcess {
    const shell = spawn("/bin/sh", ["-c", SCRIPT, "autorouter-watchdog"], {
      cwd: "/",
      env: {},
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    // If it is lost, the next change of groups starts another.
    const lost = (): void => {
      if (this.#shell === shell) this.#shell = undefined;
    };
    shell.on("error", lost).on("exit", lost).unref();
    (shell.stdin as Socket | null)?.on("error", lost).unref();
    return shell;
  }
}
