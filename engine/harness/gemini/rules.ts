import { join } from "node:path";
import { isToml } from "../../base/formats/document.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { listOf, objectOf, stringOf, stringsOf } from "../../base/formats/json.ts";
import { resolveUserPath } from "../../base/machine.ts";
import type { ToolPolicy, ToolRule } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { Restrictions } from "../../config/declared-server.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";

const EFFECTS = new Map<unknown, ToolRule["effect"]>([
  ["allow", "allow"],
  ["deny", "deny"],
  ["ask_user", "ask"],
]);

/** The TOML files of the policy engine, one list for each tier. Settings can name more files and folders. */
export function readPolicyTiers(
  context: HarnessContext,
  geminiDirs: readonly string[],
  settings: readonly Layer[],
): Layer[][] {
  const { machine, files } = context;
  const named = settings.flatMap(({ document }) =>
    [document.policyPaths, document.adminPolicyPaths].map((paths) =>
      stringsOf(paths).map((path) => resolveUserPath(path, machine, machine.cwd)),
    ),
  );
  return [...geminiDirs.map((dir) => [join(dir, "policies")]), ...named].map((places) => {
    const paths = places.flatMap((place) => [place, ...files.names(place).map((name) => join(place, name))]);
    return ruleLayers(context, { user: paths.filter(isToml) });
  });
}

/** The glob over one server's tools that a qualified name stands for: `mcp_SERVER_TOOL`, or the older `SERVER__TOOL`. */
function toolGlob(qualified: string, server: string): string | undefined {
  if (qualified === "*" || qualified === "mcp_*") return "*";
  const prefix = [`mcp_${server}_`, "mcp_*_", `${server}__`, "*__"].find((start) => qualified.startsWith(start));
  return prefix && qualified.slice(prefix.length);
}

function globsOf(rule: JsonObject, server: string): string[] {
  const names = rule.toolName === undefined ? ["*"] : stringsOf(rule.toolName);
  const mcpName = stringOf(rule.mcpName);
  if (mcpName !== undefined) return matchesGlob(mcpName, server) ? names : [];
  return rule.commandPrefix || rule.commandRegex ? [] : names.flatMap((name) => toolGlob(name, server) ?? []);
}

function tierRestrictions(tier: readonly Layer[], server: string): Restrictions {
  const byPriority = tier
    .flatMap(({ path, document }) => listOf(document.rule).map((rule) => ({ path, rule: objectOf(rule) })))
    .sort((a, b) => Number(a.rule.priority ?? 0) - Number(b.rule.priority ?? 0));
  const rules: ToolRule[] = [];
  for (const { path, rule } of byPriority) {
    const effect = EFFECTS.get(rule.decision) ?? "deny";
    const globs = globsOf(rule, server);
    const isConditional = rule.argsPattern !== undefined || rule.toolAnnotations !== undefined;
    if (globs.length === 0 || (effect === "allow" && (isConditional || rule.modes))) continue;
    if (isConditional) return { barredBy: `a rule in ${path} depends on arguments or annotations` };
    rules.push(...globs.map((glob) => ({ effect, glob })));
  }
  return { policies: [{ rules }] };
}

function settingPolicies({ document }: Layer, server: string): ToolPolicy[] {
  const entry = objectOf(objectOf(document.mcpServers)[server]);
  const each = (effect: ToolRule["effect"], names: readonly string[]): ToolRule[] =>
    names.map((name) => ({ effect, glob: name.replace(/\(.*/s, "") }));
  const { exclude, confirmationRequired } = objectOf(document.tools);
  const unqualified = (...lists: unknown[]): string[] =>
    lists.flatMap(stringsOf).map((name) => toolGlob(name, server) ?? name);
  const filter = [
    ...(entry.includeTools ? [...each("deny", ["*"]), ...each("allow", stringsOf(entry.includeTools))] : []),
    ...each("deny", [...stringsOf(entry.excludeTools), ...unqualified(exclude, document.excludeTools)]),
  ];
  return [{ rules: filter }, { rules: each("ask", unqualified(confirmationRequired)) }];
}

export function geminiRestrictions(
  settings: readonly Layer[],
  tiers: readonly Layer[][],
  server: string,
): Restrictions {
  const ofTiers = tiers.map((tier) => tierRestrictions(tier, server));
  const policies = [
    ...settings.flatMap((layer) => settingPolicies(layer, server)),
    ...ofTiers.flatMap((tier) => tier.policies ?? []),
  ];
  return {
    policies: policies.filter(({ rules }) => rules.length > 0),
    barredBy: ofTiers.find((tier) => tier.barredBy)?.barredBy,
  };
}
