import { resolve } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { RouterError } from "../../engine/base/errors.ts";
import { readText, statIfPresent } from "../../engine/base/files/read.ts";
import { parseExact } from "../../engine/base/formats/exact-json.ts";
import { printable } from "../../engine/base/text.ts";
import { assertScriptFits, SCRIPT_LIMITS } from "../../engine/script/messages.ts";
import { callsMade } from "../../engine/session/script-report.ts";
import type { Caller } from "../../engine/session/session.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

async function codeIn({ words: [file = ""], machine, terminal }: Invocation): Promise<string> {
  if (file === "-") return textOf(terminal.streams.stdin);
  const path = resolve(machine.cwd, file);
  assertScriptFits(statIfPresent(path)?.size ?? 0);
  const code = readText(path, SCRIPT_LIMITS.codeBytes);
  if (code === undefined) throw new RouterError("bad-file", `${path}: does not exist.`);
  return code;
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, switches } = invocation;
  const code = await codeIn(invocation);
  if (!code.trim()) throw new RouterError("usage", "The script is empty.");
  const interrupt = new AbortController();
  const cancel = (): void => interrupt.abort();
  const caller: Caller = {
    signal: interrupt.signal,
    howToConfirm: "",
    askPerson: terminal.isInteractive ? (question) => terminal.askYesOrNo(question) : undefined,
    onProgress: ({ message }) => terminal.showProgress(`Running: ${message}`),
    onNotice: (message) => terminal.warnOnce({ message }),
  };
  process.once("SIGINT", cancel);
  const { returned, failure, calls } = await withSession(invocation, (session) =>
    session.runScript(code, caller),
  ).finally(() => process.off("SIGINT", cancel));

  if (switches.has("json")) {
    const value = returned?.isJson ? parseExact(returned.text) : returned?.text;
    terminal.printJson({ value, isError: !!failure, error: failure, calls });
  } else if (returned) terminal.print(printable(returned.text).replace(/\n$/, ""));
  if (!failure) return 0;
  terminal.warn(failure);
  terminal.tell(`${callsMade(calls)}\n`);
  return 1;
}
