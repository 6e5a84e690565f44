import { joinedEnv, unsetting } from "../../base/environment.ts";
import { objectOf } from "../../base/formats/json.ts";
import type { Env } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { isSwitchOn } from "../../config/environment.ts";
import type { HarnessContext } from "../harness.ts";
import type { Layer } from "../layers.ts";
import { readClaudeRecords } from "./files.ts";
import { isUninherited } from "./withheld-variables.ts";

// Claude Code adds the `env` of its state file and of its settings to its own environment. It expands the variables in
// servers' entries before it adds a project's, and starts the servers after.

export interface ClaudeVariables {
  /** The environment in which Claude Code expands an entry. */
  readonly ofEntries: Env;
  /** The one in which it runs. */
  readonly ofSession: Env;
  /** What its servers get on top of this process's environment. An undefined value removes the variable. */
  readonly inherited: Env;
  /** By a variable's name, the last file that sets it. */
  readonly setBy: ReadonlyMap<string, string>;
}

/** Claude Code sets these for a server that it starts, so the router has them, but does not expand them in an entry. */
export const LAUNCH_VARIABLES = ["CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CLAUDECODE"];

const ALLOWLIST_SWITCH = "CLAUDE_CODE_MCP_ALLOWLIST_ENV";
/** What a server inherits under that switch. On Windows it is also given the system's folders. */
const ALLOWLIST =
  /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|SYSTEM(DRIVE|ROOT)|TEMP|USER(NAME|PROFILE)|PROGRAMFILES)$/i;

function setIn({ document }: Layer): [string, string][] {
  return Object.entries(objectOf(document.env)).flatMap(([name, value]) =>
    typeof value === "object" ? [] : [[name, String(value)]],
  );
}

function isOn(env: Env, name: string): boolean {
  return !!env[name] && isSwitchOn(env[name]);
}

export const claudeVariables = memoize((context: HarnessContext): ClaudeVariables => {
  const { machine } = context;
  const { env } = machine;
  const { state, unmanaged, managed, canGrant } = readClaudeRecords(context);
  const layers = [state, ...unmanaged, ...managed.inForce].filter((layer) => setIn(layer).length > 0);
  // A variable such as NODE_OPTIONS runs code, so a repository's file counts only where it could approve a server.
  const applied = layers.filter((layer) => layer === state || canGrant(layer));
  const setByAll = (some: readonly Layer[]): Env => Object.fromEntries(some.flatMap(setIn));
  const ofUser = setByAll(applied.filter(({ folder }) => folder === undefined));
  const ofEntries = joinedEnv(machine, env, ofUser, unsetting(LAUNCH_VARIABLES));

  // A process under Claude Code has been given the settings already, those of a repository included.
  const added = env.CLAUDECODE ? {} : setByAll(applied);
  const ofSession = joinedEnv(machine, env, added);
  const isRemoved = isOn(ofSession, ALLOWLIST_SWITCH) ? (name: string) => !ALLOWLIST.test(name) : isUninherited;
  const removed = Object.keys(ofSession).filter(isRemoved);
  return {
    ofEntries,
    ofSession,
    inherited: { ...added, ...unsetting(removed) },
    setBy: new Map(layers.flatMap((layer) => setIn(layer).map(([name]) => [name, layer.path]))),
  };
});

/** Names a switch with which Claude Code keeps variables from the router, which then cannot expand them. */
export function withholdingSwitch({ ofEntries }: ClaudeVariables): string | undefined {
  return [ALLOWLIST_SWITCH, "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"].find((name) => isOn(ofEntries, name));
}
