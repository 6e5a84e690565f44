import type { Problem } from "../../base/errors.ts";
import { objectOf, valueAt } from "../../base/formats/json.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import { oneLine } from "../../base/text.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { isRouter } from "../../config/router-command.ts";
import {
  acceptedLosses,
  acceptedLossesPath,
  adoptionRecordPath,
  wasPluginAdopted,
} from "../../harness/adopt-records.ts";
import { claudeSettingsPath, readClaudeSettings } from "../../harness/claude/files.ts";
import { claudePlugins, nameInClaude, serverEntries, serversOf } from "../../harness/claude/plugin-servers.ts";
import { folderPlugins, type Plugin, wantedPlugins } from "../../harness/claude/plugins.ts";
import { capabilityRefusal } from "./carried.ts";
import type { FileEdit } from "./change.ts";
import {
  ANY_TOOL,
  disabledRefusal,
  entryRefusal,
  judge,
  KEPT,
  obstaclesAnywhere,
  routedAs,
  type Verdict,
} from "./eligibility.ts";
import { editOf, type Findings, type Plan, type Refusal, skip } from "./plan.ts";
import type { PlanContext } from "./plan-context.ts";
import { type Contents, contentsOf, describeLosses, fileLosses, type Loss } from "./plugin-losses.ts";

interface PluginServer {
  /** Its key in the plugin. */
  readonly key: string;
  readonly declared: DeclaredServer;
}

interface ServerVerdict extends PluginServer {
  readonly verdict: Verdict;
  /** Set if a rule, a hook or a subagent names it in a way that the router cannot apply. */
  readonly isRestricted?: true;
}

/** Its servers that have an entry, and that are not turned off in every project. */
function pluginServers({ here, anywhere }: PlanContext, plugin: Plugin): PluginServer[] {
  const [local, general] = [serversOf(here, plugin), serversOf(anywhere, plugin)];
  return [...serverEntries(here.files, plugin).keys()].flatMap((key, at) => {
    const declared = local[at]?.parsed.state === "off" ? general[at] : local[at];
    return declared && declared.parsed.state !== "off" ? { key, declared } : [];
  });
}

function serverLoss({ key, declared }: PluginServer, { message }: Refusal): Loss {
  return { key: `server ${key}`, sentence: `its server ${declared.name}: ${message.replace(/\.$/, "")}` };
}

function judgeServer(context: PlanContext, findings: Findings, plugin: Plugin, it: PluginServer): ServerVerdict {
  const { declared } = it;
  const { parsed, barredBy } = declared;
  const harnessName = nameInClaude(plugin, it.key);
  const server = parsed.state === "ready" ? routedAs(context.workspace, parsed.spec, it.declared) : undefined;
  const health = server && findings.healthOf(server);
  const tools = !health || health.failure ? [ANY_TOOL] : health.tools.map(({ name }) => name);
  const obstacles = obstaclesAnywhere(context);
  // This is asked first, since any other reason to stay can be overruled and would hide it.
  const restriction = barredBy ?? obstacles.map(({ reason }) => reason(harnessName, parsed, tools)).find(Boolean);
  if (restriction)
    return { ...it, isRestricted: true, verdict: { message: restriction, fix: "To move it, change that first." } };
  const disabled = parsed.state === "ready" ? disabledRefusal(context.workspace, parsed.spec, declared) : undefined;
  if (disabled) return { ...it, isRestricted: true, verdict: disabled };
  const verdict =
    entryRefusal(declared, context) ??
    (server
      ? judge(context, findings, { declared, server, harnessName, obstacles: () => obstacles })
      : { message: "it is not routed in this project, so it cannot be checked" });
  return { ...it, verdict };
}

/** Why a plugin stays whatever the flags say. */
function fixedRefusal(context: PlanContext, plugin: Plugin, imported: readonly string[]): Refusal | undefined {
  if (!imported.includes(claudePlugins.name))
    return { message: "plugins are not imported", fix: 'Add "plugins" to "import".' };
  if (plugin.fault) return { message: `Claude Code does not load it: ${plugin.fault}` };
  if (serversOf(context.anywhere, plugin).some(isRouter)) return { message: "it starts the router" };
  const forcing = readClaudeSettings(context.anywhere).managed.inForce.find(
    ({ document }) => valueAt(document, ["enabledPlugins", plugin.id]) === true,
  );
  return forcing && { message: `${forcing.path} keeps it on` };
}

/** Names the skills and commands whose ids do not follow from their names in Claude Code. */
function renamings({ id }: Plugin, { assets }: Contents): Problem[] {
  const pairs = assets.flatMap(({ capability }) =>
    capability.harnessName === undefined ? [] : `${capability.harnessName} is ${capability.id}`,
  );
  return pairs.length > 0 ? [{ message: oneLine(`${id}: in the router, ${pairs.join(", ")}.`) }] : [];
}

function turningOff({ machine }: PlanContext, settingsPath: string, id: string, accepted: readonly Loss[]): FileEdit[] {
  const keys = [...new Set(accepted.map(({ key }) => key))];
  return [
    editOf(
      adoptionRecordPath(machine),
      "state",
      { kind: "item", path: ["plugins", settingsPath], item: id },
      ...keys.map((item) => ({ kind: "item", path: acceptedLossesPath(settingsPath, id), item }) as const),
    ),
    editOf(settingsPath, "harness", { kind: "member", path: ["enabledPlugins", id], before: true, after: false }),
  ];
}

export interface PluginPlanOptions {
  readonly settingsPath: string;
  /** The sources that the harness's router imports. */
  readonly imported: readonly string[];
  readonly keep: readonly string[];
  /** Plugins to move even if they lose something. */
  readonly move: readonly string[];
}

function staying(id: string, refusal: Refusal): Plan {
  return { steps: [skip({ kind: "plugin", name: id }, refusal)], edits: [] };
}

function planPlugin(context: PlanContext, findings: Findings, plugin: Plugin, options: PluginPlanOptions): Plan {
  const { id } = plugin;
  const isIn = (names: readonly string[]): boolean => names.includes(id) || names.includes(plugin.name);
  const fixed = isIn(options.keep) ? KEPT : fixedRefusal(context, plugin, options.imported);
  if (fixed) return staying(id, fixed);

  const contents = contentsOf(context, plugin);
  const servers = pluginServers(context, plugin).map((it) => judgeServer(context, findings, plugin, it));
  const refused = servers.flatMap((it) => ("message" in it.verdict ? { ...it, refusal: it.verdict } : []));
  const ofFiles = fileLosses(context, plugin, contents);
  const losses = [...ofFiles, ...refused.map((it) => serverLoss(it, it.refusal))];
  const described = describeLosses(losses);
  const restricted = refused.find(({ isRestricted }) => isRestricted);
  if (restricted || (losses.length > 0 && !isIn(options.move))) {
    const anyway = `To move it all the same: autorouter adopt --target claude ${quoteFlag("--move-plugin", id)}`;
    const fix = (restricted ?? (ofFiles.length > 0 ? undefined : refused[0]))?.refusal.fix ?? anyway;
    return staying(id, { message: described.join("; "), fix });
  }
  return {
    steps: [{ action: "route", kind: "plugin", name: id }],
    edits: turningOff(context, options.settingsPath, id, losses),
    notes: [
      ...described.map((text) => ({ message: `${id} moves by request, although ${text}.` })),
      ...renamings(plugin, contents),
      ...servers.flatMap(({ verdict }) => ("notes" in verdict ? verdict.notes : [])),
    ],
  };
}

/** Plans turning off each Claude Code plugin that the router can fully replace. */
export function planPlugins(context: PlanContext, findings: Findings, options: PluginPlanOptions): Plan[] {
  const enabled = objectOf(context.here.files.document(options.settingsPath).enabledPlugins);
  const plugins = new Map(wantedPlugins(context.anywhere).map((plugin) => [plugin.id, plugin]));
  const loose = new Map(folderPlugins(context.anywhere).map(({ id, root }) => [id, root]));
  const ids = Object.keys(enabled).filter((id) => enabled[id] !== false && !id.endsWith("@builtin") && !loose.has(id));
  return [
    ...ids.map((id) => {
      const plugin = plugins.get(id);
      if (!plugin)
        return staying(id, { message: "we found no copy of it that we can read and that is on in every project" });
      if (enabled[id] !== true) return staying(id, { message: "its value in enabledPlugins is not true" });
      return planPlugin(context, findings, plugin, options);
    }),
    ...[...loose].map(([id, root]) =>
      staying(id, { message: `it is in ${root}, and only a marketplace's plugins move` }),
    ),
  ];
}

/** The plugins that an adopt turned off in the user's settings, and that are still off there. */
export function adoptedPlugins({ anywhere, machine }: PlanContext): Plugin[] {
  const settingsPath = claudeSettingsPath(machine);
  const enabled = objectOf(anywhere.files.document(settingsPath).enabledPlugins);
  return wantedPlugins(anywhere).filter(
    ({ id }) => enabled[id] === false && wasPluginAdopted(anywhere, settingsPath, id),
  );
}

/**
 * Why a plugin that an adopt turned off should be on. What the user accepted with `--move-plugin` is left out, so of such a
 * plugin this gives what it has gained since. With `findings`, its servers' capabilities count too. A server that is down
 * does not, since that may pass, nor does one that a rule bars, which is the user's choice.
 */
export function pluginLosses(context: PlanContext, plugin: Plugin, findings?: Pick<Findings, "healthOf">): string[] {
  if (plugin.fault) return [];
  const ofServers = pluginServers(context, plugin).flatMap((it) => {
    const { parsed } = it.declared;
    const server = parsed.state === "ready" ? routedAs(context.workspace, parsed.spec, it.declared) : undefined;
    const health = server && findings?.healthOf(server);
    const refusal =
      entryRefusal({ ...it.declared, barredBy: undefined }, context) ??
      (health && !health.failure ? capabilityRefusal(context.harness, health.listing) : undefined);
    return refusal ? serverLoss(it, refusal) : [];
  });
  const accepted = acceptedLosses(context.anywhere, claudeSettingsPath(context.machine), plugin.id);
  const losses = [...fileLosses(context, plugin, contentsOf(context, plugin)), ...ofServers];
  return describeLosses(losses.filter(({ key }) => !accepted.includes(key)));
}
