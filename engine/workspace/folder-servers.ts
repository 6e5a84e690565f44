import { takesLogin } from "../auth/store/grant-paths.ts";
import type { Problem } from "../base/errors.ts";
import { inMainCheckout, isWithin, type Project } from "../base/files/project.ts";
import { objectOf } from "../base/formats/json.ts";
import { groupBy } from "../base/group.ts";
import { serverNameInIds } from "../capability/id.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { HarnessContext } from "../harness/harness.ts";
import { harnessOfSource, SOURCES } from "../harness/registry.ts";
import type { Approvals } from "./approvals.ts";
import { isSameTarget, originsOf } from "./merge.ts";

// A folder's own server hides every other of its name, from whichever harness. It does so even while it cannot be used,
// since a call that went to the global one would reach another account.

/** A server that this folder has and others lack. */
export interface FolderServer {
  readonly server: DeclaredServer;
  /** The entries of its name that it hides. */
  readonly hides: readonly DeclaredServer[];
}

/** Fills in `folder` for a repository's server. */
export function withFolder(project: Project, server: DeclaredServer): DeclaredServer {
  if (!server.fromRepository) return server;
  const folder = project.folders.findLast((it) => isWithin(it, server.file)) ?? project.root;
  return { ...server, folder: inMainCheckout(project, folder) };
}

function foldedName({ name }: DeclaredServer): string {
  return serverNameInIds(name).toLowerCase();
}

/** Of two names that are equal but for case. A harness that has both spellings runs them side by side. */
function isNamesake(a: DeclaredServer, b: DeclaredServer): boolean {
  return (
    serverNameInIds(a.name) === serverNameInIds(b.name) ||
    !originsOf(a).some((it) => it !== "config" && originsOf(b).includes(it))
  );
}

/** A repository cannot take a name by itself. The person must have approved its entry, or its harness must prefer it. */
function mayHide(
  context: HarnessContext,
  approvals: Approvals,
  server: DeclaredServer,
  namesakes: readonly DeclaredServer[],
): boolean {
  const { name, source, file, parsed, fromRepository } = server;
  if (!fromRepository || fromRepository.wasInUse || fromRepository.harnessTrust?.isApproved()) return true;
  if (parsed.state === "off") return false;
  if (approvals.hasRecordOf({ kind: "server", name, file })) return true;
  const { harnessTrust } = fromRepository;
  if (harnessTrust?.isTrusted && parsed.state === "ready" && approvals.coversByOldApproval(name, parsed.spec))
    return true;
  // An entry that names no program or address only adjusts the user's server.
  if (!["command", "url", "httpUrl"].some((key) => key in objectOf(fromRepository.written))) return false;
  const prefers = (): boolean => !!SOURCES.find((it) => it.name === source)?.prefersProjectFile?.(context, file);
  const isReplaced = (it: DeclaredServer): boolean =>
    !it.fromRepository && originsOf(it).includes(source) && !isSameTarget(it, server);
  return namesakes.some(isReplaced) && context.files.attempt(prefers, true);
}

/** Weakest first: a global entry, the user's for a folder above the project, a repository's, the user's for the project. */
function scopeOf(project: Project, { folder, fromRepository }: DeclaredServer): number {
  if (folder === undefined) return 0;
  return fromRepository ? 2 : isWithin(project.mainRoot, inMainCheckout(project, folder)) ? 3 : 1;
}

/** Positive if `a` hides `b`. Within a scope, the nearest folder's does. */
function compare(project: Project, a: DeclaredServer, b: DeclaredServer): number {
  const depth = ({ folder }: DeclaredServer): number => (folder ? inMainCheckout(project, folder).length : 0);
  return scopeOf(project, a) - scopeOf(project, b) || depth(a) - depth(b);
}

/** Finds this folder's own servers. `declared` are the given ones, with `folder` and `isHidden` filled in. */
export function folderServersAmong(
  context: HarnessContext,
  approvals: Approvals,
  given: readonly DeclaredServer[],
): { declared: readonly DeclaredServer[]; own: FolderServer[] } {
  if (!given.some(({ folder, fromRepository }) => folder || fromRepository)) return { declared: given, own: [] };
  const { project } = context;
  const declared = given.map((server) => withFolder(project, server));
  const byName = groupBy(declared, foldedName);
  const own = declared
    .filter(({ folder }) => folder !== undefined)
    .map((server): FolderServer => {
      const namesakes = (byName.get(foldedName(server)) ?? []).filter((it) => isNamesake(it, server));
      // Without a login to tell them apart, an entry with the same launch is the very same server.
      const hasLogin = server.parsed.state === "ready" && takesLogin(server.parsed.spec);
      const weaker = namesakes.filter(
        (it) => compare(project, server, it) > 0 && (hasLogin || !isSameTarget(it, server)),
      );
      return { server, hides: weaker.length > 0 && mayHide(context, approvals, server, weaker) ? weaker : [] };
    });
  const hidden = new Set(own.flatMap(({ hides }) => hides));
  return {
    declared: declared.map((server) => (hidden.has(server) ? { ...server, isHidden: true } : server)),
    own: own.filter(({ server }) => !hidden.has(server)),
  };
}

/** A hidden server that is still in a harness is out of the router's hands: that harness starts it by itself. */
export function stillLoadedProblems({ server, hides }: FolderServer): Problem[] {
  return hides.flatMap(({ name, source, folder, parsed }) => {
    const harness = folder === undefined && parsed.state !== "off" && harnessOfSource(source);
    if (!harness || (source === server.source && harness.prefersProjectFile)) return [];
    return {
      message: `${harness.title} has a global ${name}, and still starts that by itself in this folder.`,
      fix: `To have this folder's own replace it, run: autorouter adopt --target ${harness.name}`,
    };
  });
}
