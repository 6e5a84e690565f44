// How `restart` reaches running sessions: it adds a request to a file that each of them watches.

import { join } from "node:path";
import { randomHex } from "../base/digest.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { isObject, listOf } from "../base/formats/json.ts";
import { type Machine, stateDir } from "../base/machine.ts";
import type { RoutedServer } from "./types.ts";

/** A failed start is remembered for less, so an older request has nothing left to do for a session that starts now. */
const KEEP_MS = 24 * 3_600_000;
const MAX_REQUESTS = 200;

/** Tells a server from its namesakes, for a process whose environment or project differs. */
export type ServerMark = Pick<RoutedServer, "key" | "entry">;

export interface RestartRequest extends ServerMark {
  readonly id: string;
  readonly atMs: number;
}

/** A key changes with the environment and the project, and an entry with an adopt. One of them is left. */
export function isSameServer(a: ServerMark, b: ServerMark): boolean {
  return a.entry === b.entry || a.key === b.key;
}

export function restartsPath(machine: Machine): string {
  return join(stateDir(machine), "restarts.json");
}

function isRequest(value: unknown): value is RestartRequest {
  if (!isObject(value) || typeof value.atMs !== "number") return false;
  return [value.id, value.key, value.entry].every((it) => typeof it === "string");
}

/** A damaged file holds none, and the next request replaces it. */
export function restartRequests(machine: Machine): RestartRequest[] {
  const files = new SourceFiles();
  const requests = listOf(files.attempt(() => files.document(restartsPath(machine)), {}).requests);
  return requests.filter(isRequest).filter(({ atMs }) => machine.clock.now() - atMs < KEEP_MS);
}

export async function requestRestart(machine: Machine, { key, entry }: ServerMark): Promise<void> {
  const { OWNER_ONLY, rewriteFile } = await import("../base/files/edit.ts");
  const withRequest = (): string => {
    const request: RestartRequest = { id: randomHex(8), atMs: machine.clock.now(), key, entry };
    return `${JSON.stringify({ requests: [...restartRequests(machine), request].slice(-MAX_REQUESTS) })}\n`;
  };
  await rewriteFile(restartsPath(machine), withRequest, OWNER_ONLY);
}
