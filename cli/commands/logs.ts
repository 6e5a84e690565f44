import { sleep } from "../../engine/base/clock.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { printable } from "../../engine/base/text.ts";
import { declaredName, serverNamed } from "../../engine/session/not-found.ts";
import { LogReader, logsOf } from "../../engine/status/server-logs.ts";
import type { RoutedServer, Workspace } from "../../engine/workspace/types.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

const READ_EVERY_MS = 250;
/** Finding the logs asks every holder, so that is done less often than reading them. */
const READS_PER_SEARCH = 4;

function localServer(workspace: Workspace, typed: string): RoutedServer {
  const server = workspace.disabled.get(declaredName(workspace, typed)) ?? serverNamed(workspace, typed);
  if (server.spec.transport === "stdio") return server;
  throw new RouterError("usage", `${server.name} is a remote server, so it has no log on this machine.`, {
    fix: 'For its state and its last failure, see "autorouter status".',
  });
}

/** Prints the newest log, and then what is added to any. A restart in another environment makes a new one. */
async function follow(
  { machine, terminal, switches }: Invocation,
  workspace: Workspace,
  server: RoutedServer,
): Promise<void> {
  const reader = new LogReader(server);
  const files = new Set(await logsOf(workspace, server));
  for (const older of [...files].slice(1)) reader.read(older);
  if (files.size === 0) terminal.warn({ message: `${server.name} has printed nothing yet. Waiting.` });
  for (let reads = 1; terminal.isRead; reads++) {
    for (const file of files) {
      const lines = reader.read(file);
      if (switches.has("json")) for (const line of lines) terminal.printJsonLine({ file, line });
      else if (lines.length > 0) terminal.print(printable(lines.join("\n")));
    }
    await sleep(machine.clock, READ_EVERY_MS);
    if (reads % READS_PER_SEARCH === 0) for (const file of await logsOf(workspace, server)) files.add(file);
  }
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, words, switches } = invocation;
  const workspace = workspaceHere(machine);
  const server = localServer(workspace, words[0] ?? "");
  if (switches.has("follow")) {
    await follow(invocation, workspace, server);
    return 0;
  }
  const [file, ...olderFiles] = await logsOf(workspace, server);
  const lines = file === undefined ? [] : new LogReader(server).read(file);
  if (switches.has("json")) terminal.printJson({ name: server.name, file: file ?? null, lines, olderFiles });
  else if (lines.length > 0) terminal.print(printable(lines.join("\n")));
  else terminal.warn({ message: `${server.name} has printed nothing yet, or its log has been cleared.` });
  return 0;
}
