import type { Problem } from "../base/errors.ts";
import { counted, oneLine } from "../base/text.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import { missingVariablesProblem } from "../config/missing-variables.ts";
import { routedAs } from "../setup/plan/eligibility.ts";
import { stillLoadedProblems } from "../workspace/folder-servers.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { uncoveredCause } from "./coverage-text.ts";
import type { Session } from "./session.ts";

function whyUnrouted({ withheld, mayLackAccounts, problems }: Workspace, name: string): Uncovered {
  const gap = withheld.find(({ server, state }) => server === name && state !== "unapproved");
  const message = "it only opens a desktop app, or this project turns it off";
  const ofAccounts = mayLackAccounts && name.includes("__") && problems.find((it) => /account/.test(it.message));
  return gap ?? { server: name, state: "not-routed", ...(ofAccounts || { message }) };
}

export interface SavedServersCheck {
  /** A line for each server that answered, or that this folder does not use. */
  readonly answered: string[];
  /** Things to know about servers that may work all the same. */
  readonly warnings: Problem[];
  readonly problems: Problem[];
}

/** Connects to servers that were just saved. */
export async function checkSavedServers(
  session: Session,
  saved: readonly DeclaredServer[],
): Promise<SavedServersCheck> {
  const workspace = session.readWorkspace();
  const check: SavedServersCheck = { answered: [], warnings: [], problems: [] };
  const routed = new Map<string, RoutedServer>();
  const gaps: Uncovered[] = [];
  for (const declared of saved) {
    const { name, parsed } = declared;
    if (parsed.state === "off") continue;
    const own = workspace.folderServers.filter(({ server }) => server.name === name);
    check.warnings.push(...own.flatMap(stillLoadedProblems));
    const missing = parsed.state === "ready" && missingVariablesProblem(name, parsed.spec);
    if (missing) check.warnings.push(missing);
    // Matched by launch, not by name: in this folder another server may have the name, or this one may have been renamed.
    const server = parsed.state === "ready" && routedAs(workspace, parsed.spec, declared);
    const hider = own.find(({ hides }) =>
      hides.some((it) => it.file === declared.file && it.folder === declared.folder),
    );
    if (server) routed.set(name, server);
    else if (hider) check.answered.push(oneLine(`It is not checked here, where ${hider.server.folder} has its own.`));
    else gaps.push(whyUnrouted(workspace, name));
  }
  const failures = await session.refresh([...routed.values()]);
  for (const [server, failure] of failures) gaps.push({ ...failure, server });
  const offered = session.cached([...routed.values()].filter(({ name }) => !failures.has(name)));
  for (const [name, server] of routed) {
    const count = offered.get(server)?.length;
    const subject = server.name === name ? name : `${name} goes by the name ${server.name}, and`;
    if (count !== undefined)
      check.answered.push(oneLine(`${subject} offers ${counted(count, "capability", "capabilities")}.`));
  }
  check.problems.push(
    ...gaps.map((gap) => ({ message: `Saved, but cannot use ${uncoveredCause(gap)}`, fix: gap.fix })),
  );
  return check;
}
