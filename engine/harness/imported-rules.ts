import { isAbsolute, join } from "node:path";
import { messageOf } from "../base/errors.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import type { AssetPolicy, AssetRule } from "../capability/asset-rules.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import { oldBackupPaths } from "./adopt-records.ts";
import type { HarnessContext, Judge, Source } from "./harness.ts";
import { SOURCES, sourcesNamed } from "./registry.ts";

type Origins = NonNullable<DeclaredServer["adoptedFrom"]>;

const NO_RULES: Judge = () => ({});

function judgeOf(context: HarnessContext, harness: string): Judge {
  try {
    return SOURCES.find(({ name }) => name === harness)?.judge?.(context) ?? NO_RULES;
  } catch (error) {
    return () => ({ barredBy: `the rules of ${harness} cannot be read: ${messageOf(error)}` });
  }
}

/**
 * Puts adopted servers under the rules that came with them, and under what their harnesses say here and now: a rule in
 * one repository's settings, or one written after the adopt, never passed through it.
 */
export function underHarnessRules(context: HarnessContext, servers: readonly DeclaredServer[]): DeclaredServer[] {
  const judges = new Map<string, Judge>();
  // `autorouter-mcp` did not mark what it adopted. Where it has left a backup, that harness's rules go by name.
  const unmarked = SOURCES.filter((source) => source.judgesUnmarkedServers && servers.length > 0)
    .map(({ name }) => name)
    .filter((name) => oldBackupPaths(context, name).length > 0);
  return servers.flatMap((server) => {
    if (!server.adoptedFrom && unmarked.length === 0) return server;
    const byName = Object.fromEntries(unmarked.map((harness) => [harness, { name: server.name }]));
    const origins: Origins = { ...byName, ...server.adoptedFrom };
    const rulings = Object.entries(origins).map(([harness, { name, policies = [] }]) => {
      const judge = judges.get(harness) ?? judgeOf(context, harness);
      judges.set(harness, judge);
      const now = judge(name, server.parsed, server.isPrivate);
      return { ...now, isMarked: !!server.adoptedFrom?.[harness], policies: [...policies, ...(now.policies ?? [])] };
    });
    const marked = rulings.filter(({ isMarked }) => isMarked);
    if (marked.length > 0 && marked.every(({ isOff }) => isOff)) return [];
    const barredBy = rulings.find((ruling) => ruling.barredBy)?.barredBy;
    return { ...server, barredBy, policies: rulings.flatMap(({ policies }) => policies) };
  });
}

const EVERY_SKILL = "skill:*";

/** A rule for every skill speaks of the harness's own. It must not empty the catalog for the other harnesses. */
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

/** The rules about skills of each harness that is imported, or whose skills the settings bring in another way. */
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
