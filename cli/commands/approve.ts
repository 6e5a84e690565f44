import { resolve } from "node:path";
import { RouterError } from "../../engine/base/errors.ts";
import { isWithin, locateProject } from "../../engine/base/files/project.ts";
import { oneLine, printable } from "../../engine/base/text.ts";
import { serverNameInIds } from "../../engine/capability/id.ts";
import { withoutSecrets } from "../../engine/config/secrets.ts";
import type { ToolChange } from "../../engine/session/pinning.ts";
import type { Session } from "../../engine/session/session.ts";
import { approve, revoke } from "../../engine/workspace/approvals.ts";
import { defaultProjectDir } from "../../engine/workspace/harness-variables.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { RepositoryItem, Workspace } from "../../engine/workspace/types.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { changeReport, changeText } from "../render/tool-changes.ts";

/** The repository's items with these names. Throws on a name that is neither an item's nor in `others`. */
function named(
  { repositoryItems, project }: Workspace,
  names: readonly string[],
  others?: ReadonlySet<string>,
): RepositoryItem[] {
  const isNamed = (item: RepositoryItem, name: string): boolean =>
    [item.name, serverNameInIds(item.name)].includes(name);
  const unknown = names.find((name) => !others?.has(name) && !repositoryItems.some((item) => isNamed(item, name)));
  if (unknown === undefined) return repositoryItems.filter((item) => names.some((name) => isNamed(item, name)));
  const known = [...new Set(repositoryItems.map(({ name }) => name))].join(", ");
  throw new RouterError("usage", `${project.root} carries nothing named "${unknown}" that can be approved.`, {
    fix: known ? `It carries: ${known}` : undefined,
  });
}

function itemText(
  { servers, folderServers, project }: Workspace,
  { kind, name, file, written }: RepositoryItem,
): string {
  const own = servers.get(serverNameInIds(name));
  const isOutranked = folderServers.some(
    ({ server }) => server.isPrivate && server.name === name && isWithin(project.mainRoot, server.folder ?? ""),
  );
  const isUsers = own && !own.isFromRepository;
  const hiding = isUsers ? `, ${isOutranked ? "though it is hidden by" : "in place of"} yours from ${own.origin}` : "";
  const heading = kind === "server" ? `Server ${name}, from ${file}${hiding}` : `Settings in ${file}`;
  return `${oneLine(heading)}\n${printable(JSON.stringify(withoutSecrets(written), undefined, 2)).replace(/^/gm, "  ")}`;
}

function report(items: readonly RepositoryItem[]): unknown[] {
  return items.map(({ kind, name, file, written }) => ({ kind, name, file, entry: withoutSecrets(written) }));
}

async function withdraw(
  { machine, project }: Workspace,
  items: readonly RepositoryItem[],
  { terminal, switches }: Invocation,
): Promise<void> {
  const ours = items.filter(({ approvedBy }) => approvedBy === "autorouter");
  if (ours.length > 0) await revoke(machine, project, ours);
  if (switches.has("json")) terminal.printJson({ project: project.mainRoot, revoked: report(ours) });
  else
    terminal.print(
      oneLine(ours.length > 0 ? `Revoked ${ours.map(({ name }) => name).join(", ")}.` : "Nothing to revoke."),
    );
  for (const { name, file, approvedBy } of resolveWorkspace(machine, project.dir).repositoryItems) {
    const isStill = approvedBy && items.some((item) => item.name === name && item.file === file);
    if (isStill) terminal.warn({ message: `${name} stays approved by the records of ${approvedBy}.` });
  }
}

/** The tools in the cached lists whose definitions have changed. `names` filters them by server name or tool id. */
function toolChanges(session: Session, names: readonly string[]): { changes: ToolChange[]; known: Set<string> } {
  const tools = [...session.cached().values()].flat().filter(({ kind }) => kind === "tool");
  const chosen = tools.filter(
    ({ id, server = "" }) => names.length === 0 || names.includes(id) || names.includes(server),
  );
  const known = new Set([...session.workspace.servers.keys(), ...tools.map(({ id }) => id)]);
  return { changes: chosen.flatMap((tool) => session.changeOf(tool) ?? []), known };
}

async function grant(session: Session, { terminal, words, switches }: Invocation): Promise<void> {
  const workspace = session.workspace;
  const { machine, project, repositoryItems } = workspace;
  const isJson = switches.has("json");
  const { changes, known } = toolChanges(session, words);
  const items =
    words.length > 0
      ? named(workspace, words, known).filter(({ approvedBy }) => approvedBy !== "autorouter")
      : repositoryItems.filter(({ approvedBy }) => !approvedBy);
  const shown = [...items.map((item) => itemText(workspace, item)), ...changes.map(changeText)].join("\n");
  const reports = [...report(items), ...changes.map(changeReport)];
  const nothing = oneLine(`Nothing awaits approval in ${project.root}`);
  if (switches.has("dry-run")) {
    return isJson
      ? terminal.printJson({ project: project.mainRoot, waiting: reports })
      : terminal.print(shown || nothing);
  }

  const asks = shown && terminal.isInteractive && !switches.has("yes");
  const question = items.length > 0 ? `Trust ${oneLine(project.mainRoot)} to run this as you?` : "Accept this?";
  if (asks && !(await terminal.askYesOrNo(`${shown}\n${question}`)))
    throw new RouterError("refused", "Nothing was approved.");
  if (!asks && !isJson && shown) terminal.print(shown);
  if (items.length > 0) await approve(machine, project, items);
  await session.approveChanges(changes);
  const names = [...items.map(({ name }) => name), ...changes.map(({ id }) => id)].join(", ");
  if (isJson) terminal.printJson({ project: project.mainRoot, approved: reports });
  else
    terminal.print(names ? oneLine(`Approved ${names}${items.length > 0 ? ` in ${project.mainRoot}` : ""}`) : nothing);
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, words, values, switches } = invocation;
  // A session falls back to another folder if its project is missing, so that is refused here first.
  const { dir } = locateProject(resolve(machine.cwd, values.project ?? defaultProjectDir(machine)));
  if (switches.has("revoke")) {
    if (switches.has("dry-run")) throw new RouterError("usage", "--dry-run does not go with --revoke.");
    const workspace = resolveWorkspace(machine, dir);
    await withdraw(workspace, words.length > 0 ? named(workspace, words) : workspace.repositoryItems, invocation);
    return 0;
  }
  await withSession(invocation, (session) => grant(session, invocation), { dir });
  return 0;
}
