import { messageOf } from "../../engine/base/errors.ts";
import { planRepair } from "../../engine/setup/apply/repair.ts";
import { execute, prepare } from "../../engine/setup/apply/run.ts";
import { DEFAULT_OPTIONS } from "../../engine/setup/plan/options.ts";
import { combined, NO_PLAN, type Plan } from "../../engine/setup/plan/plan.ts";
import { type Request, readScene } from "../../engine/setup/plan/plan-context.ts";
import { adoptProject, planProjectWithRouter } from "../../engine/setup/plan/project-adoption.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { withCheckup } from "../setup/checkup.ts";
import { report } from "../setup/plan-report.ts";
import { requestFor } from "../setup/request.ts";

/** A repository that cannot be routed has its servers back all the same. */
async function route(request: Request): Promise<Plan> {
  try {
    return await withCheckup(request, false, async (checkup) => {
      await prepare(request, (scene, findings) => planProjectWithRouter(scene, findings, DEFAULT_OPTIONS), checkup);
      return adoptProject(request, DEFAULT_OPTIONS, checkup);
    });
  } catch (error) {
    return { ...NO_PLAN, notes: [{ message: `${request.dir} is not routed: ${messageOf(error)}` }] };
  }
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const request = requestFor(invocation.machine, "claude");
  const closing = {
    nothing: "Nothing to repair.",
    done: "Repaired. Restart your harnesses.",
    planned: "To do this: autorouter repair --apply",
  };
  const plan = await prepare(request, planRepair);
  if (!invocation.switches.has("apply") || plan.edits.length === 0) {
    report(invocation, plan, closing, !invocation.switches.has("apply"));
    return 0;
  }
  const { repositories } = planRepair(readScene(request));
  const repaired = await execute(request, "repair", planRepair);
  const routed: Plan[] = [];
  for (const dir of repositories) routed.push(await route({ ...request, dir }));
  report(invocation, { ...combined([repaired, ...routed]), backup: repaired.backup }, closing);
  return 0;
}
