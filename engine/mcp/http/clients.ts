import { type Clock, type Timer, timerMs } from "../../base/clock.ts";
import type { Session } from "../../session/session.ts";
import { HttpRefusal } from "./admission.ts";

const MAX_SESSIONS = 256;
/** Most clients never say that they have gone. At the limit, one that has been silent for this long makes way. */
const SPARE_AFTER_MS = 5 * 60_000;

/** How one client's requests reach its session, in one revision of the protocol. */
export interface Endpoint {
  /** `request` has no body, and its signal aborts if the client goes before the answer is whole. */
  answer(request: Request, body: unknown): Promise<Response>;
  close(): Promise<void>;
}

/** Makes a session's endpoint, which calls `onEnd` if the client ends the session. */
export type OpenEndpoint = (session: Session, onEnd: () => void) => Endpoint;

interface Client {
  readonly session: Session;
  readonly endpoint: Endpoint;
  /** Its requests that are being answered, streams of notifications included. */
  open: number;
  hasBeenServed: boolean;
  idle?: { readonly sinceMs: number; readonly timer: Timer };
}

/** The sessions of the HTTP front, by key. One that has no open request for a while ends. */
export class Clients {
  readonly #clients = new Map<string, Client>();
  readonly #clock: Clock;
  readonly #newSession: () => Session;
  readonly #onError: (error: unknown) => void;

  constructor(clock: Clock, newSession: () => Session, onError: (error: unknown) => void) {
    this.#clock = clock;
    this.#newSession = newSession;
    this.#onError = onError;
  }

  has(key: string): boolean {
    return this.#clients.has(key);
  }

  /** Throws at the limit, before anything is made. */
  add(key: string, openEndpoint: OpenEndpoint): void {
    if (this.#clients.size >= MAX_SESSIONS) this.#makeRoom();
    const session = this.#newSession();
    const endpoint = openEndpoint(session, () => void this.#end(key));
    this.#clients.set(key, { session, endpoint, open: 0, hasBeenServed: false });
  }

  /** `closed` resolves when the response has been sent, or given up. */
  async answer(key: string, request: Request, body: unknown, closed: Promise<unknown>): Promise<Response> {
    const client = this.#clients.get(key);
    if (!client) throw new HttpRefusal(404, "The session has ended. Start a new one.");
    client.open++;
    client.idle?.timer.cancel();
    client.idle = undefined;
    void closed.then(() => this.#release(key, client));
    const response = await client.endpoint.answer(request, body);
    client.hasBeenServed ||= response.ok;
    return response;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#clients.keys()].map((key) => this.#end(key)));
  }

  #release(key: string, client: Client): void {
    if (--client.open > 0 || this.#clients.get(key) !== client) return;
    if (!client.hasBeenServed) return void this.#end(key);
    const timeoutMs = timerMs(client.session.workspace.settings.httpSessionTimeoutSec);
    const timer = this.#clock.after(timeoutMs, () => void this.#end(key), { isBackground: true });
    client.idle = { sinceMs: this.#clock.monotonicMs(), timer };
  }

  #makeRoom(): void {
    const idleMs = ({ idle }: Client): number => (idle ? this.#clock.monotonicMs() - idle.sinceMs : 0);
    const [key, client] = [...this.#clients].reduce((a, b) => (idleMs(b[1]) > idleMs(a[1]) ? b : a));
    if (idleMs(client) >= SPARE_AFTER_MS) return void this.#end(key);
    throw new HttpRefusal(503, `The router has its limit of ${MAX_SESSIONS} sessions.`, { "retry-after": "60" });
  }

  async #end(key: string): Promise<void> {
    const client = this.#clients.get(key);
    if (!client) return;
    this.#clients.delete(key);
    client.idle?.timer.cancel();
    await Promise.all([client.endpoint.close(), client.session.close()]).catch(this.#onError);
  }
}
