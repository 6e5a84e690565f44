import { bareProject, realPathIfPresent } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import type { Harness, HarnessContext, Launch } from "../../harness/harness.ts";
import { resolveWorkspace } from "../../workspace/resolve.ts";
import type { Workspace } from "../../workspace/types.ts";

/** What a set-up command works on: a machine, a harness and a project. */
export interface Request {
  readonly machine: Machine;
  readonly harness: Harness;
  /** The project's folder. */
  readonly dir: string;
  /** The command that starts this copy with this Node. */
  readonly launch: Launch;
  /** Whether the router's entry may run the launcher in place of that command. */
  readonly usesLauncher?: boolean;
  /** Set for automatic adoption. Nobody sees its plan, so it moves no server whose prompts would change. */
  readonly isAutomatic?: true;
}

/** A request, with the files that one plan is made from. They are read again for each plan. */
export interface PlanContext extends Request {
  readonly workspace: Workspace;
  /** The harness's view of the current project. */
  readonly here: HarnessContext;
  /** The harness's view outside any project, where only the user's and the administrator's files apply. */
  readonly anywhere: HarnessContext;
}

export function readPlanContext(
  request: Request,
  workspace: Workspace = resolveWorkspace(request.machine, request.dir),
): PlanContext {
  const here = { machine: workspace.machine, project: workspace.project, files: new SourceFiles() };
  return { ...request, workspace, here, anywhere: { ...here, project: bareProject(stateDir(request.machine), []) } };
}

/** The harness's view of another project that it has on record. Undefined if that folder no longer exists. */
export function harnessContextIn({ here }: PlanContext, dir: string): HarnessContext | undefined {
  const real = here.files.attempt(() => realPathIfPresent(dir), undefined);
  if (!real) return undefined;
  return { ...here, machine: { ...here.machine, cwd: real }, project: bareProject(dir, [dir]) };
}

/** The current project, and every other that the harness has been used in. */
export const projectsOf = memoize((context: PlanContext): HarnessContext[] => {
  const known = context.harness.knownProjects?.(context.anywhere) ?? [];
  return [context.here, ...known.flatMap((dir) => harnessContextIn(context, dir) ?? [])];
});
