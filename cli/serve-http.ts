import { hostname } from "node:os";
import { withVariables } from "../engine/base/environment.ts";
import { type Problem, RouterError, unlessItFails } from "../engine/base/errors.ts";
import { isLoopback } from "../engine/base/http/network.ts";
import { ENDPOINT, hostnameOf } from "../engine/mcp/http/admission.ts";
import { type HttpListener, listen } from "../engine/mcp/http/listener.ts";
import { httpToken, TOKEN_VARIABLE } from "../engine/mcp/http/token.ts";
import { Runtime } from "../engine/runtime/runtime.ts";
import { Session } from "../engine/session/session.ts";
import { registerSession } from "../engine/status/session-registration.ts";
import { defaultProjectDir } from "../engine/workspace/harness-variables.ts";
import { routerJobs } from "../workers/router-jobs.ts";
import type { Invocation } from "./invocation.ts";

const DEFAULT_PORT = 7471;
const MAX_PORT = 65_535;

function portOf(text = String(DEFAULT_PORT)): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= MAX_PORT) return Number(text);
  throw new RouterError("usage", `--port takes a number from 0 to ${MAX_PORT}, not "${text}".`);
}

function hostOf(flag: string, text: string): string {
  const name = hostnameOf(text);
  if (name) return name;
  throw new RouterError("usage", `--${flag} takes a name or an address, not "${text}".`);
}

/** Starts `serve --http`. Closing the runtime stops it. */
export async function serveHttp(
  { machine, pool, values, lists }: Invocation,
  log: (problem: Problem) => void,
): Promise<{ runtime: Runtime; url: string }> {
  const port = portOf(values.port);
  if (/^[^:]*:\d+$|\]:\d+$/.test(values.host ?? "")) throw new RouterError("usage", "Give the port with --port.");
  const host = hostOf("host", values.host ?? "127.0.0.1");
  const allowedHosts = [hostname(), ...(lists["allow-host"] ?? []).map((name) => hostOf("allow-host", name))];
  const token = await httpToken(machine);
  // Servers inherit the environment, and with the token one could call all the others.
  const withoutToken = withVariables(machine, { [TOKEN_VARIABLE]: undefined });
  const runtime = new Runtime({ machine: withoutToken, jobs: routerJobs(pool), isLongLived: true });
  const options = { dir: defaultProjectDir(machine), isRemote: true };
  let listener: HttpListener;
  // This session has no client. It stands for all of them in `status`, and carries out `disable` and `restart`.
  const own = new Session(runtime, options);
  const newSession = (): Session => {
    const session = new Session(runtime, options);
    session.events.on("workspace", () => unlessItFails(() => own.readWorkspace()));
    return session;
  };
  try {
    const address = host.replace(/^\[|\]$/g, "");
    listener = await listen({
      host: address,
      port,
      token: token.value,
      allowedHosts,
      clock: machine.clock,
      newSession,
      log,
    });
  } catch (error) {
    await runtime.close();
    throw error;
  }
  runtime.attach(listener);
  registerSession(runtime, own, log)("http");
  void own.sweepResults();

  const url = `http://${host}:${listener.address.port}${ENDPOINT}`;
  for (const problem of [...own.workspace.problems, ...(token.warning ? [token.warning] : [])]) log(problem);
  if (!isLoopback(new URL(`http://${hostnameOf(listener.address.address)}`))) {
    log({
      message:
        "Warning: this address is beyond loopback, and there is no TLS. Whoever can read the traffic gets the token.",
      fix: "Across a network, use an SSH tunnel or a proxy with TLS.",
    });
  }
  log({ message: `Serving ${own.workspace.project.dir} at ${url} with the token in ${token.source}` });
  return { runtime, url };
}
