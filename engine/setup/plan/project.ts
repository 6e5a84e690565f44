import { basename, dirname, join, relative, sep } from "node:path";
import { digest } from "../../base/digest.ts";
import { RouterError } from "../../base/errors.ts";
import { type Project, pointee, realPathIfPresent } from "../../base/files/project.ts";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { commandFor } from "../../base/text.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { leadsToRouter } from "../../config/router-command.ts";
import { hasOldProjectOverride, projectRecordPath } from "../../harness/adopt-records.ts";
import { claude } from "../../harness/claude/descriptor.ts";
import {
  claudeDir,
  claudeSettings,
  HIDDEN_SERVERS_KEY,
  hiddenProjectServers,
  LOCAL_SETTINGS,
  readClaudeRecords,
} from "../../harness/claude/files.ts";
import { isUntracked, runGit } from "../../harness/git-tracking.ts";
import type { HarnessContext } from "../../harness/harness.ts";
import { keyRefusal } from "./carried.ts";
import type { FileEdit } from "./change.ts";
import { disabledRefusal, entryRefusal, judge, KEPT, obstaclesIn, routedAs, type Verdict } from "./eligibility.ts";
import { isKept, keepEntry, readKeepList } from "./keep-list.ts";
import { type AdoptOptions, checkKept } from "./options.ts";
import { combined, editOf, type Findings, NO_PLAN, type Plan, type Refusal, type Step, skip } from "./plan.ts";
import type { PlanContext } from "./plan-context.ts";
import { routerFault, routerSettings } from "./registration.ts";
import { type ClaudeSkill, hideSkill, overrideIn, skillRefusal, skillsIn } from "./skills.ts";

export const DISABLED_SERVERS = [HIDDEN_SERVERS_KEY];
export type Routed = "servers" | "skills";

export function localSettingsPath(root: string): string {
  return join(root, LOCAL_SETTINGS);
}

export function projectScope({ root }: Project): string {
  return `project-${digest(root).slice(0, 16)}`;
}

/** Whether one of a repository's servers may be routed. */
export function judgeProjectServer(
  context: PlanContext,
  findings: Findings,
  declared: DeclaredServer,
  isForced = false,
): Verdict {
  const { name, file, parsed } = declared;
  const early = entryRefusal(declared, context);
  if (early || parsed.state !== "ready") return early ?? { message: "it is turned off" };
  const unknown = keyRefusal(claude, declared.fromRepository?.written);
  if (unknown) return unknown;
  if (!routerSettings(context).import.includes(claude.name))
    return { message: "Claude Code's servers are not imported", fix: 'Add "claude" to "import".' };
  if (!context.workspace.repositoryItems.some((item) => item.name === name && item.file === file && item.approvedBy)) {
    return { message: "it is not approved", fix: commandFor("approve", name) };
  }
  if (claude.servers(context.anywhere).some((it) => it.name === name && it.parsed.state !== "off")) {
    return {
      message: `it hides your own ${name}, which Claude Code would then start in this folder`,
      fix: "Move that one first: autorouter adopt --target claude",
    };
  }
  const server = routedAs(context.workspace, parsed.spec, declared);
  if (!server) {
    const unoffered = { message: "the router does not offer it", fix: "autorouter doctor" };
    return disabledRefusal(context.workspace, parsed.spec, declared) ?? unoffered;
  }
  const candidate = { declared, server, harnessName: name, obstacles: () => [obstaclesIn(context, context.here)] };
  return judge(context, findings, candidate, isForced);
}

class ProjectPlanner {
  readonly #context: PlanContext;
  readonly #findings: Findings;
  readonly #options: AdoptOptions;
  readonly #root: string;

  constructor(context: PlanContext, findings: Findings, options: AdoptOptions) {
    this.#context = context;
    this.#findings = findings;
    this.#options = options;
    this.#root = context.here.project.root;
  }

  server(declared: DeclaredServer, all: readonly DeclaredServer[]): Plan {
    const { name } = declared;
    // Claude Code hides servers by name, so hiding this one would hide the other too.
    const isShared = all.some((other) => other !== declared && other.name === name);
    const verdict = isShared
      ? { message: "two .mcp.json files declare it" }
      : (this.#kept("servers", name, this.#options.keep) ??
        judgeProjectServer(this.#context, this.#findings, declared, this.#options.isForced));
    const edit = editOf(localSettingsPath(this.#root), undefined, { kind: "item", path: DISABLED_SERVERS, item: name });
    const step = { action: "route", kind: "server", name } as const;
    if ("message" in verdict) return this.#outcome(step, "servers", verdict);
    return { ...this.#outcome(step, "servers", [edit]), notes: verdict.notes };
  }

  skill(skill: ClaudeSkill): Plan {
    const { name } = skill;
    const { here, machine } = this.#context;
    const { keepSkills, skillMode } = this.#options;
    const settings = editOf(localSettingsPath(this.#root), undefined);
    const before = overrideIn(here.files.document(settings.path), name);
    // `autorouter-mcp` used this mode, which also keeps the model from loading the skill, so it is upgraded.
    const isOutdated =
      before === "user-invocable-only" && skillMode === "name-only" && hasOldProjectOverride(here, this.#root, name);
    if (!isOutdated && claudeSettings(here).some(({ document }) => overrideIn(document, name) !== undefined))
      return NO_PLAN;
    const refusal = isOutdated
      ? undefined
      : (this.#kept("skills", name, keepSkills) ?? skillRefusal(skill, this.#findings));
    const step = { action: "hide", kind: "skill", name, reason: skillMode } as const;
    return this.#outcome(step, "skills", refusal ?? hideSkill(machine, settings, name, skillMode, before));
  }

  #isRecorded(kind: Routed, name: string): boolean {
    const { here, machine } = this.#context;
    return stringsOf(valueAt(here.files.document(projectRecordPath(machine)), [this.#root, kind])).includes(name);
  }

  /** Automatic adoption also skips names on the keep list, and names that the user has un-hidden by hand. */
  #kept(kind: Routed, name: string, keep: readonly string[]): Refusal | undefined {
    const wasDecided = (): boolean =>
      this.#isRecorded(kind, name) || isKept(readKeepList(this.#context.here), keepEntry(this.#root, kind, name));
    return keep.includes(name) || (this.#context.isAutomatic && wasDecided()) ? KEPT : undefined;
  }

  #outcome(step: Step, kind: Routed, outcome: Refusal | FileEdit[]): Plan {
    const root = this.#root;
    if ("message" in outcome) return { steps: [skip({ kind: step.kind, name: step.name }, outcome)], edits: [] };
    const record = editOf(projectRecordPath(this.#context.machine), "state", {
      kind: "item",
      path: [root, kind],
      item: step.name,
    });
    return { steps: [step], edits: [record, ...outcome] };
  }
}

/** The repository's own skills, which Claude Code finds in the working folder and each one above it. */
export function projectSkills({ here }: PlanContext): ClaudeSkill[] {
  const skills = here.project.folders.flatMap((folder) => skillsIn(here, join(folder, ".claude")));
  return [...new Map(skills.map((skill) => [skill.name, skill])).values()];
}

/** The servers in the repository's `.mcp.json` files that Claude Code has not been told to leave out. */
export function projectServers({ here }: PlanContext): DeclaredServer[] {
  const hidden = hiddenProjectServers(readClaudeRecords(here));
  return claude
    .servers(here)
    .filter(
      (it) => it.fromRepository && basename(it.file) === ".mcp.json" && !leadsToRouter(it) && !hidden.includes(it.name),
    );
}

function excludeLines(root: string, path: string): string[] {
  return ["# added by autorouter", `/${relative(root, path).replaceAll(sep, "/")}`];
}

/**
 * The path of git's `info/exclude`. In a worktree or a submodule, `.git` is a file that points to the git folder, whose
 * `commondir` may point on to a shared one.
 */
function excludePath(root: string): string {
  const own = pointee(join(root, ".git")) ?? join(root, ".git");
  return join(pointee(join(own, "commondir")) ?? own, "info", "exclude");
}

/** Keeps a file that we are about to make out of `git status`, unless it is ignored already. */
function excludeEdit({ project, machine }: HarnessContext, path: string): FileEdit[] {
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

function refuseFile({ here, machine }: PlanContext, path: string): void {
  if (realPathIfPresent(dirname(path)) === (realPathIfPresent(claudeDir(machine)) ?? null)) {
    throw new RouterError("usage", `${here.project.root} holds your own settings, and is not a project.`);
  }
  if (isUntracked(here, here.project.root, path)) return;
  throw new RouterError(
    "refused",
    `${path} is tracked by git, or git could not be asked. A committed file is never changed.`,
  );
}

/**
 * Plans routing a repository's servers and skills. They are hidden from Claude Code in its local settings, and the
 * router goes on reading them in place.
 */
export function planProject(context: PlanContext, findings: Findings, options: AdoptOptions): Plan {
  const { here } = context;
  const { root } = here.project;
  const path = localSettingsPath(root);
  const planner = new ProjectPlanner(context, findings, options);
  const [servers, skills] = [projectServers(context), options.isServersOnly ? [] : projectSkills(context)];

  const plan = combined([
    checkKept("--keep", options.keep, servers),
    checkKept("--keep-skill", options.keepSkills, skills),
    ...servers.map((declared) => planner.server(declared, servers)),
    ...skills.map((skill) => planner.skill(skill)),
  ]);
  const chosen = plan.steps.filter(({ action }) => action === "hide");
  const keepEntries = [
    ...options.keep.map((name) => keepEntry(root, "servers", name)),
    ...options.keepSkills.map((name) => keepEntry(root, "skills", name)),
    ...chosen.map(({ name }) => keepEntry(root, "modes", name)),
  ];
  if (plan.edits.length === 0) return { ...plan, keepEntries };
  refuseFile(context, path);
  const fault = routerFault(context, here);
  if (fault) throw fault;
  return {
    ...combined([{ steps: [], edits: here.files.watch(path) ? [] : excludeEdit(here, path) }, plan]),
    keepEntries,
  };
}
