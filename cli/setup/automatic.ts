import { hasCode, type Problem, problemOf } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import type { Router } from "../../engine/session/router.ts";
import type { AutoAdopter } from "../../engine/setup/apply/automatic.ts";

/** Well after the handshake and the host's roots. */
const FIRST_LOOK_MS = 1500;
const LOOK_EVERY_MS = 5000;
/** After the search's answer has gone out. */
const AFTER_SEARCH_MS = 100;

async function loadAdopter(router: Router, machine: Machine): Promise<AutoAdopter> {
  const [{ AutoAdopter }, { thisLaunch }, { refreshBy }] = await Promise.all([
    import("../../engine/setup/apply/automatic.ts"),
    import("./request.ts"),
    import("./checkup.ts"),
  ]);
  return new AutoAdopter({ machine, launch: thisLaunch(machine), refresh: refreshBy(router) });
}

/** Looks for what to adopt, in the background and only on timers. The next search tells. Returns how to stop. */
export function adoptAsItComes(router: Router, machine: Machine, log: (problem: Problem) => void): () => void {
  const news: Problem[] = [];
  let adopter: Promise<AutoAdopter> | undefined;
  let timer: NodeJS.Timeout | undefined;
  let state: "idle" | "due" | "looking" | "stopped" = "idle";

  function lookIn(ms: number, retries: boolean): void {
    // A run of searches must not put the look off for ever.
    if (state !== "idle") return;
    clearTimeout(timer);
    if (retries) state = "due";
    timer = setTimeout(() => void look(retries), ms).unref();
  }

  async function look(retries: boolean): Promise<void> {
    state = "looking";
    try {
      const { autoAdopt, autoAdoptProject } = router.workspace.current().settings;
      if (autoAdopt || autoAdoptProject) adopter ??= loadAdopter(router, machine);
      const found = (await (await adopter)?.run(router.workspace.last, retries)) ?? [];
      found.forEach(log);
      news.push(...found);
    } catch (error) {
      // Every search and call already says that the config is broken.
      if (!hasCode(error, "bad-config", "bad-file", "too-large", "usage")) log(problemOf(error));
    }
    if (state === "looking") state = "idle";
    lookIn(LOOK_EVERY_MS, false);
  }

  router.onSearch = () => {
    lookIn(AFTER_SEARCH_MS, true);
    return news.splice(0);
  };
  lookIn(FIRST_LOOK_MS, false);
  return () => {
    state = "stopped";
    clearTimeout(timer);
  };
}
