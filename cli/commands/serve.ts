import type { Problem } from "../../engine/base/errors.ts";
import { notice, problemText } from "../../engine/base/notice.ts";
import { LineTransport } from "../../engine/downstream/stdio/line-transport.ts";
import { serve } from "../../engine/mcp/server.ts";
import type { Runtime } from "../../engine/runtime/runtime.ts";
import { Session } from "../../engine/session/session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { writeStderr } from "../render/output.ts";
import { startRuntime } from "../runtime-wiring.ts";
import { adoptAutomatically } from "../setup/automatic.ts";

/** Old result files are removed this long after the start, so that the handshake is not slowed. */
const SWEEP_AFTER_MS = 200;

function log(problem: Problem): void {
  writeStderr(`${notice(problemText(problem))}\n`);
}

/** Logs an input line that is not JSON-RPC. Its content is left out, since it may hold a call's arguments. */
function onNoise(line: Buffer): void {
  if (line.subarray(0, 80).toString().trim())
    log({ message: `Skipped ${line.length} bytes of input: not one JSON-RPC 2.0 message in UTF-8 on one line.` });
}

/**
 * A harness may kill us half a second after its signal. So we do only the synchronous part of closing, such as removing
 * saved results, and leave it to the watchdog to end the servers.
 */
function endOnSignal(runtime: Runtime): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => {
      void runtime.close();
      // The libraries that lock and replace files clean up on "exit". Their signal listeners are then removed, or they
      // would catch the signal that is raised below.
      process.emit("exit", 1);
      process.removeAllListeners(signal);
      // Dying by the signal does not wait for a busy thread, as `process.exit` does. The exit is a fallback for a
      // container's first process, which ignores the signal.
      if (process.platform !== "win32") process.kill(process.pid, signal);
      process.exit(1);
    });
  }
  // Node normally ignores SIGXFSZ, so a write past the file size limit just fails. Without this listener, those
  // libraries would end the process instead.
  process.on("SIGXFSZ", () => {});
}

export async function run({ machine }: Invocation): Promise<ExitCode> {
  if (process.stdin.isTTY) log({ message: "Serving MCP on stdio.", fix: 'For the commands, see "autorouter --help".' });
  const { runtime, close } = startRuntime(machine, { isLongLived: true });
  try {
    const session = new Session(runtime);
    session.workspace.problems.forEach(log);
    endOnSignal(runtime);
    machine.clock.after(SWEEP_AFTER_MS, () => session.sweepResults(), { isBackground: true });
    const stopAdopting = adoptAutomatically(session, machine, log);
    await serve(session, new LineTransport(process.stdin, process.stdout, { onNoise }), log).finally(stopAdopting);
  } finally {
    await close();
  }
  return 0;
}
