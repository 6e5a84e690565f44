// Turns Codex's transcript lines into events.
import { join } from "node:path";
import { type Field, fingerprint, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import {
  CallFlag,
  contextOf,
  EventKind,
  IMAGE_TOKENS,
  narrowId,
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
const SPAWNED_BY_ID = LINE.string("payload.source.subagent.thread_spawn.parent_thread_id");
const CWD = LINE.string("payload.cwd");
const MODEL = LINE.word("payload.model");
const SERVICE_TIER = LINE.word("payload.thread_settings.service_tier");
const TURN_ID = LINE.string("payload.turn_id");

const THREAD_ID = LINE.id("payload.thread_id");
const RESPONSE_ID = LINE.id("payload.response_id");
const THREAD_INPUT = LINE.count("payload.thread_token_usage.input_tokens");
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
const TOTAL_USAGE = usageFields("payload.info.total_token_usage");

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

const UUID_V7 = /^([0-9a-f]{8})-([0-9a-f]{4})-7/;

/** The time at which a thread's or a turn's id was made, or 0 if it is not a UUID of version 7. */
function madeAtMs(id: string): number {
  const match = UUID_V7.exec(id);
  return match ? Number.parseInt(`${match[1]}${match[2]}`, 16) : 0;
}

/** Stands for the input and output of a usage, and is 0 if it has none. */
function keyOf(line: Row, fields: UsageFields): number {
  const input = line.count(fields.input);
  return narrowId(input + line.count(fields.output), input);
}

const HASH = "#".charCodeAt(0);
const INSTRUCTIONS_HEADING = /^# AGENTS\.md instructions for (.+)\n+<INSTRUCTIONS>/;

interface State {
  readonly recorder: Recorder;
  readonly tokens: TokenMeter;
  readonly sessionId: number;
  readonly threadMadeAtMs: number;
  // A range may start at any line, so these two serve only to avoid recording the same thing twice in a row.
  modelWindow: number;
  isTurnInherited: boolean | undefined;
}

function readUsageRecord(state: State, line: Row): void {
  if (!line.has(USAGE.input)) return;
  const [thread, response] = [line.id(THREAD_ID), line.id(RESPONSE_ID)];
  // A relay may repeat the id of the response. A copy of the record also has the same turn, total and usage.
  const place = narrowId(madeAtMs(line.string(TURN_ID)) + 1, line.count(THREAD_INPUT));
  const id = narrowId(narrowId(response || thread, place), keyOf(line, USAGE));
  const isOwn = thread === 0 || thread === state.sessionId;
  state.recorder.model(line.word(MODEL));
  state.recorder.call(EventKind.Turn, id, line.timeMs(TIMESTAMP), isOwn, usageOf(line, USAGE));
  state.recorder.describeCall(0, response);
}

function readEvent(state: State, line: Row): void {
  if (line.word(ITEM_TYPE) === "McpToolCall") {
    const server = line.word(ITEM_SERVER);
    const id = server === "autorouter" ? line.string(ITEM_CAPABILITY) : "";
    state.recorder.innerUse(`mcp__${server}__${line.word(ITEM_TOOL)}`, id.startsWith("mcp:") ? id : "");
  }
  const type = line.word(PAYLOAD_TYPE);
  if (type === "token_count") readTally(state, line);
  else if (type === "task_started") noteTurn(state, line);
  else if (type === "thread_settings_applied") readSettings(state, line);
}

/** The tier is the one that Codex asked for. It does not record which one served a call. */
function readSettings({ recorder }: State, line: Row): void {
  const tier = line.word(SERVICE_TIER);
  recorder.note({ type: "tier", name: tier === "default" || tier === "auto" ? "" : tier });
}

/** A copy of the parent's history has new timestamps, but the ids of its turns still hold their times. */
function noteTurn(state: State, line: Row): void {
  const turnMs = madeAtMs(line.string(TURN_ID));
  if (turnMs === 0 || state.threadMadeAtMs === 0 || turnMs === state.threadMadeAtMs) return;
  const isInherited = turnMs < state.threadMadeAtMs;
  if (isInherited !== state.isTurnInherited) state.recorder.note({ type: "turn", isInherited });
  state.isTurnInherited = isInherited;
}

function readTally(state: State, line: Row): void {
  const tokens = line.count(MODEL_WINDOW);
  if (tokens > 0 && tokens !== state.modelWindow) state.recorder.note({ type: "modelWindow", tokens });
  state.modelWindow = tokens;
  const hasLast = line.has(LAST_USAGE.input);
  const usage = usageOf(line, hasLast ? LAST_USAGE : TOTAL_USAGE);
  if (contextOf(usage) === 0) return;
  // These lines have no id. The running total tells one call from the next, and the usage does where it started again.
  const [total, last] = [keyOf(line, TOTAL_USAGE), keyOf(line, LAST_USAGE)];
  state.recorder.call(EventKind.Tally, narrowId(total || last, last), line.timeMs(TIMESTAMP), false, usage);
  state.recorder.describeCall(hasLast ? 0 : CallFlag.RunningTotal, total);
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

/** Codex sends the instruction files as a message of the person's, under a heading that names their folder. */
function readUserText({ recorder, tokens }: State, part: Row): void {
  const size = tokens.prose(part, PART_TEXT);
  const folder =
    part.firstCode(PART_TEXT) === HASH && INSTRUCTIONS_HEADING.exec(JSON.parse(part.string(PART_TEXT)))?.[1];
  if (folder)
    recorder.note({ type: "sent", kind: "instructions", parts: [{ name: join(folder, "AGENTS.md"), tokens: size }] });
  const otherKind = startsWithTag(part, PART_TEXT) ? TextKind.reminder : TextKind.prompt;
  recorder.text(folder ? TextKind.instructions : otherKind, size);
}

function readMessage(state: State, line: Row): void {
  const role = line.word(ROLE);
  // Developer messages survive a compaction, as the system prompt does. They are not recorded, so that they count as
  // `startup`.
  if (role !== "assistant" && role !== "user") return;
  for (let part = line.first(PARTS); part; part = part.next()) {
    if (part.word(PART_TYPE) === "input_image") state.recorder.text(TextKind.image, IMAGE_TOKENS);
    else if (role === "user") readUserText(state, part);
    else state.recorder.text(TextKind.reply, state.tokens.prose(part, PART_TEXT));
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

function readTurnContext(state: State, line: Row): void {
  noteTurn(state, line);
  state.recorder.model(line.word(MODEL));
}

function readSessionMeta({ recorder }: State, line: Row): void {
  recorder.note({ type: "folder", path: line.string(CWD) });
  const forkedFromId = line.string(FORKED_FROM_ID);
  recorder.note({
    type: "thread",
    id: line.string(ID),
    parentId: forkedFromId || line.string(SPAWNED_BY_ID),
    isFork: forkedFromId !== "",
    isSubagent: line.has(SUBAGENT),
    timeMs: line.timeMs(TIMESTAMP),
  });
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
  const state: State = {
    recorder,
    tokens,
    sessionId: fingerprint(sessionId),
    threadMadeAtMs: madeAtMs(sessionId),
    modelWindow: 0,
    isTurnInherited: undefined,
  };
  return scanLines(LINE, (line) => READERS.get(line.word(TYPE))?.(state, line));
}
