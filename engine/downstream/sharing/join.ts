// Connects a session to the holder of a shared server, and starts that holder if there is none.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { lstatSync, mkdirSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessAborted } from "../../base/abort.ts";
import { systemClock, timeoutSignal } from "../../base/clock.ts";
import { AS_PLAIN_NODE } from "../../base/environment.ts";
import { hasCode, messageOf } from "../../base/errors.ts";
import { removeFile } from "../../base/files/in-use.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import type { LaunchableServer } from "../../config/server-spec.ts";
import { initializeParams } from "../protocol/client.ts";
import { SOCKET_SUFFIX, socketDir } from "./holders.ts";
import { holderScript, type SharedLaunch, withOwnRoots } from "./launch.ts";
import { SharedTransport } from "./shared-transport.ts";
import type { HolderOrder, Roots } from "./wire.ts";

/** Node 20 cuts a longer path without a word, and two keys could then reach one socket. */
const MAX_PATH_BYTES = { linux: 107, other: 103 };
const NAME_CHARS = 12;
const POLL_MS = 20;
/** A lock that a killed session left is taken over after this long. */
const LOCK_STALE_MS = 3000;
const HOLDER_START_MS = 10_000;
/** How often a holder may end just as we join it. */
const MAX_TRIES = 4;

/**
 * The outer shell ends at once, so the holder is no descendant of the session, whose whole tree a harness may kill. The
 * inner one removes the socket of a holder that is killed. A background command's input must be named, or it gets none.
 */
const START_SCRIPT = `exec 3<&0; ("$1" --max-semi-space-size=1 "$2" <&3 3<&- || [ $? -le 128 ] || command -p rm -f "$3") &`;

export interface JoinOptions {
  readonly machine: Machine;
  readonly roots: Roots;
  readonly signal: AbortSignal;
}

function isOurs(path: string): boolean {
  return lstatSync(path).uid === process.geteuid?.();
}

/** The folder's mode is all that keeps other users out, since not every system honours a socket's. */
function socketPathOf({ shareKey }: SharedLaunch, machine: Machine): string {
  const dir = socketDir(machine);
  const path = join(dir, shareKey.slice(0, NAME_CHARS) + SOCKET_SUFFIX);
  const excess = Buffer.byteLength(path) - MAX_PATH_BYTES[machine.platform === "linux" ? "linux" : "other"];
  if (excess > 0) throw new Error(`the home folder's path is too long for a socket, by ${excess} bytes`);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const stats = lstatSync(dir);
  if (!stats.isDirectory() || !isOurs(dir) || stats.mode & 0o077)
    throw new Error(`${dir} is not a folder that only you can open`);
  return path;
}

/** Undefined if nothing listens there. */
async function connected(path: string): Promise<Socket | undefined> {
  let socket: Socket | undefined;
  try {
    if (!isOurs(path)) throw new Error(`${path} belongs to another user`);
    socket = connect(path);
    await once(socket, "connect");
    return socket;
  } catch (error) {
    socket?.destroy();
    if (hasCode(error, "ENOENT", "ECONNREFUSED", "ECONNRESET", "ENOTSOCK")) return undefined;
    throw socket ? new Error(`sockets cannot be used here (${messageOf(error)})`) : error;
  }
}

/** Resolves once the holder listens. It launches its server when the first session joins. */
async function startHolder(launch: SharedLaunch, socketPath: string, { machine, signal }: JoinOptions): Promise<void> {
  const { shareKey, scope, server, capabilities } = launch;
  const initialize = initializeParams(capabilities);
  const order: HolderOrder = {
    socketPath,
    shareKey,
    scope,
    server,
    initialize,
    home: machine.home,
    cacheDir: cacheDir(machine),
  };
  const shell = spawn(
    "/bin/sh",
    ["-c", START_SCRIPT, "autorouter-holder", process.execPath, holderScript(), socketPath],
    {
      cwd: "/",
      env: AS_PLAIN_NODE,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    },
  );
  const report = new Promise<string>((resolve, reject) => {
    shell.on("error", reject);
    shell.stdout
      .once("data", (line) => resolve(String(line).trim()))
      .once("close", () => resolve("its holder ended at once"));
    // The order holds secrets, so it is not an argument. If it cannot be written, the output closes too.
    shell.stdin.on("error", messageOf).end(JSON.stringify(order));
  });
  try {
    const failure = await unlessAborted(report, signal);
    if (failure) throw new Error(failure);
  } finally {
    shell.stdout.destroy();
  }
}

/** Undefined while another session has the lock. Binding the socket is what admits one holder; this saves starting twenty. */
async function startUnlessLocked(
  launch: SharedLaunch,
  path: string,
  options: JoinOptions,
): Promise<Socket | undefined> {
  const { lock } = (await import("proper-lockfile")).default;
  const release = await lock(path, { realpath: false, stale: LOCK_STALE_MS, onCompromised: messageOf }).catch(
    (error: unknown) => (hasCode(error, "ELOCKED") ? undefined : Promise.reject(error)),
  );
  if (!release) return undefined;
  try {
    const socket = await connected(path);
    if (socket) return socket;
    try {
      removeFile(path);
    } catch (cause) {
      throw new Error(`${path} is stale, and cannot be removed`, { cause });
    }
    await startHolder(launch, path, options);
    return await connected(path);
  } finally {
    await release().catch(messageOf);
  }
}

async function socketOf(launch: SharedLaunch, options: JoinOptions): Promise<Socket> {
  const path = socketPathOf(launch, options.machine);
  const late = timeoutSignal(systemClock, HOLDER_START_MS);
  const signal = AbortSignal.any([late, options.signal]);
  try {
    for (;;) {
      const socket = (await connected(path)) ?? (await startUnlessLocked(launch, path, { ...options, signal }));
      if (socket) return socket;
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    throw late.aborted ? new Error(`its holder did not start in ${HOLDER_START_MS / 1000} s`) : error;
  }
}

/** Resolves when the server has shaken hands with its holder. An error's message completes "not shared: …". */
export async function joinHolder(
  server: LaunchableServer,
  general: SharedLaunch,
  options: JoinOptions,
): Promise<SharedTransport> {
  const { machine, roots, signal } = options;
  const particular = withOwnRoots(general, roots);
  let socket = general.capabilities.roots ? await connected(socketPathOf(particular, machine)) : undefined;
  let launch = socket ? particular : general;
  for (let tries = 0; tries < MAX_TRIES; tries++, socket = undefined) {
    const transport = new SharedTransport(server, socket ?? (await socketOf(launch, options)), machine);
    const answer = await transport.join(launch.shareKey, roots, signal);
    if (answer?.outcome === "joined") return transport;
    if (answer?.outcome === "failed")
      throw new Error(`it did not start that way (${answer.problem.message.split("\n")[0]})`);
    if (answer?.outcome === "other-key") throw new Error("its socket is in use for another server");
    if (answer?.outcome === "other-roots") launch = particular;
  }
  throw new Error("its holder keeps hanging up");
}
