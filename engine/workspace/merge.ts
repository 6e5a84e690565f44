import { serverNameInIds } from "../capability/id.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { ServerSpec } from "../config/server-spec.ts";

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
  readonly identity: string;
  readonly file: string;
  readonly members: readonly Candidate[];
}

function sortedEntries<Value>(values: Readonly<Record<string, Value>>): [string, Value][] {
  return Object.entries(values).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** A key that is equal for specs with the same launch or address. Timeouts are not part of it. */
export function identityOf(spec: ServerSpec): string {
  const target: unknown[] =
    spec.transport === "stdio"
      ? [spec.command, spec.args, sortedEntries(spec.env), spec.cwd, ...(spec.unset?.toSorted() ?? [])]
      : [spec.transport, spec.url, sortedEntries(spec.headers)];
  if (spec.fetched) target.push(sortedEntries(spec.fetched));
  // An account's server is never merged: it has its own name, sign-in mode and process.
  return JSON.stringify(spec.account ? [...target, spec.account.name, spec.account.server] : target);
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

/**
 * Merges identical servers under the shortest of their names, and adds `-2`, `-3` to a later server's name if it is
 * taken. A repository's server never renames one of the user's servers or takes its name.
 */
export function mergeServers(candidates: readonly Candidate[]): Merged[] {
  const groups = new Map<string, [Candidate, ...Candidate[]]>();
  for (const candidate of candidates.toSorted((a, b) => Number(!!a.fromRepository) - Number(!!b.fromRepository))) {
    const identity = identityOf(candidate.spec);
    const group = groups.get(identity);
    if (group) group.push(candidate);
    else groups.set(identity, [candidate]);
  }
  const wanted = [...groups].map(([identity, members]) => {
    const eligible = members.filter(({ fromRepository }) => !fromRepository === !members[0].fromRepository);
    const { name } = eligible.reduce((shortest, member) =>
      member.name.length < shortest.name.length ? member : shortest,
    );
    return { name: serverNameInIds(name), identity, members };
  });
  const reserved = new Set(wanted.filter(({ members }) => !members[0].fromRepository).map(({ name }) => name));
  const taken = new Set<string>();
  return wanted.map(({ name: base, identity, members }) => {
    let name = base;
    for (let suffix = 2; taken.has(name) || (name !== base && reserved.has(name)); suffix++) name = `${base}-${suffix}`;
    taken.add(name);
    const own = members.filter(({ fromRepository }) => !fromRepository) as [Candidate, ...Candidate[]];
    const preferred = own.length > 0 ? own : members;
    const { spec, file } = primaryOf(preferred);
    return {
      name,
      base,
      otherNames: [],
      spec: withRootsOf(preferred, withOAuthOf(preferred, withNetworkOf(preferred, spec))),
      identity,
      file,
      members,
    };
  });
}
