import { clip, oneLine } from "../../engine/base/text.ts";
import { reportOf } from "../../engine/capability/report.ts";
import { KINDS } from "../../engine/capability/types.ts";
import { type ExitCode, type Invocation, oneOf } from "../invocation.ts";
import { painter, print, printJsonList, warnOfGaps } from "../render/output.ts";
import { withSession } from "../runtime-wiring.ts";

const MAX_ID_COLUMN = 48;
const DESCRIPTION_CHARS = 70;

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, values, switches } = invocation;
  const options = { kind: oneOf(invocation, "kind", KINDS), server: values.server };
  const listed = await withSession(machine, (session) => session.list(options));
  const capabilities = listed.value;
  if (switches.has("json")) {
    await printJsonList(capabilities, reportOf);
  } else {
    const paint = painter(machine.env);
    const width = Math.min(
      MAX_ID_COLUMN,
      capabilities.reduce((widest, { id }) => Math.max(widest, id.length), 0),
    );
    const lines = capabilities.map(({ id, description }) =>
      `${oneLine(id).padEnd(width)}  ${paint("dim", clip(oneLine(description), DESCRIPTION_CHARS))}`.trimEnd(),
    );
    print(lines.join("\n") || "Nothing to list.");
  }
  warnOfGaps(listed);
  return 0;
}
