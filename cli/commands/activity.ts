import type { Writable } from "node:stream";
import { DAY_MS, sleep } from "../../engine/base/clock.ts";
import { hasCode, problemOf, RouterError } from "../../engine/base/errors.ts";
import { counted, printable } from "../../engine/base/text.ts";
import type { ActivityEvent } from "../../engine/runtime/activity/event.ts";
import { activityDir } from "../../engine/runtime/activity/log-files.ts";
import { ActivityReader } from "../../engine/runtime/activity/reader.ts";
import { allowAdvice, unusedServers } from "../../engine/session/activity-advice.ts";
import { declaredName } from "../../engine/session/not-found.ts";
import type { Session } from "../../engine/session/session.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import { withSession } from "../command-session.ts";
import { type ExitCode, type Invocation, positiveInteger } from "../invocation.ts";
import { countsOf, periodText, type Summary, summaryLines } from "../render/activity-summary.ts";
import { ActivityTable, visible } from "../render/activity-table.ts";

const DEFAULT_DAYS = 7;
/** A terminal is shown only the latest events, and a pipe all of them. */
const TERMINAL_EVENTS = 30;
const FOLLOW_EVERY_MS = 200;

/** The name under which a server is logged. One that is not in this folder may still be in the log. */
function loggedName(name: string, log: readonly ActivityEvent[], workspace: Workspace): string {
  return log.some(({ server }) => server === name) ? name : declaredName(workspace, name);
}

function selected(events: readonly ActivityEvent[], sinceMs: number, server: string | undefined): ActivityEvent[] {
  return events.filter((it) => Date.parse(it.time) >= sinceMs && (server === undefined || it.server === server));
}

/** What needs the config. The log is most wanted when something is broken, so it is shown without. */
async function fromConfig<Value>(
  invocation: Invocation,
  read: (session: Session) => Value,
): Promise<Value | undefined> {
  const { terminal } = invocation;
  try {
    return await withSession(invocation, async (session) => {
      if (!session.workspace.settings.activity)
        terminal.warn({ message: 'Nothing new is logged here, since the setting "activity" is off.' });
      return read(session);
    });
  } catch (error) {
    if (!(error instanceof RouterError) || hasCode(error, "usage")) throw error;
    terminal.warn(problemOf(error));
    return undefined;
  }
}

/** Resolves once what was printed has been taken, to whether more can be. */
function isTaken(stdout: Writable): Promise<boolean> {
  return new Promise((resolve) => {
    const onClose = (): void => resolve(false);
    stdout.once("close", onClose).write("", (error) => {
      stdout.off("close", onClose);
      resolve(!error);
    });
  });
}

async function follow(
  { machine, terminal, switches }: Invocation,
  earlier: readonly ActivityEvent[],
  readNew: () => ActivityEvent[],
): Promise<void> {
  const { stdout } = terminal.streams;
  const table = switches.has("json") ? undefined : new ActivityTable(terminal.paint, terminal.columns);
  // `isTaken` may meet a closed pipe before anything has been printed.
  stdout.on("error", () => {});
  if (table) terminal.print(table.heading);
  for (let events = earlier; !stdout.destroyed; events = readNew()) {
    if (events.length > 0) {
      const lines = table?.linesOf(events) ?? events.map((event) => printable(JSON.stringify(event)));
      terminal.print(lines.join("\n"));
    }
    if (!(await isTaken(stdout))) return;
    await sleep(machine.clock, FOLLOW_EVERY_MS);
  }
}

function reportLines({ terminal }: Invocation, shown: readonly ActivityEvent[], total: number): string[] {
  const table = new ActivityTable(terminal.paint, terminal.columns, shown);
  const cut = `The latest ${shown.length} of ${total}. Pipe the output, as to less, for all.`;
  return [table.heading, ...table.linesOf(shown), ...(shown.length < total ? [terminal.paint("dim", cut)] : []), ""];
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, values, switches } = invocation;
  const days = positiveInteger(invocation, "days") ?? DEFAULT_DAYS;
  const sinceMs = machine.clock.now() - days * DAY_MS;
  const reader = new ActivityReader(machine);
  const { events: log, skipped } = reader.read();
  const here = await fromConfig(invocation, (session) => {
    const server = values.server && loggedName(values.server, log, session.workspace);
    if (switches.has("follow")) return { server };
    const unused = unusedServers(session, log).filter((it) => server === undefined || it.server === server);
    return { server, allow: allowAdvice(session, selected(log, sinceMs, server)), unused };
  });
  const { server = values.server, allow = [], unused = [] } = here ?? {};
  const events = selected(log, sinceMs, server);
  const shown = terminal.streams.stdout.isTTY && !switches.has("json") ? events.slice(-TERMINAL_EVENTS) : events;
  if (skipped > 0)
    terminal.warn({ message: `Skipped ${counted(skipped, "damaged line")} in ${activityDir(machine)}.` });

  if (switches.has("follow")) {
    await follow(invocation, shown, () => selected(reader.read().events, sinceMs, server));
    return 0;
  }
  const summary: Summary = { ...countsOf(events), logStart: log[0]?.time ?? null, allow, unused };
  if (switches.has("json")) {
    terminal.printJson({ events, summary, skipped });
    return 0;
  }
  const [counts = "", ...advice] = summaryLines(summary, days, terminal.paint);
  const none = `No searches or calls${server === undefined ? "" : ` of ${visible(server)}`} in ${periodText(days)}.`;
  const opening = events.length > 0 ? [...reportLines(invocation, shown, events.length), counts] : [none];
  terminal.print([...opening, ...advice].join("\n"));
  return 0;
}
