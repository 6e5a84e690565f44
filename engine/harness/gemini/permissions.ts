import type { JsonObject } from "../../base/formats/json.ts";
import { fewOf } from "../../base/text.ts";
import type { Capability } from "../../capability/types.ts";
import type { HarnessContext, PermissionSetting, Permissions } from "../harness.ts";
import { hookOnCallOnly, hookOnEachCall, SINGLE_CALL_TOOLS } from "../hooks.ts";
import { firesOnRoute, toolHooks } from "./hooks.ts";
import { geminiPolicy, replacesUserPolicies, routerPolicyPath, routersRules } from "./policy.ts";
import {
  byPriority,
  type Call,
  callOf,
  decidingRule,
  isFor,
  OUTSIDE_PLAN,
  type Rule,
  type Situation,
  situationsIn,
} from "./policy-engine.ts";
import { ALLOWED_MARK, editsFiles, policySource, routerPolicy } from "./router-policy.ts";
import { appliedRules } from "./rules.ts";
import { isTrusted, routerName, serverRules } from "./servers.ts";
import { folderTrust, geminiLayers, listIn, mayHaveRemoteControls, userSettingsPath } from "./settings.ts";

/** Whether `policyPaths` is set for every project. */
function namesPolicyPaths(context: HarnessContext): boolean {
  return geminiLayers(context).some(
    (layer) =>
      layer.scope !== "workspace" && !layer.isIgnored && listIn(layer, context.machine, "policyPaths").length > 0,
  );
}

function settings(context: HarnessContext, router: string, tools: readonly string[]): PermissionSetting[] {
  const { machine } = context;
  const file = routerPolicyPath(machine);
  const rules = routerPolicy(context, router, tools);
  const policy = { file, path: ["rule"], value: rules, source: policySource(rules) };
  // With `policyPaths`, Gemini CLI reads only what that names.
  const listing = { file: userSettingsPath(machine), path: ["policyPaths"], item: file };
  return namesPolicyPaths(context) ? [policy, listing] : [policy];
}

/** The rules for the router's tools, once its policy file has been written. */
function routerRulesAfter(context: HarnessContext, router: string): Rule[] {
  const present = appliedRules(context, { name: router, isTrusted: isTrusted(context, router) });
  const isLoaded = namesPolicyPaths(context) || !replacesUserPolicies(context);
  const written = context.files.document(routerPolicyPath(context.machine)).rule;
  const rule = written ?? routerPolicy(context, router, ["call_allowed"]);
  const own = isLoaded ? routersRules(context.machine, rule) : [];
  return byPriority([...present, ...own]);
}

/** What becomes of a call, from the loosest to the strictest. */
const [RUNS, PROMPTS, REFUSED] = [0, 1, 2];

function outcomeOf(rules: readonly Rule[], call: Call, situation: Situation, isTrusted: boolean): number {
  const effect = decidingRule(rules, call, situation)?.effect;
  if (effect === "allow") return RUNS;
  if (effect === "deny" || !situation.isInteractive) return REFUSED;
  return isTrusted ? RUNS : PROMPTS;
}

/** Compares what becomes of each tool, in each situation, before the move and after it. */
function lossesIn(
  context: HarnessContext,
): (name: string, tools: readonly Capability[], carried: JsonObject) => string[] {
  const router = routerName(context);
  const routerRules = routerRulesAfter(context, router);
  const through = (route: string, situation: Situation): number =>
    outcomeOf(routerRules, callOf(router, route), situation, isTrusted(context, router));
  const ruleOn = (route: string, situations: readonly Situation[], isAllow: boolean): Rule | undefined =>
    situations
      .map((it) => decidingRule(routerRules, callOf(router, route), it))
      .find((rule) => rule && (rule.effect === "allow") === isAllow);
  const [working, planning] = [situationsIn(OUTSIDE_PLAN), situationsIn(["plan"])];
  // The plan has its own note for a rule that allows `call_capability` at all times.
  const isOpen = working.every((it) => through("call_capability", it) === RUNS);

  return (name, tools, carried) => {
    // Where Gemini CLI does not trust the folder it starts no server, so nothing changes there.
    if (folderTrust(context) === false) return [];
    const subject = { name, isTrusted: isTrusted(context, name, carried) };
    const rules = byPriority([...appliedRules(context, subject), ...geminiPolicy(context).doubtful]);
    const { allows } = serverRules(context, name, carried);
    const before = (tool: Capability, situation: Situation): number =>
      outcomeOf(rules, callOf(name, tool.name, tool.annotations), situation, subject.isTrusted);
    const change = (tool: Capability, situation: Situation): number => {
      const routes = ["call_capability", ...(allows(tool) ? ["call_allowed"] : [])];
      return Math.min(...routes.map((route) => through(route, situation))) - before(tool, situation);
    };
    const isStricter = (tool: Capability, situations = working): boolean =>
      situations.some((it) => change(tool, it) > 0);
    const about = (isAffected: (tool: Capability) => boolean, text: string): string[] => {
      const names = tools.filter(isAffected).map((tool) => tool.name);
      return names.length > 0 ? [`${fewOf(names)} ${text}`] : [];
    };
    const covering = ruleOn("call_allowed", working, false);
    const cause = covering
      ? `${covering.source} also covers call_allowed`
      : "policyPaths leaves out the router's policy file";
    const opening = ruleOn("call_capability", [...planning, ...working], true)?.source;
    return [
      ...about(
        (tool) => !allows(tool) && isStricter(tool),
        "may need a prompt in some modes or runs, since Gemini CLI does not tell a server all that its rules depend on",
      ),
      ...about((tool) => allows(tool) && isStricter(tool), `will need a prompt, because ${cause}`),
      ...about(
        (tool) => subject.isTrusted && editsFiles(callOf(name, tool.name).name, tool.schemaText),
        "will prompt before it edits a build file, which its trust skipped",
      ),
      ...about((tool) => isStricter(tool, planning), "will be refused, or need a prompt, in plan mode"),
      ...about(
        (tool) => (isOpen ? planning : [...working, ...planning]).some((it) => change(tool, it) < 0),
        `will be easier to run in some modes, because ${opening ?? "a rule"} lets call_capability through`,
      ),
      ...(mayHaveRemoteControls(context)
        ? ["if your Google Cloud project has a list of allowed MCP servers, Gemini CLI will not start the router"]
        : []),
    ];
  };
}

/** The user's deny and ask rules on the arguments of one of the router's tools. */
function argumentRules(context: HarnessContext, router: string, tool: string): Rule[] {
  return geminiPolicy(context).rules.filter(
    (it) => it.condition && it.effect !== "allow" && !it.isRouters && isFor(it, callOf(router, tool)),
  );
}

function checkOnEachCall(context: HarnessContext, router: string): string | undefined {
  const [rule] = SINGLE_CALL_TOOLS.flatMap((tool) => argumentRules(context, router, tool));
  return rule?.source ?? hookOnEachCall(toolHooks(context), (hook, tool) => firesOnRoute(hook, router, tool));
}

function checkOnCallOnly(context: HarnessContext, router: string): string | undefined {
  const on = (tool: string): Rule[] => argumentRules(context, router, tool);
  const [onCall, onAllowed] = [on("call_capability"), on("call_allowed")];
  // The conditions are not compared, so a rule that is repeated for call_allowed is known only by the count.
  const rule = onCall.length > onAllowed.length ? onCall.find((it) => !onAllowed.includes(it)) : undefined;
  return rule?.source ?? hookOnCallOnly(toolHooks(context), (hook, tool) => firesOnRoute(hook, router, tool));
}

export const geminiPermissions: Permissions = {
  entryKeys: ["trust"],
  settings,
  // Gemini CLI runs nothing for being read-only unless a rule says so, and such a rule must see the hint.
  annotate: (hints, isAllowed, { annotations }) => ({
    ...hints,
    ...(typeof annotations?.readOnlyHint === "boolean" && { readOnlyHint: annotations.readOnlyHint }),
    ...(isAllowed && ALLOWED_MARK),
  }),
  checkOnCallOnly,
  checkOnEachCall,
  checksArgumentsOf: ({ server = "", name, schemaText }) => editsFiles(callOf(server, name).name, schemaText),
  losses: lossesIn,
};
