import type { JsonObject } from "../../base/formats/json.ts";
import type { SentServer } from "../../harness/harness.ts";
import { clientTraits, refetchesTools } from "../../harness/registry.ts";
import type { Workspace } from "../../workspace/types.ts";
import { findingsIn } from "../apply/execute.ts";
import { planAdoption } from "../plan/adoption.ts";
import { PRIMER } from "../plan/init.ts";
import { DEFAULT_OPTIONS } from "../plan/options.ts";
import { NO_PLAN, type Plan, type Step } from "../plan/plan.ts";
import type { PlanContext } from "../plan/plan-context.ts";
import { planProject } from "../plan/project.ts";
import { registrationOf } from "../plan/registration.ts";
import type { HealthChecker } from "../plan/server-health.ts";
import { type Gain, isWorthwhile, memoryGain } from "./gain.ts";
import { isHere, loadedBy } from "./loaded.ts";

/** What one harness sends with every request. A session runs in one harness, so these are never summed. */
export interface HarnessCost extends Gain {
  readonly harness: string;
  readonly title: string;
  readonly isRegistered: boolean;
  /** False if the figures rest on the harness's documentation, and not on observed requests. */
  readonly isMeasured: boolean;
  readonly hidesSchemas: boolean;
  /** The servers that the harness still loads itself. */
  readonly servers: readonly string[];
  /** How many skills, commands and agents it still lists with a description. */
  readonly skills: number;
  /** Servers whose tools could not be listed, and are missing from the figures. */
  readonly unmeasured: readonly string[];
  readonly loadedTokens: number;
  readonly routerTokens: number;
  /** Whether an adopt would move anything. */
  readonly canAdopt: boolean;
  /** The commands that we advise. There are none if they would gain nothing. */
  readonly commands: readonly string[];
  /** What `adopt` would skip, and why. */
  readonly skipped: readonly Step[];
}

interface RouterMode {
  readonly exposesAll: boolean;
  readonly canPromote: boolean;
  readonly canAddServers: boolean;
  readonly canRunScripts: boolean;
  readonly canAllow: boolean;
}

/** The router's own tools and instructions. They belong to the MCP layer, which this layer may not import. */
export interface RouterSurface {
  routerTools(serverNames: readonly string[], mode: RouterMode): JsonObject[];
  instructions(mode: RouterMode): string;
}

/** A part of the report that is waiting for token counts. */
export interface Uncounted<Part> {
  readonly texts: readonly string[];
  /** `tokensIn` gives the total for any selection of `texts`. */
  finish(tokensIn: (texts: readonly string[]) => number): Part;
}

/** A client version high enough to have every trait that depends on the version. */
const RECENT_VERSION = "999.0.0";

/** The router's instructions and tools, exactly as it lists them to this client. */
export function listedRouter(
  { routerTools, instructions }: RouterSurface,
  { settings, servers, machine }: Workspace,
  client: string,
): SentServer {
  const exposesAll = settings.expose === "all";
  const traits = clientTraits(client, RECENT_VERSION);
  const isDynamic = refetchesTools(traits, machine.env);
  const mode = {
    exposesAll,
    canPromote: isDynamic && !exposesAll && settings.activation !== "off",
    canAddServers: settings.allowAddServer,
    canRunScripts: settings.scripts && !traits.hasOwnScripts,
    canAllow: true,
  };
  const tools = routerTools([...servers.keys()], mode).map(({ name, description, inputSchema }) => ({
    name: String(name),
    description: String(description),
    schemaText: JSON.stringify(inputSchema),
  }));
  return { name: "autorouter", tools, instructions: instructions(mode) };
}

/** The router as the harness would send it. With `expose: "all"` that includes every tool of every routed server. */
function routerAsSent(context: PlanContext, checker: HealthChecker, surface: RouterSurface): SentServer {
  const { workspace, harness } = context;
  const listed = listedRouter(surface, workspace, harness.client.name);
  const exposesAll = workspace.settings.expose === "all";
  const exposed = [...(exposesAll ? workspace.servers.values() : [])].flatMap((server) => {
    const health = checker.healthOf(server);
    return health && !health.failure
      ? health.tools.map((tool) => ({ ...tool, name: `${server.name}__${tool.name}` }))
      : [];
  });
  return { ...listed, tools: [...listed.tools, ...exposed], entry: harness.entryOptions?.(!exposesAll) };
}

export function harnessCost(
  context: PlanContext,
  checker: HealthChecker,
  surface: RouterSurface,
): Uncounted<HarnessCost> {
  const { harness, here } = context;
  const { name, title } = harness;
  const model = harness.requestCost;
  const findings = findingsIn(context, (server) => checker.healthOf(server));
  const planned = (plan: () => Plan): Plan => here.files.attempt(plan, NO_PLAN);
  const ofUser = planned(() => planAdoption(context, findings, DEFAULT_OPTIONS));
  const hasProject = harness.adoptsProjects && here.project.root !== context.machine.home;
  const ofProject = hasProject ? planned(() => planProject(context, findings, DEFAULT_OPTIONS)) : NO_PLAN;
  const steps = [...ofUser.steps, ...ofProject.steps].filter((step) => isHere(context, step));

  const [now, after] = [loadedBy(context, checker), loadedBy(context, checker, steps)];
  const router = [
    ...model.text({ servers: [routerAsSent(context, checker, surface)], assets: [] }, here),
    harness.primer ? PRIMER : "",
  ];
  const [loaded, left] = [model.text(now, here), model.text(after, here)];
  const isRegistered = registrationOf(context) !== undefined;
  const commands = [
    !isRegistered && `autorouter init --target ${name}`,
    ofUser.edits.length > 0 && `autorouter adopt --target ${name}`,
    ofProject.edits.length > 0 && "autorouter adopt --project",
  ];
  const hidesSchemas = model.hidesSchemas(here);
  return {
    texts: [...loaded, ...left, ...router],
    finish(tokensIn) {
      const savedTokens = tokensIn(loaded) - tokensIn(left) - (isRegistered ? 0 : tokensIn(router));
      const gain = { ...memoryGain(now, after, isRegistered), savedTokens };
      return {
        harness: name,
        title,
        isRegistered,
        isMeasured: model.isMeasured,
        hidesSchemas,
        servers: now.servers.map((server) => server.name),
        skills: now.assets.filter(({ description }) => description).length,
        unmeasured: now.unmeasured,
        loadedTokens: tokensIn(loaded),
        routerTokens: tokensIn(router),
        ...gain,
        canAdopt: steps.some(({ action, kind }) => action !== "skip" && ["server", "skill", "plugin"].includes(kind)),
        commands: isWorthwhile(gain) ? commands.filter((command) => command !== false) : [],
        skipped: steps.filter(({ action }) => action === "skip"),
      };
    },
  };
}
