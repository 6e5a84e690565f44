// What `disable`, `enable` and `restart` do. `command-follower.ts` is their other half, in each running session.

import { sleep } from "../base/clock.ts";
import { RouterError } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { ListingStore } from "../catalog/listing-store.ts";
import { turnOnEntry } from "../config/store.ts";
import { retireHolder } from "../downstream/sharing/holders.ts";
import { declaredName, serverNamed, withheldError } from "../session/not-found.ts";
import { projectKeyOf } from "../setup/entries/entry-place.ts";
import { editChoices, isForProject } from "../workspace/disabled-servers.ts";
import { CALL_RECHECK_MS } from "../workspace/live-workspace.ts";
import { resolveWorkspace } from "../workspace/resolve.ts";
import { requestRestart } from "../workspace/restart-requests.ts";
import { onlyTurnedOff } from "../workspace/turned-off.ts";
import type { Choice, RoutedServer, TurnedOff, Uncovered, Workspace } from "../workspace/types.ts";
import { findRunning, type ServerUse, useOf } from "./server-use.ts";

export interface Switched {
  readonly name: string;
  /** Set if it holds for one project only. */
  readonly project?: string;
  readonly changed: boolean;
}

/** A call may go by files that were checked a moment before. Once this resolves, every new call sees the change. */
function untilSeen({ clock }: Machine): Promise<void> {
  return sleep(clock, CALL_RECHECK_MS);
}

function sessionCount(connections: ServerUse["connections"]): number {
  return new Set(connections.map(({ session }) => session)).size;
}

export interface Disabled extends Switched {
  /** The harnesses' sources that declare it. One that starts it by itself goes on doing so. */
  readonly sources: readonly string[];
}

export async function disableServer(workspace: Workspace, typed: string, isForOneProject: boolean): Promise<Disabled> {
  const { machine } = workspace;
  const name = declaredName(workspace, typed);
  const project = isForOneProject ? workspace.project.mainRoot : undefined;
  const isReplaced = (it: Choice): boolean => it.project === project || (!project && !it.disabled);
  const changed = await editChoices(machine, (choices) => [
    ...choices.filter((it) => it.name !== name || !isReplaced(it)),
    { name, project, disabled: true },
  ]);
  await untilSeen(machine);
  const server = workspace.servers.get(name) ?? workspace.disabled.get(name);
  // A holder would outlast its sessions by half a minute.
  const holders = server ? useOf(workspace, server, await findRunning(machine)).holders : [];
  await Promise.all(holders.filter((it) => !project || (it.isHere && it.scope === "project")).map(retireHolder));
  return { name, project, changed, sources: server?.sources.filter((source) => source !== "config") ?? [] };
}

/** The names under which a server may have been disabled: its own, and those of its entries that no other server has. */
function namesOf(workspace: Workspace, name: string): string[] {
  const { servers, disabled } = workspace;
  const server = servers.get(name) ?? disabled.get(name);
  const others = server?.spec.account ? [] : (server?.otherNames ?? []);
  return [name, ...others.filter((it) => !servers.has(it) && !disabled.has(it))];
}

function offEntries(workspace: Workspace, name: string): TurnedOff[] {
  return onlyTurnedOff(workspace).filter(({ server }) => server === name);
}

/** Removes `disabled: true` from the nearest entry of the user's config that has it. Returns whether there was one. */
async function turnOnInConfig(workspace: Workspace, name: string, isForOneProject: boolean): Promise<boolean> {
  const off = offEntries(workspace, name).findLast(({ by }) => by === "config");
  if (!off) return false;
  const { entry } = off;
  if (isForOneProject && entry.folder === undefined) {
    throw new RouterError("usage", `${name} is turned off for every project in ${entry.file}, so nothing is changed.`, {
      fix: `Run: ${off.fix}`,
    });
  }
  return turnOnEntry(workspace.machine, entry.name, projectKeyOf(workspace.machine, entry));
}

export interface Enabled extends Switched {
  /** The projects for which it was disabled apart, and still is. */
  readonly stillDisabledIn: readonly string[];
  /** Why it cannot be used all the same. */
  readonly gap?: Uncovered;
}

/** It undoes only `disable`, and the flag in the user's own config. A harness's switch and a guard stay as they are. */
export async function enableServer(workspace: Workspace, typed: string, isForOneProject: boolean): Promise<Enabled> {
  const { machine } = workspace;
  // A server that was disabled may have been removed since, and an account's may go by the name of an entry that is off.
  const offNames = [
    ...workspace.choices.map(({ name }) => name),
    ...offEntries(workspace, typed).map(({ server }) => server),
  ];
  const name = offNames.includes(typed) ? typed : declaredName(workspace, typed);
  const names = namesOf(workspace, name);
  const project = isForOneProject ? workspace.project.mainRoot : undefined;
  const isTurnedOn = await turnOnInConfig(workspace, name, isForOneProject);
  const isUndone = (it: Choice): boolean =>
    names.includes(it.name) && (isForProject(it, workspace.project) || (!project && (!it.project || !it.disabled)));
  const isLifted = await editChoices(machine, (choices) => {
    const kept = choices.filter((it) => !isUndone(it));
    const general = kept.filter((it) => names.includes(it.name) && it.disabled && it.project === undefined);
    return [...kept, ...general.map((it) => ({ name: it.name, project, disabled: false }))];
  });
  const changed = isTurnedOn || isLifted;
  const now = resolveWorkspace(machine, workspace.project.dir);
  const gap = now.servers.has(name)
    ? undefined
    : (now.withheld.find((it) => it.server === name) ?? offEntries(now, name)[0]);
  if (gap && !changed) throw withheldError(gap);
  const apart = now.choices.flatMap((it) => (it.name === name && it.disabled ? (it.project ?? []) : []));
  return { name, project, changed, stillDisabledIn: project ? [] : apart, gap };
}

export interface Restarted {
  readonly name: string;
  /** How many sessions were connected to it. */
  readonly sessions: number;
  /** How many shared processes of it were running. */
  readonly shared: number;
}

export async function restartServer(workspace: Workspace, typed: string): Promise<Restarted> {
  const { machine } = workspace;
  const server: RoutedServer = serverNamed(workspace, typed);
  const { connections, holders } = useOf(workspace, server, await findRunning(machine));
  // The holders go first, or a session that has let go could join one again.
  await Promise.all(holders.map(retireHolder));
  await requestRestart(machine, server);
  new ListingStore(cacheDir(machine)).forgetFailure(server.key);
  await untilSeen(machine);
  return { name: server.name, sessions: sessionCount(connections), shared: holders.length };
}
