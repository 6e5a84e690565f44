import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cacheDir } from "../../engine/base/machine.ts";
import type { Router } from "../../engine/session/router.ts";
import type { Request } from "../../engine/setup/plan/plan-context.ts";
import { type Checker, Checkup } from "../../engine/setup/plan/server-health.ts";
import { showProgress } from "../output.ts";
import { withRouter } from "../router-session.ts";

/** One server at a time, since the router reports by name and two projects may use one name. */
export function refreshBy(router: Router): Checker["refresh"] {
  return async (server) => (await router.refresh([server])).get(server.name);
}

/** Lends a router in the request's project for checking servers. A dry run pins no tools, and its cache is a passing one. */
export async function withCheckup<Result>(
  { machine, dir }: Pick<Request, "machine" | "dir">,
  isDryRun: boolean,
  use: (checkup: Checkup, router: Router) => Promise<Result>,
): Promise<Result> {
  const cache = isDryRun ? mkdtempSync(join(tmpdir(), "autorouter-dry-run-")) : cacheDir(machine);
  const env = { ...machine.env, AUTOROUTER_CACHE_DIR: cache, AUTOROUTER_PIN_TOOLS: "off" };
  const onProgress = (done: number, total: number): void => showProgress(`Checking servers: ${done} of ${total}`);
  try {
    return await withRouter(
      isDryRun ? { ...machine, env } : machine,
      (router) => {
        router.workspace.moveTo(dir);
        router.workspace.current();
        return use(new Checkup({ refresh: refreshBy(router), cacheDir: cache, onProgress }), router);
      },
      { isQuiet: true },
    );
  } finally {
    if (isDryRun) rmSync(cache, { recursive: true, force: true });
  }
}
