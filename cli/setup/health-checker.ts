import { mkdtempSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { waitAtMost } from "../../engine/base/clock.ts";
import { joinedEnv } from "../../engine/base/environment.ts";
import { removeTree } from "../../engine/base/files/in-use.ts";
import { cacheDir } from "../../engine/base/machine.ts";
import type { Failure } from "../../engine/catalog/listing-store.ts";
import { loggedExcerpt, logsDir } from "../../engine/downstream/stdio/server-log.ts";
import type { Session } from "../../engine/session/session.ts";
import type { Request } from "../../engine/setup/plan/plan-context.ts";
import { HealthChecker, type HealthCheckOptions, signInCheck } from "../../engine/setup/plan/server-health.ts";
import { progressOf, withSession } from "../command-session.ts";
import type { Surroundings } from "../invocation.ts";

const MAX_WAIT_SEC = 120;

/** Refreshes each server in its own call, since results are keyed by name and two projects may use the same name. */
export function refreshBy(session: Session): HealthCheckOptions["refresh"] {
  return async (server) => {
    let failures: Map<string, Failure> | undefined;
    const refreshed = session.refresh([server]).then((found) => {
      failures = found;
    });
    // A harness's own limit on a start can be ten minutes, which nobody waits for at a terminal.
    if ((server.spec.startupTimeoutSec ?? 0) > MAX_WAIT_SEC)
      await waitAtMost(session.clock, MAX_WAIT_SEC * 1000, refreshed);
    else await refreshed;
    if (failures) return failures.get(server.name);
    const excerpt = loggedExcerpt(server, session.workspace.machine);
    const message = `${server.name} did not list its tools in ${MAX_WAIT_SEC} s.${excerpt}`;
    return { state: "failed", message, atMs: session.clock.now() };
  };
}

/** Removes a dry run's cache. Its logs stay if the plan sends the person to one of them. */
function removeUnlessNamed(cache: string, failures: readonly Failure[]): void {
  const logs = logsDir(cache);
  const isNamed = failures.some(({ message }) => message.includes(logs));
  const paths = isNamed ? readdirSync(cache).map((name) => join(cache, name)) : [cache];
  for (const path of paths) if (path !== logs) removeTree(path);
}

/** Runs `use` with a health checker for the request's project. A dry run uses a temporary cache and pins no tools. */
export async function withHealthChecker<Result>(
  surroundings: Surroundings,
  { machine, dir }: Pick<Request, "machine" | "dir">,
  isDryRun: boolean,
  use: (checker: HealthChecker, session: Session) => Promise<Result>,
): Promise<Result> {
  const cache = isDryRun ? mkdtempSync(join(tmpdir(), "autorouter-dry-run-")) : cacheDir(machine);
  const env = joinedEnv(machine, machine.env, { AUTOROUTER_CACHE_DIR: cache, AUTOROUTER_PIN_TOOLS: "off" });
  const onProgress = progressOf(surroundings.terminal, "Checking servers");
  let checker: HealthChecker | undefined;
  try {
    return await withSession(
      { ...surroundings, machine: isDryRun ? { ...machine, env } : machine },
      (session) => {
        const footprintOf = session.footprintOf.bind(session);
        const mayNeedLogin = signInCheck(machine);
        checker = new HealthChecker({
          refresh: refreshBy(session),
          footprintOf,
          mayNeedLogin,
          cacheDir: cache,
          onProgress,
        });
        return use(checker, session);
      },
      { dir, isQuiet: true },
    );
  } finally {
    if (isDryRun) removeUnlessNamed(cache, checker?.failures ?? []);
  }
}
