// Entries that a file turns off, as opposed to the servers that `disable` does.

import { commandFor } from "../base/text.ts";
import { serverNameInIds } from "../capability/id.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import { harnessOfSource } from "../harness/registry.ts";
import type { TurnedOff, Workspace } from "./types.ts";

/**
 * An entry of our own config that is turned off also turns off imported servers of that name, even a folder's own. Only
 * another of the user's entries there can replace it.
 */
export function stillOn(declared: readonly DeclaredServer[]): DeclaredServer[] {
  const ours = declared.filter(({ source }) => source === "config");
  const replacing = new Set(ours.filter((it) => it.isPrivate && !it.isHidden).map((it) => it.name));
  const off = new Set(
    ours.filter((it) => it.parsed.state === "off" && !(it.isHidden && replacing.has(it.name))).map((it) => it.name),
  );
  return declared.filter(
    ({ name, source, parsed }) => parsed.state !== "off" && (source === "config" || !off.has(name)),
  );
}

function turnedOff(entry: DeclaredServer, by: TurnedOff["by"], message: string, fix: string): TurnedOff {
  return { server: serverNameInIds(entry.name), state: "disabled", message, fix, by, entry };
}

function byHarness(entry: DeclaredServer, sources: readonly string[]): TurnedOff {
  const titles = sources.map((source) => harnessOfSource(source)?.title ?? source).join(" and ");
  return turnedOff(entry, "harness", `it is turned off in ${titles}`, "Turn it on there.");
}

/**
 * Why each entry is off, and what turns it on. `written` are our own entries as their files have them, `judged` the same
 * under their former harnesses' rules, and `others` those of accounts and harnesses.
 */
export function turnedOffAmong(
  written: readonly DeclaredServer[],
  judged: readonly DeclaredServer[],
  others: readonly DeclaredServer[],
): TurnedOff[] {
  const keyOf = ({ file, name, folder }: DeclaredServer): string => JSON.stringify([file, name, folder]);
  const isOff = ({ parsed }: DeclaredServer): boolean => parsed.state === "off";
  const left = new Set(judged.filter((it) => !isOff(it)).map(keyOf));
  const byFile = (entry: DeclaredServer): TurnedOff =>
    turnedOff(entry, "file", `it is turned off in ${entry.file}`, "Turn it on there.");
  const ofOwn = (entry: DeclaredServer): TurnedOff => {
    if (!isOff(entry)) return byHarness(entry, Object.keys(entry.adoptedFrom ?? {}));
    if (entry.fromRepository) return byFile(entry);
    return { ...byFile(entry), by: "config", fix: commandFor("enable", entry.name) };
  };
  return [
    ...written.filter((it) => !left.has(keyOf(it))).map(ofOwn),
    ...others.filter(isOff).map((it) => (it.source === "config" ? byFile(it) : byHarness(it, [it.source]))),
  ];
}

/** The entries that are off, and whose name no other entry has brought into use. */
export function onlyTurnedOff(workspace: Workspace): TurnedOff[] {
  const { servers, disabled } = workspace;
  const names = [...servers.values(), ...disabled.values()].flatMap(({ name, otherNames, spec }) =>
    spec.account ? name : [name, ...otherNames],
  );
  return workspace.turnedOff().filter(({ server }) => !names.includes(server));
}
