import { type Project, realPathIfPresent } from "../../base/files/project.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import type { Harness, HarnessContext, Launch } from "../../harness/harness.ts";
import { resolveWorkspace } from "../../workspace/resolve.ts";
import type { Workspace } from "../../workspace/types.ts";

/** Who is asking to change which harness, and from where. */
export interface Request {
  readonly machine: Machine;
  readonly harness: Harness;
  /** The project's folder. */
  readonly dir: string;
  readonly launch: Launch;
}

/** The files as they are at one moment, read for one plan. */
export interface PlanContext extends Request {
  readonly workspace: Workspace;
  /** As the harness sees things in the project. */
  readonly here: HarnessContext;
  /** As it sees them where no project adds or hides anything. */
  readonly anywhere: HarnessContext;
}

/** A project of exactly these folders, whatever repository they are in. */
function bareProject(dir: string, folders: readonly string[]): Project {
  return { dir, root: dir, mainRoot: dir, isRepository: false, folders };
}

export function readPlanContext(request: Request): PlanContext {
  const workspace = resolveWorkspace(request.machine, request.dir);
  const here = { machine: workspace.machine, project: workspace.project, files: new SourceFiles() };
  return { ...request, workspace, here, anywhere: { ...here, project: bareProject(stateDir(request.machine), []) } };
}

/** As the harness sees things in a folder that it has on record. Undefined if the folder is gone. */
export function harnessContextIn({ here }: PlanContext, dir: string): HarnessContext | undefined {
  const real = here.files.attempt(() => realPathIfPresent(dir), undefined);
  if (!real) return undefined;
  return { ...here, machine: { ...here.machine, cwd: real }, project: bareProject(dir, [dir]) };
}
