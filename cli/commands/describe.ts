import { parseExact, stringifyExact } from "../../engine/base/formats/exact-json.ts";
import { reportOf } from "../../engine/capability/report.ts";
import { descriptionText } from "../../engine/session/description.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { print, printJson, warn } from "../render/output.ts";
import { withSession } from "../runtime-wiring.ts";

export async function run({ machine, words: [id = ""], switches }: Invocation): Promise<ExitCode> {
  const description = await withSession(machine, (session) => session.describe(id));
  const { capability, body } = description;
  const { schemaText } = capability;
  if (switches.has("json")) printJson({ capability: reportOf(capability), body });
  else print(descriptionText(description, schemaText && stringifyExact(parseExact(schemaText), 2)).trimEnd());
  if (description.flag) warn(description.flag);
  return 0;
}
