// Records the calls that Claude Code's `assistant` lines were billed for. An answer is written as one line for each of
// its blocks, and the API may have made several passes for it, which `usage.iterations` lists.
import { type Field, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import { CallFlag, contextOf, EventKind, narrowId, type Recorder, type Usage } from "../transcript-events.ts";

type UsageFields = Record<keyof Usage | "cacheWrite5m", Field<"count">>;

export function usageFields(shape: Shape, prefix: string): UsageFields {
  return {
    input: shape.count(`${prefix}input_tokens`),
    cacheWrite: shape.count(`${prefix}cache_creation_input_tokens`),
    cacheWrite5m: shape.count(`${prefix}cache_creation.ephemeral_5m_input_tokens`),
    cacheWrite1h: shape.count(`${prefix}cache_creation.ephemeral_1h_input_tokens`),
    cacheRead: shape.count(`${prefix}cache_read_input_tokens`),
    output: shape.count(`${prefix}output_tokens`),
    webSearches: shape.count(`${prefix}server_tool_use.web_search_requests`),
  };
}

/** Undefined if the row records no tokens. */
export function usageOf(row: Row, fields: UsageFields): Usage | undefined {
  const hourly = row.count(fields.cacheWrite1h);
  const split = row.count(fields.cacheWrite5m) + hourly;
  // A fork zeroes the totals of a message that it copies, but not their split by lifetime. So the split is used only if
  // the total is missing.
  const cacheWrite = row.has(fields.cacheWrite) ? row.count(fields.cacheWrite) : split;
  const input = row.count(fields.input);
  const cacheRead = row.count(fields.cacheRead);
  const output = row.count(fields.output);
  if (input + cacheWrite + cacheRead + output === 0) return undefined;
  const webSearches = row.count(fields.webSearches);
  return { input, cacheWrite, cacheWrite1h: Math.min(hourly, cacheWrite), cacheRead, output, webSearches };
}

const PASS = new Shape();
const PASS_TYPE = PASS.word("type");
const PASS_MODEL = PASS.word("model");
const PASS_USAGE = usageFields(PASS, "");

/** The fields of an `assistant` line that stands at `prefix`. */
export function answerFields(shape: Shape, prefix: string) {
  return {
    uuid: shape.id(`${prefix}uuid`),
    timestamp: shape.string(`${prefix}timestamp`),
    requestId: shape.id(`${prefix}requestId`),
    requestRef: shape.id(`${prefix}requestRef`),
    messageId: shape.id(`${prefix}message.id`),
    model: shape.word(`${prefix}message.model`),
    stopReason: shape.text(`${prefix}message.stop_reason`),
    usage: usageFields(shape, `${prefix}message.usage.`),
    speed: shape.word(`${prefix}message.usage.speed`),
    region: shape.word(`${prefix}message.usage.inference_geo`),
    passes: shape.list(`${prefix}message.usage.iterations`, PASS),
  };
}
type AnswerFields = ReturnType<typeof answerFields>;

/** Fast mode costs more, and so does inference that is kept in the United States. The speed is not an advisor's. */
function tierOf(line: Row, { speed, region }: AnswerFields, isAdvisor: boolean): string {
  const tier = !isAdvisor && line.word(speed) === "fast" ? "fast" : "";
  return line.word(region) === "us" ? `${tier} us`.trim() : tier;
}

interface Pass {
  readonly type: string;
  readonly model: string;
  readonly usage: Usage;
}

const ADVISOR = "advisor_message";
const COMPACTION = "compaction";

const isAttempt = ({ type }: Pass): boolean => type !== ADVISOR && type !== COMPACTION;

/**
 * Splits an answer into its last pass and the other passes that were billed. `total` sums the passes of the model that
 * answered. It leaves out advisors, compactions, and the attempts of a model that declined.
 */
function passesOf(line: Row, fields: AnswerFields, total: Usage): { last: Pass; others: Pass[] } {
  const lineModel = line.word(fields.model);
  const passes: Pass[] = [];
  for (let row = line.first(fields.passes); row; row = row.next()) {
    const usage = usageOf(row, PASS_USAGE);
    if (usage) passes.push({ type: row.word(PASS_TYPE), model: row.word(PASS_MODEL) || lineModel, usage });
  }
  const model = passes.findLast(isAttempt)?.model ?? lineModel;
  const answering = passes.filter((pass) => isAttempt(pass) && pass.model === model);
  // A model that declines before any output is billed only for some kinds of refusal, which the pass does not name.
  const extra = passes.filter((pass) => !isAttempt(pass) || (pass.model !== model && pass.usage.output > 0));
  // Passes that add up to less than the total lack some of their counts, so the total is not split.
  const isItemised = answering.reduce((sum, { usage }) => sum + contextOf(usage), 0) >= contextOf(total);
  const last = answering.length > 1 && isItemised ? answering.pop() : undefined;
  if (!last) return { last: { type: "", model, usage: total }, others: extra };
  return {
    last: { ...last, usage: { ...last.usage, webSearches: total.webSearches } },
    others: [...answering, ...extra],
  };
}

const FLAG_VALUES = 256;

/** Records the calls of one range. It joins successive lines only where the audit would join them anyway. */
export class AnswerRecorder {
  readonly #recorder: Recorder;
  /** What a line must match to continue the latest call, or 0 if none can. */
  #openKey = 0;

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** Must be called when anything else comes between two `assistant` lines. */
  interrupt(): void {
    this.#openKey = 0;
  }

  record(line: Row, fields: AnswerFields, isOwn: boolean): void {
    const usage = usageOf(line, fields.usage);
    if (!usage) return;
    const recorder = this.#recorder;
    const request = line.id(fields.requestId);
    const answerId = line.id(fields.messageId) || request || line.id(fields.uuid);
    // A relay may repeat the other ids, but Claude Code makes up this one itself. Older versions do not write it.
    const ref = line.id(fields.requestRef);
    const id = ref === 0 ? answerId : narrowId(answerId, ref);
    const flags = ref === 0 ? CallFlag.IdMayRepeat | (line.has(fields.stopReason) ? CallFlag.Ended : 0) : 0;
    if (line.first(fields.passes)?.next()) {
      this.#recordPasses(line, fields, { id, flags, isOwn, usage });
      return;
    }
    recorder.model(line.word(fields.model), tierOf(line, fields, false));
    const key = ref === 0 ? narrowId(narrowId(request, id), contextOf(usage) * FLAG_VALUES + flags) : id;
    if (key !== 0 && key === this.#openKey) {
      recorder.continueCall(usage);
      return;
    }
    recorder.call(EventKind.Turn, id, line.timeMs(fields.timestamp), isOwn, usage);
    recorder.describeCall(flags, request, line.id(fields.uuid));
    this.#openKey = key;
  }

  /** Only the last pass is a turn, since it alone read the context that the conversation goes on from. */
  #recordPasses(
    line: Row,
    fields: AnswerFields,
    answer: { id: number; flags: number; isOwn: boolean; usage: Usage },
  ): void {
    const recorder = this.#recorder;
    const { id, flags, isOwn } = answer;
    const { last, others } = passesOf(line, fields, answer.usage);
    const timeMs = line.timeMs(fields.timestamp);
    for (const [at, { type, model, usage }] of others.entries()) {
      const passId = narrowId(narrowId(narrowId(id, at), contextOf(usage)), usage.output);
      recorder.model(model, tierOf(line, fields, type === ADVISOR));
      recorder.call(type === COMPACTION ? EventKind.CompactionCall : EventKind.SideCall, passId, timeMs, isOwn, usage);
    }
    recorder.model(last.model, tierOf(line, fields, false));
    recorder.call(EventKind.Turn, id, timeMs, isOwn, last.usage);
    recorder.describeCall(flags | CallFlag.LastPass, line.id(fields.requestId), line.id(fields.uuid));
    this.interrupt();
  }
}
