import { locateProject } from "../../base/files/project.ts";
import { execute, type Outcome } from "../apply/execute.ts";
import { restoredProject } from "./keep-list.ts";
import { combined, type Findings, NO_PLAN, type Plan } from "./plan.ts";
import type { PlanContext, Request } from "./plan-context.ts";
import { type ProjectOptions, planProject, projectScope } from "./project.ts";
import { registrationOf } from "./registration.ts";
import { planRegistration } from "./router-entry.ts";
import type { HealthChecker } from "./server-health.ts";

/** What is hidden from Claude Code must be served by a router there. */
function planMissingRouter(context: PlanContext, plan: Plan): Plan {
  if (plan.edits.length === 0 || registrationOf(context)) return NO_PLAN;
  return planRegistration(context, { isRenewed: true, variables: [] });
}

export function planProjectWithRouter(context: PlanContext, findings: Findings, options: ProjectOptions): Plan {
  const plan = planProject(context, findings, options);
  return combined([planMissingRouter(context, plan), plan]);
}

/** The router is registered as `init` would, and not in the project's journal: other projects come to rely on it. */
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
