import { listOf, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { fewOf } from "../../base/text.ts";
import { harnessSpelling, hasEffect, runsUnprompted, toolNamed } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { Capability } from "../../capability/types.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import type { HarnessContext, PermissionSetting, Permissions } from "../harness.ts";
import {
  firesOn,
  type HookGroup,
  hookOnCallOnly,
  hookOnEachCall,
  isRouterHook,
  ROUTER_HOOK_TOOL,
  SINGLE_CALL_TOOLS,
} from "../hooks.ts";
import type { Layer } from "../layers.ts";
import { claudeSettingsPath, claudeStatePath, readClaudeRecords, readClaudeSettings } from "./files.ts";
import { claudeHooks, guardHooks } from "./hooks.ts";
import { lockIn } from "./managed-settings.ts";
import { claudeToolName, restrictionGlob } from "./names.ts";
import { fileOnEachCall, skillGrants } from "./obstacles.ts";
import { restrictionsIn } from "./rules.ts";
import { pluginsOnlyIn } from "./server-lists.ts";
import { claudeJudge } from "./servers.ts";
import { isAccepted } from "./settings-schema.ts";
import { isAtLeast } from "./version.ts";

// What init writes into Claude Code's settings: allow rules for the router's unprompted tools, and a hook through which
// Claude Code asks the running router about a call. engine/mcp/permission-hook.ts answers it.

/** An older Claude Code ignores the whole of a settings file that has such a hook, deny rules included. */
export const FIRST_VERSION_WITH_HOOK = "2.1.118";

/** The fields of a hook's event that the router is given. Claude Code fills in each `${PATH}`. */
const EVENT_FIELDS = {
  event: "hook_event_name",
  mode: "permission_mode",
  tool: "tool_name",
  use: "tool_use_id",
  id: "tool_input.id",
  auto: "tool_input.auto",
};

function hookSettings(file: string, router: string): PermissionSetting[] {
  const fields = Object.entries(EVENT_FIELDS).map(([name, path]) => [name, `\${${path}}`]);
  const input = { router, ...Object.fromEntries(fields) };
  const hooks = [{ type: "mcp_tool", server: router, tool: ROUTER_HOOK_TOOL, input }];
  const prefix = `^${claudeToolName(router, "")}`;
  return [
    // Every real tool has two underscores in its name, and none of the router's own does.
    { file, path: ["hooks", "PreToolUse"], item: { matcher: `${prefix}(call_capability$|.*__)`, hooks } },
    { file, path: ["hooks", "PermissionRequest"], item: { matcher: prefix, hooks } },
  ];
}

function isTooOld({ machine, files }: HarnessContext): boolean {
  const version = stringOf(files.document(claudeStatePath(machine)).lastReleaseNotesSeen);
  return version !== undefined && !isAtLeast(version, FIRST_VERSION_WITH_HOOK);
}

/** Names the user's settings file, which gets our rules and our hook, if Claude Code would not load it. */
function ignoredSettings(context: HarnessContext): string | undefined {
  const path = claudeSettingsPath(context.machine);
  const isEmpty = !context.files.text(path)?.trim();
  const isLoaded = isEmpty || isAccepted(context, { path, document: context.files.document(path) });
  return isLoaded ? undefined : `${path}, which has a comment or an invalid value`;
}

/** What keeps Claude Code from running the hooks in the user's settings, if anything does. */
function hookSwitch(context: HarnessContext): string | undefined {
  const { unmanaged, managed } = readClaudeSettings(context);
  const disabling = [...unmanaged, ...managed.inForce].findLast(
    ({ document }) => document.disableAllHooks !== undefined,
  );
  if (disabling?.document.disableAllHooks === true) return `disableAllHooks in ${disabling.path}`;
  return (
    lockIn(managed.inForce, "allowManagedHooksOnly") ??
    pluginsOnlyIn([managed.inForce], "hooks") ??
    ignoredSettings(context)
  );
}

export function hasRouterHook({ document }: Layer): boolean {
  const groups = listOf(valueAt(document, ["hooks", "PreToolUse"])).map(objectOf);
  return groups.some((group) => listOf(group.hooks).map(objectOf).some(isRouterHook));
}

/** A hook of the user's that sees a call of this tool at one of `events`, and so may have an answer of its own. */
export function otherHook(context: HarnessContext, events: readonly string[], toolName: string): HookGroup | undefined {
  return claudeHooks(context).find(({ event, matcher }) => events.includes(event) && firesOn(matcher, toolName));
}

/** Whether a rule or a hook may be why Claude Code prompts for a tool of the router, whatever its mode. */
export function mayDemandPrompt(context: HarnessContext, router: string, tool: string): boolean {
  const { barredBy, policies = [] } = claudeJudge(context)(router, { state: "off" }, true);
  const hook = otherHook(context, ["PreToolUse", "PermissionRequest"], claudeToolName(router, tool));
  return !!barredBy || !!hook || hasEffect("ask", policies, toolNamed(tool));
}

/** Why `call_allowed` would need a prompt even with the rule that init writes, if it would. */
function ruleObstacle(context: HarnessContext): string | undefined {
  const router = claudeJudge(context)(ROUTER_NAME, { state: "off" }, true);
  const [tool, name] = [toolNamed("call_allowed"), claudeToolName(ROUTER_NAME, "call_allowed")];
  if (runsUnprompted(router, tool) || runsUnprompted(router, toolNamed("call_capability"))) return undefined;
  if (!runsUnprompted({ ...router, allows: () => true }, tool)) return `a rule asks for or denies ${name}`;
  const ignored = ignoredSettings(context);
  if (ignored) return `Claude Code ignores ${ignored}`;
  const lock = lockIn(readClaudeSettings(context).managed.inForce, "allowManagedPermissionRulesOnly");
  return lock && `only an administrator's rules count (${lock}), and none allows ${name}`;
}

/** By its title, each deny or ask rule that Claude Code skips and the router applies, with the tools that it covers. */
function underSkippedRules(
  context: HarnessContext,
  server: string,
  tools: readonly Capability[],
): Map<string, Capability[]> {
  const { lastingRules, ownSettings } = readClaudeSettings(context);
  const isDiscarded = (layer: Layer): boolean => ownSettings.includes(layer) && !isAccepted(context, layer);
  const skipped = lastingRules.flatMap((layer) =>
    restrictionsIn([layer]).filter(({ tool }) => isDiscarded(layer) || tool !== harnessSpelling(tool)),
  );
  const isCovered = (rule: string, { name }: Capability): boolean =>
    matchesGlob(harnessSpelling(restrictionGlob(rule, server)), claudeToolName(server, name));
  return new Map(skipped.map(({ title, tool }) => [title, tools.filter((it) => isCovered(tool, it))]));
}

function losses(context: HarnessContext): ReturnType<NonNullable<Permissions["losses"]>> {
  const judge = claudeJudge(context);
  const granting = skillGrants(context);
  const noRule = ruleObstacle(context);
  const noHook = isTooOld(context) ? `a Claude Code older than ${FIRST_VERSION_WITH_HOOK}` : hookSwitch(context);
  const answering = otherHook(context, ["PermissionRequest"], claudeToolName(ROUTER_NAME, "call_capability"));
  const isPlanPrompted = mayDemandPrompt(context, ROUTER_NAME, "call_allowed");

  return (name, tools, _, all) => {
    const ruling = judge(name, { state: "off" }, true);
    const allowed = tools.filter((tool) => runsUnprompted(ruling, tool));
    const readOnly = allowed.filter(({ annotations }) => annotations?.readOnlyHint === true);
    const asked = tools.filter((tool) => hasEffect("ask", ruling.policies ?? [], tool));
    const prompted = tools.filter((tool) => !allowed.includes(tool) && !asked.includes(tool));
    const about = (some: readonly Capability[], loss: string | false | undefined): string[] =>
      some.length > 0 && loss ? [`${fewOf(some.map((tool) => tool.name))} ${loss}`] : [];
    const withoutHook = noHook && `because of ${noHook}`;
    const twice =
      withoutHook ?? (answering && `since the PermissionRequest hook in ${answering.path} may answer the first`);
    return [
      ...about(allowed, noRule && `will need a prompt, since ${noRule}`),
      ...about(allowed, !noRule && withoutHook && `will need a prompt as a real tool and in plan mode, ${withoutHook}`),
      ...about(
        readOnly,
        !noRule && !noHook && isPlanPrompted && "will need a prompt in plan mode, since a hook of yours sees the call",
      ),
      ...about(asked, twice && `will ask twice, in Claude Code's prompt and then in the router's, ${twice}`),
      ...about(
        prompted,
        withoutHook && `will all be allowed by one "don't ask again" for call_capability, ${withoutHook}`,
      ),
      ...[...underSkippedRules(context, name, all)].flatMap(([title, covered]) =>
        about(covered, `will come under the rule ${title}, which Claude Code skips`),
      ),
      ...granting(name).map((path) => `the allowed-tools of ${path} will no longer spare its tools a prompt`),
    ];
  };
}

/** The deny and ask rules on the arguments of one of the router's tools. */
function argumentRules(context: HarnessContext, router: string, name: string): ReturnType<typeof restrictionsIn> {
  const { lastingRules, sessionRules } = readClaudeRecords(context);
  return restrictionsIn([...lastingRules, ...sessionRules]).filter(
    ({ tool, condition }) => condition && matchesGlob(restrictionGlob(tool, router), claudeToolName(router, name)),
  );
}

/** A PermissionRequest hook never saw the calls that need no prompt. */
function callHooks(context: HarnessContext): HookGroup[] {
  return guardHooks(context).filter(({ event }) => event !== "PermissionRequest");
}

function checkOnCallOnly(context: HarnessContext, router: string): string | undefined {
  const onAllowed = argumentRules(context, router, "call_allowed").map(({ condition }) => condition);
  const rule = argumentRules(context, router, "call_capability").find(
    ({ condition }) => !onAllowed.includes(condition),
  );
  return rule
    ? `the rule ${rule.title}`
    : hookOnCallOnly(callHooks(context), ({ matcher }, tool) => firesOn(matcher, claudeToolName(router, tool)));
}

function checkOnEachCall(context: HarnessContext, router: string): string | undefined {
  const [rule] = SINGLE_CALL_TOOLS.flatMap((tool) => argumentRules(context, router, tool));
  if (rule) return `the rule ${rule.title}`;
  return (
    hookOnEachCall(callHooks(context), ({ matcher }, tool) => firesOn(matcher, claudeToolName(router, tool))) ??
    fileOnEachCall(context, router)
  );
}

export const claudePermissions: Permissions = {
  settings(context, router, tools) {
    const file = claudeSettingsPath(context.machine);
    const rules = tools.map((tool) => ({ file, path: ["permissions", "allow"], item: claudeToolName(router, tool) }));
    return isTooOld(context) ? rules : [...rules, ...hookSettings(file, router)];
  },
  consultsRouter(context) {
    const { ownSettings, commandLine } = readClaudeSettings(context);
    return ownSettings.some(hasRouterHook) && commandLine.sources?.includes("user") !== false && !hookSwitch(context);
  },
  checkOnCallOnly,
  checkOnEachCall,
  losses,
};
