import { sleep } from "../../engine/base/clock.ts";
import { type Problem, problemOf, RouterError } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { readStatus, type Status } from "../../engine/status/status-report.ts";
import type { Workspace } from "../../engine/workspace/types.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { Invocation } from "../invocation.ts";
import { layoutOf } from "./page.ts";
import { Screen } from "./screen.ts";
import { addProblem, addStatus } from "./status-text.ts";

const EVERY_MS = 1000;

/** A config that breaks is shown in place of the status until it is mended. */
type Reading = Status | { readonly error: Problem };

function reader(machine: Machine): () => Promise<Reading> {
  let workspace: Workspace | undefined;
  return async () => {
    try {
      if (!workspace?.isCurrent()) workspace = workspaceHere(machine);
      return await readStatus(workspace);
    } catch (error) {
      if (error instanceof RouterError) return { error: problemOf(error) };
      throw error;
    }
  };
}

function layoutOfReading({ machine, terminal }: Invocation, reading: Reading): ReturnType<typeof layoutOf> {
  return layoutOf(terminal.paint, reading, (page) => {
    if (!("error" in reading)) return addStatus(page, reading, machine);
    page.text("No server can be used until this is mended", 0, "red");
    addProblem(page, reading.error, machine);
  });
}

async function onScreen(invocation: Invocation, read: () => Promise<Reading>): Promise<void> {
  const screen = new Screen(invocation.terminal);
  try {
    for (;;) {
      screen.show(await layoutOfReading(invocation, await read()));
      await sleep(invocation.machine.clock, EVERY_MS, screen.quit);
    }
  } catch (error) {
    if (error !== screen.quit.reason) throw error;
  } finally {
    screen.close();
  }
}

/** Prints the report again at each change. Memory changes all the time, so that alone does not count. */
async function inSequence(invocation: Invocation, read: () => Promise<Reading>): Promise<void> {
  const { machine, terminal, switches } = invocation;
  for (let printed = ""; terminal.isRead; await sleep(machine.clock, EVERY_MS)) {
    const reading = await read();
    const gist = JSON.stringify(reading, (key, value) => (key === "memoryBytes" ? undefined : value));
    if (gist === printed) continue;
    if (switches.has("json")) terminal.printJsonLine(reading);
    else
      terminal.print(`${printed && "\n"}${(await layoutOfReading(invocation, reading))(terminal.columns).join("\n")}`);
    printed = gist;
  }
}

export function watch(invocation: Invocation): Promise<void> {
  const { machine, terminal, switches } = invocation;
  const hasScreen = terminal.streams.stdout.isTTY && machine.env.TERM !== "dumb" && !switches.has("json");
  return (hasScreen ? onScreen : inSequence)(invocation, reader(machine));
}
