import { writeFileSync } from "node:fs";
import { rounded } from "../../engine/audit/report/figures.ts";
import { audit } from "../../engine/audit/report/report.ts";
import { messageOf, RouterError } from "../../engine/base/errors.ts";
import { resolveUserPath } from "../../engine/base/machine.ts";
import { oneLine } from "../../engine/base/text.ts";
import { withTranscriptPool } from "../../workers/transcript-pool.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { selectionOf } from "../transcript-selection.ts";

function writePage(path: string, page: string): void {
  try {
    writeFileSync(path, page);
  } catch (error) {
    throw new RouterError("cannot-write", `${path}: cannot be written (${messageOf(error)}).`, {
      fix: "Give --html a file in a folder that exists and that you may write to.",
    });
  }
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, values, switches } = invocation;
  const selection = selectionOf(invocation);
  const report = await withTranscriptPool(switches.has("exact"), (scanning) => audit({ ...selection, ...scanning }));
  if (switches.has("json")) terminal.printJson(rounded(report));
  else {
    const { terminalReport } = await import("../render/audit/terminal-report.ts");
    terminal.print(terminalReport(report, selection, terminal));
  }
  if (values.html) {
    const path = resolveUserPath(values.html, machine, machine.cwd);
    const { htmlReport } = await import("../render/audit/html-report.ts");
    writePage(path, htmlReport(report, selection));
    if (!switches.has("json")) terminal.print(`\nWrote ${oneLine(path)}`);
  }
  return 0;
}
