import type { Project } from "../../base/files/project.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import type { HarnessContext } from "../harness.ts";

export const TARGET_NAMES = ["claude", "codex", "cursor", "vscode", "gemini", "opencode", "claude-desktop"] as const;
export type TargetName = (typeof TARGET_NAMES)[number];

/** The command that starts this copy of the router. */
export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
}

/** A value to set in the router's entry. Undefined removes it. */
export type EntrySetting = readonly [path: readonly string[], value: unknown];

/** A harness that `init` and `adopt` can edit. Its reader is the `Harness` of the same name. */
export interface Target {
  readonly name: TargetName;
  readonly title: string;
  /** The key of its table of servers. */
  readonly key: string;
  /** The key of an entry's variables. */
  readonly envKey: string;
  /** Whether it can put our question to a person, which a carried ask rule needs. */
  readonly canAsk: boolean;
  /** Its windows have switches for servers and tools, which it keeps where we cannot read them. */
  readonly hasUnreadSwitches?: true;
  /** The user's own files of servers. The router is registered in the first. */
  files(machine: Machine): [string, ...string[]];
  /** How its entry starts the router. */
  launch(launch: Launch): JsonObject;
  /** What makes it wait for the router, and show the router's tools if `isShown`. */
  marks?(isShown: boolean): JsonObject;
  /** For a harness that withholds variables: what makes it hand these to the router. */
  forward?(entry: JsonObject, names: readonly string[], machine: Machine): EntrySetting[];
  /** For a harness that times each server's calls: the key, its units in a second, and the default in seconds. */
  readonly callTimeout?: { readonly key: string; readonly perSecond: number; readonly defaultSec: number };
  /** An entry in the shape of ours, with its variables still unexpanded. Throws if it has no such shape. */
  translate(entry: JsonObject, machine: Machine): JsonObject;
  /** Gives what names a server in its files, and would stop working behind the router. */
  obstacles?(context: HarnessContext): (name: string, tools: readonly string[]) => string | undefined;
  /** The folders that it has been used in. */
  knownProjects?(context: HarnessContext): string[];
  /** Where it needs a few lines that tell the model of the router, and how a new such file starts. */
  primer?(machine: Machine, project: Project): { readonly path: string; readonly opening?: string };
}

export function plainLaunch({ command, args }: Launch): JsonObject {
  return { command, args };
}
