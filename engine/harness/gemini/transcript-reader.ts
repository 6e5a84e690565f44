// Turns a Gemini CLI chat into events. Gemini CLI appends a message again whenever it changes, so the messages are
// gathered by id before they are recorded. Rewinds and removals are ignored, because those calls were paid for.
import { type Field, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import { scanDocument } from "../transcript-documents.ts";
import {
  contextOf,
  EventKind,
  IMAGE_TOKENS,
  noUsage,
  type Recorder,
  raiseUsage,
  startsWithTag,
  TextKind,
  type TokenMeter,
  type Usage,
} from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import { routedToolId, splitAtUnderscore } from "../transcript-tools.ts";
import { CHAT_PREFIX } from "./transcript-names.ts";

const MEDIUM = new Shape();
const MEDIUM_TYPE = MEDIUM.text("inlineData.mimeType");

const PART = new Shape();
const PART_TEXT = PART.text("text");
const PART_IS_THOUGHT = PART.flag("thought");
const PART_MEDIUM_TYPE = PART.text("inlineData.mimeType");
const RESPONSE_ID = PART.id("functionResponse.id");
const RESPONSE_OUTPUT = PART.text("functionResponse.response.output");
const RESPONSE_ERROR = PART.text("functionResponse.response.error");
const RESPONSE_MEDIA = PART.list("functionResponse.parts", MEDIUM);

const TOOL_CALL = new Shape();
const USE_ID = TOOL_CALL.id("id");
const USE_NAME = TOOL_CALL.word("name");
const USE_INPUT = TOOL_CALL.json("args");
const USE_CAPABILITY = TOOL_CALL.string("args.id");
const USE_RESULT = TOOL_CALL.list("result", PART);

/** A message is a line of its own, or an item in a list of messages. */
function messageFields(shape: Shape) {
  return {
    id: shape.id("id"),
    type: shape.word("type"),
    timestamp: shape.string("timestamp"),
    model: shape.word("model"),
    text: shape.text("content"),
    parts: shape.list("content", PART),
    toolCalls: shape.list("toolCalls", TOOL_CALL),
    input: shape.count("tokens.input"),
    cached: shape.count("tokens.cached"),
    tool: shape.count("tokens.tool"),
    output: shape.count("tokens.output"),
    thoughts: shape.count("tokens.thoughts"),
  };
}
type MessageFields = ReturnType<typeof messageFields>;

const ITEM = new Shape();
const ITEM_FIELDS = messageFields(ITEM);

const RECORD = new Shape();
const RECORD_FIELDS = messageFields(RECORD);
const SESSION_ID = RECORD.string("sessionId");
const START_TIME = RECORD.string("startTime");
const KIND = RECORD.word("kind");
const MESSAGE_LISTS = [RECORD.list("messages", ITEM), RECORD.list("$set.messages", ITEM)];

/** The only trace of a compaction is this reply, which Gemini CLI makes up and puts after the summary. */
const AFTER_SUMMARY = "Got it. Thanks for the additional context!";

interface ToolUse {
  readonly id: number;
  readonly name: string;
  readonly capabilityId: string;
  readonly tokens: number;
}

interface ToolResult {
  readonly tokens: number;
  readonly images: number;
}

interface Message {
  readonly id: number;
  readonly timeMs: number;
  readonly usage: Usage;
  readonly texts: readonly { readonly kind: TextKind; readonly tokens: number }[];
  readonly followsSummary: boolean;
  model: string;
  uses: readonly ToolUse[];
}

/** `input` includes the cached tokens. What the API's own tools added to the prompt, and the thoughts, come on top. */
function usageOf(row: Row, fields: MessageFields): Usage {
  const cacheRead = row.count(fields.cached);
  const input = Math.max(row.count(fields.input) - cacheRead, 0) + row.count(fields.tool);
  return { ...noUsage(), input, cacheRead, output: row.count(fields.output) + row.count(fields.thoughts) };
}

/** An MCP tool is `mcp_SERVER_TOOL`. Older versions wrote `SERVER__TOOL`, or only the tool's name. */
function toolNameOf(name: string): string {
  if (name.startsWith("mcp_")) return splitAtUnderscore(name.slice("mcp_".length));
  return name.includes("__") ? `mcp__${name}` : name;
}

function followsSummary(row: Row, fields: MessageFields): boolean {
  const part = row.has(fields.input) ? undefined : row.first(fields.parts);
  return part?.size(PART_TEXT) === AFTER_SUMMARY.length && part.string(PART_TEXT).includes(AFTER_SUMMARY);
}

/** The sizes and counts of a chat's messages, in the order in which they were first written. */
class Chat {
  readonly #tokens: TokenMeter;
  readonly #messages = new Map<number | symbol, Message>();
  /** Each result as it was first written. Gemini CLI later shortens old ones, and copies them into other messages. */
  readonly #results = new Map<number, ToolResult>();
  #header: { id: string; startMs: number; isSubagent: boolean } | undefined;

  constructor(tokens: TokenMeter) {
    this.#tokens = tokens;
  }

  add(record: Row): void {
    const id = record.string(SESSION_ID);
    if (id) this.#header ??= { id, startMs: record.timeMs(START_TIME), isSubagent: record.word(KIND) === "subagent" };
    this.#addMessage(record, RECORD_FIELDS);
    for (const list of MESSAGE_LISTS) {
      for (let item = record.first(list); item; item = item.next()) this.#addMessage(item, ITEM_FIELDS);
    }
  }

  /** `parentId` is the session that a subagent's file is kept under, or else empty. */
  record(recorder: Recorder, parentId: string): void {
    const { id = "", startMs = 0, isSubagent = false } = this.#header ?? {};
    if (id && !parentId) recorder.note({ type: "session", id, sessionId: id, folder: "", isSubagent });
    const messages = [...this.#messages.values()];
    for (const [at, message] of messages.entries()) {
      if (messages[at + 1]?.followsSummary) recordCompaction(recorder, message);
      else this.#recordMessage(recorder, message, message.timeMs >= startMs);
    }
  }

  #recordMessage(recorder: Recorder, { id, timeMs, model, usage, texts, uses }: Message, isOwn: boolean): void {
    recorder.model(model);
    if (contextOf(usage) + usage.output > 0) recorder.call(EventKind.Turn, id, timeMs, isOwn, usage);
    for (const { kind, tokens } of texts) recorder.text(kind, tokens);
    for (const use of uses) recorder.toolUse(use.id, use.name, use.tokens, use.capabilityId);
    for (const use of uses) {
      const result = this.#results.get(use.id);
      if (!result) continue;
      for (let image = 0; image < result.images; image++) recorder.toolImage(use.id);
      recorder.toolResult(use.id, result.tokens);
    }
  }

  #addMessage(row: Row, fields: MessageFields): void {
    const type = row.word(fields.type);
    if (type !== "user" && type !== "gemini") return;
    const id = row.id(fields.id);
    const message = this.#messages.get(id) ?? {
      id,
      timeMs: row.timeMs(fields.timestamp),
      usage: noUsage(),
      texts: this.#textsOf(row, fields, type === "user"),
      followsSummary: type === "gemini" && followsSummary(row, fields),
      model: "",
      uses: [],
    };
    this.#messages.set(id || Symbol(), message);
    raiseUsage(message.usage, usageOf(row, fields));
    message.model ||= row.word(fields.model);
    const uses = this.#usesOf(row, fields);
    if (uses.length > 0) message.uses = uses;
    this.#addResults(row, fields.parts);
  }

  #textsOf(row: Row, fields: MessageFields, isUser: boolean): Message["texts"] {
    const textOf = (holder: Row, text: Field<"text">) => {
      const userKind = startsWithTag(holder, text) ? TextKind.reminder : TextKind.prompt;
      return { kind: isUser ? userKind : TextKind.reply, tokens: this.#tokens.prose(holder, text) };
    };
    const texts: Message["texts"][number][] = row.has(fields.text) ? [textOf(row, fields.text)] : [];
    for (let part = row.first(fields.parts); part; part = part.next()) {
      // What follows a tool's response belongs to it.
      if (part.id(RESPONSE_ID)) break;
      if (part.has(PART_MEDIUM_TYPE)) texts.push({ kind: TextKind.image, tokens: IMAGE_TOKENS });
      else if (part.has(PART_TEXT) && !part.has(PART_IS_THOUGHT)) texts.push(textOf(part, PART_TEXT));
    }
    return texts;
  }

  #usesOf(row: Row, fields: MessageFields): ToolUse[] {
    const uses: ToolUse[] = [];
    for (let use = row.first(fields.toolCalls); use; use = use.next()) {
      const name = toolNameOf(use.word(USE_NAME));
      const capabilityId = routedToolId(name, use, USE_CAPABILITY);
      uses.push({ id: use.id(USE_ID), name, capabilityId, tokens: this.#tokens.toolInput(use, USE_INPUT) });
      this.#addResults(use, USE_RESULT);
    }
    return uses;
  }

  /** A result is a response and the parts up to the next response. */
  #addResults(row: Row, parts: Field<"list">): void {
    let result: { tokens: number; images: number } | undefined;
    for (let part = row.first(parts); part; part = part.next()) {
      const id = part.id(RESPONSE_ID);
      if (id) result = this.#results.has(id) ? undefined : { tokens: 0, images: 0 };
      if (!result) continue;
      if (id) this.#results.set(id, result);
      for (const text of [RESPONSE_OUTPUT, RESPONSE_ERROR, PART_TEXT])
        result.tokens += this.#tokens.toolOutput(part, text);
      if (part.has(PART_MEDIUM_TYPE)) result.images++;
      for (let medium = part.first(RESPONSE_MEDIA); medium; medium = medium.next()) {
        if (medium.has(MEDIUM_TYPE)) result.images++;
      }
    }
  }
}

function recordCompaction(recorder: Recorder, { id, timeMs, texts }: Message): void {
  const postTokens = texts.reduce((sum, { tokens }) => sum + tokens, 0);
  recorder.note({ type: "compaction", id, timeMs, trigger: "unknown", preTokens: 0, postTokens, callId: 0 });
  recorder.text(TextKind.summary, postTokens);
}

export async function readTranscript(range: TranscriptRange): Promise<void> {
  const chat = new Chat(range.tokens);
  const add = (record: Row): void => chat.add(record);
  // Older versions kept a chat as one JSON document.
  if (range.path.endsWith(".json")) scanDocument(range, RECORD, range.path, add);
  else await range.scanLines(RECORD, add);
  chat.record(range.recorder, range.sessionId.startsWith(CHAT_PREFIX) ? "" : range.sessionId);
}
