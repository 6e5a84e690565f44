import { EventEmitter } from "node:events";
import { resolve } from "node:path";
import { PassThrough } from "node:stream";
import { parseArguments } from "../../cli/arguments.ts";
import { reportingFailure } from "../../cli/invocation.ts";
import { Terminal } from "../../cli/terminal.ts";
import { Pool } from "../../workers/pool.ts";

// The tests of one process share its threads, and so load the tokenizer once. Idle threads do not keep a process alive.
const shared = new Pool({ maxThreads: 1 });

/** A pool that runs its jobs on the shared threads. It has its own embedding worker, which `close` ends. */
export function sharingPool() {
  return Object.assign(new Pool(), { run: (...job) => shared.run(...job) });
}

/**
 * Starts a command in this process. What it returns has the streams and the "close" event of a child process. `terminals`
 * names the streams that are to pass for a terminal.
 */
export function startCommand(
  box,
  args,
  { env: added, cwd = box.project, clock = box.machine.clock, entry, terminals = [] },
) {
  const command = new EventEmitter();
  for (const name of ["stdin", "stdout", "stderr"]) {
    command[name] = Object.assign(new PassThrough(), { isTTY: terminals.includes(name) });
  }
  const env = Object.fromEntries(Object.entries({ ...box.env, ...added }).filter(([, value]) => value !== undefined));
  const machine = { ...box.machine, env, cwd, clock, home: resolve(env.AUTOROUTER_HOME || env.HOME) };
  const [terminal, pool] = [new Terminal(command, env), sharingPool()];
  reportingFailure(terminal, async () => {
    const parsed = parseArguments(args, () => command.stdin.isTTY);
    return (await parsed.command.load()).run({ ...parsed, machine, terminal, pool, entry }).finally(() => pool.close());
  }).then((code) => {
    command.stdout.end();
    command.stderr.end();
    setImmediate(() => command.emit("close", code));
  });
  return command;
}
