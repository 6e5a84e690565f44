import type { Problem } from "../base/errors.ts";
import { statIfPresent } from "../base/files/read.ts";
import { cacheDir } from "../base/machine.ts";
import { briefMessage } from "../base/notice.ts";
import { commandFor } from "../base/text.ts";
import { ListingStore, type StoredLists } from "../catalog/listing-store.ts";
import { missingVariablesProblem } from "../config/missing-variables.ts";
import { scopeOfSharing, sharingOf } from "../downstream/sharing/scope.ts";
import type { ShareScope } from "../downstream/sharing/wire.ts";
import { logPathOf } from "../downstream/stdio/server-log.ts";
import type { ProcessRow } from "../processes/process-table.ts";
import { lastUses } from "../runtime/usage.ts";
import { type ServerState, stateWithoutKeychain } from "../session/server-states.ts";
import { serversOnOrDisabled } from "../workspace/resolve.ts";
import { isSameServer, type RestartRequest, restartRequests } from "../workspace/restart-requests.ts";
import { onlyTurnedOff } from "../workspace/turned-off.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { findRunning, type Running, type ServerUse, useOf } from "./server-use.ts";
import type { SessionRecord } from "./session-records.ts";
import { ToolCounts } from "./tool-counts.ts";

export interface ProcessStatus {
  readonly pid: number;
  /** Resident memory. Pages that processes share are counted for each. */
  readonly memoryBytes: number;
  readonly shared: boolean;
}

export interface ServerStatus {
  readonly name: string;
  /** The file that declares it. */
  readonly origin: string | null;
  readonly account: string | null;
  readonly state: Exclude<ServerState["state"], "not-routed">;
  /** By its cached list, without those that are excluded. Null if it has never been listed. */
  readonly tools: number | null;
  readonly processes: readonly ProcessStatus[];
  readonly memoryBytes: number;
  /** When it was last called in this project. */
  readonly lastUse: string | null;
  /** The process ids of the sessions that are connected to it, in any project. */
  readonly sessions: readonly number[];
  /** Names in `import`, and `config` for our own files. */
  readonly sources?: readonly string[];
  /** Set if only a repository's files declare it. */
  readonly fromRepository?: true;
  readonly transport?: RoutedServer["spec"]["transport"];
  readonly share?: ShareScope;
  /** Why a session runs its own copy of a server that was to be shared. */
  readonly whyPrivate?: string;
  readonly signIn?: { readonly signedIn: boolean; readonly identity?: string; readonly note?: string };
  /** The variables that its entry needs, and that are not set. */
  readonly missing?: readonly string[];
  readonly problem?: Problem;
  /** The log of a server that has failed. */
  readonly log?: string;
}

export interface SessionStatus {
  readonly pid: number;
  readonly harness: string;
  readonly project: string;
  readonly version: string;
  readonly started: string;
  /** Of the serving process alone. */
  readonly memoryBytes: number | null;
  /** Those that it is connected to, by its own names for them. */
  readonly servers: readonly string[];
}

export interface Status {
  readonly project: string;
  readonly servers: readonly ServerStatus[];
  readonly sessions: readonly SessionStatus[];
  /** How many more may be running in a container or on another machine. */
  readonly uncheckedSessions: number;
  readonly problems: readonly Problem[];
}

interface Processes {
  memoryOf(pid: number): number | null;
  familyOf(pid: number): ProcessRow[];
}

/** What the rows of one report are made from. */
interface Sources {
  readonly workspace: Workspace;
  readonly running: Running;
  readonly processes: Processes;
  readonly store: ListingStore;
  readonly lists: StoredLists;
  readonly counts: ToolCounts;
  readonly restarts: readonly RestartRequest[];
  readonly uses: ReadonlyMap<string, number>;
}

async function readProcesses({ machine }: Workspace, { sessions, holders }: Running): Promise<Processes> {
  if (sessions.length + holders.length === 0) return { memoryOf: () => null, familyOf: () => [] };
  const { family, readProcessTable } = await import("../processes/process-table.ts");
  const table = (await readProcessTable(machine.platform)) ?? [];
  return {
    memoryOf: (pid) => table.find((row) => row.pid === pid)?.residentBytes() ?? null,
    familyOf: (pid) => family(table, pid, new Set([pid])),
  };
}

/** Several sessions give the id of one holder, whose processes count once. */
function processesOf({ connections, holders }: ServerUse, processes: Processes): ProcessStatus[] {
  const roots = new Map([
    ...connections.flatMap(({ pid, isShared = false }) => (pid === undefined ? [] : [[pid, isShared] as const])),
    ...holders.map(({ pid }) => [pid, true] as const),
  ]);
  return [...roots].flatMap(([root, shared]) =>
    processes.familyOf(root).map((row) => ({ pid: row.pid, memoryBytes: row.residentBytes(), shared })),
  );
}

/** A server that fails here is not shown as running because another project has it running. */
function stateOf({ workspace, store, restarts }: Sources, server: RoutedServer, use: ServerUse): ServerState {
  const users = [...use.connections, ...use.holders];
  // An idle session learns of a restart only with its next request.
  const restartedAtMs = restarts.findLast((request) => isSameServer(request, server))?.atMs ?? 0;
  const failures = [...use.failures.filter(({ atMs }) => atMs >= restartedAtMs), store.failureOf(server.key)];
  const here = stateWithoutKeychain(workspace.machine, server, { isRunning: users.some((it) => it.isHere), failures });
  return here.state === "stopped" && users.length > 0 ? { ...here, state: "running" } : here;
}

function isoTime(atMs: number | undefined): string | null {
  return atMs === undefined ? null : new Date(atMs).toISOString();
}

function withRemedy({ name, state, problem }: ServerState): Problem | undefined {
  if (!problem) return undefined;
  const retry = state === "failed" ? `Once it is mended, run: ${commandFor("restart", name)}` : undefined;
  return { message: briefMessage(problem.message), fix: [problem.fix, retry].filter(Boolean).join(" ") || undefined };
}

function routedStatus(sources: Sources, server: RoutedServer): ServerStatus {
  const { workspace, running, lists, counts, uses } = sources;
  const { name, origin, spec } = server;
  const use = useOf(workspace, server, running);
  const known = stateOf(sources, server, use);
  const gap = workspace.disabled.has(name) ? workspace.withheld.find((it) => it.server === name) : undefined;
  const state = gap ? "disabled" : (known.state as ServerStatus["state"]);
  const processes = processesOf(use, sources.processes);
  const elsewhere = [...use.connections, ...use.failures, ...use.holders].map(({ key }) => lists.get(key));
  const listPath = lists.pathFor(server) ?? elsewhere.find(Boolean);
  const logs = state === "failed" ? [...use.failures.map(({ log }) => log), logPathOf(server, workspace.machine)] : [];
  const { signIn } = known;
  return {
    name,
    origin,
    account: spec.account?.name ?? null,
    state,
    tools: (listPath === undefined ? undefined : counts.of(server, listPath)) ?? null,
    processes,
    memoryBytes: processes.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0),
    lastUse: isoTime(uses.get(name)),
    sessions: [...new Set(use.connections.map(({ session }) => session.pid))],
    sources: server.sources,
    fromRepository: server.isFromRepository || undefined,
    transport: spec.transport,
    share: scopeOfSharing(server),
    whyPrivate: use.connections.find(({ whyPrivate }) => whyPrivate)?.whyPrivate ?? sharingOf(server).whyPrivate,
    signIn: signIn && { signedIn: signIn.isSignedIn, identity: signIn.identity, note: signIn.note },
    missing: spec.missing?.length ? spec.missing : undefined,
    problem: gap ? { message: gap.message, fix: gap.fix } : withRemedy(known),
    log: logs.find((path) => path && statIfPresent(path)),
  };
}

/** A server that is not routed for another reason than these two counts as failed. */
function gapStatus({ uses }: Sources, { server: name, state, message, fix }: Uncovered, origin?: string): ServerStatus {
  const isByChoice = state === "disabled" || state === "unapproved";
  return {
    name,
    origin: origin ?? null,
    account: null,
    state: isByChoice ? state : "failed",
    tools: null,
    processes: [],
    memoryBytes: 0,
    lastUse: isoTime(uses.get(name)),
    sessions: [],
    fromRepository: state === "unapproved" || undefined,
    problem: { message: isByChoice ? message : `It is not routed: ${message}`, fix },
  };
}

function serverStatuses(sources: Sources): ServerStatus[] {
  const { workspace } = sources;
  const servers = serversOnOrDisabled(workspace);
  const gaps = workspace.withheld.filter(({ server }) => !workspace.disabled.has(server));
  const names = new Set(gaps.map(({ server }) => server));
  const off = onlyTurnedOff(workspace).filter(({ server }) => !names.has(server) && names.add(server));
  const rows = [
    ...servers.map((server) => routedStatus(sources, server)),
    ...gaps.map((gap) => gapStatus(sources, gap, workspace.origins.get(gap.server))),
    ...off.map((gap) => ({
      ...gapStatus(sources, gap, gap.entry.file),
      sources: [gap.entry.source],
      fromRepository: gap.entry.fromRepository && (true as const),
    })),
  ];
  // `localeCompare` would load the system's collation data, which takes milliseconds.
  const order = ({ name }: ServerStatus): string => name.toLowerCase();
  return rows.sort((a, b) => Number(order(a) > order(b)) - Number(order(a) < order(b)));
}

function sessionStatus(record: SessionRecord, processes: Processes): SessionStatus {
  const { pid, harness, project, version, openedAtMs, connections } = record;
  const started = new Date(openedAtMs).toISOString();
  const servers = [...new Set(connections.map(({ name }) => name))].sort();
  return { pid, harness, project, version, started, memoryBytes: processes.memoryOf(pid), servers };
}

/** What is known from files, the process table and the holders. It starts no server, and asks none, nor the keychain. */
export async function readStatus(workspace: Workspace): Promise<Status> {
  const { machine, project } = workspace;
  const running = await findRunning(machine);
  const processes = await readProcesses(workspace, running);
  const store = new ListingStore(cacheDir(machine), machine.clock);
  const uses = lastUses(machine, project.dir);
  const restarts = restartRequests(machine);
  const unset = [...workspace.servers.values()].flatMap(({ name, spec }) => missingVariablesProblem(name, spec) ?? []);
  const counts = new ToolCounts(workspace);
  const servers = serverStatuses({
    workspace,
    running,
    processes,
    store,
    lists: store.survey(),
    counts,
    restarts,
    uses,
  });
  counts.save();
  return {
    project: project.dir,
    servers,
    sessions: running.sessions.map((record) => sessionStatus(record, processes)),
    uncheckedSessions: running.unchecked,
    problems: [...workspace.problems, ...unset],
  };
}
