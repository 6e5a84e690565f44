import { Runtime } from "../../engine/runtime/runtime.ts";
import { Session } from "../../engine/session/session.ts";
import { routerJobs } from "../../workers/router-jobs.ts";
import { sharingPool } from "./command.ts";

/** A runtime in this process, on the sandbox's home and environment. It closes with the sandbox. */
export function runtimeIn(box, { env, cwd = box.project, clock = box.machine.clock, isLongLived = true } = {}) {
  const machine = { ...box.machine, env: { ...box.env, ...env }, cwd, clock };
  const pool = sharingPool();
  const runtime = new Runtime({ machine, jobs: routerJobs(pool), isLongLived });
  box.defer(() => Promise.all([runtime.close(), pool.close()]));
  return runtime;
}

/** Does what one command would do in a session of its own, and closes it. */
export async function inSession(box, use, options = {}) {
  const runtime = runtimeIn(box, { isLongLived: false, ...options });
  try {
    return await use(new Session(runtime));
  } finally {
    await runtime.close();
  }
}

/** Lists every server afresh, as the `reindex` command does. */
export const reindex = (box, options) => inSession(box, (session) => session.reindex(), options);
