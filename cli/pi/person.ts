import type { RouteUi } from "../../engine/accounts/route-session.ts";
import type { SignInStep, SignInUi } from "../../engine/auth/sign-in-ui.ts";
import { eitherSignal } from "../../engine/base/abort.ts";
import type { Problem } from "../../engine/base/errors.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import { objectOf, stringOf, stringsOf } from "../../engine/base/formats/json.ts";
import { oneLine, printable } from "../../engine/base/text.ts";
import type { PiContext, PiUi } from "./pi-api.ts";
import type { Remedies } from "./remedies.ts";

/**
 * Shows notices and dialogs to the person in a Pi session. After the session ends, nothing is shown and every dialog
 * counts as declined.
 */
export class Person implements RouteUi, SignInUi {
  /** Undefined when Pi has no interface, as in its print mode. */
  readonly ui: PiUi | undefined;
  /** Whether the interface is Pi's terminal, and not an RPC client. */
  readonly hasTerminal: boolean;
  readonly signal: AbortSignal;
  readonly remedies: Remedies;

  constructor(context: PiContext, signal: AbortSignal, remedies: Remedies) {
    this.ui = context.hasUI ? context.ui : undefined;
    this.hasTerminal = context.hasUI && !!process.stdout.isTTY;
    this.signal = signal;
    this.remedies = remedies;
  }

  tell(text: string, level: "info" | "warning" | "error" = "info"): void {
    if (this.signal.aborted) return;
    if (this.ui) this.ui.notify(printable(text), level);
    else process.stderr.write(`[autorouter] ${printable(text)}\n`);
  }

  warn({ message, fix }: Problem, level: "warning" | "error" = "warning"): void {
    this.tell(
      [message, fix && this.remedies.forPerson(fix)].flatMap((line) => (line ? oneLine(line) : [])).join("\n"),
      level,
    );
  }

  async confirm(title: string, text: string, timeout?: number): Promise<boolean> {
    return (await this.ui?.confirm(oneLine(title), printable(text), { timeout, signal: this.signal })) ?? false;
  }

  async ask(question: string, signal?: AbortSignal): Promise<string | undefined> {
    return this.ui?.input(oneLine(question), undefined, { signal: eitherSignal(this.signal, signal) });
  }

  async choose(question: string, choices: readonly string[], signal?: AbortSignal): Promise<string | undefined> {
    const labels = choices.map(oneLine);
    const label = await this.ui?.select(oneLine(question), labels, { signal: eitherSignal(this.signal, signal) });
    return label === undefined ? undefined : choices[labels.indexOf(label)];
  }

  /** Pi's terminal breaks a long address over lines, so there it is made a hyperlink (OSC 8), as in Pi's own logins. */
  async show({ text, url }: SignInStep): Promise<void> {
    if (!this.ui || !this.hasTerminal || this.signal.aborted) return this.tell(text);
    this.ui.notify(`${printable(text.slice(0, -url.length))}\x1b]8;;${url}\x07${url}\x1b]8;;\x07`, "info");
  }

  async askRedirect(step: SignInStep, signal: AbortSignal): Promise<string | undefined> {
    await this.show(step);
    return this.ask("Address or code", signal);
  }

  async confirmIdentity(question: string, signal: AbortSignal): Promise<boolean | undefined> {
    // "No" comes first, so that an Enter that was meant for something else keeps the account.
    return this.ui && (await this.choose(question, ["No", "Yes"], signal)) === "Yes";
  }

  /** Answers an MCP elicitation form through Pi's dialogs: first its message, then each field in turn. */
  async fillIn({ message, requestedSchema }: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    if (!(await this.ui?.confirm("MCP", printable(String(message)), { signal }))) return { action: "decline" };
    const content: [string, unknown][] = [];
    for (const [name, schema] of Object.entries(objectOf(objectOf(requestedSchema).properties))) {
      const { type, title, enum: listed } = objectOf(schema);
      const choices = type === "boolean" ? ["true", "false"] : stringsOf(listed);
      const label = stringOf(title) ?? name;
      const answer = await (choices.length > 0 ? this.choose(label, choices, signal) : this.ask(label, signal));
      if (answer === undefined) return { action: "cancel" };
      if (answer !== "") content.push([name, typed(answer, type)]);
    }
    return { action: "accept", content: Object.fromEntries(content) };
  }
}

function typed(answer: string, type: unknown): unknown {
  if (type === "boolean") return answer === "true";
  if (type === "array") return answer.split(",").map((item) => item.trim());
  return (type === "number" || type === "integer") && Number.isFinite(Number(answer)) ? Number(answer) : answer;
}
