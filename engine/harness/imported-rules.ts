import { isAbsolute, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import type { AssetPolicy, AssetRule } from "../capability/asset-rules.ts";
import type { DeclaredServer, ParsedEntry } from "../config/declared-server.ts";
import { oldBackupPaths } from "./adopt-records.ts";
import { carriedFrom } from "./carried-permissions.ts";
import { withCopied } from "./copied-rules.ts";
import type { HarnessContext, Judge, Ruling, Source } from "./harness.ts";
import { harnessOfSource, SOURCES, sourcesNamed } from "./registry.ts";

type Origins = NonNullable<DeclaredServer["adoptedFrom"]>;

const NO_RULES: Judge = () => ({});

function judgeOf(context: HarnessContext, harness: string): Judge {
  try {
    return SOURCES.find(({ name }) => name === harness)?.judge?.(context) ?? NO_RULES;
  } catch (error) {
    return () => ({ barredBy: `the rules of ${harness} cannot be read: ${messageOf(error)}` });
  }
}

/** An adopted server goes on inheriting what its harnesses would give it, or being reached as they would reach it. */
function inheriting(parsed: ParsedEntry, rulings: readonly Ruling[]): ParsedEntry {
  const network = rulings.find((ruling) => ruling.network)?.network;
  if (network && parsed.state === "ready" && parsed.spec.transport !== "stdio")
    return { ...parsed, spec: { ...parsed.spec, network } };
  const given = rulings.flatMap(({ inherited }) => (inherited ? [inherited] : []));
  if (given.length === 0 || parsed.state !== "ready" || parsed.spec.transport !== "stdio") return parsed;
  return { ...parsed, spec: { ...parsed.spec, inherited: Object.assign({}, ...given) } };
}

/**
 * Applies two sets of rules to adopted servers: those copied by the adopt, and those in their harnesses' files now. The
 * adopt could not copy a rule that is in one repository's settings, or that was written later.
 */
export function underHarnessRules(context: HarnessContext, servers: readonly DeclaredServer[]): DeclaredServer[] {
  const judges = new Map<string, Judge>();
  // `autorouter-mcp` did not record where a server came from. If it backed up a harness, apply that one's rules by
  // name.
  const unmarked = SOURCES.filter((source) => source.judgesUnmarkedServers && servers.length > 0)
    .map(({ name }) => name)
    .filter((name) => oldBackupPaths(context, name).length > 0);
  return servers.flatMap((server) => {
    if (!server.adoptedFrom && unmarked.length === 0) return server;
    const byName = Object.fromEntries(unmarked.map((harness) => [harness, { name: server.name }]));
    const origins: Origins = { ...byName, ...server.adoptedFrom };
    const rulings = Object.entries(origins).map(([harness, { name, policies = [], permissions }]) => {
      const judge = judges.get(harness) ?? judgeOf(context, harness);
      judges.set(harness, judge);
      const { machine } = context;
      const carried = permissions && carriedFrom(machine, permissions, harnessOfSource(harness)?.files(machine) ?? []);
      const now = judge(name, server.parsed, server.isPrivate, carried);
      return {
        ...now,
        harness,
        name,
        isMarked: !!server.adoptedFrom?.[harness],
        policies: withCopied(policies, now.policies ?? []),
      };
    });
    const marked = rulings.filter(({ isMarked }) => isMarked);
    // A folder's own server goes on hiding the global ones of its name while it is off.
    if (marked.length > 0 && marked.every(({ isOff }) => isOff))
      return server.isPrivate ? { ...server, parsed: { state: "off" } as const } : [];
    const barredBy = rulings.find((ruling) => ruling.barredBy)?.barredBy;
    const formerlyAllowed = marked.map(({ harness, name, isOff, allows }) => ({
      harness,
      name,
      allows: isOff ? undefined : allows,
    }));
    const parsed = inheriting(server.parsed, marked);
    return { ...server, parsed, barredBy, formerlyAllowed, policies: rulings.flatMap(({ policies }) => policies) };
  });
}

const EVERY_SKILL = "skill:*";

/** Limits a rule on all skills to the harness's own skill folders, so that it does not hide other harnesses' skills. */
function confined(rule: AssetRule, { skillPaths }: Source, machine: Machine): AssetRule[] {
  if (rule.id !== EVERY_SKILL || rule.path !== undefined) return [rule];
  return (skillPaths?.(machine) ?? []).map((folder) => {
    const isInProject = !isAbsolute(folder) && !folder.startsWith("~");
    return { ...rule, path: join(isInProject ? join("*", folder) : resolveUserPath(folder, machine, ""), "*") };
  });
}

function policiesOf(context: HarnessContext, source: Source): AssetPolicy[] {
  try {
    return source.skillRules?.(context) ?? [];
  } catch (error) {
    const fix = `Until that is mended, no server or skill of "${source.name}" is routed.`;
    context.files.report({ message: messageOf(error), fix });
    return [[{ effect: "deny", id: EVERY_SKILL }]];
  }
}

/** The skill rules of each harness that is imported, or whose skills are loaded through another setting. */
export function skillPolicies(
  context: HarnessContext,
  imported: readonly string[],
  skillPaths: readonly string[],
): AssetPolicy[] {
  const suppliers = SOURCES.filter((source) => source.suppliesSkills?.(imported, skillPaths));
  return [...new Set([...suppliers, ...sourcesNamed(imported)])].flatMap((source) =>
    policiesOf(context, source)
      .filter((policy) => policy.some(({ effect }) => effect !== "allow"))
      .map((policy) => policy.flatMap((rule) => confined(rule, source, context.machine))),
  );
}
