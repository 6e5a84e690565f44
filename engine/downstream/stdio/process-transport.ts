import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { mkdirSync } from "node:fs";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { limitTimer, systemClock } from "../../base/clock.ts";
import { hasCode, messageOf, RouterError } from "../../base/errors.ts";
import { isWithin, locateProject, realPathIfPresent } from "../../base/files/project.ts";
import { statIfPresent } from "../../base/files/read.ts";
import type { Machine } from "../../base/machine.ts";
import type { LaunchableServer, StdioSpec } from "../../config/server-spec.ts";
import { NOT_IN_FOLDER } from "../../processes/launch.ts";
import type { ProcessTree } from "../../processes/process-tree.ts";
import { startProgram } from "../../processes/program-start.ts";
import type { Watchdog } from "../../processes/watchdog.ts";
import { quote } from "../failures.ts";
import type { ServerTransport } from "../protocol/protocol.ts";
import { environmentOf } from "./environment.ts";
import { LineTransport } from "./line-transport.ts";
import { ServerLog } from "./server-log.ts";

/** How long to wait for the last output of a server that has exited. A process that it started may keep its pipes open. */
const LAST_OUTPUT_MS = 100;
const LINE_FEED = Buffer.from("\n");

/** A server that we start, and speak to over its standard input and output. */
export class ProcessTransport implements ServerTransport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  failure: RouterError | undefined;
  readonly processes: ProcessTree;

  readonly #server: LaunchableServer;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #lines: LineTransport;
  readonly #log: ServerLog;
  #closing: Promise<void> | undefined;

  constructor(server: LaunchableServer, spec: StdioSpec, machine: Machine, watchdog: Watchdog) {
    this.#server = server;
    this.#log = new ServerLog(server, machine);
    [this.#child, this.processes] = launch(server, spec, machine, watchdog);
    this.#lines = new LineTransport(this.#child.stdout, this.#child.stdin, {
      deferLong: true,
      readsToEnd: true,
      onNoise: (line) => {
        this.#log.write(line);
        this.#log.write(LINE_FEED);
      },
    });

    const soon = (): unknown => this.#closing ?? limitTimer(systemClock, LAST_OUTPUT_MS, () => this.#lose());
    this.#child.on("error", (error) => this.#fail(cannotStart(server, spec, error)));
    this.#child.on("exit", soon).on("close", () => this.#lose());
    this.#child.stderr.on("data", (chunk: Buffer) => this.#log.write(chunk)).on("error", soon);
    this.#lines.onclose = soon;
    this.#lines.onerror = soon;
    this.#lines.onmessage = (message) => {
      this.processes.noteTraffic(false);
      if (!("method" in message)) this.#log.catchUp();
      this.onmessage?.(message);
    };
  }

  get isEnding(): boolean {
    const { exitCode, signalCode, stdout } = this.#child;
    return exitCode !== null || signalCode !== null || stdout.readableEnded;
  }

  start(): Promise<void> {
    return this.#lines.start();
  }

  send(message: JSONRPCMessage): Promise<void> {
    if ("method" in message && "id" in message) this.processes.noteTraffic(true);
    return this.#lines.send(message);
  }

  excerpt(): string {
    return this.#log.excerpt();
  }

  close(): Promise<void> {
    if (!this.#closing) {
      this.#closing = this.#stop();
      this.onclose?.();
    }
    return this.#closing;
  }

  async #stop(): Promise<void> {
    await this.processes.end();
    for (const pipe of [this.#child.stdin, this.#child.stdout, this.#child.stderr]) pipe.destroy();
    this.#log.close();
  }

  #lose(): void {
    if (this.#closing) return;
    const { exitCode, signalCode } = this.#child;
    const ending = exitCode === null ? "closed its end of the connection" : `exited with code ${exitCode}`;
    const what = signalCode ? `was ended by ${signalCode}` : ending;
    this.#fail(new RouterError("server-failed", `${this.#server.name} ${what}.${this.excerpt()}`));
  }

  #fail(failure: RouterError): void {
    if (this.#closing) return;
    this.failure = failure;
    void this.close();
  }
}

/**
 * Whether a program in the server's own folder may be started by its bare name. A project's folder holds whatever its
 * repository brought, so there that takes an approval.
 */
function trustsFolder({ isFromRepository, projectDir }: LaunchableServer, spec: StdioSpec, machine: Machine): boolean {
  if (isFromRepository || spec.unset?.includes(NOT_IN_FOLDER)) return true;
  const folder = spec.cwd && realPathIfPresent(spec.cwd);
  if (!folder) return false;
  const { root } = locateProject(projectDir ?? machine.cwd);
  // A desktop app has no project, and the home folder or one above it stands in for one.
  return !isWithin(root, folder) || isWithin(root, machine.home);
}

function launch(
  server: LaunchableServer,
  spec: StdioSpec,
  machine: Machine,
  watchdog: Watchdog,
): [ChildProcessWithoutNullStreams, ProcessTree] {
  const cwd = server.folder ?? machine.cwd;
  // The system reports a missing folder as a missing command.
  if (!statIfPresent(cwd)?.isDirectory()) throw cannotStart(server, spec, new Error(`${cwd} is not a folder`));
  try {
    // Claude Code creates this folder before it starts a plugin's server.
    if (spec.env.CLAUDE_PLUGIN_DATA) mkdirSync(spec.env.CLAUDE_PLUGIN_DATA, { recursive: true });
    const { command, args } = spec;
    const isTrusted = machine.platform === "win32" && trustsFolder(server, spec, machine);
    const given = { command, args, cwd, env: environmentOf(spec, machine), trustsFolder: isTrusted };
    const { child, processes } = startProgram(given, machine, watchdog);
    if (child.stdout) return [child as ChildProcessWithoutNullStreams, processes];
    child.once("error", () => child.unref());
    void processes.end();
    throw new Error("too many files are open");
  } catch (error) {
    throw cannotStart(server, spec, error);
  }
}

function cannotStart(server: LaunchableServer, { command }: StdioSpec, cause: unknown): RouterError {
  const because = (reason: string, fix?: string): RouterError =>
    new RouterError("server-failed", `${server.name} cannot start: ${quote(server, reason)}.`, { fix, cause });
  if (hasCode(cause, "EACCES")) return because(`${command} is not executable`);
  if (!hasCode(cause, "ENOENT")) return because(messageOf(cause));
  const fix = /\s/.test(command) ? 'Put its arguments in "args".' : "Install it, or give its full path.";
  return because(`the command ${command} was not found`, fix);
}
