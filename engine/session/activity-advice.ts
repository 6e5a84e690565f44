// What the activity log suggests for one project: tools to allow, and servers to turn off.

import { isWithin } from "../base/files/project.ts";
import { commandFor, oneLine } from "../base/text.ts";
import type { Capability } from "../capability/types.ts";
import { HARNESSES } from "../harness/registry.ts";
import { type ActivityEvent, COMMAND_LINE, SEARCH } from "../runtime/activity/event.ts";
import { lastUsesAnywhere } from "../runtime/usage.ts";
import { isOnAllowList } from "../workspace/allow-list.ts";
import type { Callee } from "../workspace/types.ts";
import type { Session } from "./session.ts";

const MIN_CALLS = 3;
/** Most tools have no annotations, so a name counts too. */
const DESTRUCTIVE_WORD =
  /\b(delete|del|remove|rm|drop|destroy|purge|erase|wipe|truncate|clear|reset|revoke|kill|terminate|overwrite|uninstall)\b/i;

export interface AllowAdvice {
  readonly id: string;
  /** Those that succeeded. */
  readonly calls: number;
  readonly readOnly: boolean;
  readonly command: string;
}

export interface UnusedServer {
  readonly server: string;
  /** Absent if its name cannot be shown exactly. */
  readonly command?: string;
}

/** Undefined if `word` has a character that is shown otherwise than it is typed. */
function exactCommand(command: string, word: string): string | undefined {
  if (oneLine(word) !== word || /\p{Cf}/u.test(word)) return undefined;
  return commandFor(command, word);
}

function mayDestroy(session: Session, tool: Capability): boolean {
  if (session.hintsOf(tool).some(({ destructiveHint }) => destructiveHint === true)) return true;
  return DESTRUCTIVE_WORD.test(tool.name.replace(/(?<=[a-z])(?=[A-Z])|_/g, " "));
}

/** Whether no guard covers a tool in any of these clients, and one of them lacks only an entry in `allow` for it. */
function lacksOnlyAllow({ allowance }: Session, callee: Callee, clients: ReadonlySet<string>): boolean {
  const states = [...clients].map((client) => {
    allowance.harness = HARNESSES.find(({ name }) => name === client);
    const isAllowed = !allowance.objectionTo(callee) || allowance.runsUnprompted("call_capability");
    return { isGuarded: allowance.isGuarded(callee), isAllowed };
  });
  allowance.harness = undefined;
  return !allowance.isGuarded(callee) && !states.some((it) => it.isGuarded) && states.some((it) => !it.isAllowed);
}

/** The tools that models often call in this project, most called first. `session` must be a command's own. */
export function allowAdvice(session: Session, events: readonly ActivityEvent[]): AllowAdvice[] {
  const { workspace } = session;
  const { root, dir, isRepository } = workspace.project;
  const called = new Map<string, { calls: number; clients: Set<string> }>();
  for (const { id, harness, project, outcome } of events) {
    // A server of the same name in another project may be another server. A command never prompts.
    const isHere = project === dir || (isRepository && isWithin(root, project));
    if (outcome !== "ok" || id === SEARCH || harness === COMMAND_LINE || !isHere) continue;
    const { calls, clients } = called.get(id) ?? { calls: 0, clients: new Set() };
    called.set(id, { calls: calls + 1, clients: clients.add(harness) });
  }
  if (![...called.values()].some(({ calls }) => calls >= MIN_CALLS)) return [];

  const advice = [...session.cached()].flatMap(([server, offered]) =>
    offered.flatMap((capability): AllowAdvice | [] => {
      const { id, kind } = capability;
      const use = called.get(id);
      if (kind !== "tool" || !use || use.calls < MIN_CALLS || mayDestroy(session, capability)) return [];
      // As a pattern, an id ignores case and may have a `*`, so it could cover other tools too.
      const covered = offered.filter((it) => isOnAllowList([id], workspace, it));
      const isExact = !id.includes("*") && covered.length === 1 && covered[0] === capability;
      const command = exactCommand("allow --project", id);
      if (!isExact || !command || !lacksOnlyAllow(session, { capability, server }, use.clients)) return [];
      const readOnly = session.hintsOf(capability).every(({ readOnlyHint }) => readOnlyHint === true);
      return { id, calls: use.calls, readOnly, command };
    }),
  );
  return advice.sort((a, b) => b.calls - a.calls);
}

/** This folder's servers that were not called in any project. `events` is the whole log. While it has no call, none is named. */
export function unusedServers({ workspace }: Session, events: readonly ActivityEvent[]): UnusedServer[] {
  const calls = events.filter(({ id }) => id !== SEARCH);
  if (calls.length === 0) return [];
  // The last uses reach further back than a log that is full.
  const used = new Set([...lastUsesAnywhere(workspace.machine).keys(), ...calls.map(({ server }) => server)]);
  return [...workspace.servers.values()]
    .filter(({ name, otherNames }) => ![name, ...otherNames].some((it) => used.has(it)))
    .map(({ name }) => ({ server: name, command: exactCommand("disable", name) }));
}
