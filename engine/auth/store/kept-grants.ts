import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod/mini";
import { hasCode, RouterError } from "../../base/errors.ts";
import { cannotWrite, OWNER_ONLY, replaceFile } from "../../base/files/edit.ts";
import { removeFile } from "../../base/files/in-use.ts";
import { MIB, readText } from "../../base/files/read.ts";
import { distinctData } from "../../base/formats/json.ts";
import { parseJsonc } from "../../base/formats/jsonc.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import type { LaunchableServer, Login } from "../../config/server-spec.ts";
import { loginOf } from "./grant-paths.ts";

// Release 0.1 stored one grant for an address, whatever the server's name or folder. Which logins go on using such a
// grant is settled when it is first read, and recorded, so that a server which is added later never gets it.

const logins = z.array(z.object({ name: z.string(), folder: z.optional(z.string()) }));
const keepersSchema = z.object({ keptBy: logins, lostBy: logins });

/** The logins that used one grant. All that keep it have the same name. */
export type Keepers = z.output<typeof keepersSchema>;

export function isSameLogin(a: Login, b: Login): boolean {
  return a.name === b.name && a.folder === b.folder;
}

function recordPath(machine: Machine, grantPath: string): string {
  return join(stateDir(machine), "kept-grants", basename(grantPath));
}

function recordText(keepers: Keepers): string {
  return `${JSON.stringify(keepers, undefined, 2)}\n`;
}

/** A damaged record throws. To settle it again could give the grant to a server that was added since. */
function readRecord(path: string): Keepers | undefined {
  const text = readText(path, MIB);
  // It is empty for a moment while another process writes it.
  if (!text) return undefined;
  const { data } = keepersSchema.safeParse(parseJsonc(path, text));
  if (data) return data;
  throw new RouterError("bad-file", `${path}: does not say who keeps a grant.`, { fix: "Mend or remove the file." });
}

/** The name that the merged server had keeps the grant: the shortest global one, else the user's, else a repository's. */
function keepersAmong(users: readonly LaunchableServer[]): Keepers {
  const rank = (server: LaunchableServer): number => (server.isFromRepository ? 2 : loginOf(server).folder ? 1 : 0);
  const ranked = users.toSorted((a, b) => rank(a) - rank(b) || loginOf(a).name.length - loginOf(b).name.length);
  const all = distinctData(ranked.map(loginOf));
  const isKeeper = ({ name }: Login): boolean => name === all[0]?.name;
  return { keptBy: all.filter(isKeeper), lostBy: all.filter((login) => !isKeeper(login)) };
}

/** Who keeps the grant at `grantPath`. `users` gives the servers that would have used it, if that is not settled yet. */
export function keepersOf(machine: Machine, grantPath: string, users: () => readonly LaunchableServer[]): Keepers {
  const path = recordPath(machine, grantPath);
  const recorded = readRecord(path);
  if (recorded) return recorded;
  const keepers = keepersAmong(users());
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(path, recordText(keepers), { flag: "wx", mode: OWNER_ONLY });
  } catch (error) {
    // Another process was first, or nothing can be written here. In the second case it is worked out again next time.
    if (!hasCode(error, "EEXIST", "EROFS", "EACCES", "EPERM", "ENOSPC", "EDQUOT")) throw cannotWrite(path, error);
  }
  return readRecord(path) ?? keepers;
}

/** Replaces the record, or removes it. The caller holds the grant's lock. */
export function saveKeepers(machine: Machine, grantPath: string, keepers: Keepers | undefined): void {
  const path = recordPath(machine, grantPath);
  if (!keepers) removeFile(path);
  else replaceFile(path, recordText(keepers), OWNER_ONLY);
}
