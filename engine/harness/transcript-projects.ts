// The rules by which a format picks a project's files, and the audit then picks its sessions.

import { isAbsolute } from "node:path";
import { isWithin } from "../base/files/project.ts";
import { usualSpelling } from "./folder-keys.ts";

/** Whether a session that was started in `folder` is covered. No `projects` means all. */
export function isCovered(projects: readonly string[], folder: string): boolean {
  return (
    projects.length === 0 ||
    (isAbsolute(folder) && projects.some((project) => isWithin(project, usualSpelling(folder))))
  );
}

/** A project folder's name with a capital drive letter. On Windows one folder serves `c:` and `C:`, under either name. */
export function withCapitalDrive(name: string): string {
  return name.replace(/^[a-z](?=--)/, (drive) => drive.toUpperCase());
}

/** A project folder is named after a working folder, with hyphens for its punctuation. So several can share one. */
export function projectFolderOf(folder: string): string {
  return withCapitalDrive(folder.replace(/[^A-Za-z0-9]/g, "-"));
}
