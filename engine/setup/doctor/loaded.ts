import { basename, dirname } from "node:path";
import { realPathIfPresent } from "../../base/files/project.ts";
import { objectOf, valueAt } from "../../base/formats/json.ts";
import { isGuarded, NO_PATTERNS } from "../../capability/guards.ts";
import { readAsset } from "../../catalog/asset.ts";
import { type AssetFile, scanAssets } from "../../catalog/asset-scan.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { leadsToRouter } from "../../config/router-command.ts";
import { claudeDir, readClaudeRecords } from "../../harness/claude/files.ts";
import { nameInClaude, serversOf } from "../../harness/claude/plugin-servers.ts";
import { enabledPlugins, type Plugin } from "../../harness/claude/plugins.ts";
import type { Sent, SentAsset, SentServer } from "../../harness/harness.ts";
import type { Footprint } from "../../processes/process-table.ts";
import { routedAs } from "../plan/eligibility.ts";
import type { Step } from "../plan/plan.ts";
import type { PlanContext } from "../plan/plan-context.ts";
import { projectSkills } from "../plan/project.ts";
import type { HealthChecker } from "../plan/server-health.ts";
import { overrideIn, skillsIn } from "../plan/skills.ts";

/** What a harness loads by itself in this project. */
export interface Loaded extends Sent {
  /** Servers whose tools we could not list, so that their cost is unknown. */
  readonly unmeasured: readonly string[];
  /** What each of its local servers holds while it is idle. */
  readonly footprints: readonly Footprint[];
}

/** The servers that the harness starts here, by the names that it gives them. */
export function directServers(context: PlanContext, plugins: readonly Plugin[]): DeclaredServer[] {
  const { here, harness } = context;
  const hidden = harness.hiddenServers?.(here) ?? [];
  const ofPlugins = plugins.flatMap((plugin) =>
    serversOf(here, plugin).map((it) => ({ ...it, name: nameInClaude(plugin, it.name.slice(plugin.name.length + 1)) })),
  );
  return [...harness.servers(here), ...ofPlugins].filter(
    (it) => it.parsed.state !== "off" && !leadsToRouter(it) && !(it.fromRepository && hidden.includes(it.name)),
  );
}

function sentServer(
  { here, harness, workspace }: PlanContext,
  checker: HealthChecker,
  declared: DeclaredServer,
): (SentServer & { readonly footprint?: Footprint }) | undefined {
  const { name, file, parsed, policies = [] } = declared;
  const server = parsed.state === "ready" ? routedAs(workspace, parsed.spec, declared) : undefined;
  const health = server && checker.healthOf(server);
  if (!health || health.failure) return undefined;
  return {
    name,
    // A harness does not send a tool that it denies.
    tools: health.tools.filter((tool) => !isGuarded("exclude", tool, NO_PATTERNS, { aliases: [], policies })),
    instructions: health.listing.instructions,
    footprint: health.footprint,
    entry: objectOf(valueAt(here.files.document(file), [harness.key, name])),
  };
}

function claudeAssets(
  context: PlanContext,
  plugins: readonly Plugin[],
  isHidden: (skill: string) => boolean,
): SentAsset[] {
  const { here, machine, workspace } = context;
  const { settings } = readClaudeRecords(here);
  const sent = (file: AssetFile, name: (own: string) => string, isNameOnly = false): SentAsset[] =>
    here.files.attempt(() => {
      const { name: own, description, isForPeopleOnly } = readAsset(file);
      if (isForPeopleOnly) return [];
      return [{ name: name(own), description: isNameOnly ? undefined : description, isAgent: file.kind === "agent" }];
    }, []);
  const skills = new Map(
    [...projectSkills(context), ...skillsIn(here, claudeDir(machine))].map((it) => [it.name, it.path]),
  );
  return [
    ...[...skills].flatMap(([name, path]) => {
      const mode = settings.map(({ document }) => overrideIn(document, name)).findLast(Boolean) ?? "on";
      const isListed = mode === "on" || mode === "name-only";
      return isListed ? sent({ kind: "skill", path, stamp: "" }, () => name, mode !== "on" || isHidden(name)) : [];
    }),
    ...scanAssets({ ...workspace, skillPaths: [], plugins }).files.flatMap((file) =>
      sent(file, (own) => `${file.plugin}:${file.kind === "skill" ? basename(dirname(file.path)) : own}`),
    ),
  ];
}

/** The servers of other projects cost nothing in this one. */
export function isHere({ here }: PlanContext, { project }: Step): boolean {
  return !project || realPathIfPresent(project) === here.project.mainRoot;
}

/** What the harness would load once `steps` have been taken. */
export function loadedBy(context: PlanContext, checker: HealthChecker, steps: readonly Step[] = []): Loaded {
  const isGone = (kind: Step["kind"], name: string): boolean =>
    steps.some((step) => step.action !== "skip" && step.kind === kind && step.name === name && isHere(context, step));
  const hasPlugins = context.harness.plugins !== undefined;
  const plugins = hasPlugins ? enabledPlugins(context.here).filter(({ id }) => !isGone("plugin", id)) : [];
  const servers = directServers(context, plugins)
    .filter(({ name }) => !isGone("server", name))
    .map((declared) => [declared.name, sentServer(context, checker, declared)] as const);
  return {
    servers: servers.flatMap(([, sent]) => sent ?? []),
    unmeasured: servers.flatMap(([name, sent]) => (sent ? [] : name)),
    footprints: servers.flatMap(([, sent]) => sent?.footprint ?? []),
    assets: hasPlugins ? claudeAssets(context, plugins, (name) => isGone("skill", name)) : [],
  };
}
