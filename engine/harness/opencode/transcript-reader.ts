// Turns opencode's sessions into events.
import { fingerprint } from "../../../wasm/transcript-scanner.ts";
import { contextOf, EventKind, type Recorder, TextKind, type Trigger, type Usage } from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import type { Counts, Message, Part } from "./transcript-records.ts";
import { type Session, sessionInFiles, sessionsInDatabase } from "./transcript-stores.ts";

/** One call, and what the model wrote in it. */
interface Step {
  readonly counts: Counts;
  readonly parts: readonly Part[];
}

/** The versions up to 1.0.61, which passed on a provider's input count as it came. */
const RAW_INPUT_VERSION = /^0\.[1-9]|^1\.0\.([1-5]?\d|6[01])$/;
const INPUT_WITHOUT_CACHE = /anthropic|bedrock/;
const OUTPUT_WITHOUT_REASONING = /^(google|xai)/;

/**
 * Newer versions take the reasoning out of `output`. Older ones passed on the provider's count, which mostly includes
 * it. `total` tells which, where there is one.
 */
function isReasoningApart(counts: Counts, { provider, isSecondLayout }: Message): boolean {
  const { input, cacheRead, cacheWrite, output, reasoning, total } = counts;
  if (total > 0) return total > input + cacheRead + cacheWrite + output;
  return isSecondLayout || reasoning > output || OUTPUT_WITHOUT_REASONING.test(provider);
}

function isCacheInInput({ input, cacheRead, total }: Counts, message: Message, { version }: Session): boolean {
  if (total > 0 || input < cacheRead || !RAW_INPUT_VERSION.test(version)) return false;
  return !message.isSecondLayout && !INPUT_WITHOUT_CACHE.test(message.provider);
}

function usageOf(counts: Counts, message: Message, session: Session): Usage {
  return {
    input: Math.max(counts.input - (isCacheInInput(counts, message, session) ? counts.cacheRead : 0), 0),
    cacheWrite: Math.max(counts.cacheWrite, 0),
    cacheWrite1h: 0,
    cacheRead: Math.max(counts.cacheRead, 0),
    output: Math.max(counts.output + (isReasoningApart(counts, message) ? counts.reasoning : 0), 0),
  };
}

/** A message holds several calls in old versions and after a retry, but has only the counts of the last. */
function stepsOf({ parts, counts }: Message): Step[] {
  const steps: { counts: Counts; parts: Part[] }[] = [];
  let written: Part[] = [];
  for (const part of parts) {
    if (part.type === "step") {
      steps.push({ counts: part.counts, parts: written });
      written = [];
    } else written.push(part);
  }
  const last = steps.pop();
  return [...steps, { counts: last?.counts ?? counts, parts: [...(last?.parts ?? []), ...written] }];
}

function recordBlocks(recorder: Recorder, parts: readonly Part[]): void {
  for (const part of parts) {
    if (part.type === "text") recorder.text(part.kind, part.tokens);
    if (part.type !== "tool") continue;
    recorder.toolUse(part.id, part.name, part.inputTokens, part.capabilityId);
    for (let image = 0; image < part.images; image++) recorder.toolImage(part.id);
    recorder.toolResult(part.id, part.outputTokens);
  }
}

/** A fork gives its copies new ids, but keeps their start times and counts. So those identify a call. */
class CallRecorder {
  readonly #recorder: Recorder;
  readonly #originals = new Map<number, { session: Session; usage: Usage }>();

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** `laterCalls` is the number of the message's calls that follow this one. */
  record(counts: Counts, laterCalls: number, message: Message, session: Session): void {
    const { role, createdMs, model } = message;
    let usage = usageOf(counts, message, session);
    // A call that failed or was interrupted has only zeros.
    if (contextOf(usage) + usage.output === 0) return;
    let id =
      createdMs && fingerprint([createdMs, model, laterCalls, counts.input, counts.cacheRead, counts.output].join());
    const isOwn = createdMs >= session.createdMs;
    const original = id === 0 ? undefined : this.#originals.get(id);
    // A copy in the layout of opencode 2 has lost the `total` that shows how to read its counts.
    if (original) usage = original.usage;
    else if (isOwn) this.#originals.set(id, { session, usage });
    // Subagents that are started together can make calls that look alike.
    if (original && isOwn && original.session !== session) id = 0;
    this.#recorder.model(model || "unknown");
    this.#recorder.call(role === "summary" ? EventKind.CompactionCall : EventKind.Turn, id, createdMs, isOwn, usage);
  }
}

function triggerIn({ parts }: Message): Trigger | undefined {
  return parts.find((part) => part.type === "compaction")?.trigger;
}

/** The request identifies a compaction, because opencode 2 merges the summary into it when it copies a session. */
function recordCompaction(recorder: Recorder, summary: Message, request: Message): void {
  const postTokens = summary.parts.reduce((sum, part) => sum + (part.type === "text" ? part.tokens : 0), 0);
  const [id, timeMs, trigger] = [request.createdMs, summary.createdMs, triggerIn(request) ?? "unknown"];
  recorder.note({ type: "compaction", id, timeMs, trigger, preTokens: 0, postTokens, callId: 0 });
  recorder.text(TextKind.summary, postTokens);
}

function recordSession(recorder: Recorder, calls: CallRecorder, session: Session): void {
  let request: Message | undefined;
  for (const message of session.messages.sort((a, b) => a.createdMs - b.createdMs)) {
    if (triggerIn(message)) request = message;
    const steps = stepsOf(message);
    for (const [at, { counts, parts }] of steps.entries()) {
      calls.record(counts, steps.length - at - 1, message, session);
      if (message.role !== "summary") recordBlocks(recorder, parts);
    }
    if (message.role !== "summary" || message.hasFailed) continue;
    recordCompaction(recorder, message, request ?? message);
    request = undefined;
  }
}

/** The session that a person started, which `id` is or descends from. */
function rootOf(id: string, sessions: ReadonlyMap<string, Session>): string {
  let root = id;
  // Parents can form a loop in a damaged database.
  for (const seen = new Set<string>(); !seen.has(root); root = sessions.get(root)?.parentId || root) seen.add(root);
  return root;
}

export async function readTranscript(range: TranscriptRange): Promise<void> {
  const { recorder, sessionId } = range;
  // A database has no id, because it holds many sessions.
  const sessions = sessionId ? sessionInFiles(range) : sessionsInDatabase(range);
  const calls = new CallRecorder(recorder);
  for (const [id, session] of sessions) {
    const { folder, parentId } = session;
    recorder.note({ type: "session", id, sessionId: rootOf(id, sessions), folder, isSubagent: parentId !== "" });
    recordSession(recorder, calls, session);
  }
}
