// What is running of one server, in every session. A terminal's environment and project are not a session's, so a
// server is known there by its entry as well as by its key.

import type { Machine } from "../base/machine.ts";
import { type FoundHolder, findHolders } from "../downstream/sharing/holders.ts";
import { reachOfLog } from "../downstream/stdio/server-log.ts";
import { isSameServer } from "../workspace/restart-requests.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import { type LiveSessions, liveSessions, type SessionRecord } from "./session-records.ts";

export interface Running extends LiveSessions {
  readonly holders: readonly FoundHolder[];
}

/** Whether it serves the project of the workspace, and not only others. */
interface Located {
  readonly isHere: boolean;
}

export interface ServerUse {
  readonly connections: readonly (SessionRecord["connections"][number] &
    Located & { readonly session: SessionRecord })[];
  /** Those of this project's sessions. */
  readonly failures: SessionRecord["failures"];
  readonly holders: readonly (FoundHolder & Located)[];
}

export async function findRunning(machine: Machine): Promise<Running> {
  const [live, holders] = await Promise.all([liveSessions(machine), findHolders(machine)]);
  return { ...live, holders };
}

export function useOf({ project }: Workspace, server: RoutedServer, { sessions, holders }: Running): ServerUse {
  const connections = sessions.flatMap((session) =>
    session.connections
      .filter((it) => isSameServer(it, server))
      .map((it) => ({ ...it, session, isHere: session.project === project.dir || it.key === server.key })),
  );
  const failures = sessions.flatMap((session) =>
    session.failures.filter(
      (it) => it.key === server.key || (it.entry === server.entry && session.project === project.dir),
    ),
  );
  const own = holders.flatMap((holder) => {
    const clients = connections.filter(({ pid }) => pid === holder.pid);
    const isForAll = holder.scope === "user";
    const isSameLaunch = holder.key === server.key || (isForAll && holder.specKey === server.specKey);
    // One that has no session left shows its entry only in the name of its log.
    const reach = reachOfLog(server, holder.logPath);
    if (!isSameLaunch && !reach && clients.length === 0) return [];
    return { ...holder, isHere: isForAll || isSameLaunch || reach === "here" || clients.some(({ isHere }) => isHere) };
  });
  return { connections, failures, holders: own };
}
