import { join } from "node:path";
import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import { policyDir } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import type { ToolRule } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { Capability } from "../../capability/types.ts";
import type { ParsedEntry } from "../../config/declared-server.ts";
import { managedJudge } from "../copilot/managed.ts";
import { managedAllowList } from "../copilot/permissions.ts";
import { copilotHooks, namesServer } from "../copilot/rules.ts";
import { unreadPolicy } from "../device-policy.ts";
import { replacingEntry } from "../editor-entry.ts";
import type { Harness, HarnessContext, Judge, Permissions } from "../harness.ts";
import { type HookGroup, hookOnEachCall, missedBy } from "../hooks.ts";
import { type Layer, ruleLayers } from "../layers.ts";
import { agentFiles, blockingAgent, filesUnder } from "../obstacles.ts";
import { allowByMark, isMarkedReadOnly } from "../read-only-marks.ts";
import { SERVERS_KEY, vscodeServerFiles, vscodeUserDir } from "./files.ts";

const ACCESS = "chat.mcp.access";
const ALLOWED = "chat.mcp.allowedServers";
const DENIED = "chat.mcp.deniedServers";
const ELIGIBLE = "chat.tools.eligibleForAutoApproval";

/** The setting that each policy fixes. */
const POLICIES = {
  ChatMCP: ACCESS,
  ChatAllowedMcpServers: ALLOWED,
  ChatDeniedMcpServers: DENIED,
  ChatToolsEligibleForAutoApproval: ELIGIBLE,
};
const DEVICE_POLICY = {
  domain: "com.microsoft.VSCode",
  registryKey: "Microsoft\\VSCode",
  settings: new RegExp(Object.keys(POLICIES).join("|")),
};

/** The policy file on Linux, as settings. A policy holds a list or an object as JSON text. */
function policyLayers(context: HarnessContext): Layer[] {
  const { machine } = context;
  if (machine.platform !== "linux") return [];
  const dir = policyDir(machine, { linux: "/etc/vscode", darwin: "", win32: "" });
  return ruleLayers(context, { user: [join(dir, "policy.json")] }).map(({ path, document }) => {
    const decoded = (value: unknown): unknown =>
      typeof value === "string" && /^\s*[[{]/.test(value) ? parseJsonc(path, `{"value":${value}}`).value : value;
    const settings = Object.entries(POLICIES).map(([policy, setting]) => [setting, decoded(document[policy])]);
    return { path, document: Object.fromEntries(settings) };
  });
}

/** A file that names none of these settings is not parsed, so a typo in it costs no server. */
function settingsLayers({ machine, project, files }: HarnessContext): Layer[] {
  const ofProject = project.folders.map((folder) => join(folder, ".vscode", "settings.json"));
  return [join(vscodeUserDir(machine), "settings.json"), ...ofProject]
    .filter((path) => /chat\.mcp\.(access|enabled|\w+Servers)|eligibleForAutoApproval/.test(files.text(path) ?? ""))
    .map((path) => ({ path, document: files.document(path) }));
}

/** Case is ignored, and a wildcard in the host cannot reach into the path. */
function matchesUrl(pattern: string, url: string): boolean {
  const split = (text: string): string[] => /^((?:[^/]*\/\/)?[^/]*)(.*)$/s.exec(text.toLowerCase())?.slice(1) ?? [];
  const [[origin = "", path = ""], [itsOrigin = "", itsPath = ""]] = [split(pattern), split(url)];
  return matchesGlob(origin, itsOrigin) && matchesGlob(path, itsPath);
}

function isMatched({ serverName, serverUrl, serverCommand }: JsonObject, name: string, parsed: ParsedEntry): boolean {
  if (serverName !== undefined || parsed.state !== "ready") return serverName === name;
  const { spec } = parsed;
  return spec.transport === "stdio"
    ? JSON.stringify(serverCommand) === JSON.stringify([spec.command, ...spec.args])
    : typeof serverUrl === "string" && matchesUrl(serverUrl, spec.url);
}

/** Why these settings stop a server, if they do. `registry` admits only what the gallery installed, and so not the router. */
function banIn({ path, document }: Layer, name: string, parsed: ParsedEntry): string | undefined {
  const access = document[ACCESS] ?? document["chat.mcp.enabled"] ?? true;
  if (![true, "all", "allowed"].some((open) => open === access))
    return `${ACCESS} in ${path} is ${JSON.stringify(access)}`;
  const isListed = (key: string): boolean => listOf(document[key]).some((it) => isMatched(objectOf(it), name, parsed));
  if (isListed(DENIED)) return `${DENIED} in ${path} lists it`;
  const isLeftOut = Array.isArray(document[ALLOWED]) && parsed.state === "ready" && !isListed(ALLOWED);
  return isLeftOut ? `${ALLOWED} in ${path} leaves it out` : undefined;
}

/** A server's name where VS Code refers to its tools, as in `NAME/TOOL`. */
function referenceName(server: string): string {
  return server.toLowerCase().replace(/\s+/g, "-");
}

/** The tools that must be approved at each call, whatever a person has chosen before. */
function askRules({ document }: Layer, server: string): ToolRule[] {
  const prefix = `${referenceName(server)}/`;
  return Object.entries(objectOf(document[ELIGIBLE])).flatMap(([key, isEligible]) =>
    !isEligible && key.toLowerCase().startsWith(prefix) ? { effect: "ask", glob: key.slice(prefix.length) } : [],
  );
}

/** VS Code has a person review the result of such a tool before the model sees it. */
function isOpenWorld({ annotations }: Capability): boolean {
  return annotations?.openWorldHint === true;
}

function callHooks(context: HarnessContext): HookGroup[] {
  return copilotHooks(context).filter(({ event }) => /^preToolUse$/i.test(event));
}

/** A tool's name starts with `mcp_` and a short form of the name that its server announces. */
function hookNaming(hooks: readonly HookGroup[], server: string, tools: readonly string[]): HookGroup | undefined {
  const namesTool = (word: string): boolean =>
    word.startsWith(`mcp_${server}_`) || tools.some((tool) => word.endsWith(`_${tool}`));
  return hooks.find(({ text }) => text.match(/\bmcp_[^\W_][\w-]*/g)?.some(namesTool));
}

export function vscodeJudge(context: HarnessContext): Judge {
  const [policy, settings, managed] = [policyLayers(context), settingsLayers(context), managedJudge(context)];
  const unread = unreadPolicy(context, DEVICE_POLICY);
  const hasManagedList = !!managedAllowList(context);
  return (name, parsed) => {
    const ofCopilot = managed(name, parsed);
    const ban = policy.map((layer) => banIn(layer, name, parsed)).find(Boolean);
    const asked = [...policy, ...settings].flatMap((layer) => askRules(layer, name));
    const allows = (tool: Capability): boolean => !hasManagedList && isMarkedReadOnly(tool) && !isOpenWorld(tool);
    const isHooked = (tool: Capability): boolean => !!hookNaming(callHooks(context), name, [tool.name]);
    const verdict = (tool: Capability): "deny" | undefined =>
      tool.kind === "tool" && context.files.attempt(() => isHooked(tool), true) ? "deny" : undefined;
    return {
      // The user's own switch is for VS Code alone, and must not take the same server from another harness.
      isOff: settings.some((layer) => banIn(layer, name, parsed)),
      barredBy: ban ?? ofCopilot.barredBy ?? unread,
      isBanned: !!ban || ofCopilot.isBanned,
      policies: [...(ofCopilot.policies ?? []), ...(asked.length > 0 ? [{ rules: asked }] : [])],
      allows: Object.assign(allows, { verdict }),
    };
  };
}

export const vscodeObstacles: Harness["obstacles"] = (context) => {
  const { machine, project, files } = context;
  const prompts = join(vscodeUserDir(machine), "prompts");
  const ofProject = project.folders.flatMap((folder) =>
    ["agents", "chatmodes", "prompts"].map((kind) => join(folder, ".github", kind)),
  );
  const agents = agentFiles(context, [prompts, join(machine.home, ".copilot", "agents"), ...ofProject]);
  const toolSets = filesUnder(context, [prompts], ".toolsets.jsonc").map((path) => {
    const sets = Object.values(files.attempt(() => files.document(path), {}));
    return { title: `tool set in ${path}`, rules: `tools: ${sets.flatMap((set) => stringsOf(objectOf(set).tools))}` };
  });
  const [hooks, layers] = [callHooks(context), vscodeServerFiles(context)];
  return (name, tools) => {
    const hook = hookNaming(hooks, name, tools);
    return (
      (hook && missedBy(hook)) ??
      blockingAgent([...agents, ...toolSets], (rules) => namesServer(rules.toLowerCase(), referenceName(name))) ??
      replacingEntry(layers, SERVERS_KEY, name)
    );
  };
};

export const vscodePermissions: Permissions = {
  ...allowByMark,
  routerHints: {
    ...allowByMark.routerHints,
    call_capability: { openWorldHint: true },
    run_script: { openWorldHint: true },
  },
  // VS Code's reference gives a hook no matcher, so every hook counts.
  checkOnEachCall: (context) => hookOnEachCall(callHooks(context), () => true),

  losses: () => (_name, tools) => {
    const reads = tools.filter((tool) => isMarkedReadOnly(tool) && isOpenWorld(tool)).map(({ name }) => name);
    return reads.length > 0
      ? [`${fewOf(reads)} will ask before a session's first call, so that you still review the result`]
      : [];
  },

  caveat: () => ({
    message:
      "VS Code will ask again about tools that you had approved for good, and will have you review each result of call_capability. We cannot see your approvals, nor your organisation's policy on GitHub.",
    fix: 'Name such tools with "autorouter allow". Read-only tools still run without a prompt.',
  }),
};
