import type { RequestId } from "@modelcontextprotocol/sdk/types.js";
import { dropOldest } from "../../base/bounded.ts";
import type { Clock } from "../../base/clock.ts";

/** A server may go on with a call that was cancelled, and most then never say when it has ended. */
export const ABANDONED_MS = 60_000;
/** What a server sends this soon after a session began to call it is taken as that session's, despite an abandoned call. */
export const PROMPT_MS = 100;
const MAX_ABANDONED = 1000;

/** A request that was passed to the server under a number of ours. */
export interface Passed<Member> {
  readonly member: Member;
  /** These two are the session's own. */
  readonly id: RequestId;
  readonly progressToken: unknown;
  readonly method: string;
  /** Whether it runs the server's own code, which may ask and log. A ping or a listing does not. */
  readonly isCall: boolean;
  readonly atMs: number;
  /** The task that it asks about, or that it started. One that started a task stays open until that has ended. */
  taskId?: unknown;
  isAnswered?: boolean;
}

/** The requests that a shared server is working on. A stdio server does not say which call a question belongs to. */
export class OpenCalls<Member> {
  readonly #clock: Clock;
  readonly #open = new Map<number, Passed<Member>>();
  readonly #abandoned = new Map<number, { readonly member: Member; readonly atMs: number }>();
  #lastNumber = 0;
  #firstCaller: Member | undefined;
  #hasManyCallers = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Returns the number under which the server gets it. */
  add(request: Omit<Passed<Member>, "atMs">): number {
    this.#open.set(++this.#lastNumber, { ...request, atMs: this.#clock.monotonicMs() });
    if (request.isCall) {
      this.#firstCaller ??= request.member;
      this.#hasManyCallers ||= this.#firstCaller !== request.member;
    }
    return this.#lastNumber;
  }

  get(number: number): Passed<Member> | undefined {
    return this.#open.get(number);
  }

  numbersOf(isMeant: (request: Passed<Member>) => boolean): number[] {
    return [...this.#open].flatMap(([number, request]) => (isMeant(request) ? number : []));
  }

  /** The server has finished with it. */
  end(number: number): void {
    this.#open.delete(number);
    this.#abandoned.delete(number);
  }

  /** Its session no longer waits for it. */
  abandon(number: number): void {
    const request = this.#open.get(number);
    this.#open.delete(number);
    if (request?.isCall) this.#abandoned.set(number, { member: request.member, atMs: this.#clock.monotonicMs() });
    dropOldest(this.#abandoned, MAX_ABANDONED);
  }

  /** The sessions that are waiting for a call. */
  callers(): Member[] {
    return [...new Set([...this.#open.values()].flatMap(({ isCall, member }) => (isCall ? [member] : [])))];
  }

  /** The session that alone can have caused what the server sends now: between calls, the only one that has ever called. */
  cause(): Member | undefined {
    const [caller, another] = this.callers();
    if (!this.#hasManyCallers) return this.#firstCaller;
    if (!caller || another) return undefined;
    const now = this.#clock.monotonicMs();
    const calledAtMs = [...this.#open.values()].find(({ isCall }) => isCall)?.atMs ?? 0;
    const isInDoubt = [...this.#abandoned.values()].some(
      ({ member, atMs }) =>
        member !== caller && now - atMs < ABANDONED_MS && (atMs > calledAtMs || now - calledAtMs > PROMPT_MS),
    );
    return isInDoubt ? undefined : caller;
  }
}
