import { join } from "node:path";
import type { SourceFiles } from "../../base/files/source-files.ts";
import { objectOf, valueAt } from "../../base/formats/json.ts";
import { isGuarded, NO_PATTERNS } from "../../capability/guards.ts";
import { readAsset } from "../../catalog/asset.ts";
import { scanAssets } from "../../catalog/asset-scan.ts";
import { ledgerPath } from "../../harness/adopt-records.ts";
import { claudePlugins, serversOf, unreadServers } from "../../harness/claude/plugin-servers.ts";
import { activePlugins, type Plugin } from "../../harness/claude/plugins.ts";
import { judge, KEPT, obstaclesAnywhere, routedAs, unfit } from "./eligibility.ts";
import { editOf, type Findings, type Plan, type Refusal, skip } from "./plan.ts";
import type { Scene } from "./plan-context.ts";
import { isRouter } from "./registration.ts";

/** What only Claude Code can run, by its key in the manifest and its usual place. */
const OWN_PARTS = [
  ["hooks", "hooks", "hooks/hooks.json"],
  ["language servers", "lspServers", ".lsp.json"],
  ["output styles", "outputStyles", "output-styles"],
  ["monitors", "monitors", "monitors"],
  ["programs for the shell", "bin", "bin"],
  ["settings", "settings", "settings.json"],
] as const;

function ownPart({ root, manifest }: Plugin, files: SourceFiles): string | undefined {
  return OWN_PARTS.find(([, key, path]) => manifest[key] !== undefined || files.watch(join(root, path)))?.[0];
}

function serverRefusal(scene: Scene, findings: Findings, plugin: Plugin): Refusal | undefined {
  const unread = unreadServers(plugin);
  if (unread) return { message: `its servers are not known: ${unread}` };
  const servers = serversOf(scene.here, plugin);
  if (servers.some(isRouter)) return { message: "it starts the router" };

  const refusals = servers.flatMap((declared) => {
    const { name, reading } = declared;
    if (reading.state === "off") return [];
    const server = reading.state === "ready" ? routedAs(scene.workspace, reading.spec) : undefined;
    const mover = server && {
      declared,
      server,
      harnessName: `plugin:${name}`,
      obstacles: () => obstaclesAnywhere(scene),
    };
    const refusal = unfit(declared, scene) ?? (mover ? judge(scene, findings, mover) : { message: "it is not routed" });
    return refusal ? { message: `its server ${name}: ${refusal.message}`, fix: refusal.fix } : [];
  });
  return refusals[0];
}

/** A rule keeps only the model from a skill or a command. A person can still run it, for as long as its plugin is on. */
function deniedAsset({ workspace, here }: Scene, plugin: Plugin): string | undefined {
  const { assetPolicies = [] } = workspace.settings;
  if (assetPolicies.length === 0) return undefined;
  return scanAssets({ ...workspace, skillPaths: [], plugins: [plugin] })
    .files.flatMap((file) => (file.kind === "agent" ? [] : here.files.attempt(() => [readAsset(file)], [])))
    .find((asset) => isGuarded("exclude", asset, { ...NO_PATTERNS, assetPolicies }))?.id;
}

function refusalOf(scene: Scene, findings: Findings, plugin: Plugin, imported: readonly string[]): Refusal | undefined {
  if (!imported.includes(claudePlugins.name))
    return { message: "plugins are not imported", fix: 'Add "plugins" to "import".' };
  const part = ownPart(plugin, scene.here.files);
  if (part) return { message: `it has ${part}, which would stop if it were turned off` };
  const denied = deniedAsset(scene, plugin);
  if (denied) return { message: `a rule denies ${denied} to the model, and you could no longer run it either` };
  return serverRefusal(scene, findings, plugin);
}

export interface PluginWish {
  readonly settingsPath: string;
  /** The sources that the harness's router imports. */
  readonly imported: readonly string[];
  readonly keep: readonly string[];
}

/** Turns off, in Claude Code, each of the user's plugins that the router can stand in for. */
export function planPlugins(scene: Scene, findings: Findings, { settingsPath, imported, keep }: PluginWish): Plan[] {
  const enabled = objectOf(scene.here.files.document(settingsPath).enabledPlugins);
  return activePlugins(scene.anywhere)
    .filter(({ id }) => valueAt(enabled, [id]) === true)
    .map((plugin) => {
      const { id, name } = plugin;
      const subject = { kind: "plugin", name: id } as const;
      const refusal = keep.includes(id) || keep.includes(name) ? KEPT : refusalOf(scene, findings, plugin, imported);
      if (refusal) return { steps: [skip(subject, refusal)], edits: [] };
      return {
        steps: [{ action: "route", ...subject }],
        edits: [
          editOf(ledgerPath(scene.machine), "state", { kind: "item", path: ["plugins", settingsPath], item: id }),
          editOf(settingsPath, "harness", { kind: "member", path: ["enabledPlugins", id], before: true, after: false }),
        ],
      };
    });
}
