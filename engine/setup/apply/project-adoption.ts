import { locateProject } from "../../base/files/project.ts";
import { restoredProject } from "../plan/keep-list.ts";
import { combined, type Findings, NO_PLAN, type Plan } from "../plan/plan.ts";
import type { PlanContext, Request } from "../plan/plan-context.ts";
import { type ProjectOptions, planProject, projectScope } from "../plan/project.ts";
import { registrationOf } from "../plan/registration.ts";
import { planRegistration } from "../plan/router-entry.ts";
import type { HealthChecker } from "../plan/server-health.ts";
import { execute, type Outcome } from "./execute.ts";

/** Registers the router if the plan hides anything from Claude Code and no router is there to serve it. */
function planMissingRouter(context: PlanContext, plan: Plan): Plan {
  if (plan.edits.length === 0 || registrationOf(context)) return NO_PLAN;
  return planRegistration(context, { isRenewed: true, variables: [] });
}

export function planProjectWithRouter(context: PlanContext, findings: Findings, options: ProjectOptions): Plan {
  const plan = planProject(context, findings, options);
  return combined([planMissingRouter(context, plan), plan]);
}

/**
 * Adopts a project. The router is registered in a journal of its own, as by `init`, so that restoring this project does
 * not take the router away from other projects.
 */
export async function adoptProject(
  request: Request,
  options: ProjectOptions,
  checker: HealthChecker,
): Promise<Outcome> {
  const project = locateProject(request.dir);
  const router = await execute(
    request,
    `init-${request.harness.name}`,
    (context, found) => planMissingRouter(context, planProject(context, found, options)),
    checker,
  );
  const routed = await execute(
    request,
    projectScope(project),
    (context, found) => planProject(context, found, options),
    checker,
    [restoredProject(project.root)],
  );
  return { ...combined([router, routed]), backup: routed.backup };
}
