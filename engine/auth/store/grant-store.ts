import fs from "node:fs";
import { dirname } from "node:path";
import { lock } from "proper-lockfile";
import { cannotWrite, OWNER_ONLY } from "../../base/files/edit.ts";
import { removeFile } from "../../base/files/in-use.ts";
import { statIfPresent } from "../../base/files/read.ts";
import type { Grant } from "./grant.ts";
import { grantWriter } from "./grant-file.ts";
import type { GrantPlace } from "./grant-place.ts";
import { isSameLogin, saveKeepers } from "./kept-grants.ts";

/** autorouter-mcp's lock is a plain file that holds a pid. Ours is the same, so the two can share a grant. */
const AS_PLAIN_FILE = {
  ...fs,
  mkdir: (path: string, done: fs.NoParamCallback) =>
    fs.writeFile(path, String(process.pid), { flag: "wx", mode: OWNER_ONLY }, done),
  rmdir: fs.unlink,
  rmdirSync: fs.unlinkSync,
};

const LOCK = {
  fs: AS_PLAIN_FILE,
  realpath: false,
  stale: 30_000,
  retries: { retries: 600, minTimeout: 20, maxTimeout: 100, randomize: true },
};

/** A grant's file, while its lock is held. */
export interface LockedGrant {
  read(): Grant | undefined;
  save(grant: Grant): Promise<void>;
}

/** Runs `work` while no other process changes the grant at `path`. */
export async function withGrantLock<Result>(path: string, work: () => Result | Promise<Result>): Promise<Result> {
  let isLost = false;
  // If this process is suspended for long, another may take the lock over. So a writer reads again before it saves.
  const onCompromised = (): void => {
    isLost = true;
  };
  try {
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const release = await lock(path, { ...LOCK, onCompromised });
    try {
      return await work();
    } finally {
      if (!isLost) await release();
    }
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** Runs `work` on a server's grant, under its lock. With a locked keychain it fails before any work is done. */
export async function withGrant<Result>(
  place: GrantPlace,
  work: (locked: LockedGrant) => Promise<Result>,
  path = place.path,
): Promise<Result> {
  const write = await grantWriter(place.machine);
  const save = async (grant: Grant): Promise<void> => write(path, { ...grant, boundTo: place.bindingAt(path) });
  return withGrantLock(path, () => work({ read: () => place.at(path), save }));
}

/** Changes the stored grant, if there is one. */
export function amendGrant(place: GrantPlace, change: (grant: Grant) => Grant): Promise<void> {
  return withGrant(place, async (locked) => {
    const grant = locked.read();
    if (grant) await locked.save(change(grant));
  });
}

/** Stops using the grants of earlier releases. Each is removed, unless another folder's server still uses it. */
async function leaveEarlierGrants(place: GrantPlace): Promise<void> {
  for (const path of place.paths.slice(1).filter((it) => place.isAt(it))) {
    await withGrantLock(path, () => {
      if (!place.isAt(path)) return;
      const { keptBy, lostBy } = place.keepersAt(path);
      const others = keptBy.filter((login) => !isSameLogin(login, place.login));
      if (others.length === 0) removeFile(path);
      saveKeepers(place.machine, path, others.length > 0 ? { keptBy: others, lostBy } : undefined);
    });
  }
}

/** Stores the grant of a new login. It is this server's alone, even if the one before was shared. */
export async function storeLogin(place: GrantPlace, grant: Grant): Promise<void> {
  await withGrant(place, (locked) => locked.save(grant), place.paths[0]);
  await leaveEarlierGrants(place);
}

/** Returns whether there was one. */
export async function forgetGrant(place: GrantPlace): Promise<boolean> {
  const hadGrant = place.peek() !== undefined;
  await leaveEarlierGrants(place);
  // A damaged file may still hold a token, so it goes too.
  const [own] = place.paths;
  if (statIfPresent(own)?.isFile()) await withGrantLock(own, () => removeFile(own));
  return hadGrant;
}
