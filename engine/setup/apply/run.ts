import { realPathIfPresent } from "../../base/files/project.ts";
import { isGuarded } from "../../capability/guards.ts";
import { readAsset } from "../../catalog/asset.ts";
import { scanAssets } from "../../catalog/asset-scan.ts";
import type { RoutedServer, Workspace } from "../../workspace/types.ts";
import { type Hold, updateLedger } from "../plan/keep-list.ts";
import type { Findings, Health, Plan } from "../plan/plan.ts";
import { type Request, readScene, type Scene } from "../plan/plan-context.ts";
import type { Checkup } from "../plan/server-health.ts";
import { exclusively } from "./journal.ts";
import { commit, rehearse } from "./transaction.ts";

const MAX_ROUNDS = 3;

/** Reads files, and changes and launches nothing, so a dry run prints the plan that a real run applies. */
export type Planner = (scene: Scene, findings: Findings) => Plan;

/** The real paths of the skills in the catalog: the first of each id, unless it is excluded. */
function offeredSkills(workspace: Workspace, { here }: Scene): Set<string | undefined> {
  const byId = new Map<string, string>();
  for (const file of scanAssets(workspace).files.filter(({ kind }) => kind === "skill")) {
    const skill = here.files.attempt(() => readAsset(file), undefined);
    if (skill && !byId.has(skill.id) && !isGuarded("exclude", skill, workspace.settings)) byId.set(skill.id, file.path);
  }
  return new Set([...byId.values()].map(realPathIfPresent));
}

export function findingsIn(scene: Scene, healthOf: Findings["healthOf"]): Findings {
  let skills: Set<string | undefined> | undefined;
  const offers = (path: string): boolean => {
    skills ??= offeredSkills(scene.workspace, scene);
    return skills.has(realPathIfPresent(path));
  };
  return { healthOf, offers };
}

function planNow(request: Request, planner: Planner, healthOf: Findings["healthOf"]): Plan {
  const scene = readScene(request);
  return planner(scene, findingsIn(scene, healthOf));
}

/** Plans once to learn which servers matter, checks those, and plans again with the answers. */
export async function prepare(request: Request, planner: Planner, checkup?: Checkup): Promise<Plan> {
  const unchecked: RoutedServer[] = [];
  const healthOf = (server: RoutedServer): Health | undefined => {
    const health = checkup?.healthOf(server);
    if (!health) unchecked.push(server);
    return health;
  };
  let plan = planNow(request, planner, healthOf);
  // What moves can make another server worth checking, as with a project's own one under a global one's name.
  for (let rounds = 0; unchecked.length > 0 && rounds < MAX_ROUNDS; rounds++) {
    await checkup?.check(unchecked.splice(0));
    plan = planNow(request, planner, healthOf);
  }
  return { ...plan, edits: rehearse(plan.edits) };
}

export interface Outcome extends Plan {
  /** The journal, which holds the original text of each file. */
  readonly backup?: string;
}

/** Plans afresh under the lock, so that of two runs at once the second finds the work done, and applies that plan. */
export function execute(
  request: Request,
  scope: string,
  planner: Planner,
  checkup?: Checkup,
  released: readonly Hold[] = [],
): Promise<Outcome> {
  return exclusively(request.machine, async () => {
    const plan = planNow(request, planner, (server) => checkup?.healthOf(server));
    const edits = rehearse(plan.edits);
    await updateLedger(request.machine, plan.holds ?? [], released);
    return { ...plan, edits, backup: await commit(request.machine, scope, edits) };
  });
}
