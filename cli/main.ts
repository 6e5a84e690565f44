import { homedir } from "node:os";
import { resolve } from "node:path";
import { systemClock } from "../engine/base/clock.ts";
import { problemOf, RouterError } from "../engine/base/errors.ts";
import type { Machine } from "../engine/base/machine.ts";
import { parseArguments } from "./arguments.ts";
import { clearProgress, warn } from "./output.ts";
import type { Pi } from "./pi/pi-api.ts";

function workingFolder(): string {
  try {
    return process.cwd();
  } catch (cause) {
    throw new RouterError("usage", "The working folder is gone.", { fix: "Change to another one.", cause });
  }
}

function thisMachine(): Machine {
  const { env, platform } = process;
  return { env, platform, clock: systemClock, cwd: workingFolder(), home: resolve(env.AUTOROUTER_HOME || homedir()) };
}

export async function extendPi(pi: Pi): Promise<void> {
  const { Extension } = await import("./pi/extension.ts");
  new Extension(pi, thisMachine(), process.argv).register();
}

export async function main(argv: readonly string[]): Promise<void> {
  try {
    const parsed = parseArguments(argv);
    const { run } = await parsed.command.load();
    const code = await run({ ...parsed, machine: thisMachine() });
    process.exitCode ||= code;
  } catch (error) {
    warn(problemOf(error));
    process.exitCode = 1;
  }
  clearProgress();
}
