import type { Machine } from "../base/machine.ts";
import type { Sandbox } from "./sandbox-rules.ts";

/** How `route` reaches the person. Undefined means that they cancelled. */
export interface RouteUi {
  ask(question: string): Promise<string | undefined>;
  choose(question: string, choices: readonly string[]): Promise<string | undefined>;
  confirm(title: string, text: string): Promise<boolean>;
}

/** The servers that a folder has by entries of its own. */
export interface OwnServers {
  readonly servers: readonly {
    readonly name: string;
    readonly file: string;
    /** The files whose entries of that name it hides. */
    readonly hides: readonly string[];
    /** Why it cannot be used. */
    readonly reason?: string;
  }[];
  readonly warnings: readonly string[];
}

/** What a front end gives the `route` commands. */
export interface RouteContext {
  /** Its `cwd` is the project's folder. */
  readonly machine: Machine;
  /** Absent where nobody can be asked. */
  readonly ui?: RouteUi;
  /** Lets the person change a file in place. Returns false if they cancelled. */
  readonly edit?: (path: string) => Promise<boolean>;
  /** Returns whether there was a clipboard. */
  copy(text: string): Promise<boolean>;
  /** Absent if pi-sandbox is not in use. */
  readonly sandbox?: Sandbox;
  /** A folder's servers that are no account's. Absent where they do not apply, as in Pi. */
  readonly ownServersAt?: (folder: string) => OwnServers;
  /** A sentence that says which changes need a restart in this front end. */
  readonly restartNote: string;
}

export interface RouteReport {
  readonly lines: readonly string[];
  /** What `--json` prints. */
  readonly data: object;
}

/** The report of a command that edits. */
export function done(line: string, changed: boolean): RouteReport {
  return { lines: [line], data: { changed, message: line } };
}
