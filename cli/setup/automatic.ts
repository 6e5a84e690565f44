import type { Timer } from "../../engine/base/clock.ts";
import { hasCode, type Problem, problemOf } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import type { Session } from "../../engine/session/session.ts";
import type { AutoAdopter } from "../../engine/setup/apply/automatic.ts";

/** Well after the handshake and the host's roots. */
const FIRST_LOOK_MS = 1500;
const LOOK_EVERY_MS = 5000;
/** After the search's answer has gone out. */
const AFTER_SEARCH_MS = 100;

async function loadAdopter(session: Session, machine: Machine): Promise<AutoAdopter> {
  const [{ AutoAdopter }, { thisLaunch }, { refreshBy }] = await Promise.all([
    import("../../engine/setup/apply/automatic.ts"),
    import("./request.ts"),
    import("./health-checker.ts"),
  ]);
  return new AutoAdopter({ machine, launch: thisLaunch(machine), refresh: refreshBy(session) });
}

/** Looks for what to adopt, in the background and only on timers. The next search reports what was done. Returns the function that stops it. */
export function adoptAutomatically(session: Session, machine: Machine, log: (problem: Problem) => void): () => void {
  let adopter: Promise<AutoAdopter> | undefined;
  let timer: Timer | undefined;
  let state: "idle" | "due" | "looking" | "stopped" = "idle";

  function lookIn(ms: number, retries: boolean): void {
    // A run of searches must not put the look off for ever.
    if (state !== "idle") return;
    timer?.cancel();
    if (retries) state = "due";
    timer = machine.clock.after(ms, () => void look(retries), { isBackground: true });
  }

  async function look(retries: boolean): Promise<void> {
    state = "looking";
    try {
      const { autoAdopt, autoAdoptProject } = session.readWorkspace().settings;
      if (autoAdopt || autoAdoptProject) adopter ??= loadAdopter(session, machine);
      const found = (await (await adopter)?.run(session.workspace, retries)) ?? [];
      for (const news of found) {
        log(news);
        session.announce(news);
      }
    } catch (error) {
      // Every search and call already says that the config is broken.
      if (!hasCode(error, "bad-config", "bad-file", "too-large", "usage")) log(problemOf(error));
    }
    if (state === "looking") state = "idle";
    lookIn(LOOK_EVERY_MS, false);
  }

  session.events.on("searched", () => lookIn(AFTER_SEARCH_MS, true));
  lookIn(FIRST_LOOK_MS, false);
  return () => {
    state = "stopped";
    timer?.cancel();
  };
}
