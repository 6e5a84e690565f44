import { accountsAt, checkRouting, readRouting } from "../../engine/accounts/routing.ts";
import { withVariables } from "../../engine/base/environment.ts";
import { type Problem, problemOf, RouterError } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { hasPiWarned } from "./built-in-mcp.ts";
import { MCP_CONFIG, mcpConfigIn } from "./mcp-config.ts";
import { otherLoadersIn, sandboxIn } from "./other-extensions.ts";
import { Person } from "./person.ts";
import type { Pi, PiCommand, PiCompletion, PiContext } from "./pi-api.ts";
import { Remedies } from "./remedies.ts";
import type { RoutedSession } from "./routed-session.ts";

/**
 * The engine is loaded this long after the session starts: after Pi has finished starting, and before a person can type
 * a prompt.
 */
const ENGINE_DELAY_MS = 100;

const SIGN_IN_COMMANDS = [
  ["mcp-auth", "Sign in to an MCP server"],
  ["mcp-auth-all", "Sign in to all OAuth servers, or those that match"],
] as const;

const ABOUT_PIS_WARNING =
  "Keep autorouter: it replaces Pi's own MCP support here on purpose, since that ignores the routes. To end Pi's warning about it: /mcp disable-builtin";

interface Command {
  readonly description: string;
  run(line: string, person: Person, context: PiContext): Promise<void>;
  complete(line: string): Promise<PiCompletion[] | null> | undefined;
}

interface Route {
  readonly isRouted: boolean;
  readonly hasRules: boolean;
  readonly problem?: Problem;
}

function routeOf(machine: Machine): Route {
  try {
    const routing = readRouting(machine);
    checkRouting(routing);
    return { isRouted: accountsAt(routing, machine.cwd).length > 0, hasRules: routing.rules.length > 0 };
  } catch (error) {
    const { message, fix } = problemOf(error);
    return { isRouted: false, hasRules: true, problem: { message: `No MCP server is routed. ${message}`, fix } };
  }
}

/** The extension's state in one Pi process, until that ends or reloads. */
export class Extension {
  readonly #pi: Pi;
  readonly #machine: Machine;
  readonly #argv: readonly string[];
  readonly #entry: string;
  readonly #mcpConfig: string | undefined;
  /** Whether `/mcp` was registered in time to replace Pi's own. */
  #isReplacing = false;
  #ending = new AbortController();
  /** Loads the engine on its first call. It is set only while the Pi session has servers. */
  #open: (() => Promise<void>) | undefined;
  #session: RoutedSession | undefined;

  constructor(pi: Pi, machine: Machine, argv: readonly string[], entry: string) {
    this.#pi = pi;
    // Pi may have been started from a Claude Code session, whose project is not this one.
    this.#machine = withVariables(machine, { CLAUDE_PROJECT_DIR: undefined });
    this.#argv = argv;
    this.#entry = entry;
    this.#mcpConfig = mcpConfigIn(argv);
  }

  register(): void {
    // The flag is registered only when it is used. Pi refuses to start if two extensions register the same flag, and
    // pi-mcp-adapter has this one.
    if (this.#mcpConfig !== undefined)
      this.#pi.registerFlag(MCP_CONFIG, {
        type: "string",
        description: "Load this file's MCP servers, and no routed ones",
      });
    this.#command("mcp-route", {
      description: "Choose the MCP accounts of folders",
      run: async (line, person, context) => {
        const machine = this.#machineAt(context);
        const { sandbox } = sandboxIn(this.#pi, machine, this.#argv);
        const { routeInPi } = await import("./route-command.ts");
        await routeInPi(line, { machine, person, sandbox, isRouted: !!this.#open });
      },
      complete: async (line) => (await import("./route-completions.ts")).routeCompletions(this.#machine, line),
    });
    // Pi's built-in MCP support ignores our routes. Pi turns it off only if `/mcp` is registered while the extensions
    // load.
    this.#isReplacing = this.#mcpConfig !== undefined || routeOf(this.#machine).isRouted;
    if (this.#isReplacing) this.#registerSessionCommands();
    this.#pi.on("session_start", (_event, context) => this.#start(context));
    // The model needs the tools from its first request on. Both events are needed, since a run that another extension
    // starts has no "input" event.
    for (const event of ["input", "before_agent_start"] as const) this.#pi.on(event, async () => this.#open?.());
    this.#pi.on("session_shutdown", () => this.#stop());
  }

  #machineAt({ cwd }: PiContext): Machine {
    return { ...this.#machine, cwd };
  }

  #personIn(context: PiContext): Person {
    const setting = { machine: this.#machine, entry: this.#entry, hasOwnServers: this.#mcpConfig !== undefined };
    return new Person(context, this.#ending.signal, new Remedies({ ...setting, hasUi: context.hasUI }));
  }

  async #start(context: PiContext): Promise<void> {
    await this.#stop();
    this.#ending = new AbortController();
    const [machine, person, mcpConfig] = [this.#machineAt(context), this.#personIn(context), this.#mcpConfig];
    try {
      const { isRouted, hasRules, problem } = routeOf(machine);
      if (mcpConfig !== undefined)
        person.warn({
          message: `--${MCP_CONFIG} goes round the routes: only that file's servers are loaded, whatever the folder.`,
        });
      else if (problem) person.warn(problem, "error");
      for (const warning of hasRules ? otherLoadersIn(this.#pi, machine) : []) person.warn(warning);
      if (!isRouted && mcpConfig === undefined) return;
      if (this.#isReplacing && person.ui && hasPiWarned(this.#pi, context, machine, this.#argv))
        person.tell(ABOUT_PIS_WARNING);
      // A resumed session may be in another folder than the one that Pi was started in.
      this.#registerSessionCommands();
      let opening: Promise<void> | undefined;
      this.#open = () => {
        opening ??= this.#openSession(machine, person).catch((error) => person.warn(problemOf(error), "error"));
        return opening;
      };
      machine.clock.after(ENGINE_DELAY_MS, this.#open, { isBackground: true });
    } catch (error) {
      person.warn(problemOf(error), "error");
    }
  }

  async #openSession(machine: Machine, person: Person): Promise<void> {
    if (person.signal.aborted) return;
    const { sandbox, warning } = sandboxIn(this.#pi, machine, this.#argv);
    if (warning) person.warn(warning);
    const { RoutedSession } = await import("./routed-session.ts");
    this.#session = new RoutedSession(this.#pi, { machine, person, sandbox, mcpConfig: this.#mcpConfig });
    await this.#session.open();
  }

  async #stop(): Promise<void> {
    this.#ending.abort();
    // Wait for an opening that has begun, so that its session gets closed. After the abort no new one begins.
    await this.#open?.();
    const session = this.#session;
    [this.#open, this.#session] = [undefined, undefined];
    await session?.close();
  }

  #registerSessionCommands(): void {
    const opened = async (): Promise<RoutedSession> => {
      await this.#open?.();
      if (this.#session) return this.#session;
      throw new RouterError("usage", "This session has no MCP servers.", { fix: "See /mcp-route test." });
    };
    this.#command("mcp", {
      description: "Show the MCP servers, or: reconnect, logout, scopes, help",
      run: async (line) => (await opened()).mcp.run(line),
      complete: (line) => this.#session?.mcp.complete(line),
    });
    for (const [name, description] of SIGN_IN_COMMANDS) {
      this.#command(name, {
        description,
        run: async (line) => (await opened()).signIns.run(name, line),
        complete: (line) => this.#session?.signIns.complete(name, line),
      });
    }
  }

  #command(name: string, { description, run, complete }: Command): void {
    const handler: PiCommand["handler"] = async (line, context) => {
      const person = this.#personIn(context);
      try {
        await run(line.trim(), person, context);
      } catch (error) {
        person.warn(problemOf(error), "error");
      }
    };
    // Pi does not catch an error here. Whatever is broken is reported when the command is run.
    const getArgumentCompletions = async (line: string): Promise<PiCompletion[] | null> =>
      (await complete(line)?.catch(() => null)) ?? null;
    this.#pi.registerCommand(name, { description, handler, getArgumentCompletions });
  }
}
