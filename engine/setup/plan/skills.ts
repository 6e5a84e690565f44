import { join } from "node:path";
import { valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { readAsset } from "../../catalog/asset.ts";
import { adoptionRecordPath } from "../../harness/adopt-records.ts";
import { barsModel } from "../../harness/claude/skills.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import type { FileEdit } from "./change.ts";
import { editOf, type Findings, type Refusal } from "./plan.ts";

export const SKILL_MODES = ["name-only", "user-invocable-only", "off"] as const;
export type SkillMode = (typeof SKILL_MODES)[number];

/** A skill as Claude Code finds it: one folder deep, and named after that folder. */
export interface ClaudeSkill {
  readonly name: string;
  readonly path: string;
}

export function skillsIn({ files }: HarnessContext, claudeFolder: string): ClaudeSkill[] {
  const folder = join(claudeFolder, "skills");
  return files
    .names(folder)
    .map((name) => ({ name, path: join(folder, name, "SKILL.md") }))
    .filter(({ path }) => files.attempt(() => files.text(path), undefined) !== undefined);
}

export function overridePath(name: string): string[] {
  return ["skillOverrides", name];
}

export function overrideIn(settings: unknown, name: string): unknown {
  return valueAt(settings, overridePath(name));
}

export function skillRefusal({ path }: ClaudeSkill, findings: Findings): Refusal | undefined {
  if (!findings.offers(path))
    return { message: "the router does not offer it", fix: 'See "skillPaths", "exclude" and the rules about skills.' };
  return readAsset({ kind: "skill", path, stamp: "" }).isForPeopleOnly
    ? { message: "the model is not shown it anyway" }
    : undefined;
}

/**
 * Plans hiding a skill. A mode that refuses it to the model is also recorded in adoption.json, or else the router would
 * think that the user had turned the skill off.
 */
export function hideSkill(
  machine: Machine,
  settings: FileEdit,
  name: string,
  mode: SkillMode,
  before?: unknown,
): FileEdit[] {
  const hide: FileEdit = { ...settings, changes: [{ kind: "member", path: overridePath(name), before, after: mode }] };
  if (!barsModel(mode)) return [hide];
  return [
    editOf(adoptionRecordPath(machine), "state", { kind: "item", path: ["skills", settings.path, mode], item: name }),
    hide,
  ];
}
