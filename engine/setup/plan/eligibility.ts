import { loginCommand } from "../../auth/login-needed.ts";
import type { Problem } from "../../base/errors.ts";
import type { JsonObject } from "../../base/formats/json.ts";
import { groupBy } from "../../base/group.ts";
import { memoize } from "../../base/memoize.ts";
import { briefMessage } from "../../base/notice.ts";
import { hasEffect } from "../../capability/guards.ts";
import { capabilityId } from "../../capability/id.ts";
import { matchesPattern } from "../../capability/pattern.ts";
import type { DeclaredServer, ParsedEntry } from "../../config/declared-server.ts";
import type { ServerSpec } from "../../config/server-spec.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { opensDesktopApp } from "../../workspace/desktop-app.ts";
import { withFolder } from "../../workspace/folder-servers.ts";
import { identityOf, serverIdentity } from "../../workspace/merge.ts";
import type { RoutedServer, Uncovered, Workspace } from "../../workspace/types.ts";
import { capabilityRefusal } from "./carried.ts";
import { namesInUse } from "./names-in-use.ts";
import type { Findings, Refusal } from "./plan.ts";
import { type PlanContext, projectsOf } from "./plan-context.ts";
import { type Prompted, promptChangesIn } from "./prompt-changes.ts";
import { banOn, routerBan } from "./registration.ts";

/** What a harness's files say, in one project, about moving a server. */
interface Obstacles {
  /** The reason why the server cannot move, or undefined if it can. */
  reason(name: string, parsed: ParsedEntry, tools: readonly string[]): string | undefined;
  promptChanges(server: Prompted): Problem[];
}

/** Why a server stays, or else what the user should know about its move. */
export type Verdict = Refusal | { readonly notes: readonly Problem[] };

/** A server that is being considered for a move behind the router. */
export interface MoveCandidate {
  readonly declared: DeclaredServer;
  /** The server as the router would start it. */
  readonly server: RoutedServer;
  /** Set if it may not be started for that. */
  readonly disabled?: Refusal;
  /** Its name in the harness's rules. */
  readonly harnessName: string;
  /** The keys of its entry that grant something. */
  readonly carried?: JsonObject;
  /** One check for each project whose rules could name the server. */
  obstacles(): readonly Obstacles[];
}

/** A placeholder tool name, used to test rules against a server whose tools could not be listed. */
export const ANY_TOOL = "tool";

export const READ_IN_PLACE = "It stays as it is, and the router still reads it in place.";
export const KEPT: Refusal = { message: "kept by request" };
const EXPOSED: Refusal = { message: "alwaysExpose names it" };
const UNCHECKED: Refusal = {
  message: "it changed while the servers were being checked",
  fix: "Run the command again.",
};

/** Whether a verdict says that a server loses something behind the router, as opposed to a choice or a passing fault. */
export function isLoss(verdict: Verdict): verdict is Refusal {
  return (
    "message" in verdict &&
    !verdict.isUnreachable &&
    !verdict.isDisabled &&
    verdict !== EXPOSED &&
    verdict !== UNCHECKED
  );
}

/** Reads the harness's rules in one project, once, and returns a check that can be run on any server. */
export function obstaclesIn(context: PlanContext, harnessContext: HarnessContext): Obstacles {
  const { harness, here, anywhere } = context;
  // Broken project files do not block a move: the harness cannot apply them, and the router withholds the server there.
  const rules = here.files.attempt(() => harness.judge?.(harnessContext), undefined);
  const obstacles = here.files.attempt(() => harness.obstacles?.(harnessContext), undefined);
  // Only a ban in this project matters here. If the router is banned everywhere, `routerFault` stops the command.
  const ban = rules && routerBan(context, harnessContext);
  const routerBanned =
    ban &&
    !routerBan(context, anywhere) &&
    `${harness.title} would not use the router in ${harnessContext.project.dir}: ${ban}`;
  const reason: Obstacles["reason"] = (name, parsed, tools) => {
    const ruling = rules?.(name, parsed, true) ?? {};
    return (
      ruling.barredBy ?? obstacles?.(name, tools) ?? (routerBanned && !banOn(ruling, tools) ? routerBanned : undefined)
    );
  };
  return { reason, promptChanges: promptChangesIn(context, harnessContext, rules) };
}

/** The checks for the current project, and for every other project that the harness has been used in. */
export const obstaclesAnywhere = memoize((context: PlanContext): Obstacles[] =>
  projectsOf(context).map((it) => obstaclesIn(context, it)),
);

const byLaunch = memoize((servers: Workspace["servers"]) => groupBy(servers.values(), ({ spec }) => identityOf(spec)));

/** The routed server with this launch or address. Given its entry, it is the one that has the entry's login. */
export function routedAs(workspace: Workspace, spec: ServerSpec, entry?: DeclaredServer): RoutedServer | undefined {
  return serverAmong(workspace.servers, workspace, spec, entry);
}

export function refusalAsDisabled({ fix }: Uncovered): Refusal {
  return { message: "it is disabled in the router, so it cannot be checked", fix, isDisabled: true };
}

/** Why an entry is left as it is, if `routedAs` would give its server but for `disable`. */
export function disabledRefusal(workspace: Workspace, spec: ServerSpec, entry: DeclaredServer): Refusal | undefined {
  const name = serverAmong(workspace.disabled, workspace, spec, entry)?.name;
  const gap = workspace.withheld.find(({ server }) => server === name);
  return gap && refusalAsDisabled(gap);
}

function serverAmong(
  all: Workspace["servers"],
  workspace: Workspace,
  spec: ServerSpec,
  entry: DeclaredServer | undefined,
): RoutedServer | undefined {
  const servers = byLaunch(all).get(identityOf(spec)) ?? [];
  if (!entry) return servers[0];
  const identity = serverIdentity({ ...withFolder(workspace.project, entry), spec });
  const isJoined = ({ name, otherNames }: RoutedServer): boolean => [name, ...otherNames].includes(entry.name);
  return (
    servers.find((it) => it.identity === identity) ?? (entry.source === "plugins" ? servers.find(isJoined) : undefined)
  );
}

/** Why a server's entry cannot be moved, as far as that is known without starting the server. */
export function entryRefusal({ parsed, barredBy }: DeclaredServer, { here }: PlanContext): Refusal | undefined {
  if (parsed.state === "off") return { message: "it is turned off" };
  if (parsed.state === "unusable") return { message: parsed.reason, fix: "It stays as it is." };
  if (parsed.staysBecause) return { message: parsed.staysBecause, fix: READ_IN_PLACE };
  if (barredBy) return { message: barredBy, fix: "To move it, change that first." };
  return opensDesktopApp(parsed.spec, here.machine, here.files) ? { message: "it opens a desktop app" } : undefined;
}

function isAlwaysExposed({ name, aliases }: RoutedServer, tools: readonly string[], { settings }: Workspace): boolean {
  return [name, ...aliases].some((server) =>
    settings.alwaysExpose.some(
      (pattern) =>
        pattern.toLowerCase() === server.toLowerCase() ||
        [`${server}.`, `${server}/`, `mcp:${server}/`].some((start) => pattern.startsWith(start)) ||
        tools.some((tool) => matchesPattern(pattern, { id: capabilityId("tool", server, tool), name: tool })),
    ),
  );
}

function obstacle({ declared, harnessName, obstacles }: MoveCandidate, tools: readonly string[]): string | undefined {
  for (const inProject of obstacles()) {
    const found = inProject.reason(harnessName, declared.parsed, tools);
    if (found) return found;
  }
  return undefined;
}

/** Whether a server would work just as well behind the router, and so may move. */
export function judge(context: PlanContext, findings: Findings, candidate: MoveCandidate, isForced = false): Verdict {
  const { harness, workspace } = context;
  const { server, declared, harnessName: name, carried = {} } = candidate;
  if (candidate.disabled) return candidate.disabled;
  if (isAlwaysExposed(server, [], workspace)) return EXPOSED;

  const health = findings.healthOf(server);
  if (!health) return UNCHECKED;
  // The harness may hold a token that we lack, and moving the entry would lose a working server.
  if (health.failure && !isForced) {
    const { message, fix = "Mend it, then run the command again." } = health.failure;
    return { message: briefMessage(message), fix, isUnreachable: true };
  }
  if (!health.failure && health.mayNeedLogin && !isForced) {
    const message = "it lists its tools to anyone, but has a sign-in, so its calls may need a login";
    return { message, fix: loginCommand(server.name), isUnreachable: true };
  }
  const tools = health.failure ? [] : health.tools;
  const names = health.failure ? [ANY_TOOL] : tools.map((tool) => tool.name);
  if (isAlwaysExposed(server, names, workspace)) return EXPOSED;
  const found = obstacle(candidate, names);
  if (found) return { message: found, fix: "To move it, change that first." };
  const marked = tools.find(({ needsPerson }) => needsPerson);
  if (marked)
    return { message: `its tool ${marked.name} demands a person's approval, which is left to ${harness.title}` };
  const uncarried = health.failure ? undefined : capabilityRefusal(harness, health.listing);
  if (uncarried) return uncarried;
  const asking = (declared.policies ?? []).filter((policy) => policy.harness !== harness.name);
  const asked = harness.canAsk ? undefined : tools.find((tool) => hasEffect("ask", asking, tool));
  if (asked)
    return { message: `a rule asks before each call of ${asked.name}, and ${harness.title} cannot show our question` };

  const prompted = { name, parsed: declared.parsed, tools, carried, routedUnder: server.policies };
  const changes = [
    ...candidate.obstacles().flatMap(({ promptChanges }) => promptChanges(prompted)),
    ...namesInUse(context, name, server, health.failure ? [] : names),
  ];
  if (context.isAutomatic && changes[0]) return changes[0];
  return { notes: changes.map(({ message, fix }) => ({ message: `${declared.name}: ${message}.`, fix })) };
}
