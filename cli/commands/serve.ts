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

/** Late enough not to slow the handshake. */
const SWEEP_AFTER_MS = 200;

function log(problem: Problem): void {
  writeStderr(`${notice(problemText(problem))}\n`);
}

/** What the line holds is not shown, since it may be a call's arguments. */
function onNoise(line: Buffer): void {
  if (line.subarray(0, 80).toString().trim())
    log({ message: `Skipped ${line.length} bytes of input: not one JSON-RPC 2.0 message in UTF-8 on one line.` });
}

/**
 * A host may kill us half a second after its signal. So only what closing does at once is done, such as removing the
 * saved results, and the servers are left to the watchdog.
 */
function endOnSignal(runtime: Runtime): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => {
      void runtime.close();
      // The libraries that lock and replace files clean up on this event. Their own listeners would catch the signal again.
      process.emit("exit", 1);
      process.removeAllListeners(signal);
      // Unlike `process.exit`, the signal itself does not wait for a busy thread. A container's first process ignores it.
      if (process.platform !== "win32") process.kill(process.pid, signal);
      process.exit(1);
    });
  }
  // Node lets a write past the limit on file size fail. Those libraries would turn it into the end of the process.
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
