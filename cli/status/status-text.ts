import { basename, relative } from "node:path";
import type { Problem } from "../../engine/base/errors.ts";
import { MIB } from "../../engine/base/files/read.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { counted, fewOf } from "../../engine/base/text.ts";
import { VERSION } from "../../engine/base/version.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { HARNESSES } from "../../engine/harness/registry.ts";
import type { ServerStatus, SessionStatus, Status } from "../../engine/status/status-report.ts";
import { shortenHome } from "../render/home-path.ts";
import type { Cell, Column, Page, Row, Style } from "./page.ts";

interface Look {
  readonly mark: string;
  readonly word: string;
  readonly style?: Style;
}

/** In the order of the summary. Each state has a mark of its own, so none depends on colour. */
const LOOKS: Readonly<Record<ServerStatus["state"], Look>> = {
  running: { mark: "●", word: "running", style: "green" },
  stopped: { mark: "○", word: "stopped" },
  disabled: { mark: "-", word: "disabled", style: "dim" },
  "needs-login": { mark: "!", word: "needs login", style: "yellow" },
  unapproved: { mark: "?", word: "unapproved", style: "yellow" },
  failed: { mark: "×", word: "failed", style: "red" },
};

const SERVER_COLUMNS: readonly Column[] = [
  { heading: "SERVER", least: 18, isKey: true },
  { heading: "ACCOUNT", least: 8, rank: 1 },
  { heading: "STATE" },
  { heading: "TOOLS", isNumber: true, rank: 5 },
  { heading: "PROCS", isNumber: true, rank: 2 },
  { heading: "MEMORY", isNumber: true, rank: 6 },
  { heading: "USED", isNumber: true, rank: 4 },
  { heading: "ORIGIN", least: 9, rank: 3 },
];

const SESSION_COLUMNS: readonly Column[] = [
  { heading: "HARNESS", least: 14 },
  { heading: "PID", isNumber: true, rank: 3 },
  { heading: "AGE", isNumber: true, rank: 2 },
  { heading: "MEMORY", isNumber: true, rank: 1 },
  { heading: "PROJECT", least: 16 },
];

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

/** Undefined for less than a minute. */
function ageText(time: string, { clock }: Machine): string | undefined {
  const ms = clock.now() - Date.parse(time);
  const unit = UNITS.find(([, unitMs]) => ms >= unitMs);
  return unit && `${Math.floor(ms / unit[1])}${unit[0]}`;
}

function memoryText(bytes: number | null): string {
  if (!bytes) return "";
  const mib = Math.max(1, Math.round(bytes / MIB));
  return mib < 1000 ? `${mib} MiB` : `${(mib / 1024).toFixed(1)} GiB`;
}

/** The word in `import` for a harness's file, and the way to the file for a repository's. */
function originText({ origin, sources = [], fromRepository }: ServerStatus, project: string, machine: Machine): string {
  if (origin === null) return "";
  if (origin === userConfigPath(machine)) return "config";
  if (fromRepository) return relative(project, origin);
  return sources.find((source) => source !== "config") ?? basename(origin);
}

function sharingNote({ share, whyPrivate, sessions, processes }: ServerStatus): string | undefined {
  if (whyPrivate) return `not shared: ${whyPrivate}`;
  if (processes.some(({ shared }) => shared))
    return sessions.length > 0
      ? `shared, used by ${counted(sessions.length, "session")}`
      : "shared, ends soon if unused";
  if (share) return share === "user" ? "shared by all sessions" : "shared within a project";
  return sessions.length > 1 && processes.length > 0 ? `a copy in each of ${sessions.length} sessions` : undefined;
}

function signInNote({ state, signIn }: ServerStatus): string | undefined {
  const as = signIn?.identity ? ` as ${signIn.identity}` : "";
  if (state === "needs-login") return as && `was signed in${as}`;
  return signIn?.signedIn ? `signed in${as}` : undefined;
}

function disabledNote({ message, fix }: Problem, machine: Machine): string {
  return fix?.startsWith("autorouter ")
    ? `to turn it on: ${fix}`
    : shortenHome(message.replace(/^it is /, ""), machine);
}

function serverRow(server: ServerStatus, project: string, machine: Machine): Row {
  const { name, account, state, tools, processes, memoryBytes, lastUse, signIn, missing, problem } = server;
  const { mark, word, style } = LOOKS[state];
  const cell = (text: string): Cell => ({ text, style: state === "disabled" ? "dim" : undefined });
  const age = lastUse && ageText(lastUse, machine);
  const note = [signInNote(server), sharingNote(server), missing && `not set: ${fewOf(missing)}`].filter(Boolean);
  const notes =
    state === "disabled" && problem ? [disabledNote(problem, machine)] : [note.join("; "), signIn?.note ?? ""];
  return {
    mark: { text: mark, style },
    cells: [
      cell(name),
      cell(account ?? ""),
      { text: word, style },
      cell(String(tools ?? "")),
      cell(String(processes.length || "")),
      cell(memoryText(memoryBytes)),
      cell(age ? `${age} ago` : lastUse ? "now" : ""),
      { text: originText(server, project, machine), style: "dim" },
    ],
    notes: notes.filter(Boolean),
  };
}

function sessionRow(
  { harness, pid, started, memoryBytes, project, version, servers }: SessionStatus,
  machine: Machine,
): Row {
  const title =
    HARNESSES.find(({ name }) => name === harness)?.title ?? (harness === "pi" ? "Pi" : harness || "unknown");
  const note = [servers.length > 0 && `using ${fewOf(servers, 12)}`, version !== VERSION && `version ${version}`];
  const texts = [
    title,
    String(pid),
    ageText(started, machine) ?? "<1m",
    memoryText(memoryBytes),
    shortenHome(project, machine),
  ];
  return { cells: texts.map((text) => ({ text })), notes: [note.filter(Boolean).join("; ")].filter(Boolean) };
}

function summary(servers: readonly ServerStatus[]): string {
  const counts = Object.entries(LOOKS).flatMap(([state, { word }]) => {
    const count = servers.filter((server) => server.state === state).length;
    return count > 0 ? `${count} ${count > 1 ? word.replace("needs", "need") : word}` : [];
  });
  return counts.join(", ");
}

/** A failure has its server's last output on lines that start with a bar, and then the path of its log. */
export function addProblem(page: Page, { message, fix }: Problem, machine: Machine): void {
  const [first = "", ...rest] = shortenHome(message, machine).split("\n");
  page.text(first, 2);
  for (const line of rest) {
    if (line.startsWith("  | ")) page.text(line.slice(4), 4, undefined, "│ ");
    else page.text(line, 4, "dim");
  }
  if (!fix) return;
  // A command keeps its whole paths, since `~` means nothing within quotes or in cmd.
  const [, advice = fix, command] =
    /^(.*?: )(autorouter .*)$/s.exec(fix.startsWith("autorouter ") ? `Run: ${fix}` : fix) ?? [];
  if (command) page.command(shortenHome(advice, machine), command, 4, "cyan");
  else page.text(shortenHome(advice, machine), 4, "cyan");
}

function addHeading(page: Page, text: string): void {
  page.blank();
  page.text(text, 0, "bold");
}

/** Opens a message with its server's name, unless it does so already. */
function about(name: string, { message, fix }: Problem): Problem {
  if (message.startsWith(`${name} `)) return { message, fix };
  return { message: `${name}: ${message.replace(/^(Its?|A|The) /, (word) => word.toLowerCase())}`, fix };
}

function addProblems(page: Page, { servers, problems }: Status, machine: Machine): void {
  const ofServers = servers.flatMap(({ name, state, problem }) =>
    problem && state !== "disabled" ? about(name, problem) : [],
  );
  if (ofServers.length + problems.length > 0) addHeading(page, "Problems");
  for (const problem of [...ofServers, ...problems]) addProblem(page, problem, machine);
}

function addSessions(page: Page, { sessions, uncheckedSessions }: Status, machine: Machine): void {
  addHeading(page, sessions.length > 0 ? counted(sessions.length, "live session") : "No live sessions");
  const rows = sessions.map((session) => sessionRow(session, machine));
  if (rows.length > 0) page.table(SESSION_COLUMNS, rows);
  if (uncheckedSessions === 0) return;
  const others = counted(uncheckedSessions, "session");
  page.text(`${others} cannot be checked from here, as in a container or on another machine.`, 2, "dim");
}

export function addStatus(page: Page, status: Status, machine: Machine): void {
  const { servers, project } = status;
  const count = servers.length > 0 ? counted(servers.length, "server") : "No servers";
  const memory = memoryText(servers.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0));
  addHeading(page, `${count} in ${shortenHome(project, machine)}${memory && `, using ${memory}`}`);
  if (servers.length > 0) {
    page.text(summary(servers), 0, "dim");
    page.blank();
    const rows = servers.map((server) => serverRow(server, project, machine));
    page.table(SERVER_COLUMNS, rows);
  }
  addSessions(page, status, machine);
  addProblems(page, status, machine);
}

export function addNextStep(page: Page, step: Problem, machine: Machine): void {
  addHeading(page, "Next step");
  addProblem(page, step, machine);
  page.blank();
  page.text("For all commands: autorouter help", 0, "dim");
}
