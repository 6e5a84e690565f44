import { OWNER_ONLY } from "../../base/files/edit.ts";
import { locateProject } from "../../base/files/project.ts";
import { type JsonObject, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import { commandFor } from "../../base/text.ts";
import { serverNameInIds } from "../../capability/id.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { isTurnedOff } from "../../config/server-entry.ts";
import { carriedFrom } from "../../harness/carried-permissions.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { readChoices } from "../../workspace/disabled-servers.ts";
import type { Disk } from "../apply/disk.ts";
import { outgoingEntry, outsideProjects, readBack, sameServerIn, spelt } from "../plan/handover.ts";
import type { OwnServer } from "../plan/own-entries.ts";
import { type Step, skip } from "../plan/plan.ts";
import { isSameData } from "../plan/same-data.ts";
import type { Home } from "./homes.ts";
import { copiedPolicies, guardsOn, isLooser, toolFilters } from "./lost-guards.ts";
import { editUnjournalled } from "./traces.ts";

// The servers that are still in our config once the journals are undone: those whose journal is lost, and those that the
// user added to it.

function contextFor(disk: Disk, { machine }: Home, { project }: OwnServer): HarnessContext {
  const anywhere = outsideProjects(machine, disk.files());
  if (project === undefined) return anywhere;
  return { ...anywhere, project: anywhere.files.attempt(() => locateProject(project), anywhere.project) };
}

/** Whether a harness starts this server by itself, wherever the router offered it. */
export function hasServer(disk: Disk, home: Home, server: OwnServer): boolean {
  const context = contextFor(disk, home, server);
  if (sameServerIn(home.harness, context, server.entry, ({ fromRepository }) => !fromRepository)) return true;
  // The entry for a folder that no longer exists is in no view of the harness, but it is not lost.
  const [file] = home.harness.files(home.machine);
  const value = context.files.attempt(
    () => valueAt(context.files.document(file), placeIn(home, server, server.name)),
    undefined,
  );
  return value !== undefined && !!readBack(home.harness, context, { name: server.name, value }, server.entry);
}

function placeIn({ harness, machine }: Home, { project }: OwnServer, name: string): Path {
  return [...(project === undefined ? [] : (harness.privateTableOf?.(machine, project) ?? [])), harness.key, name];
}

/** Why a harness cannot have the server for just the folders that had it. */
function scopeRefusal(disk: Disk, home: Home, server: OwnServer): string | undefined {
  const { project } = server;
  if (project === undefined) return undefined;
  if (!home.harness.privateTables) return `${home.harness.title} would start it in every folder`;
  const { mainRoot, isRepository } = contextFor(disk, home, server).project;
  return isRepository && mainRoot !== project
    ? `${home.harness.title} keeps servers for all of ${mainRoot} or none`
    : undefined;
}

/** Says where a harness now starts its global server in place of a folder's own, which only the router had there. */
export function unhiddenNote(disk: Disk, home: Home, server: OwnServer): string | undefined {
  const { harness, machine } = home;
  const { name, project, entry } = server;
  const anywhere = outsideProjects(machine, disk.files());
  const hasGlobal = (): boolean =>
    anywhere.files
      .attempt(() => harness.servers(anywhere), [])
      .some((it) => it.name === name && it.parsed.state !== "off");
  if (project === undefined || !hasGlobal()) return undefined;
  const starts = `${harness.title} now starts the global ${name}`;
  if (!hasServer(disk, home, server)) return `${starts} in ${project}, which had its own.`;
  return entry.subfolders
    ? `${starts} in the folders below ${project}, except in a repository at that folder.`
    : undefined;
}

/** The entry to give to a harness, without the variables that the harness sets by itself. */
function entryFor({ harness, machine }: Home, { files }: HarnessContext, { entry }: OwnServer): JsonObject {
  const outgoing = outgoingEntry(entry, machine);
  const bare = spelt(harness, outgoingEntry({ command: "program" }, machine));
  const implied = files.attempt(() => harness.translate(bare, machine), {});
  const env = Object.entries(outgoing.env ?? {}).filter(([name, value]) => objectOf(implied.env)[name] !== value);
  const origin = objectOf(objectOf(entry.adoptedFrom)[harness.name]);
  return {
    ...spelt(harness, {
      ...outgoing,
      ...toolFilters(copiedPolicies(entry)),
      env: env.length > 0 ? Object.fromEntries(env) : undefined,
      cwd: isSameData(entry.cwd, implied.cwd) ? undefined : outgoing.cwd,
      inherited: outgoing.inherited.filter(
        (name) => !(Array.isArray(implied.inheritEnv) && implied.inheritEnv.includes(name)),
      ),
    }),
    ...carriedFrom(machine, origin.permissions, harness.files(machine)),
  };
}

export interface Handing {
  /** Whether it may go even if it loses a restriction. */
  readonly isForced: boolean;
  /** Set if it came from this harness. It then goes back whatever guards our config has, as in a restore. */
  readonly isReturning: boolean;
}

/** Writes a server into a harness's file. The step is a skip, with the reason, if the harness cannot have it as it is. */
export async function handOver(
  disk: Disk,
  home: Home,
  server: OwnServer,
  { isForced, isReturning }: Handing,
): Promise<Step> {
  const { harness, machine } = home;
  const { entry, project } = server;
  const name = stringOf(valueAt(entry, ["adoptedFrom", harness.name, "name"])) ?? server.name;
  const subject = { kind: "server", name, project } as const;
  const refuse = (message: string, fix?: string): Step => skip(subject, { message, fix });
  const context = outsideProjects(machine, disk.files());
  const [[file], path] = [harness.files(machine), placeIn(home, server, name)];

  const refusal = isTurnedOff(entry) ? "it is turned off" : scopeRefusal(disk, home, server);
  if (refusal) return refuse(refusal);
  if (harness.files(machine).some((it) => valueAt(context.files.document(it), path) !== undefined))
    return refuse(
      `${harness.title} has another server of this name`,
      "Rename one of the two, then run the command again.",
    );
  const [at, source] = sourcesIn(entry)[0] ?? [];
  if (at && source) {
    const isKeychain = "keychain" in source;
    const fix = isForced
      ? "Check that the keychain is unlocked and has it."
      : "To write it there as plain text, add --force.";
    const origin = isKeychain ? "the keychain" : "a command";
    return refuse(`${harness.title} cannot take its ${at.join(".")} from ${origin}`, isKeychain ? fix : undefined);
  }
  const value = entryFor(home, context, server);
  const declared = readBack(harness, context, { name, value }, entry);
  if (declared?.parsed.state !== "ready") return refuse(`${harness.title} would not start it as the router does`);

  const { spec } = declared.parsed;
  const policies = copiedPolicies(entry, isReturning ? harness.name : undefined);
  const isConfined =
    ![undefined, true].includes(entry.inheritEnv as boolean) || Object.values(objectOf(entry.env)).includes(null);
  const isDisabled = (): boolean =>
    readChoices(machine, context.files).some((it) => it.disabled && it.name === serverNameInIds(server.name));
  const lost = [
    ...(!isReturning && isDisabled() ? [`"${commandFor("disable", server.name)}"`] : []),
    ...(isReturning ? [] : guardsOn(context.files.document(server.config), server.name)),
    ...(!isReturning && entry.caFile && spec.transport !== "stdio" ? ["its caFile"] : []),
    ...(isLooser(declared.policies ?? [], policies) ? ["the rules in its adoptedFrom"] : []),
    ...(!isReturning && isConfined && spec.transport === "stdio" && !Array.isArray(spec.inherit)
      ? ["the limit on its environment"]
      : []),
  ].join(", ");
  if (lost && !isForced)
    return refuse(`${harness.title} would not apply ${lost}`, "To move it all the same, add --force.");

  await editUnjournalled(disk, file, (draft) => draft.set(path, value), disk.has(file) ? undefined : OWNER_ONLY);
  const reason = `to ${file}${lost ? `, without ${lost}` : ""}`;
  return { action: isReturning ? "restore" : "move", ...subject, reason };
}

/** Removes an entry that every harness it came from has again. */
export function dropServer(disk: Disk, { config, path }: OwnServer): Promise<void> {
  return editUnjournalled(disk, config, (draft) => {
    draft.set(path, undefined);
    draft.prune([[path, 1]]);
  });
}
