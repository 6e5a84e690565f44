import { basename, isAbsolute } from "node:path";
import { joinedEnv } from "../base/environment.ts";
import { inMainCheckout, isWithin, type Project, refuseStandIn } from "../base/files/project.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import type { Stamps } from "../base/files/stamps.ts";
import { objectOf } from "../base/formats/json.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import type { ConfigFile } from "./config-file.ts";
import { type DeclaredServer, type ParsedEntry, readCheckedEntry } from "./declared-server.ts";
import type { ConfigFiles } from "./load.ts";
import { bracedVariables, type ServerEntry } from "./server-entry.ts";

/** The folder that a key of `projects` names, with its links resolved. */
export function folderOfKey(machine: Machine, key: string, stamps: Stamps): string {
  return stamps.follow(resolveUserPath(key, machine, machine.home)) ?? key;
}

/** The project's folders, in the main checkout and in this worktree of it. */
function foldersHere(project: Project): string[] {
  return project.folders.flatMap((folder) => [folder, inMainCheckout(project, folder)]);
}

/** The keys of `projects` that apply here. */
export function projectKeys(machine: Machine, project: Project, projects: object, stamps: Stamps): string[] {
  const here = foldersHere(project);
  return Object.keys(projects).filter((key) => here.includes(folderOfKey(machine, key, stamps)));
}

/** An entry under `projects`. */
export interface ProjectEntry {
  readonly folder: string;
  readonly name: string;
  readonly entry: ServerEntry;
}

/** The entries under `projects` that apply here, with the nearest folder's last. `projects` need not be valid. */
export function projectEntries(machine: Machine, project: Project, projects: object, stamps: Stamps): ProjectEntry[] {
  const here = foldersHere(project);
  const depthOf = ({ folder }: ProjectEntry): number => inMainCheckout(project, folder).length;
  return Object.entries(projects)
    .flatMap(([key, value]) => {
      const folder = folderOfKey(machine, key, stamps);
      const isAbove = (): boolean => isAbsolute(folder) && here.some((dir) => isWithin(folder, dir));
      return Object.entries(objectOf(objectOf(value).servers))
        .filter(([, entry]) => here.includes(folder) || (objectOf(entry).subfolders === true && isAbove()))
        .map(([name, entry]): ProjectEntry => ({ folder, name, entry: entry as ServerEntry }));
    })
    .sort((a, b) => depthOf(a) - depthOf(b));
}

/**
 * Returns the parser for entries of our config. It expands environment variables, `${workspaceFolder}` and
 * `${workspaceFolderBasename}`.
 */
export function ownEntryReader(
  machine: Machine,
  project: Project,
): (entry: ServerEntry, folder?: string) => ParsedEntry {
  const { root } = project;
  const ofProject = { workspaceFolder: root, workspaceFolderBasename: basename(root) };
  const braced = bracedVariables(joinedEnv(machine, machine.env, ofProject));
  const expand = (text: string): string => {
    refuseStandIn(project, text);
    return braced(text);
  };
  return (entry, folder) =>
    readCheckedEntry(entry, { machine, folder, expand: entry.expand === false ? (text) => text : expand });
}

/** An approval covers the certificates in a server's `caFile`. A file that cannot be read fails the connection instead. */
function includedBy(parsed: ParsedEntry, stamps: Stamps): string[] {
  const caFile = parsed.state === "ready" && parsed.spec.transport !== "stdio" && parsed.spec.caFile;
  if (!caFile) return [];
  stamps.watch(caFile);
  const files = new SourceFiles();
  return [files.attempt(() => files.text(caFile), undefined) ?? ""];
}

/** The user's config, or one that configures a folder of a repository. */
type OwnFile = ConfigFile & { readonly folder?: string };

/** The servers in our own config files: the global ones, those under `projects`, and a repository's. */
export function ownServers(machine: Machine, project: Project, files: ConfigFiles, stamps: Stamps): DeclaredServer[] {
  const read = ownEntryReader(machine, project);
  const declare = (file: OwnFile, name: string, entry: ServerEntry): DeclaredServer => {
    const parsed = read(entry, file.folder);
    const written = objectOf(file.written.servers)[name];
    const fromRepository = file.folder === undefined ? undefined : { written, included: includedBy(parsed, stamps) };
    return { name, source: "config", file: file.path, parsed, fromRepository, adoptedFrom: entry.adoptedFrom };
  };
  const declareAll = (file: OwnFile): DeclaredServer[] =>
    Object.entries(file.config.servers).map(([name, entry]) => declare(file, name, entry));
  return [
    ...declareAll(files.user),
    ...projectEntries(machine, project, files.user.config.projects, stamps).map(({ name, entry, folder }) => ({
      ...declare(files.user, name, entry),
      isPrivate: true,
      folder,
    })),
    ...files.project.flatMap(declareAll),
  ];
}
