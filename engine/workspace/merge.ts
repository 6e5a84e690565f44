import { takesLogin } from "../auth/store/grant-paths.ts";
import { groupBy } from "../base/group.ts";
import { serverNameInIds } from "../capability/id.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import { comparable } from "../config/keychain-record.ts";
import type { Login, ServerSpec } from "../config/server-spec.ts";

/** A declared server whose entry was parsed into a spec. */
export interface Candidate extends DeclaredServer {
  readonly spec: ServerSpec;
}

/** All the declarations of one server, with the name that it will be known by. */
export interface Merged {
  readonly name: string;
  /** Its name without the suffix that a clash adds. */
  readonly base: string;
  /** Names that none of its entries has, and that a guard may know it by. */
  readonly otherNames: readonly string[];
  readonly spec: ServerSpec;
  readonly login?: Login;
  /** Equal only for the same launch or address with the same login. */
  readonly identity: string;
  readonly file: string;
  readonly members: readonly Candidate[];
  /** Entries with its launch or address that are other servers, or hidden, and whose restrictions hold for it too. */
  readonly related: readonly Candidate[];
}

function sortedEntries<Value>(values: Readonly<Record<string, Value>>): [string, Value][] {
  return Object.entries(values).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** A key that is equal for specs with the same launch or address. Timeouts are not part of it. */
export function identityOf(given: ServerSpec): string {
  const spec = comparable(given);
  const target: unknown[] =
    spec.transport === "stdio"
      ? [spec.command, spec.args, sortedEntries(spec.env), spec.cwd, ...(spec.unset?.toSorted() ?? [])]
      : [spec.transport, spec.url, sortedEntries(spec.headers)];
  if (spec.fetched) target.push(sortedEntries(spec.fetched));
  // An account's server is never merged: it has its own name, sign-in mode and process.
  return JSON.stringify(spec.account ? [...target, spec.account.name, spec.account.server] : target);
}

type Named = Pick<Candidate, "name" | "spec" | "folder">;

function loginOf({ name, spec, folder }: Named): Login | undefined {
  if (!takesLogin(spec)) return undefined;
  return { name: spec.account?.server ?? serverNameInIds(name), ...(folder !== undefined && { folder }) };
}

function withLogin(launch: string, login: Login | undefined): string {
  return login ? launch + JSON.stringify(login) : launch;
}

/** `identityOf`, which also tells apart two logins to one address. */
export function serverIdentity(server: Named): string {
  return withLogin(identityOf(server.spec), loginOf(server));
}

/** Whether both are usable, and have the same launch or address. */
export function isSameTarget({ parsed: a }: DeclaredServer, { parsed: b }: DeclaredServer): boolean {
  return a.state === "ready" && b.state === "ready" && identityOf(a.spec) === identityOf(b.spec);
}

/** The harnesses that an entry is in or was adopted from. An entry that was made in our config has `config`. */
export function originsOf({ source, adoptedFrom = {} }: DeclaredServer): string[] {
  return Object.keys(adoptedFrom).length > 0 ? Object.keys(adoptedFrom) : [source];
}

/** Picks the entry whose spec is used: ours, else one that inherits the whole environment, else the first. */
function primaryOf(members: readonly [Candidate, ...Candidate[]]): Candidate {
  const own = members.find(({ source }) => source === "config");
  return own ?? members.find(({ spec }) => spec.transport === "stdio" && spec.inherit === "all") ?? members[0];
}

/** Takes OAuth settings from another entry of the same server if the chosen spec has none. */
function withOAuthOf(members: readonly Candidate[], spec: ServerSpec): ServerSpec {
  if (spec.transport === "stdio" || spec.oauth !== undefined) return spec;
  const oauth = members.map((member) => member.spec.transport !== "stdio" && member.spec.oauth).find(Boolean);
  return oauth ? { ...spec, oauth } : spec;
}

/** Takes the `caFile`, and a harness's proxy, from another entry of the same server if the chosen spec has none. */
function withNetworkOf(members: readonly Candidate[], spec: ServerSpec): ServerSpec {
  if (spec.transport === "stdio") return spec;
  const all = [spec, ...members.flatMap((member) => (member.spec.transport === "stdio" ? [] : member.spec))];
  const [caFile, network] = [all.find((it) => it.caFile)?.caFile, all.find((it) => it.network)?.network];
  return { ...spec, ...(caFile && { caFile }), ...(network && { network }) };
}

/** A session whose harness offers no roots still gives its own entry none. */
function withRootsOf(members: readonly Candidate[], spec: ServerSpec): ServerSpec {
  return !spec.roots && members.some((member) => member.spec.roots) ? { ...spec, roots: true } : spec;
}

/** The entry whose server a candidate is. That is itself, unless it is hidden or a plugin's. */
function leaderOf(candidate: Candidate, sameLaunch: readonly Candidate[]): Candidate | undefined {
  const shown = sameLaunch.filter(({ isHidden }) => !isHidden);
  if (candidate.isHidden) return shown.find(({ name }) => name === candidate.name);
  if (candidate.source !== "plugins") return candidate;
  // Claude Code leaves out a plugin's server that has the address of another, so it has no login of its own.
  const isInClaude = (it: Candidate): boolean => originsOf(it).some((origin) => ["claude", "config"].includes(origin));
  return shown.find(isInClaude) ?? shown.find(({ source }) => source === "plugins");
}

type Unnamed = Omit<Merged, "name" | "otherNames">;

/** Nearly every server has one entry. With hundreds, the general way would add milliseconds to each start. */
function loneServer(candidate: Candidate, launch: string): Unnamed {
  const { name, spec, file } = candidate;
  const login = loginOf(candidate);
  const identity = withLogin(launch, login);
  return { base: serverNameInIds(name), spec, login, identity, file, members: [candidate], related: [] };
}

/** Sorts the candidates with one launch or address into servers. */
function serversAmong([launch, sameLaunch]: [string, Candidate[]]): Unnamed[] {
  const [first] = sameLaunch;
  if (sameLaunch.length === 1 && first && !first.isHidden) return [loneServer(first, launch)];
  const groups = new Map<string, { login?: Login; members: Candidate[] }>();
  for (const candidate of sameLaunch) {
    const leader = leaderOf(candidate, sameLaunch);
    if (!leader) continue;
    const identity = serverIdentity(leader);
    const group = groups.get(identity) ?? { login: loginOf(leader), members: [] };
    groups.set(identity, group);
    group.members.push(candidate);
  }
  return [...groups].map(([identity, { login, members }]) => {
    const shown = members.filter(({ isHidden }) => !isHidden);
    const own = shown.filter(({ fromRepository }) => !fromRepository);
    const preferred = (own.length > 0 ? own : shown) as [Candidate, ...Candidate[]];
    const { spec, file } = primaryOf(preferred);
    const donors = [...preferred, ...members.filter(({ isHidden, fromRepository }) => isHidden && !fromRepository)];
    const origins = new Set(members.flatMap(originsOf));
    return {
      base: serverNameInIds(preferred.reduce((best, it) => (it.name.length < best.name.length ? it : best)).name),
      spec: withRootsOf(donors, withOAuthOf(donors, withNetworkOf(donors, spec))),
      login,
      identity,
      file,
      members,
      // A harness that has both names has rules for each. One that has only the other name must not be got round.
      related: sameLaunch.filter((it) => !originsOf(it).some((origin) => origins.has(origin))),
    };
  });
}

function isFromRepository({ members }: Pick<Merged, "members">): boolean {
  return members.every(({ fromRepository, isHidden }) => fromRepository || isHidden);
}

/**
 * Merges identical servers under the shortest of their names, and adds `-2`, `-3` to a later server's name if it is
 * taken. Two logins to one address are not identical. A repository's server never renames one of the user's servers.
 */
export function mergeServers(candidates: readonly Candidate[]): Merged[] {
  const usersFirst = candidates.toSorted((a, b) => Number(!!a.fromRepository) - Number(!!b.fromRepository));
  const byLaunch = groupBy(usersFirst, ({ spec }) => identityOf(spec));
  const servers = [...byLaunch]
    .flatMap(serversAmong)
    .sort((a, b) => Number(isFromRepository(a)) - Number(isFromRepository(b)));
  const reserved = new Set(servers.filter((server) => !isFromRepository(server)).map(({ base }) => base));
  const taken = new Set<string>();
  return servers.map((server) => {
    const { base } = server;
    let name = base;
    for (let suffix = 2; taken.has(name) || (name !== base && reserved.has(name)); suffix++) name = `${base}-${suffix}`;
    taken.add(name);
    return { ...server, name, otherNames: [] };
  });
}
