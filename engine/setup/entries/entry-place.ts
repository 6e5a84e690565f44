import { declareAccountServer } from "../../accounts/account-servers.ts";
import { accountsAt, readRouting, routedName, serversOf } from "../../accounts/routing.ts";
import { fileFor, remove, saveAccountServer } from "../../accounts/routing-edits.ts";
import { grantPlaceOf } from "../../auth/store/grant-place.ts";
import { RouterError } from "../../base/errors.ts";
import { bareProject, locateProject } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { isObject, type JsonObject, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { readKeychainRecord } from "../../config/keychain-record.ts";
import { folderOfKey, ownEntryReader, projectEntries } from "../../config/own-servers.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import type { ServerEntry } from "../../config/server-entry.ts";
import { removeServer, saveServers, serversPath } from "../../config/store.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { readWorkspace, resolveWorkspace, userServer } from "../../workspace/resolve.ts";
import type { Workspace } from "../../workspace/types.ts";
import { ownServersIn } from "../plan/own-entries.ts";
import { keychainNames, keychainUses, storedEntries } from "../secrets/stored-entries.ts";

/** Where an entry of the user's stands: in an account, under one folder, or else among the global servers. */
export interface EntryPlace {
  readonly name: string;
  readonly account?: string;
  readonly folder?: string;
}

function userConfig(machine: Machine): JsonObject {
  return new SourceFiles().document(userConfigPath(machine));
}

/** A folder's key in `projects`, which may be spelt with `~` or through a link. */
export function projectKeyOf(machine: Machine, { name, folder }: EntryPlace): string | undefined {
  if (folder === undefined) return undefined;
  const projects = objectOf(userConfig(machine).projects);
  const keys = Object.keys(projects).filter((key) => folderOfKey(machine, key, new SourceFiles()) === folder);
  return keys.findLast((key) => valueAt(projects, [key, "servers", name]) !== undefined) ?? keys[0] ?? folder;
}

export function fileOf(machine: Machine, { account }: EntryPlace): string {
  return account === undefined ? userConfigPath(machine) : fileFor(machine, account);
}

export function entryAt(machine: Machine, place: EntryPlace): JsonObject | undefined {
  const { name, account } = place;
  if (account !== undefined) return serversOf(readRouting(machine), [account]).find((it) => it.name === name)?.entry;
  const entry = valueAt(userConfig(machine), [...serversPath(projectKeyOf(machine, place)), name]);
  return isObject(entry) ? entry : undefined;
}

/**
 * The name in the keychain for a new value of an entry's variable or header. It is the one that this has, unless another
 * entry uses that too, or else an unused one. So one client's token never replaces another's.
 */
export function keychainNameFor(machine: Machine, place: EntryPlace, key: string): string {
  const { name, account, folder } = place;
  const uses = keychainUses(storedEntries(machine));
  const present = stringOf(sourcesIn(entryAt(machine, place)).find(([path]) => path.at(-1) === key)?.[1].keychain);
  if (present && uses.get(present)?.length === 1) return present;
  const { secrets } = readKeychainRecord(machine);
  const names = keychainNames({ name: account ? routedName({ account, name }) : name, project: folder }, key);
  for (;;) {
    const { value } = names.next();
    if (!uses.has(value) && !Object.hasOwn(secrets, value)) return value;
  }
}

/** Completes "crm …". */
export function placeText({ account, folder }: EntryPlace): string {
  return account !== undefined ? `of the account ${account}` : folder ? `for ${folder}` : "for every folder";
}

/** The place of a name such as `acme__crm`, if `acme` is an account. One that an entry of the config has stays that entry's. */
export function placeByAccountName(machine: Machine, name: string): EntryPlace | undefined {
  const [, account = "", own = ""] = /^(.+?)__(.+)$/.exec(name) ?? [];
  if (!own || !new SourceFiles().attempt(() => readRouting(machine).accounts.has(account), false)) return undefined;
  const isInConfig = ownServersIn(machine, "", userConfig(machine)).some((it) => it.name === name);
  return isInConfig ? undefined : { name: own, account };
}

/** Whether there is a global server of this name, and a file in this project keeps it out or has an entry that waits for approval. */
function isContested(machine: Machine, { withheld, disabled, folderServers }: Workspace, name: string): boolean {
  const isWaiting = folderServers.some(({ server }) => server.name === name && server.parsed.state !== "off");
  const isKeptOut =
    !disabled.has(name) && withheld.some(({ server, state }) => server === name && state !== "unapproved");
  if (!isWaiting && !isKeptOut) return false;
  return hasServer(readWorkspace(machine, bareProject(stateDir(machine), []), new SourceFiles(), {}), name);
}

function hasServer(workspace: Workspace | undefined, name: string): boolean {
  return !!workspace && (workspace.servers.has(name) || workspace.disabled.has(name));
}

/**
 * The place of the entry that `name` means in the project at `dir`, or where one would have to stand to be used there.
 * Throws if it could be an account's or another. It works even if our config is invalid, provided that it parses.
 */
export function placeHere(machine: Machine, dir: string, name: string): EntryPlace {
  const exact = placeByAccountName(machine, name);
  if (exact) return exact;
  const [files, project] = [new SourceFiles(), locateProject(dir)];
  const projects = objectOf(userConfig(machine).projects);
  const routing = files.attempt(() => readRouting(machine), undefined);
  if (!routing) {
    throw new RouterError(
      "bad-config",
      `Nothing is changed, since ${name} may be an account's. ${files.problems[0]?.message}`,
      {
        fix: "Mend that, or say which is meant, with --project or --global.",
      },
    );
  }
  const ofAccounts = serversOf(routing, accountsAt(routing, project.dir));
  const workspace = files.attempt(() => resolveWorkspace(machine, dir), undefined);
  const isInUse = ({ isPrivate, file }: DeclaredServer): boolean =>
    isPrivate || !!workspace?.repositoryItems.some((it) => it.name === name && it.file === file && it.approvedBy);
  const ours = projectEntries(machine, project, projects, files);
  const folder =
    workspace?.folderServers.findLast(
      ({ server, hides }) => server.name === name && (hides.length > 0 || isInUse(server)),
    )?.server.folder ?? ours.findLast((it) => it.name === name)?.folder;
  const own: EntryPlace = { name, folder };
  if (folder === undefined && workspace && isContested(machine, workspace, name)) {
    throw new RouterError("usage", `A file in this project also names ${name}, so nothing is changed.`, {
      fix: "Say which is meant, with --project or --global.",
    });
  }
  const namesakes = ofAccounts.filter((it) => it.name === name).map(({ account }): EntryPlace => ({ name, account }));
  const isDeclared = folder !== undefined || entryAt(machine, own) !== undefined || hasServer(workspace, name);
  const places = [...namesakes, ...(isDeclared ? [own] : [])];
  if (places.length <= 1) return places[0] ?? own;
  const flagOf = ({ account, folder: its }: EntryPlace): string =>
    account ? `--account ${account}` : its ? quoteFlag("--project", its) : "--global";
  throw new RouterError("usage", `Several servers here are named ${name}, so nothing is changed.`, {
    fix: `Say which, with ${places.map(flagOf).join(" or ")}.`,
  });
}

/** The server that `entry` is, if it stands at `place`. */
export function declaredAt(machine: Machine, place: EntryPlace, entry: JsonObject): DeclaredServer {
  const { name, account, folder } = place;
  const file = fileOf(machine, place);
  if (account !== undefined) return declareAccountServer({ account, name, entry, file }, machine, new SourceFiles());
  const parsed = ownEntryReader(machine, locateProject(machine.cwd))(entry as ServerEntry);
  return { name, source: "config", file, parsed, folder };
}

/** Saves an entry, in place of any that stands there. */
export async function saveEntry(machine: Machine, place: EntryPlace, entry: JsonObject): Promise<void> {
  const { name, account } = place;
  // Who keeps a grant from an earlier release is settled by the first look at it. This entry must not be among them.
  const { fromRepository, folder, ...server } = declaredAt(machine, place, entry);
  if (server.parsed.state === "ready")
    grantPlaceOf(machine, userServer({ ...server, spec: server.parsed.spec }, machine.cwd))?.peek();
  if (account !== undefined) await saveAccountServer(machine, account, name, entry);
  else await saveServers(machine, new Map([[name, entry]]), projectKeyOf(machine, place));
}

/** Returns whether there was one. */
export async function removeEntry(machine: Machine, place: EntryPlace): Promise<boolean> {
  const { name, account } = place;
  if (account === undefined) return removeServer(machine, name, projectKeyOf(machine, place));
  await remove({ machine }, [account, name]);
  return true;
}
