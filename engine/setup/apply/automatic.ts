import { digest } from "../../base/digest.ts";
import { hasCode, messageOf, type Problem } from "../../base/errors.ts";
import { locateProject, realPathIfPresent } from "../../base/files/project.ts";
import { valueAt } from "../../base/formats/json.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import { quoteFlag } from "../../base/shell-quoting.ts";
import { counted, fewOf } from "../../base/text.ts";
import { type Claim, Claims } from "../../catalog/claims.ts";
import { type Failure, ListingStore } from "../../catalog/listing-store.ts";
import { untilListed } from "../../catalog/listing-turn.ts";
import { userConfigPath } from "../../config/user-path.ts";
import type { HarnessContext, Launch } from "../../harness/harness.ts";
import { DEFAULT_HARNESS, HARNESSES } from "../../harness/registry.ts";
import type { RoutedServer, Workspace } from "../../workspace/types.ts";
import { caveats, needsRenewal, registrationFor } from "../plan/adoption.ts";
import { KEPT } from "../plan/eligibility.ts";
import { isKept, type KeepEntry, keepEntry, readKeepList, restoredProject, updateKeepList } from "../plan/keep-list.ts";
import { DEFAULT_OPTIONS } from "../plan/options.ts";
import { differences, isSameLaunch, specIn } from "../plan/our-entry.ts";
import { combined, NO_PLAN, type Step } from "../plan/plan.ts";
import { type PlanContext, type Request, readPlanContext } from "../plan/plan-context.ts";
import { planProject, projectScope, projectServers, projectSkills } from "../plan/project.ts";
import { registrationOf, routerFault, routerSettings } from "../plan/registration.ts";
import { HealthChecker, type HealthCheckOptions, signInCheck } from "../plan/server-health.ts";
import { choiceBetween, planServers } from "../plan/servers.ts";
import { projectKeyFor, type UserEntry, userEntries } from "../plan/user-entries.ts";
import { execute, type Planner, prepare } from "./execute.ts";
import { confirmWithHarness } from "./harness-check.ts";

/** How long to wait after a server fails before starting it again to see whether it can be adopted. */
const RETRY_AFTER_MS = 10 * 60_000;

/** Whether the harness has a working router, and that router's own settings turn on this kind of adoption. */
function allowsAutoAdopt(
  context: PlanContext,
  setting: "autoAdopt" | "autoAdoptProject",
  harnessContext: HarnessContext,
): boolean {
  return !!registrationOf(context) && !routerFault(context, harnessContext) && routerSettings(context)[setting];
}

/** The entry of our config that an adopt of this harness made under the same name, if there is one. */
function adoptedEntry({ here, harness, machine }: PlanContext, { declared: { name }, project }: UserEntry): unknown {
  const config = here.files.document(userConfigPath(machine));
  const within = project === undefined ? [] : ["projects", projectKeyFor(machine, config, project)];
  const ours = valueAt(config, [...within, "servers", name]);
  return valueAt(ours, ["adoptedFrom", harness.name]) === undefined ? undefined : ours;
}

/**
 * Whether automatic adoption must skip an entry: it is on the keep list, the user put it back after an adopt, or it
 * belongs to another project.
 */
function isLeftAlone(context: PlanContext, entry: UserEntry): boolean {
  const { here, harness } = context;
  const {
    declared: { name },
    project,
  } = entry;
  return (
    isKept(readKeepList(here), keepEntry(harness.name, "servers", name)) ||
    adoptedEntry(context, entry) !== undefined ||
    (project !== undefined && realPathIfPresent(project) !== here.project.mainRoot)
  );
}

const planNewServers: Planner = (context, findings) => {
  if (!allowsAutoAdopt(context, "autoAdopt", context.anywhere)) return NO_PLAN;
  // Nobody would see these warnings.
  if (caveats(context).length > 0) return NO_PLAN;
  const stays = (entry: UserEntry): typeof KEPT | undefined => (isLeftAlone(context, entry) ? KEPT : undefined);
  const servers = planServers(context, findings, { isForced: false, stays });
  // Replacing `autorouter-mcp` in the harness's entry is left to a command that the user runs.
  if (needsRenewal(context, servers)) return NO_PLAN;
  return combined([registrationFor(context, servers), ...servers]);
};

const planThisProject: Planner = (context, findings) => {
  const isRestored = isKept(readKeepList(context.here), restoredProject(context.here.project.root));
  if (isRestored || !allowsAutoAdopt(context, "autoAdoptProject", context.here)) return NO_PLAN;
  return caveats(context).length > 0 ? NO_PLAN : planProject(context, findings, DEFAULT_OPTIONS);
};

function keptAfterRejection({ harness, dir }: Request, scope: string, steps: readonly Step[]): KeepEntry[] {
  if (scope !== harness.name) return [restoredProject(locateProject(dir).root)];
  return steps.flatMap(({ action, name }) => (action === "move" ? [keepEntry(scope, "servers", name)] : []));
}

/** A notice for each adopted server that is back in its harness with another launch, as when its token was renewed there. */
function divergedEntries(context: PlanContext): Problem[] {
  const { harness, here } = context;
  return userEntries(context).flatMap((entry) => {
    const { name, parsed } = entry.declared;
    const adopted = adoptedEntry(context, entry);
    const ours = adopted === undefined ? undefined : specIn(entry.harnessContext, adopted);
    if (!ours || parsed.state !== "ready" || isSameLaunch(ours, parsed.spec)) return [];
    if (isKept(readKeepList(here), keepEntry(harness.name, "servers", name))) return [];
    const where = fewOf(differences(ours, parsed.spec));
    return {
      message: `${name} in ${harness.title} differs in ${where} from the adopted one, which mcp:${name}/… still uses.`,
      fix: choiceBetween(harness, name),
    };
  });
}

function summary(steps: readonly Step[]): string {
  const done = steps.filter(({ action }) => action !== "skip");
  const skills = done.filter(({ kind }) => kind === "skill").length;
  const servers = done.filter(({ kind }) => kind === "server").map(({ name }) => name);
  return [...servers, ...(skills > 0 ? [counted(skills, "skill")] : [])].join(", ");
}

export interface AutoAdopterOptions {
  readonly machine: Machine;
  readonly launch: Launch;
  readonly refresh: HealthCheckOptions["refresh"];
}

/** Adopts new servers and skills in the background, with the same planners and journals as the `adopt` command. */
export class AutoAdopter {
  readonly #mayNeedLogin: ReturnType<typeof signInCheck>;
  readonly #options: AutoAdopterOptions;
  readonly #reported = new Set<string>();
  #last: PlanContext | undefined;
  #hasUnreachable = false;
  #isPutOff = false;

  constructor(options: AutoAdopterOptions) {
    this.#options = options;
    this.#mayNeedLogin = signInCheck(options.machine);
  }

  /** Adopts what is new, and returns notices for the user. With `retries`, unreachable servers are tried again. */
  async run(workspace: Workspace, retries: boolean): Promise<Problem[]> {
    const { project, settings } = workspace;
    const last = this.#last;
    const isSame = last?.dir === project.dir && last.here.files.isCurrent() && last.workspace.isCurrent();
    if (isSame && !this.#isPutOff && !(retries && this.#hasUnreachable)) return [];
    const { machine, launch } = this.#options;
    const base = readPlanContext(
      { machine, launch, dir: project.dir, harness: DEFAULT_HARNESS, isAutomatic: true },
      workspace,
    );
    [this.#last, this.#hasUnreachable, this.#isPutOff] = [base, false, false];

    const notices: Problem[] = [];
    for (const harness of HARNESSES.filter(({ name }) => settings.import.includes(name))) {
      const context = { ...base, harness };
      const hasNew = (): boolean =>
        settings.autoAdopt && !!registrationOf(context) && userEntries(context).some((it) => !isLeftAlone(context, it));
      const undo = `autorouter restore --target ${harness.name}`;
      const diverged = context.here.files.attempt(() => (registrationOf(context) ? divergedEntries(context) : []), []);
      notices.push(
        ...diverged.filter(({ message }) => !this.#reported.has(message) && this.#reported.add(message)),
        ...(await this.#attempt(context, harness.name, hasNew, planNewServers, `from ${harness.title}`, undo)),
      );
    }
    const hasOwn = (): boolean =>
      settings.autoAdoptProject &&
      project.isRepository &&
      !!registrationOf(base) &&
      projectServers(base).length + projectSkills(base).length > 0;
    const undo = `autorouter restore ${quoteFlag("--project", project.root)}`;
    return [
      ...notices,
      ...(await this.#attempt(base, projectScope(project), hasOwn, planThisProject, "of this repository", undo)),
    ];
  }

  async #attempt(
    request: Request,
    scope: string,
    isDue: () => boolean,
    planner: Planner,
    whose: string,
    undo: string,
  ): Promise<Problem[]> {
    let claim: Claim | undefined;
    try {
      if (!isDue()) return [];
      // Otherwise all the sessions that start together would each start the servers to check them.
      const taken = new Claims(cacheDir(request.machine)).take(`adopt-${digest(scope)}`);
      if (taken === "held") {
        // The next run must look again, since the other session may leave something.
        this.#isPutOff = true;
        return [];
      }
      if (taken !== "unwritable") claim = taken;
      // Plan from cached lists first. Otherwise a server that can never move would be started on every run.
      const listed = new Set<string>();
      const checker = this.#healthChecker(listed, false);
      for (const its of [this.#healthChecker(listed, true), checker]) {
        const plan = await prepare(request, planner, its);
        this.#hasUnreachable ||= plan.steps.some(({ isUnreachable }) => isUnreachable);
        if (plan.edits.length === 0) return [];
      }
      const outcome = await execute(request, scope, planner, checker);
      const { steps, backup } = outcome;
      await confirmWithHarness(request, [outcome]).catch(async (error: unknown) => {
        // Otherwise every session would make the same change and undo it again.
        if (hasCode(error, "rejected"))
          await updateKeepList(request.machine, keptAfterRejection(request, scope, steps));
        throw error;
      });
      return backup
        ? [{ message: `Adopted ${summary(steps)} ${whose}; they are found by search.`, fix: `To undo: ${undo}` }]
        : [];
    } catch (error) {
      const message = `Could not adopt the servers and skills ${whose}: ${messageOf(error)}`;
      // Report each failure once, and skip a broken harness file, which the search already reports.
      if (this.#reported.has(message) || this.#last?.workspace.problems.some((it) => message.endsWith(it.message)))
        return [];
      this.#reported.add(message);
      return [{ message }];
    } finally {
      claim?.release();
    }
  }

  /**
   * A checker that does not start servers that failed recently, are in `listed`, or (with `trustsCache`) have a cached
   * list. It adds each server that it lists to `listed`.
   */
  #healthChecker(listed: Set<string>, trustsCache: boolean): HealthChecker {
    const folder = cacheDir(this.#options.machine);
    const store = new ListingStore(folder);
    const refresh = async (server: RoutedServer): Promise<Failure | undefined> => {
      await untilListed(folder, server);
      const failure = store.failureOf(server.key);
      if (failure && failure.state !== "indexing" && this.#options.machine.clock.now() - failure.atMs < RETRY_AFTER_MS)
        return failure;
      if (listed.has(server.key) || (trustsCache && store.survey().has(server.key))) return undefined;
      const fresh = await this.#options.refresh(server);
      if (!fresh) listed.add(server.key);
      return fresh;
    };
    return new HealthChecker({ refresh, mayNeedLogin: this.#mayNeedLogin, cacheDir: folder });
  }
}
