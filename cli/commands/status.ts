import { readStatus } from "../../engine/status/status-report.ts";
import { workspaceHere } from "../command-workspace.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { layoutOf } from "../status/page.ts";
import { addNextStep, addStatus } from "../status/status-text.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, switches, isBare } = invocation;
  if (switches.has("watch")) {
    await (await import("../status/watch.ts")).watch(invocation);
    return 0;
  }
  const workspace = workspaceHere(machine);
  const status = await readStatus(workspace);
  if (switches.has("json")) {
    terminal.printJson(status);
    return 0;
  }
  const needsStep = isBare || status.servers.length === 0;
  const step = needsStep && (await import("../status/next-step.ts")).nextStep(invocation, workspace, status);
  const layout = await layoutOf(terminal.paint, [status, step], (page) => {
    addStatus(page, status, machine);
    if (step) addNextStep(page, step, machine);
  });
  terminal.print(layout(terminal.columns).join("\n"));
  return 0;
}
