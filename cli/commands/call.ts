import type { JsonObject } from "../../engine/base/formats/json.ts";
import { printable } from "../../engine/base/text.ts";
import { reportOf } from "../../engine/capability/report.ts";
import { withStructureInText } from "../../engine/results/tool-result.ts";
import { type CallOutcome, labelOf } from "../../engine/session/call.ts";
import type { Caller } from "../../engine/session/session.ts";
import { parseJsonArguments, splitPair, typedArguments, undeclaredArguments } from "../call-arguments.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { blockText } from "../render/block-text.ts";

function outcomeText(outcome: CallOutcome): string {
  const texts = withStructureInText(outcome).content.map((block) => blockText(block, "; --json has its data"));
  return printable([labelOf(outcome.source), ...texts].join("\n")).replace(/\n$/, "");
}

function progressText(id: string, { progress, total, message }: JsonObject): string {
  return [`Calling ${id}:`, progress, total === undefined ? [] : `of ${total}`, message ?? []].flat().join(" ");
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const {
    terminal,
    words: [id = "", ...words],
    values,
    switches,
  } = invocation;
  const given = parseJsonArguments(values.args);
  const pairs = words.map(splitPair);
  const caller: Caller = {
    confirmation: switches.has("yes") ? "person" : undefined,
    howToConfirm: "Repeat the command with --yes.",
    askPerson: terminal.isInteractive ? (question) => terminal.askYesOrNo(question) : undefined,
    onProgress: (progress) => terminal.showProgress(progressText(id, progress)),
    onNotice: (message) => terminal.warn({ message }),
  };
  const outcome = await withSession(invocation, async (session) => {
    const callee = await session.resolve(id, caller);
    const { schemaText } = callee.capability;
    const args = { ...given, ...typedArguments(pairs, schemaText) };
    for (const problem of undeclaredArguments(args, schemaText)) terminal.warn(problem);
    terminal.showProgress(`Calling ${id}`);
    return session.call(callee, args, caller);
  });
  if (switches.has("json")) terminal.printJson({ ...outcome, capability: reportOf(outcome.capability) });
  else terminal.print(outcomeText(outcome));
  return outcome.isError ? 1 : 0;
}
