import { join, relative, sep } from "node:path";
import { pointee } from "../../base/files/project.ts";
import { runGit } from "../../harness/git-tracking.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import type { FileEdit } from "./change.ts";
import { editOf } from "./plan.ts";

function excludeLines(root: string, path: string): string[] {
  return ["# added by autorouter", `/${relative(root, path).replaceAll(sep, "/")}`];
}

/** In a worktree or a submodule `.git` is a file that points to git's folder, which may point on to a shared one. */
function excludePath(root: string): string {
  const own = pointee(join(root, ".git")) ?? join(root, ".git");
  return join(pointee(join(own, "commondir")) ?? own, "info", "exclude");
}

/** Keeps a file that we are about to make out of `git status`, unless it is ignored already. */
export function excludeEdit({ project, machine }: HarnessContext, path: string): FileEdit[] {
  if (!project.isRepository || runGit(machine, project.root, ["check-ignore", "-q", "--", path]).status === 0)
    return [];
  return [
    editOf(excludePath(project.root), undefined, {
      kind: "lines",
      lines: excludeLines(project.root, path),
      neededBy: path,
    }),
  ];
}
