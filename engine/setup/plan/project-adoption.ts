import { locateProject } from "../../base/files/project.ts";
import { execute, type Outcome } from "../apply/run.ts";
import { restoredProject } from "./keep-list.ts";
import { combined, type Findings, NO_PLAN, type Plan } from "./plan.ts";
import type { Request, Scene } from "./plan-context.ts";
import { type ProjectOptions, planProject, projectScope } from "./project.ts";
import { registrationOf } from "./registration.ts";
import { planRegistration } from "./router-entry.ts";
import type { Checkup } from "./server-health.ts";

/** What is hidden from Claude Code must be served by a router there. */
function planMissingRouter(scene: Scene, plan: Plan): Plan {
  if (plan.edits.length === 0 || registrationOf(scene)) return NO_PLAN;
  return planRegistration(scene, { isRenewed: true, variables: [] });
}

export function planProjectWithRouter(scene: Scene, findings: Findings, options: ProjectOptions): Plan {
  const plan = planProject(scene, findings, options);
  return combined([planMissingRouter(scene, plan), plan]);
}

/** The router is registered as `init` would, and not in the project's journal: other projects come to rely on it. */
export async function adoptProject(request: Request, options: ProjectOptions, checkup: Checkup): Promise<Outcome> {
  const project = locateProject(request.dir);
  const router = await execute(
    request,
    `init-${request.target.name}`,
    (scene, found) => planMissingRouter(scene, planProject(scene, found, options)),
    checkup,
  );
  const routed = await execute(
    request,
    projectScope(project),
    (scene, found) => planProject(scene, found, options),
    checkup,
    [restoredProject(project.root)],
  );
  return { ...combined([router, routed]), backup: routed.backup };
}
