import { parseExact, stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { reportOf } from "../../engine/capability/report.ts";
import { descriptionText } from "../../engine/session/description.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const {
    terminal,
    words: [id = ""],
    switches,
  } = invocation;
  const description = await withSession(invocation, (session) => session.describe(id));
  const { capability, body } = description;
  const { schemaText } = capability;
  if (switches.has("json")) terminal.printJson({ capability: reportOf(capability), body });
  else terminal.print(descriptionText(description, schemaText && stringifyExact(parseExact(schemaText), 2)).trimEnd());
  if (description.flag) terminal.warn(description.flag);
  return 0;
}
