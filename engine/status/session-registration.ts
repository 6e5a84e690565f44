import type { Timer } from "../base/clock.ts";
import { type Problem, problemOf } from "../base/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Session } from "../session/session.ts";
import type { LiveSession } from "./live-session.ts";

/** By now a client has had its tool list. */
const AFTER_GREETING_MS = 30;

/**
 * Makes a serving session known to the commands until its runtime closes. Nothing is loaded or written before the
 * handshake is over. Returns the function to call with the client's name at the handshake.
 */
export function registerSession(
  runtime: Runtime,
  session: Session,
  log: (problem: Problem) => void,
): (client: string) => void {
  const { machine } = runtime;
  let [client, isClosed] = ["", false];
  let live: LiveSession | undefined;
  let timer: Timer | undefined;

  async function update(hasPool: boolean): Promise<void> {
    const [{ LiveSession }, pool] = await Promise.all([import("./live-session.ts"), hasPool && runtime.connections()]);
    if (isClosed) return;
    live ??= new LiveSession(machine, session, () => client);
    if (pool) live.onConnections(pool);
  }

  const onFailure = (error: unknown): void => log(problemOf(error));
  runtime.events.on("connections", () => void update(true).catch(onFailure));
  runtime.attach({
    async close() {
      isClosed = true;
      timer?.cancel();
      live?.close();
    },
  });
  return (name) => {
    client = name;
    timer ??= machine.clock.after(AFTER_GREETING_MS, () => void update(false).catch(onFailure), { isBackground: true });
  };
}
