import { type Problem, RouterError } from "../../engine/base/errors.ts";
import { realPathIfPresent } from "../../engine/base/files/project.ts";
import { quoteArgument } from "../../engine/base/shell-quoting.ts";
import { counted, fewOf, oneLine } from "../../engine/base/text.ts";
import { isGuarded } from "../../engine/capability/guards.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { allowLists, editAllowList } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import type { Session } from "../../engine/session/session.ts";
import { isOnAllowList } from "../../engine/workspace/allow-list.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

const EXAMPLE = quoteArgument("db/read_*");

const idsOf = (capabilities: readonly Capability[]): string[] => capabilities.map(({ id }) => id);
const reachOf = (project: string | undefined): string => (project ? `in ${project}` : "in every project");

/** Why a pattern may have been mistyped. It is saved all the same, since its server may come later. */
function matchesNothing(pattern: string, { servers }: Workspace): Problem {
  const [, server = pattern, tool = "*"] = /^mcp__(.+?)(?:__(.+))?$/.exec(pattern) ?? [];
  return {
    message: `${pattern} matches nothing that a server offers here.`,
    fix: servers.has(server)
      ? `Did you mean ${quoteArgument(`${server}/${tool}`)}?`
      : `A pattern looks like ${EXAMPLE}.`,
  };
}

async function add(session: Session, { machine, terminal, switches }: Invocation, patterns: string[]): Promise<void> {
  const { workspace } = session;
  const { mainRoot } = workspace.project;
  const keys = allowLists(machine, workspace.project).flatMap(({ project }) => project ?? []);
  const project = switches.has("project")
    ? (keys.find((key) => realPathIfPresent(key) === mainRoot) ?? mainRoot)
    : undefined;
  const added = await editAllowList(machine, "add", patterns, project);

  const listed = await session.list();
  const matches = (some: readonly string[]): Capability[] =>
    listed.value.filter((capability) => isOnAllowList(some, workspace, capability));
  const isStillGuarded = (capability: Capability): boolean =>
    (["confirm", "ask"] as const).some((guard) =>
      isGuarded(guard, capability, workspace.settings, workspace.servers.get(capability.server ?? "")),
    );
  const matched = matches(patterns);
  const guarded = matched.filter(isStillGuarded);
  const covered = matched.filter((capability) => !isStillGuarded(capability));
  const destructive = covered.filter(({ annotations }) => annotations?.destructiveHint === true);

  const idle = patterns.filter((pattern) => matches([pattern]).length === 0);
  if (idle.length > 0) terminal.warnOfGaps(listed);
  for (const pattern of idle) terminal.warn(matchesNothing(pattern, workspace));
  const file = userConfigPath(machine);
  if (switches.has("json")) {
    return terminal.printJson({ file, project, added, covered: idsOf(covered), guarded: idsOf(guarded) });
  }
  const lines = [
    `${added.length > 0 ? "Allowed" : "Already allowed:"} ${patterns.join(", ")} ${reachOf(project)}, in ${file}`,
    covered.length > 0 && `No prompt for ${counted(covered.length, "id")}: ${fewOf(idsOf(covered))}`,
    destructive.length > 0 && `Marked destructive: ${idsOf(destructive).join(", ")}`,
    guarded.length > 0 && `Still under confirm or ask: ${fewOf(idsOf(guarded))}`,
  ];
  terminal.print(lines.flatMap((line) => (line ? oneLine(line) : [])).join("\n"));
}

/** Without `--project`, a pattern leaves every list of the user's that applies here. */
async function remove(
  session: Session,
  { machine, terminal, switches }: Invocation,
  patterns: string[],
): Promise<void> {
  const file = userConfigPath(machine);
  const removed: { pattern: string; project?: string }[] = [];
  for (const { project, patterns: present } of allowLists(machine, session.workspace.project)) {
    if (present.length === 0 || (!project && switches.has("project"))) continue;
    for (const pattern of await editAllowList(machine, "remove", patterns, project)) removed.push({ pattern, project });
  }
  if (switches.has("json")) return terminal.printJson({ file, removed });
  const lines = removed.map(({ pattern, project }) => `Removed ${pattern} (${reachOf(project)}) from ${file}`);
  const none = `${file} does not list ${patterns.join(", ")} for this ${switches.has("project") ? "project" : "folder"}.`;
  terminal.print((lines.length > 0 ? lines : [none]).map(oneLine).join("\n"));
}

function show({ settings, project }: Workspace, { machine, terminal, switches }: Invocation): void {
  const lists = allowLists(machine, project);
  const allow = [...new Set(settings.allow)].map((pattern) => {
    const list = lists.find(({ patterns }) => patterns.includes(pattern));
    const from = machine.env.AUTOROUTER_ALLOW?.trim() ? "environment" : list ? "user" : "repository";
    return { pattern, from, project: from === "user" ? list?.project : undefined };
  });
  if (switches.has("json")) {
    terminal.printJson({ allow, allowReadOnly: settings.allowReadOnly });
    return;
  }
  const lines = [
    ...allow.map((it) => `${it.pattern} (${it.from === "user" ? reachOf(it.project) : `from the ${it.from}`})`),
    ...(settings.allowReadOnly ? ["Every tool that its server marks read-only (allowReadOnly)"] : []),
  ];
  const none = "The allow list is empty. Each harness's own allow rules still apply in that harness.";
  terminal.print(lines.map(oneLine).join("\n") || none);
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, words, switches } = invocation;
  const patterns = words.map((word) => word.trim());
  const isEdit = words.length > 0 || switches.has("remove") || switches.has("project");
  if (isEdit && (words.length === 0 || patterns.includes(""))) {
    throw new RouterError("usage", `Give a pattern, such as ${EXAMPLE}.`);
  }
  await withSession(invocation, async (session) => {
    if (!isEdit) return show(session.workspace, invocation);
    await (switches.has("remove") ? remove : add)(session, invocation, patterns);
    if (machine.env.AUTOROUTER_ALLOW?.trim())
      terminal.warn({ message: "AUTOROUTER_ALLOW replaces this list where it is set." });
  });
  return 0;
}
