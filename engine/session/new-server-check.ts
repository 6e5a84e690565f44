import type { Problem } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { counted, oneLine } from "../base/text.ts";
import { ownEntryReader } from "../config/own-servers.ts";
import type { ServerEntry } from "../config/server-entry.ts";
import { identityOf } from "../workspace/merge.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { uncoveredCause } from "./coverage-text.ts";
import type { Session } from "./session.ts";

function whyUnrouted({ servers, withheld }: Workspace, name: string): Uncovered {
  const isTaken = [...servers.values()].some((server) => server.name === name || server.aliases.includes(name));
  const message = isTaken
    ? 'in this folder, an entry under "projects" replaces it'
    : "it only opens a desktop app, or this project turns it off";
  const gap = withheld.find(({ server, state }) => server === name && state === "not-routed");
  return gap ?? { server: name, state: "not-routed", message };
}

/** Connects to servers that were just saved. Gives a line for each that answered, and a problem for each other. */
export async function checkSavedServers(
  session: Session,
  entries: ReadonlyMap<string, JsonObject>,
): Promise<{ answered: string[]; problems: Problem[] }> {
  const workspace = session.readWorkspace();
  const read = ownEntryReader(workspace.machine, workspace.project);
  // Matched by launch, not by name: in this folder another server may have the name, or this one may have been renamed.
  const byIdentity = new Map([...workspace.servers.values()].map((server) => [identityOf(server.spec), server]));
  const routed = new Map<string, RoutedServer>();
  const gaps: Uncovered[] = [];
  for (const [name, entry] of entries) {
    const parsed = read(entry as ServerEntry);
    const server = parsed.state === "ready" && byIdentity.get(identityOf(parsed.spec));
    if (server) routed.set(name, server);
    else if (parsed.state !== "off") gaps.push(whyUnrouted(workspace, name));
  }
  const failures = await session.refresh([...routed.values()]);
  for (const [server, failure] of failures) gaps.push({ ...failure, server });
  const offered = session.cached([...routed.values()].filter(({ name }) => !failures.has(name)));
  return {
    answered: [...routed].flatMap(([name, server]) => {
      const count = offered.get(server)?.length;
      const subject = server.name === name ? name : `${name} goes by the name ${server.name}, and`;
      return count === undefined ? [] : oneLine(`${subject} offers ${counted(count, "capability", "capabilities")}.`);
    }),
    problems: gaps.map((gap) => ({ message: `Saved, but cannot use ${uncoveredCause(gap)}`, fix: gap.fix })),
  };
}
