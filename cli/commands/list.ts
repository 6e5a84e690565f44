import { clip, oneLine } from "../../engine/base/text.ts";
import { reportOf } from "../../engine/capability/report.ts";
import { KINDS } from "../../engine/capability/types.ts";
import { withSession } from "../command-session.ts";
import { type ExitCode, type Invocation, oneOf } from "../invocation.ts";

const MAX_ID_COLUMN = 48;
const DESCRIPTION_CHARS = 70;

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, values, switches } = invocation;
  const options = { kind: oneOf(invocation, "kind", KINDS), server: values.server };
  const listed = await withSession(invocation, (session) => session.list(options));
  const capabilities = listed.value;
  if (switches.has("json")) {
    await terminal.printJsonList(capabilities, reportOf);
  } else {
    const width = Math.min(
      MAX_ID_COLUMN,
      capabilities.reduce((widest, { id }) => Math.max(widest, id.length), 0),
    );
    const lines = capabilities.map(({ id, description }) =>
      `${oneLine(id).padEnd(width)}  ${terminal.paint("dim", clip(oneLine(description), DESCRIPTION_CHARS))}`.trimEnd(),
    );
    terminal.print(lines.join("\n") || "Nothing to list.");
  }
  terminal.warnOfGaps(listed);
  return 0;
}
