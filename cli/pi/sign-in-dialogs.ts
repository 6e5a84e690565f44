import type { SignInStep, SignInUi } from "../../engine/auth/sign-in-ui.ts";
import type { Person } from "./person.ts";

/**
 * The dialogs of a sign-in that a command started. Pi passes Escape only to a tool call or a dialog, so in its terminal a
 * dialog stays open for as long as the sign-in waits. An RPC client gets none, since Pi cannot take a dialog back from it.
 */
export class SignInDialogs implements SignInUi {
  readonly #person: Person;
  readonly #name: string;
  readonly #cancel: () => void;
  #waiting = new AbortController();
  #isClosed = false;

  constructor(person: Person, name: string, cancel: () => void) {
    this.#person = person;
    this.#name = name;
    this.#cancel = cancel;
    this.#wait();
  }

  show(step: SignInStep): Promise<void> {
    return this.#person.show(step);
  }

  async askRedirect(step: SignInStep, signal: AbortSignal): Promise<string | undefined> {
    const answer = await this.#ask(() => this.#person.askRedirect(step, signal));
    if (answer === undefined && !signal.aborted) this.#cancel();
    return answer;
  }

  confirmIdentity(question: string, signal: AbortSignal): Promise<boolean | undefined> {
    return this.#ask(() => this.#person.confirmIdentity(question, signal));
  }

  close(): void {
    this.#isClosed = true;
    this.#waiting.abort();
  }

  #wait(): void {
    if (this.#isClosed || !this.#person.hasTerminal) return;
    this.#waiting = new AbortController();
    const { signal } = this.#waiting;
    const ended = (): void => {
      if (!signal.aborted) this.#cancel();
    };
    this.#person.choose(`Signing in to ${this.#name}…`, ["Cancel"], signal).then(ended, ended);
  }

  /** Pi 0.74.2 has room for one dialog only, so the waiting one makes way for a question. */
  async #ask<Answer>(question: () => Promise<Answer>): Promise<Answer> {
    this.#waiting.abort();
    try {
      return await question();
    } finally {
      this.#wait();
    }
  }
}
