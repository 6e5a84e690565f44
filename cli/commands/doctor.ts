import { type StartHook, startHooksOf } from "../../engine/audit/model/history.ts";
import { readHistory } from "../../engine/audit/read/history-reader.ts";
import { readAncestors } from "../../engine/base/ancestors.ts";
import { DAY_MS } from "../../engine/base/clock.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { claude } from "../../engine/harness/claude/descriptor.ts";
import { DEFAULT_HARNESS } from "../../engine/harness/registry.ts";
import { instructions, routerTools } from "../../engine/mcp/surface.ts";
import { diagnose } from "../../engine/setup/doctor/report.ts";
import { readPlanContext } from "../../engine/setup/plan/plan-context.ts";
import { withTranscriptPool } from "../../workers/transcript-pool.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { doctorLines } from "../setup/doctor-report.ts";
import { withHealthChecker } from "../setup/health-checker.ts";
import { requestFor } from "../setup/request.ts";

const HOOK_DAYS = 14;

async function ranHooks(machine: Machine): Promise<StartHook[]> {
  const sinceMs = machine.clock.now() - HOOK_DAYS * DAY_MS;
  const selection = { machine, harness: claude.name, sinceMs, useCache: true };
  const { history } = await withTranscriptPool(false, (scanning) => readHistory({ ...selection, ...scanning }));
  return startHooksOf(history);
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, switches } = invocation;
  const request = requestFor(invocation, DEFAULT_HARNESS);
  const report = await withHealthChecker(invocation, request, false, (checker, { countTokens }) =>
    diagnose({
      context: readPlanContext(request),
      checker,
      surface: { routerTools, instructions },
      countTokens,
      ancestors: readAncestors(machine),
      ranHooks: () => ranHooks(machine),
    }),
  );
  if (switches.has("json")) terminal.printJson(report);
  else terminal.print(doctorLines(report, terminal.paint).join("\n"));
  return 0;
}
