// Turns Codex's transcript lines into events.
import { type Field, fingerprint, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import {
  EventKind,
  IMAGE_TOKENS,
  type Recorder,
  startsWithTag,
  TextKind,
  type TokenMeter,
  type Usage,
} from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";

const PART = new Shape();
const PART_TYPE = PART.word("type");
const PART_TEXT = PART.text("text");

const LINE = new Shape();
const TYPE = LINE.word("type");
const TIMESTAMP = LINE.string("timestamp");
const PAYLOAD_TYPE = LINE.word("payload.type");

const ID = LINE.string("payload.id");
const FORKED_FROM_ID = LINE.string("payload.forked_from_id");
const SUBAGENT = LINE.json("payload.source.subagent");
const CWD = LINE.string("payload.cwd");
const MODEL = LINE.word("payload.model");

const THREAD_ID = LINE.id("payload.thread_id");
const RESPONSE_ID = LINE.id("payload.response_id");
const TOTAL_INPUT = LINE.count("payload.info.total_token_usage.input_tokens");
const TOTAL_OUTPUT = LINE.count("payload.info.total_token_usage.output_tokens");
const MODEL_WINDOW = LINE.count("payload.info.model_context_window");

const ROLE = LINE.word("payload.role");
const PARTS = LINE.list("payload.content", PART);

const CALL_ID = LINE.id("payload.call_id");
const NAME = LINE.word("payload.name");
const NAMESPACE = LINE.word("payload.namespace");
const ARGUMENTS = LINE.json("payload.arguments");
const SCRIPT = LINE.text("payload.input");
const RESULT_TEXT = LINE.text("payload.output");
const RESULT_PARTS = LINE.list("payload.output", PART);

const ITEM_TYPE = LINE.word("payload.item.type");
const ITEM_SERVER = LINE.word("payload.item.server");
const ITEM_TOOL = LINE.word("payload.item.tool");
const ITEM_CAPABILITY = LINE.string("payload.item.arguments.id");

const SUMMARY = LINE.text("payload.message");
const WINDOW_ID = LINE.id("payload.window_id");
const COMPACTION_RESPONSE_ID = LINE.id("payload.compaction_response_id");

type UsageFields = Record<Exclude<keyof Usage, "cacheWrite1h" | "webSearches">, Field<"count">>;

function usageFields(path: string): UsageFields {
  return {
    input: LINE.count(`${path}.input_tokens`),
    cacheRead: LINE.count(`${path}.cached_input_tokens`),
    cacheWrite: LINE.count(`${path}.cache_write_input_tokens`),
    output: LINE.count(`${path}.output_tokens`),
  };
}
const USAGE = usageFields("payload.usage");
const LAST_USAGE = usageFields("payload.info.last_token_usage");

function usageOf(line: Row, fields: UsageFields): Usage {
  const cacheRead = line.count(fields.cacheRead);
  const cacheWrite = line.count(fields.cacheWrite);
  // Codex's input count includes the cached tokens.
  const input = Math.max(line.count(fields.input) - cacheRead - cacheWrite, 0);
  return { input, cacheWrite, cacheWrite1h: 0, cacheRead, output: line.count(fields.output) };
}

/** A tool without a name, such as `web_search_call`, is named after its item's type. */
function toolNameOf(line: Row): string {
  const name = line.word(NAME) || line.word(PAYLOAD_TYPE).replace(/_call$/, "");
  const namespace = line.word(NAMESPACE);
  return namespace.startsWith("mcp__") ? `${namespace.replace(/__$/, "")}__${name}` : name;
}

interface State {
  readonly recorder: Recorder;
  readonly tokens: TokenMeter;
  readonly sessionId: number;
  // A range may start at any line, so this serves only to avoid recording the same window twice in a row.
  modelWindow: number;
}

function readUsageRecord(state: State, line: Row): void {
  if (!line.has(USAGE.input)) return;
  const isOwn = line.id(THREAD_ID) === state.sessionId;
  state.recorder.model(line.word(MODEL));
  state.recorder.call(EventKind.Turn, line.id(RESPONSE_ID), line.timeMs(TIMESTAMP), isOwn, usageOf(line, USAGE));
}

function readEvent(state: State, line: Row): void {
  if (line.word(ITEM_TYPE) === "McpToolCall") {
    const server = line.word(ITEM_SERVER);
    const id = server === "autorouter" ? line.string(ITEM_CAPABILITY) : "";
    state.recorder.innerUse(`mcp__${server}__${line.word(ITEM_TOOL)}`, id.startsWith("mcp:") ? id : "");
  }
  if (line.word(PAYLOAD_TYPE) === "token_count") readTally(state, line);
}

function readTally(state: State, line: Row): void {
  const tokens = line.count(MODEL_WINDOW);
  if (tokens > 0 && tokens !== state.modelWindow) state.recorder.note({ type: "modelWindow", tokens });
  state.modelWindow = tokens;
  if (line.count(LAST_USAGE.input) === 0) return;
  // Codex repeats these lines, and gives them no id. The running total tells one call from the next.
  const id = fingerprint(`${line.count(TOTAL_INPUT)}+${line.count(TOTAL_OUTPUT)}`);
  state.recorder.call(EventKind.Tally, id, line.timeMs(TIMESTAMP), false, usageOf(line, LAST_USAGE));
}

function readItem(state: State, line: Row): void {
  const type = line.word(PAYLOAD_TYPE);
  if (type === "message") readMessage(state, line);
  // Reasoning is encrypted, so its size comes from the call's usage. This empty block marks where the reply starts.
  else if (type === "reasoning") state.recorder.text(TextKind.reply, 0);
  else if (type.endsWith("_call")) {
    const tokens = state.tokens.toolInput(line, line.has(SCRIPT) ? SCRIPT : ARGUMENTS);
    state.recorder.toolUse(line.id(CALL_ID), toolNameOf(line), tokens);
  } else if (type.endsWith("_output")) readToolResult(state, line);
}

function readMessage(state: State, line: Row): void {
  const role = line.word(ROLE);
  // Developer messages survive a compaction, as the system prompt does. They are not recorded, so that they count as
  // `startup`.
  if (role !== "assistant" && role !== "user") return;
  for (let part = line.first(PARTS); part; part = part.next()) {
    const userKind = startsWithTag(part, PART_TEXT) ? TextKind.reminder : TextKind.prompt;
    if (part.word(PART_TYPE) === "input_image") state.recorder.text(TextKind.image, IMAGE_TOKENS);
    else state.recorder.text(role === "user" ? userKind : TextKind.reply, state.tokens.prose(part, PART_TEXT));
  }
}

function readToolResult(state: State, line: Row): void {
  const useId = line.id(CALL_ID);
  let tokens = state.tokens.toolOutput(line, RESULT_TEXT);
  for (let part = line.first(RESULT_PARTS); part; part = part.next()) {
    if (part.word(PART_TYPE) === "input_image") state.recorder.toolImage(useId);
    else tokens += state.tokens.toolOutput(part, PART_TEXT);
  }
  state.recorder.toolResult(useId, tokens);
}

function readCompacted(state: State, line: Row): void {
  const callId = line.id(COMPACTION_RESPONSE_ID);
  const postTokens = state.tokens.prose(line, SUMMARY);
  state.recorder.note({
    type: "compaction",
    id: line.id(WINDOW_ID) || callId,
    timeMs: line.timeMs(TIMESTAMP),
    trigger: "unknown",
    preTokens: 0,
    postTokens,
    callId,
  });
  state.recorder.text(TextKind.summary, postTokens);
}

function readTurnContext({ recorder }: State, line: Row): void {
  recorder.model(line.word(MODEL));
}

function readSessionMeta({ recorder }: State, line: Row): void {
  recorder.note({ type: "folder", path: line.string(CWD) });
  recorder.note({ type: "thread", id: line.string(FORKED_FROM_ID) || line.string(ID), isSubagent: line.has(SUBAGENT) });
}

const READERS = new Map([
  ["response_item", readItem],
  ["event_msg", readEvent],
  ["token_usage_record", readUsageRecord],
  ["compacted", readCompacted],
  ["turn_context", readTurnContext],
  ["session_meta", readSessionMeta],
]);

export function readTranscript({ recorder, tokens, sessionId, scanLines }: TranscriptRange): Promise<void> {
  const state: State = { recorder, tokens, sessionId: fingerprint(sessionId), modelWindow: 0 };
  return scanLines(LINE, (line) => READERS.get(line.word(TYPE))?.(state, line));
}
