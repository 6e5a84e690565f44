import { join } from "node:path";
import { readChecked, withChecksums } from "../base/cache/checked-file.ts";
import { writeCacheFile } from "../base/cache/folder.ts";
import { digest } from "../base/digest.ts";
import { hasCode } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { HarnessContext } from "../harness/harness.ts";
import { identityOf } from "./merge.ts";

/** What the cache keeps of a harness's entry: enough to know the same server, or its name, in another harness. */
export interface Declaration extends Pick<DeclaredServer, "source" | "file" | "name" | "barredBy"> {
  readonly launch: string;
  /** The only project that has it. */
  readonly dir?: string;
  /** Set if it hid another server of its name. */
  readonly isHiding?: true;
}

const MAX_DECLARATIONS = 2000;

function declarationsPath(machine: Machine): string {
  return join(cacheDir(machine), "declarations");
}

export function launchDigest({ parsed }: DeclaredServer): string | undefined {
  return parsed.state === "ready" ? digest(identityOf(parsed.spec)) : undefined;
}

function readAll(machine: Machine): Declaration[] {
  try {
    return JSON.parse(new TextDecoder().decode(readChecked(declarationsPath(machine))));
  } catch (error) {
    if (hasCode(error, "corrupt-cache")) return [];
    throw error;
  }
}

/** Whether this project has an entry, and its file has just been read. If so, the file says more than the cache. */
function isSuperseded({ file, dir }: Declaration, { project, files }: HarnessContext): boolean {
  const isRead = !!files.readings.get(file)?.document && !files.failures.some(({ path }) => path === file);
  return isRead && (dir ?? project.dir) === project.dir;
}

/** The entries that a source had here when its files were last sound, and whose files are still there. */
export function formerDeclarations(
  context: HarnessContext,
  source: string,
): (Declaration & { readonly isSuperseded: boolean })[] {
  const { machine, project, files } = context;
  return readAll(machine)
    .filter((it) => it.source === source && (it.dir ?? project.dir) === project.dir && files.watch(it.file))
    .map((it) => ({ ...it, isSuperseded: isSuperseded(it, context) }));
}

/** `servers` are those of the sources that were read without a fault. Writes only if something has changed. */
export function saveDeclarations(
  context: HarnessContext,
  sources: readonly string[],
  servers: readonly DeclaredServer[],
  hiding: readonly DeclaredServer[],
): void {
  const { machine, project } = context;
  const present = servers.flatMap((server): Declaration[] => {
    const { source, file, name, barredBy, isPrivate, fromRepository } = server;
    const launch = launchDigest(server);
    const dir = isPrivate || fromRepository ? project.dir : undefined;
    const isHiding = hiding.some((it) => it.file === file && it.name === name) || undefined;
    return launch === undefined ? [] : [{ source, file, name, barredBy, launch, dir, isHiding }];
  });
  const stored = readAll(machine);
  const keyOf = ({ source, file, name, dir }: Declaration): string => JSON.stringify([source, file, name, dir]);
  const keys = new Set(present.map(keyOf));
  const others = stored.filter(
    (it) => !keys.has(keyOf(it)) && !(sources.includes(it.source) && isSuperseded(it, context)),
  );
  const known = new Set(stored.map((it) => JSON.stringify(it)));
  if (others.length + present.length === stored.length && present.every((it) => known.has(JSON.stringify(it)))) return;
  const text = JSON.stringify([...others, ...present].slice(-MAX_DECLARATIONS));
  writeCacheFile(declarationsPath(machine), withChecksums([Buffer.from(text)]));
}
