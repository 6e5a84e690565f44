import type { Clock } from "../base/clock.ts";
import { RouterError } from "../base/errors.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import { UnparsedResult } from "../base/formats/unparsed-result.ts";
import { capabilityId, isAssetId, serverOfId } from "../capability/id.ts";
import { matchesPattern } from "../capability/pattern.ts";
import type { Capability } from "../capability/types.ts";
import { type ActivityEvent, COMMAND_LINE, type Outcome } from "../runtime/activity/event.ts";
import type { Callee, Workspace } from "../workspace/types.ts";
import { Refusal } from "./gate.ts";

/** Stands for text that a model wrote, or for a URI. Either may hold anything, such as a token. */
export const NOT_KEPT = "?";

/** Who asks, and how they can cancel. */
export interface Origin {
  /** The name that an MCP client gave itself. A command has none. */
  readonly client?: string;
  readonly signal?: AbortSignal;
}

type Subject = Pick<ActivityEvent, "id" | "server" | "account" | "hits" | "best">;
type OnEnd = (subject: Subject, size: number, outcome: Outcome, reason?: string) => void;

function keptId({ id, kind, server, standsFor }: Capability): string {
  const isUri = kind === "resource" && (standsFor !== undefined || id.slice(kind.length + 1).includes(":/"));
  return isUri ? capabilityId(kind, server, NOT_KEPT) : id;
}

function jsonBytes(result: unknown): number {
  if (result instanceof UnparsedResult) return result.bytes.length;
  try {
    return Buffer.byteLength(stringifyExact(result));
  } catch {
    // It is nested too deep to write, which the call reports itself.
    return 0;
  }
}

/** The outcome of a search or call that threw. */
export function outcomeOfError(error: unknown, signal: AbortSignal | undefined): Outcome {
  const code = error instanceof RouterError ? error.code : undefined;
  if (signal?.aborted) return "cancelled";
  return code === "refused" ? code : code === "unknown-id" ? "unknown" : "failed";
}

/** One search or call, from its start to its outcome. */
export class Attempt {
  readonly #workspace: () => Workspace;
  readonly #signal: AbortSignal | undefined;
  readonly #onEnd: OnEnd;
  #subject: Subject;
  #isNamed = false;
  #size = 0;

  constructor(id: string, workspace: () => Workspace, { signal }: Origin, onEnd: OnEnd) {
    this.#subject = { id, server: null, account: null };
    this.#workspace = workspace;
    this.#signal = signal;
    this.#onEnd = onEnd;
  }

  /** Keeps of an id only what is known to be a name: its kind, and its server if that is configured. */
  asksFor(id: string): this {
    if (this.#isNamed) return this;
    const { servers, withheld } = this.#workspace();
    const name = serverOfId(id);
    const kind = id.slice(0, id.indexOf(":") + 1);
    if (name !== undefined && (servers.has(name) || withheld.some(({ server }) => server === name)))
      this.#subject = { id: `${kind}${name}/${NOT_KEPT}`, ...this.#ownerOf(name) };
    else if (name !== undefined || isAssetId(id)) this.#subject = { ...this.#subject, id: kind + NOT_KEPT };
    return this;
  }

  /** The id has turned out to be that of a capability. */
  means(capability: Capability): this {
    this.#isNamed = true;
    this.#subject = { id: keptId(capability), ...this.#ownerOf(capability.server) };
    return this;
  }

  found(hits: readonly { readonly capability: Capability }[]): this {
    const best = hits[0]?.capability;
    this.#subject = { ...this.#subject, ...this.#ownerOf(best?.server), hits: hits.length, best: best && keptId(best) };
    return this;
  }

  /** Notes the size of a result. A large one must be given before its bytes move to another thread. */
  got(result: unknown): this {
    this.#size = jsonBytes(result);
    return this;
  }

  /** Runs one of its steps, and ends it if that throws. */
  async during<Value>(step: () => Promise<Value>): Promise<Value> {
    try {
      return await step();
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }

  /** Only its first ending counts. */
  end(outcome: Outcome, reason?: string): void {
    this.#onEnd(this.#subject, this.#size, outcome, reason);
  }

  /** An error's text may quote arguments or a result, so only its code is kept. */
  fail(error: unknown): void {
    const outcome = outcomeOfError(error, this.#signal);
    if (outcome === "refused" && error instanceof Refusal) this.end(outcome, error.reason);
    else this.end(outcome, outcome === "failed" && error instanceof RouterError ? error.code : undefined);
  }

  /** Ends it as a refusal if the config keeps `id` back. The caller of an excluded id is told only that it is unknown. */
  missed(id: string, excluded: Capability | undefined): void {
    const { withheld, settings } = this.#workspace();
    const gap = withheld.find(({ server }) => server === serverOfId(id));
    const name = id.slice(id.indexOf(serverOfId(id) === undefined ? ":" : "/") + 1);
    if (excluded) this.means(excluded);
    if (gap) this.end("refused", gap.state);
    else if (excluded || settings.exclude.some((it) => matchesPattern(it, { id, name })))
      this.end("refused", "excluded");
  }

  #ownerOf(server: string | undefined): Pick<Subject, "server" | "account"> {
    return { server: server ?? null, account: this.#workspace().servers.get(server ?? "")?.spec.account?.name ?? null };
  }
}

interface AttemptParts {
  readonly clock: Clock;
  workspace(): Workspace;
  /** The name of the harness that the session serves, if it is one that we know. */
  harness(): string | undefined;
  onEvent(event: ActivityEvent): void;
}

/** Makes exactly one event of each of a session's searches and calls. */
export class Attempts {
  readonly #parts: AttemptParts;
  readonly #open = new Set<Attempt>();
  /** Finding what an id names may start a server, which counts towards the time of the call. */
  readonly #resolved = new WeakMap<Callee, Attempt>();

  constructor(parts: AttemptParts) {
    this.#parts = parts;
  }

  /** `word` is its id until more is known, and must be one of ours. */
  begin(origin: Origin, word = NOT_KEPT): Attempt {
    const { clock, workspace, harness, onEvent } = this.#parts;
    const [atMs, startedAtMs, project] = [clock.now(), clock.monotonicMs(), workspace().project.dir];
    const attempt = new Attempt(word, workspace, origin, (subject, size, outcome, reason) => {
      if (!this.#open.delete(attempt)) return;
      const ms = Math.round(clock.monotonicMs() - startedAtMs);
      const [time, name] = [new Date(atMs).toISOString(), (harness() ?? origin.client ?? COMMAND_LINE) || NOT_KEPT];
      const { id, server, account, hits, best } = subject;
      onEvent({ time, harness: name, project, id, server, account, outcome, reason, ms, size, hits, best });
    });
    this.#open.add(attempt);
    return attempt;
  }

  /** Keeps an attempt for the call of `callee`. If that never comes, there is no event. */
  hold(attempt: Attempt, callee: Callee): void {
    if (this.#open.delete(attempt)) this.#resolved.set(callee, attempt);
  }

  beginCall(callee: Callee, origin: Origin): Attempt {
    const attempt = this.#resolved.get(callee) ?? this.begin(origin);
    this.#resolved.delete(callee);
    this.#open.add(attempt);
    return attempt.means(callee.capability);
  }

  /** The process may end before those that are under way do. */
  close(): void {
    for (const attempt of this.#open) attempt.end("cancelled", "session-ended");
  }
}
