import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { builtFile } from "../../wasm/built-files.ts";
import { AS_PLAIN_NODE, joinedEnv } from "../base/environment.ts";
import { unlessItFails } from "../base/errors.ts";
import { windowsProgram } from "../base/machine.ts";
import type { Tenure } from "./tenures.ts";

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
const APART: SpawnOptions = { detached: true, windowsHide: true, stdio: ["pipe", "ignore", "ignore"] };

/** One line to the watchdog on Windows, which is workers/watchdog-process.ts. */
export interface TreeNotice {
  readonly key: string;
  readonly tenures: readonly Tenure[];
  readonly isOver: boolean;
}

/** The first is the root's. */
type Tenures = readonly [Tenure, ...Tenure[]];

function startShell(): ChildProcess {
  return spawn("/bin/sh", ["-c", SCRIPT, "autorouter-watchdog"], { ...APART, cwd: "/", env: {} });
}

/** Its folder is the system's, because Windows lets nobody remove a folder that a process runs in. */
function startNode(): ChildProcess {
  const env = joinedEnv(process, process.env, AS_PLAIN_NODE, { NODE_OPTIONS: undefined });
  const args = ["--max-semi-space-size=1", builtFile("watchdog-process.cjs")];
  return spawn(process.execPath, args, { ...APART, cwd: windowsProgram(env, ""), env });
}

/**
 * A process that ends the servers' processes once the router cannot, as after `kill -9`. It is told of process groups,
 * or on Windows of trees.
 */
export class Watchdog {
  readonly #groups = new Set<number>();
  readonly #trees = new Map<string, TreeNotice>();
  #child: ChildProcess | undefined;

  watch(group: number): void {
    this.#groups.add(group);
    this.#tellGroups();
  }

  /** An ended group must be forgotten, because its number can be given to another. */
  forget(group: number): void {
    if (this.#groups.delete(group)) this.#tellGroups();
  }

  /** Replaces what it knows of the tree with this root. */
  watchTree(tenures: Tenures): void {
    this.#tellTree(tenures, false);
  }

  /** Has it end what is left of a tree. That takes a run of PowerShell, for which nobody then has to wait. */
  endTree(tenures: Tenures): void {
    this.#trees.delete(this.#tellTree(tenures, true));
    // Unlike the shell, it is too large to keep while no server runs.
    if (this.#trees.size === 0) this.close();
  }

  close(): void {
    this.#child?.stdin?.end();
    this.#child = undefined;
  }

  #tellGroups(): void {
    if (this.#groups.size > 0) this.#child ??= this.#kept(startShell());
    this.#child?.stdin?.write(`${[...this.#groups].join(" ")}\n`);
  }

  #tellTree(tenures: Tenures, isOver: boolean): string {
    const notice = { key: `${tenures[0].pid} ${tenures[0].fromMs}`, tenures, isOver };
    this.#trees.set(notice.key, notice);
    const news = this.#child ? [notice] : [...this.#trees.values()];
    // Its script is gone after an upgrade, which must not keep a server from starting or ending.
    this.#child ??= unlessItFails(() => this.#kept(startNode()));
    for (const each of news) this.#child?.stdin?.write(`${JSON.stringify(each)}\n`);
    return notice.key;
  }

  #kept(child: ChildProcess): ChildProcess {
    // If it is lost, the next change starts another.
    const lost = (): void => {
      if (this.#child === child) this.#child = undefined;
    };
    child.on("error", lost).on("exit", lost).unref();
    (child.stdin as Socket | null)?.on("error", lost).unref();
    return child;
  }
}
