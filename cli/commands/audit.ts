import { writeFileSync } from "node:fs";
import { AUDIT_CHOICES } from "../../engine/audit/formats.ts";
import { rounded } from "../../engine/audit/report/figures.ts";
import { PERIOD_KINDS } from "../../engine/audit/report/periods.ts";
import { audit } from "../../engine/audit/report/report.ts";
import { messageOf, RouterError } from "../../engine/base/errors.ts";
import { resolveUserPath } from "../../engine/base/machine.ts";
import { oneLine } from "../../engine/base/text.ts";
import { withTranscriptPool } from "../../workers/transcript-pool.ts";
import { type ExitCode, type Invocation, oneOf } from "../invocation.ts";
import { readSelected, selectionOf } from "../transcript-selection.ts";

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
  const by = oneOf(invocation, "by", PERIOD_KINDS);
  const [report, selection] = await readSelected(selectionOf(invocation, AUDIT_CHOICES), (selected) =>
    withTranscriptPool(switches.has("exact"), (scanning) => audit({ ...selected, ...scanning, by })),
  );
  if (switches.has("json")) terminal.printJson(rounded(report));
  else {
    const { terminalReport } = await import("../render/audit/terminal-report.ts");
    terminal.print(terminalReport(report, selection, terminal, by !== undefined));
  }
  if (values.html) {
    const path = resolveUserPath(values.html, machine, machine.cwd);
    const { htmlReport } = await import("../render/audit/html-report.ts");
    writePage(path, htmlReport(report, selection));
    if (!switches.has("json")) terminal.print(`\nWrote ${oneLine(path)}`);
  }
  return 0;
}
