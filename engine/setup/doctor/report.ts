import type { StartHook } from "../../audit/model/history.ts";
import type { Ancestor } from "../../base/ancestors.ts";
import type { Problem } from "../../base/errors.ts";
import { isGuarded } from "../../capability/guards.ts";
import { capabilityId } from "../../capability/id.ts";
import type { CountTokens } from "../../capability/token-counter.ts";
import { readAsset } from "../../catalog/asset.ts";
import { scanAssets } from "../../catalog/asset-scan.ts";
import { missingVariablesProblem } from "../../config/missing-variables.ts";
import type { ShareMode } from "../../config/server-spec.ts";
import { CAN_SHARE, scopeOfSharing } from "../../downstream/sharing/scope.ts";
import { HARNESSES } from "../../harness/registry.ts";
import { definition } from "../../harness/request-cost.ts";
import { stillLoadedProblems } from "../../workspace/folder-servers.ts";
import type { RoutedServer, Uncovered } from "../../workspace/types.ts";
import { findingsIn } from "../apply/execute.ts";
import { planRepair } from "../apply/repair.ts";
import type { Step } from "../plan/plan.ts";
import type { PlanContext } from "../plan/plan-context.ts";
import type { HealthChecker } from "../plan/server-health.ts";
import { type HarnessCost, harnessCost, listedRouter, type RouterSurface, type Uncounted } from "./cost.ts";
import { entryFaults } from "./entry-faults.ts";
import { type IdlePattern, idlePatterns, type Offered } from "./idle-patterns.ts";
import { type InjectedServer, injectedServers } from "./injected-servers.ts";
import { missingPermissions, type OutrightAllow, outrightAllow } from "./permissions.ts";
import { secretFaults } from "./secret-faults.ts";
import { type StaleReference, staleReferences } from "./stale-references.ts";
import { type ConfiguredHook, configuredHooks, withSizes } from "./start-hooks.ts";

export interface ServerHealth {
  readonly name: string;
  readonly state: "ok" | Uncovered["state"];
  readonly tools?: number;
  readonly origin?: string;
  /** The variables that its entry needs, and that are not set. */
  readonly missing?: readonly string[];
  /** These two are for a local server. `bytes` is the resident memory of its processes, just after their start. */
  readonly share?: ShareMode;
  readonly bytes?: number;
  readonly message?: string;
  readonly fix?: string;
}

export interface Report {
  readonly servers: readonly ServerHealth[];
  /** What it would cost to send every tool's definition and every skill's description. */
  readonly exposed: { readonly tools: number; readonly skills: number; readonly tokens: number };
  readonly routerTokens: number;
  readonly harnesses: readonly HarnessCost[];
  readonly hooks: readonly ConfiguredHook[];
  readonly staleReferences: readonly StaleReference[];
  readonly injected: readonly InjectedServer[];
  readonly idlePatterns: readonly IdlePattern[];
  readonly outrightAllows: readonly OutrightAllow[];
  readonly pendingRepair: readonly Step[];
  readonly problems: readonly Problem[];
}

export interface DoctorInput {
  /** Read for the default harness. The contexts of the other harnesses are derived from it. */
  readonly context: PlanContext;
  readonly checker: HealthChecker;
  readonly surface: RouterSurface;
  readonly countTokens: CountTokens;
  readonly ancestors: readonly Ancestor[];
  /** Reads recent transcripts. It is called only if a hook is configured. */
  ranHooks(): Promise<readonly StartHook[]>;
}

function healthOf(server: RoutedServer, checker: HealthChecker): ServerHealth {
  const { name, origin } = server;
  const health = checker.healthOf(server);
  if (health && !health.failure) {
    const share = server.spec.transport === "stdio" && CAN_SHARE ? (scopeOfSharing(server) ?? "off") : undefined;
    const [tools, bytes, message] = [health.tools.length, health.footprint?.bytes, health.listing.warnings[0]];
    return { name, origin, state: "ok", tools, share, bytes, message };
  }
  const {
    state = "failed",
    message = "its list could not be kept",
    fix = `Check its entry in ${origin}.`,
  } = health?.failure ?? {};
  return { name, origin, state, message, fix };
}

function offeredIn({ workspace, here }: PlanContext, checker: HealthChecker): Offered[] {
  const served = [...workspace.servers.values()].flatMap((server) => {
    const health = checker.healthOf(server);
    const items = health && !health.failure ? health.listing.items : [];
    return items.map(
      (item): Offered => [
        { ...item, id: capabilityId(item.kind, server.name, item.name), server: server.name },
        server,
      ],
    );
  });
  const { files, problems } = scanAssets(workspace);
  for (const problem of problems) here.files.report(problem);
  const assets = files.flatMap((file) => here.files.attempt(() => [readAsset(file)], []));
  return [
    ...served,
    ...[...new Map(assets.map((asset) => [asset.id, asset])).values()].map((asset): Offered => [asset]),
  ];
}

function exposedCost(context: PlanContext, offered: readonly Offered[]): Uncounted<Report["exposed"]> {
  const shown = offered
    .filter(([it, server]) => !isGuarded("exclude", it, context.workspace.settings, server))
    .map(([it]) => it);
  const tools = shown
    .filter(({ kind }) => kind === "tool")
    .map((tool) => definition(`${tool.server}__${tool.name}`, tool));
  const skills = shown.filter(({ bodyPath }) => bodyPath).map(({ name, description }) => `- ${name}: ${description}\n`);
  const texts = [...tools, ...skills];
  return { texts, finish: (tokensIn) => ({ tools: tools.length, skills: skills.length, tokens: tokensIn(texts) }) };
}

function routerCost({ workspace }: PlanContext, surface: RouterSurface): Uncounted<number> {
  const { tools, instructions = "" } = listedRouter(surface, workspace, "");
  const texts = [...tools.map((tool) => definition(tool.name, tool)), instructions];
  return { texts, finish: (tokensIn) => tokensIn(texts) };
}

/** Counts for the whole report in one job. Parallel jobs would each load the tokenizer, at 0.6 s and 80 MB a thread. */
async function countAll(
  parts: readonly Uncounted<unknown>[],
  countTokens: CountTokens,
): Promise<(texts: readonly string[]) => number> {
  const distinct = [...new Set(parts.flatMap(({ texts }) => texts))].filter(Boolean);
  const counts = await countTokens(distinct);
  const byText = new Map(distinct.map((text, at) => [text, counts[at]]));
  return (texts) => texts.reduce((sum, text) => sum + (byText.get(text) ?? 0), 0);
}

/** Checks every server and builds the report. It edits nothing. A part that cannot be read is listed as a problem. */
export async function diagnose(input: DoctorInput): Promise<Report> {
  const { context, checker, surface, countTokens, ancestors } = input;
  const { workspace, machine } = context;
  const { files } = context.here;
  const servers = [...workspace.servers.values()];
  const hooks = files.attempt(() => configuredHooks(context.here), []);
  const [ran] = await Promise.all([hooks.length > 0 ? input.ranHooks() : [], checker.check(servers)]);

  const present = HARNESSES.filter(
    (harness) =>
      harness.files(machine).some((path) => files.watch(path)) ||
      (harness.plugins !== undefined && workspace.plugins.length > 0),
  ).map((harness) => ({ ...context, harness }));
  const costs = present.flatMap((its) => files.attempt(() => [harnessCost(its, checker, surface)], []));
  const offered = offeredIn(context, checker);
  const [exposed, router] = [exposedCost(context, offered), routerCost(context, surface)];
  const tokensIn = await countAll([...costs, exposed, router], countTokens);
  const findings = {
    servers: [
      ...servers.map((server) => ({ ...healthOf(server, checker), missing: server.spec.missing })),
      ...workspace.withheld.map(({ server, ...gap }) => ({ name: server, ...gap })),
    ],
    exposed: exposed.finish(tokensIn),
    routerTokens: router.finish(tokensIn),
    harnesses: costs.map((cost) => cost.finish(tokensIn)),
    hooks: withSizes(hooks, ran),
    staleReferences: files.attempt(() => staleReferences(context), []),
    injected: injectedServers(context, ancestors),
    idlePatterns: idlePatterns(workspace, offered),
    outrightAllows: present.flatMap((its) => files.attempt(() => outrightAllow(its, offered), [])),
    pendingRepair: files.attempt(
      () =>
        planRepair(
          context,
          findingsIn(context, (it) => checker.healthOf(it)),
        ).steps,
      [],
    ),
  };
  const faults = present.flatMap((its) =>
    [entryFaults, secretFaults, missingPermissions].flatMap((check) => files.attempt(() => check(its), [])),
  );
  const unset = servers.flatMap(({ name, spec }) => missingVariablesProblem(name, spec) ?? []);
  const stillLoaded = workspace.folderServers.flatMap(stillLoadedProblems);
  const problems = [...files.problems, ...workspace.problems, ...unset, ...stillLoaded, ...faults];
  return { ...findings, problems: [...new Map(problems.map((problem) => [problem.message, problem])).values()] };
}
