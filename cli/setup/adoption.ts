import { RouterError } from "../../engine/base/errors.ts";
import { quoteFlag } from "../../engine/base/shell-quoting.ts";
import { counted } from "../../engine/base/text.ts";
import { execute, type Planner, prepare } from "../../engine/setup/apply/execute.ts";
import { confirmWithHarness } from "../../engine/setup/apply/harness-check.ts";
import { adoptProject, planProjectWithRouter } from "../../engine/setup/apply/project-adoption.ts";
import { gainOf } from "../../engine/setup/doctor/gain.ts";
import { isHere } from "../../engine/setup/doctor/loaded.ts";
import { planAdoption } from "../../engine/setup/plan/adoption.ts";
import type { AdoptOptions } from "../../engine/setup/plan/options.ts";
import type { Plan } from "../../engine/setup/plan/plan.ts";
import { type Request, readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import type { HealthChecker } from "../../engine/setup/plan/server-health.ts";
import type { Invocation } from "../invocation.ts";
import { gainLines } from "./gain-text.ts";
import { type ClosingLines, type Described, planLines } from "./plan-report.ts";

/** One harness's or one repository's adopt, as the command runs it. */
export interface Adopted {
  readonly request: Request;
  readonly outcome: Described;
  readonly closing: ClosingLines;
}

function describedGain(request: Request, checker: HealthChecker, { steps }: Plan): Partial<Described> {
  if (!steps.some(({ action }) => action === "move" || action === "route" || action === "hide")) return {};
  const context = readPlanContext(request);
  const gain = context.here.files.attempt(() => gainOf(context, checker, steps), undefined);
  // The servers of other projects are not in the figure.
  const isWhole = steps.every((step) => step.action === "skip" || isHere(context, step));
  const lines = gain && gainLines(request.harness.title, gain);
  return {
    gain,
    gainLines: isWhole ? lines : lines?.slice(0, 1).concat("Other projects' own servers are not in that figure."),
  };
}

/** Plans an adopt, asks at a terminal, and applies it. Throws `declined` if the person says no. */
export async function adopt(
  { terminal, values, switches }: Invocation,
  request: Request,
  options: AdoptOptions,
  checker: HealthChecker,
  isDryRun: boolean,
): Promise<Adopted> {
  const { name, title } = request.harness;
  const isProject = values.project !== undefined;
  const planner: Planner = (context, findings) =>
    (isProject ? planProjectWithRouter : planAdoption)(context, findings, options);
  const plan = await prepare(request, planner, checker);
  const gain = describedGain(request, checker, plan);
  const undo = `autorouter restore ${isProject ? quoteFlag("--project", request.dir) : `--target ${name}`}`;
  const closing = { nothing: "Nothing to adopt.", done: `Restart ${title}. To undo this: ${undo}` };
  if (isDryRun) return { request, outcome: { ...plan, ...gain }, closing };

  const asks = plan.edits.length > 0 && terminal.isInteractive && !switches.has("yes");
  const shown = asks ? planLines({ ...plan, ...gain }).join("\n") : undefined;
  if (shown && !(await terminal.askYesOrNo(`${shown}\nGo ahead?`)))
    throw new RouterError("declined", `Nothing was changed in ${title}.`);
  const applied = await (isProject
    ? adoptProject(request, options, checker)
    : execute(request, name, planner, checker));
  if (!isProject && options.isChecked) await confirmWithHarness(request, [applied]);
  return { request, outcome: { ...applied, ...gain }, closing: { ...closing, shown } };
}

/** Warns of the servers that stayed because they could not be reached. Returns whether there were any. */
export function warnOfUnreachable({ terminal }: Invocation, { request, outcome }: Adopted): boolean {
  const unreachable = outcome.steps.filter(({ isUnreachable }) => isUnreachable).length;
  if (unreachable === 0) return false;
  terminal.warn({
    message: `${counted(unreachable, "server")} could not be reached, and stayed in ${request.harness.title}.`,
    fix: "To move such a server all the same, add --force.",
  });
  return true;
}
