// Decides which project each session belongs to, and whether `--project` covers it.

import { realPathIfPresent } from "../../base/files/project.ts";
import type { TranscriptFile } from "../../harness/transcript-format.ts";
import { isCovered, projectFolderOf, withCapitalDrive } from "../../harness/transcript-projects.ts";
import type { FileImporter } from "./file-importer.ts";

/** The folder to cover: as given, with links resolved, and in the composed form that macOS takes for it. Empty to cover all. */
export function spellingsOf(project: string | undefined): string[] {
  if (project === undefined) return [];
  const real = realPathIfPresent(project) ?? project;
  return [...new Set([project, real, real.normalize()])];
}

/**
 * The project of a session that is filed in `projectFolder`, and names `recorded` as its working folder. If the two do
 * not fit, the project has moved and taken its transcripts along, so the session belongs where it is filed.
 */
function projectOf(projectFolder: string, recorded: string, projects: readonly string[]): string {
  const isFiledThere = (folder: string): boolean => projectFolderOf(folder) === withCapitalDrive(projectFolder);
  if (isFiledThere(recorded) || isCovered(projects, recorded)) return recorded || projectFolder;
  return projects.find(isFiledThere) ?? (recorded || projectFolder);
}

/**
 * Names each session's project after the first working folder in its transcripts. A subagent's file follows its session,
 * wherever the subagent worked. A session that names no folder follows the first one of its project folder that does.
 */
export function nameProjects(importers: ReadonlyMap<TranscriptFile, FileImporter>, projects: readonly string[]): void {
  const sessionKey = ({ projectFolder, sessionId }: TranscriptFile): string => `${projectFolder}/${sessionId}`;
  const firstFolders = new Map<string, string>();
  for (const [file, { firstFolder }] of importers) {
    if (!file.projectFolder || !firstFolder) continue;
    for (const key of [sessionKey(file), file.projectFolder]) {
      if (!firstFolders.has(key)) firstFolders.set(key, firstFolder);
    }
  }
  for (const [file, importer] of importers) {
    const { projectFolder } = file;
    if (projectFolder) {
      const recorded = firstFolders.get(sessionKey(file)) ?? firstFolders.get(projectFolder) ?? "";
      importer.setProject(projectOf(projectFolder, recorded, projects));
    } else importer.setProject(importer.firstFolder || "unknown");
  }
}
