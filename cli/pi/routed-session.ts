import {
  dnsHostsOf,
  readSandboxRules,
  type Sandbox,
  verdictOn,
  withinSandbox,
} from "../../engine/accounts/sandbox-rules.ts";
import { problemOf } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import type { DeclaredServer } from "../../engine/config/declared-server.ts";
import { Runtime } from "../../engine/runtime/runtime.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import type { ServerState } from "../../engine/session/server-states.ts";
import { Session } from "../../engine/session/session.ts";
import { registerSession } from "../../engine/status/session-registration.ts";
import type { ResolveOptions } from "../../engine/workspace/resolve.ts";
import { Pool } from "../../workers/pool.ts";
import { routerJobs } from "../../workers/router-jobs.ts";
import { McpCommand } from "./mcp-command.ts";
import { serversInMcpConfig } from "./mcp-config.ts";
import type { Person } from "./person.ts";
import type { Pi } from "./pi-api.ts";
import { SignInCommands } from "./sign-in-commands.ts";
import { ToolBridge } from "./tool-bridge.ts";

interface RoutedOptions {
  readonly machine: Machine;
  readonly person: Person;
  readonly sandbox: Sandbox | undefined;
  /** The value of `--mcp-config`. */
  readonly mcpConfig: string | undefined;
}

/**
 * Holds the runtime and engine session for one Pi session in a folder that has servers. Creating it starts no server.
 */
export class RoutedSession {
  readonly signIns: SignInCommands;
  readonly mcp: McpCommand;
  readonly #options: RoutedOptions;
  readonly #pool = new Pool();
  readonly #runtime: Runtime;
  readonly #session: Session;
  readonly #bridge: ToolBridge;
  #unlistedHosts: readonly string[] = [];
  #turnedOff: readonly DeclaredServer[] = [];

  constructor(pi: Pi, options: RoutedOptions) {
    const { machine, person, sandbox, mcpConfig } = options;
    // The rules are read only once, as the sandbox itself does, because the model could loosen them by editing the
    // project's file.
    const rules = sandbox && readSandboxRules(machine, sandbox);
    for (const problem of rules?.problems ?? []) person.warn(problem);
    const only: ResolveOptions["only"] = (accounts, { files }) => {
      const servers: readonly DeclaredServer[] =
        mcpConfig === undefined ? accounts : files.attempt(() => serversInMcpConfig(mcpConfig, machine, files), []);
      this.#turnedOff = servers.filter(({ parsed }) => parsed.state === "off");
      if (!rules) return servers;
      this.#unlistedHosts = dnsHostsOf(servers).filter((host) => verdictOn(host, rules) === "unlisted");
      return withinSandbox(servers, rules);
    };
    this.#options = options;
    this.#runtime = new Runtime({ machine, jobs: routerJobs(this.#pool), isLongLived: true });
    this.#session = new Session(this.#runtime, { only, signInUi: person.ui && person });
    this.signIns = new SignInCommands(this.#session, person);
    this.mcp = new McpCommand({ session: this.#session, person, signIns: this.signIns, states: () => this.#states() });
    // A sign-in outlives the call that started it, for the sake of other calls. But Escape in Pi stops them all.
    this.#bridge = new ToolBridge(pi, person, () => this.signIns.cancel());
  }

  async open(): Promise<void> {
    const { person } = this.#options;
    const { problems, withheld } = this.#session.workspace;
    for (const problem of problems) person.warn(problem);
    for (const gap of withheld.filter(({ state }) => state !== "disabled"))
      person.warn({ message: `Left out: ${uncoveredCause(gap)}` });
    const onGreeted = registerSession(this.#runtime, this.#session, (problem) => person.warn(problem));
    await this.#bridge.open(this.#session, onGreeted);
    // Pi delivers no dialog answers until the session has started, so awaiting these dialogs here would deadlock.
    setTimeout(() => this.#afterStart().catch((error) => person.warn(problemOf(error), "error")), 0);
  }

  async close(): Promise<void> {
    await this.#bridge.close();
    await Promise.all([this.#runtime.close(), this.#pool.close()]);
  }

  async #states(): Promise<ServerState[]> {
    const { serverStates } = await import("../../engine/session/server-states.ts");
    const states = await serverStates(this.#runtime, this.#session.readWorkspace());
    const off = this.#turnedOff.map(
      ({ name, file }): ServerState => ({
        name,
        state: "not-routed",
        problem: { message: `It is turned off in ${file}.` },
      }),
    );
    return [...states, ...off];
  }

  async #afterStart(): Promise<void> {
    const { machine, person, sandbox } = this.#options;
    if (person.signal.aborted) return;
    this.#session.sweepResults();
    if (!person.ui) return;
    if (sandbox && this.#unlistedHosts.length > 0) {
      const { offerHosts } = await import("../../engine/accounts/sandbox-edit.ts");
      await offerHosts({ machine, sandbox, ui: person }, "project", this.#unlistedHosts).then(
        // This is shown as a warning, because Pi would replace an info notice with the next one.
        (lines) => lines && person.tell(lines.join("\n"), "warning"),
        (error) => person.warn(problemOf(error), "error"),
      );
    }
    await this.signIns.atSessionStart();
  }
}
