// Turns the entries of a Pi session into events. A session is a tree, but every branch was paid for, so the entries
// are read in the order of the file.
import { type Field, fingerprint, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import {
  contextOf,
  EventKind,
  IMAGE_TOKENS,
  type Recorder,
  TextKind,
  type TokenMeter,
  type Usage,
} from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import { routedToolId } from "../transcript-tools.ts";

const PART = new Shape();
const PART_TYPE = PART.word("type");
const PART_TEXT = PART.text("text");
const USE_ID = PART.id("id");
const USE_NAME = PART.word("name");
const USE_INPUT = PART.json("arguments");
const USE_CAPABILITY = PART.string("arguments.id");

function usageFields(shape: Shape, path: string) {
  return {
    input: shape.count(`${path}.input`),
    cacheWrite: shape.count(`${path}.cacheWrite`),
    cacheWrite1h: shape.count(`${path}.cacheWrite1h`),
    cacheRead: shape.count(`${path}.cacheRead`),
    output: shape.count(`${path}.output`),
  };
}
type UsageFields = ReturnType<typeof usageFields>;

function messageFields(shape: Shape, prefix: string) {
  return {
    role: shape.word(`${prefix}role`),
    model: shape.word(`${prefix}model`),
    responseModel: shape.word(`${prefix}responseModel`),
    responseId: shape.id(`${prefix}responseId`),
    startMs: shape.count(`${prefix}timestamp`),
    usage: usageFields(shape, `${prefix}usage`),
    text: shape.text(`${prefix}content`),
    parts: shape.list(`${prefix}content`, PART),
    useId: shape.id(`${prefix}toolCallId`),
  };
}
type MessageFields = ReturnType<typeof messageFields>;

// Pi has subagents only as extensions. Its own example keeps their messages in the tool's result.
const CHILD_MESSAGE = new Shape();
const CHILD_FIELDS = messageFields(CHILD_MESSAGE, "");
const CHILD = new Shape();
const CHILD_MESSAGES = CHILD.list("messages", CHILD_MESSAGE);
const CHILD_FILE = CHILD.text("sessionFile");

const NESTED_CALL = new Shape();
const NESTED_NAME = NESTED_CALL.word("name");
const NESTED_CAPABILITY = NESTED_CALL.string("arguments.id");

const LINE = new Shape();
const TYPE = LINE.word("type");
const TIMESTAMP = LINE.string("timestamp");
const ID = LINE.string("id");
const CWD = LINE.string("cwd");
const CHOSEN_MODEL = LINE.word("modelId");
const USAGE_MODEL = LINE.word("model");
const USAGE = usageFields(LINE, "usage");
const SUMMARY = LINE.text("summary");
const TOKENS_BEFORE = LINE.count("tokensBefore");
const INJECTED_TEXT = LINE.text("content");
const INJECTED_PARTS = LINE.list("content", PART);

const MESSAGE = messageFields(LINE, "message.");
const CHILDREN = LINE.list("message.details.results", CHILD);
const NESTED_CALLS = LINE.list("message.nestedCalls.calls", NESTED_CALL);
const SHELL_OUTPUT = LINE.text("message.output");
const IS_EXCLUDED = LINE.flag("message.excludeFromContext");

/** Our extension gives Pi the router's tools without a prefix. A promoted tool is `SERVER__TOOL`. */
const ROUTER_TOOL = /^(?!mcp__).+__.|^((find|describe|call|activate)_capabilit(y|ies)|call_allowed|add_server)$/s;

interface State {
  readonly recorder: Recorder;
  readonly tokens: TokenMeter;
  /** A fork's copied entries are older than its header. */
  startMs: number;
  /** The conversation's model, which also writes its summaries. */
  model: string;
  children: number;
}

function toolNameOf(name: string): string {
  return ROUTER_TOOL.test(name) ? `mcp__autorouter__${name}` : name;
}

/** Pi's input leaves out the cached tokens, and its output includes the reasoning. */
function usageOf(row: Row, fields: UsageFields): Usage {
  const cacheWrite = row.count(fields.cacheWrite);
  return {
    input: row.count(fields.input),
    cacheWrite,
    cacheWrite1h: Math.min(row.count(fields.cacheWrite1h), cacheWrite),
    cacheRead: row.count(fields.cacheRead),
    output: row.count(fields.output),
  };
}

/** An entry's id is too short to be unique across sessions. So a call is known by its time, its counts and `tag`. */
function recordCall(state: State, kind: EventKind, model: string, timeMs: number, usage: Usage, tag: number): void {
  // A call that failed before the provider answered has only zeros.
  if (contextOf(usage) + usage.output === 0) return;
  const id = timeMs || tag ? fingerprint(`${timeMs} ${tag} ${Object.values(usage)}`) : 0;
  state.recorder.model(model || "unknown");
  state.recorder.call(kind, id, timeMs, timeMs >= state.startMs, usage);
}

function readEntryUsage(state: State, line: Row, kind: EventKind, model: string): void {
  recordCall(state, kind, model, line.timeMs(TIMESTAMP), usageOf(line, USAGE), fingerprint(line.string(ID)));
}

function readText(
  { recorder, tokens }: State,
  row: Row,
  text: Field<"text">,
  parts: Field<"list">,
  kind: TextKind,
): void {
  if (row.has(text)) recorder.text(kind, tokens.prose(row, text));
  for (let part = row.first(parts); part; part = part.next()) {
    const type = part.word(PART_TYPE);
    if (type === "text") recorder.text(kind, tokens.prose(part, PART_TEXT));
    else if (type === "image") recorder.text(TextKind.image, IMAGE_TOKENS);
    else if (type === "toolCall") {
      const name = toolNameOf(part.word(USE_NAME));
      const capabilityId = routedToolId(name, part, USE_CAPABILITY);
      recorder.toolUse(part.id(USE_ID), name, tokens.toolInput(part, USE_INPUT), capabilityId);
    }
  }
}

function readToolResult({ recorder, tokens }: State, row: Row, fields: MessageFields): void {
  const useId = row.id(fields.useId);
  let size = tokens.toolOutput(row, fields.text);
  for (let part = row.first(fields.parts); part; part = part.next()) {
    if (part.word(PART_TYPE) === "image") recorder.toolImage(useId);
    else size += tokens.toolOutput(part, PART_TEXT);
  }
  recorder.toolResult(useId, size);
}

function modelOf(row: Row, fields: MessageFields): string {
  return row.word(fields.responseModel) || row.word(fields.model);
}

function readMessage(state: State, row: Row, fields: MessageFields, entryMs: number): void {
  const role = row.word(fields.role);
  if (role === "assistant") {
    const [timeMs, usage] = [row.count(fields.startMs) || entryMs, usageOf(row, fields.usage)];
    recordCall(state, EventKind.Turn, modelOf(row, fields), timeMs, usage, row.id(fields.responseId));
    readText(state, row, fields.text, fields.parts, TextKind.reply);
  } else if (role === "toolResult") readToolResult(state, row, fields);
  else if (role === "user") readText(state, row, fields.text, fields.parts, TextKind.prompt);
  else if (role === "custom" || role === "hookMessage")
    readText(state, row, fields.text, fields.parts, TextKind.reminder);
}

/** Records the model calls that a tool made. */
function readToolUsage(state: State, line: Row): void {
  const timeMs = line.timeMs(TIMESTAMP);
  let isItemised = false;
  for (let child = line.first(CHILDREN); child; child = child.next()) {
    const first = child.first(CHILD_MESSAGES);
    isItemised ||= first !== undefined || child.has(CHILD_FILE);
    if (!first) continue;
    state.recorder.note({ type: "agent", id: `child ${state.children++}` });
    for (let row: Row | undefined = first; row; row = row.next()) readMessage(state, row, CHILD_FIELDS, timeMs);
    state.recorder.note({ type: "agent", id: "" });
  }
  // This is a sum, which names no model. It would repeat the calls of subagents that are recorded one by one.
  if (!isItemised)
    recordCall(state, EventKind.SideCall, "", timeMs, usageOf(line, MESSAGE.usage), line.id(MESSAGE.useId));
}

function readMessageEntry(state: State, line: Row): void {
  const role = line.word(MESSAGE.role);
  if (role === "assistant") state.model = modelOf(line, MESSAGE);
  for (let call = line.first(NESTED_CALLS); call; call = call.next()) {
    const name = toolNameOf(call.word(NESTED_NAME));
    if (name.startsWith("mcp__")) state.recorder.innerUse(name, routedToolId(name, call, NESTED_CAPABILITY));
  }
  readMessage(state, line, MESSAGE, line.timeMs(TIMESTAMP));
  if (role === "toolResult") readToolUsage(state, line);
  // The output of a command that the person ran with `!`.
  if (role === "bashExecution" && !line.has(IS_EXCLUDED)) {
    state.recorder.text(TextKind.prompt, state.tokens.toolOutput(line, SHELL_OUTPUT));
  }
}

function readCompaction(state: State, line: Row): void {
  const [timeMs, preTokens] = [line.timeMs(TIMESTAMP), line.count(TOKENS_BEFORE)];
  const postTokens = state.tokens.prose(line, SUMMARY);
  const id = fingerprint(`${timeMs} ${preTokens}`);
  readEntryUsage(state, line, EventKind.CompactionCall, state.model);
  state.recorder.note({ type: "compaction", id, timeMs, trigger: "unknown", preTokens, postTokens, callId: 0 });
  state.recorder.text(TextKind.summary, postTokens);
}

function readBranchSummary(state: State, line: Row): void {
  readEntryUsage(state, line, EventKind.SideCall, state.model);
  state.recorder.text(TextKind.summary, state.tokens.prose(line, SUMMARY));
}

function readModelChange(state: State, line: Row): void {
  state.model = line.word(CHOSEN_MODEL);
}

function readHeader(state: State, line: Row): void {
  state.startMs = line.timeMs(TIMESTAMP);
  state.recorder.note({ type: "folder", path: line.string(CWD) });
}

const READERS = new Map<string, (state: State, line: Row) => void>([
  ["session", readHeader],
  ["message", readMessageEntry],
  ["model_change", readModelChange],
  ["compaction", readCompaction],
  ["branch_summary", readBranchSummary],
  ["usage", (state, line) => readEntryUsage(state, line, EventKind.SideCall, line.word(USAGE_MODEL))],
  ["custom_message", (state, line) => readText(state, line, INJECTED_TEXT, INJECTED_PARTS, TextKind.reminder)],
]);

export function readTranscript({ recorder, tokens, scanLines }: TranscriptRange): Promise<void> {
  const state: State = { recorder, tokens, startMs: 0, model: "", children: 0 };
  return scanLines(LINE, (line) => READERS.get(line.word(TYPE))?.(state, line));
}
