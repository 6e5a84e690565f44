// Turns Claude Code's transcript lines into events. Only `message.content` and `rendered` reach the model.
// `toolUseResult` is a second copy of a result, and the `usage` in it is also in the subagent's own file.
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

const BLOCK = new Shape();
const BLOCK_TYPE = BLOCK.word("type");
const BLOCK_TEXT = BLOCK.text("text");
const USE_ID = BLOCK.id("id");
const USE_NAME = BLOCK.word("name");
const USE_INPUT = BLOCK.json("input");
const USE_CAPABILITY = BLOCK.string("input.id");
const RESULT_ID = BLOCK.id("tool_use_id");
const RESULT_TEXT = BLOCK.text("content");
const RESULT_PARTS = BLOCK.list("content", PART);

const RENDERING = new Shape();
const RENDERED_TEXT = RENDERING.text("content");

const LINE = new Shape();
const TYPE = LINE.word("type");
const SUBTYPE = LINE.word("subtype");
const UUID = LINE.id("uuid");
const TIMESTAMP = LINE.string("timestamp");
const CWD = LINE.string("cwd");
const SESSION_ID = LINE.id("sessionId");
const REQUEST_SESSION_ID = LINE.id("requestSessionId");
const REQUEST_ID = LINE.id("requestId");
const AGENT_ID = LINE.word("agentId");
const IS_SIDECHAIN = LINE.flag("isSidechain");
const IS_META = LINE.flag("isMeta");
const IS_SUMMARY = LINE.flag("isCompactSummary");
const SOURCE_USE_ID = LINE.text("sourceToolUseID");
const ORIGIN_KIND = LINE.word("origin.kind");

const MESSAGE_ID = LINE.id("message.id");
const MODEL = LINE.word("message.model");
const CONTENT = LINE.text("message.content");
const BLOCKS = LINE.list("message.content", BLOCK);

const TRIGGER = LINE.word("compactMetadata.trigger");
const PRE_TOKENS = LINE.count("compactMetadata.preTokens");
const POST_TOKENS = LINE.count("compactMetadata.postTokens");

const ATTACHMENT_TYPE = LINE.word("attachment.type");
const ATTACHMENT_TEXT = LINE.text("attachment.content");
const RENDERED = LINE.list("rendered", RENDERING);
const HOOK_EVENT = LINE.word("attachment.hookEvent");
const HOOK_NAME = LINE.string("attachment.hookName");
const HOOK_COMMAND = LINE.string("attachment.command");
const HOOK_STDOUT = LINE.text("attachment.stdout");
const SIDE_SOURCE = LINE.word("attachment.source");
const SIDE_MODEL = LINE.word("attachment.sent.model");
const SIDE_REQUEST_ID = LINE.id("attachment.came.requestId");

type UsageFields = Record<keyof Usage | "cacheWrite5m", Field<"count">>;

function usageFields(path: string): UsageFields {
  return {
    input: LINE.count(`${path}.input_tokens`),
    cacheWrite: LINE.count(`${path}.cache_creation_input_tokens`),
    cacheWrite5m: LINE.count(`${path}.cache_creation.ephemeral_5m_input_tokens`),
    cacheWrite1h: LINE.count(`${path}.cache_creation.ephemeral_1h_input_tokens`),
    cacheRead: LINE.count(`${path}.cache_read_input_tokens`),
    output: LINE.count(`${path}.output_tokens`),
    webSearches: LINE.count(`${path}.server_tool_use.web_search_requests`),
  };
}
const USAGE = usageFields("message.usage");
const SIDE_USAGE = usageFields("attachment.came.usage");

type TierFields = Record<"speed" | "region", Field<"word">>;

function tierFields(path: string): TierFields {
  return { speed: LINE.word(`${path}.speed`), region: LINE.word(`${path}.inference_geo`) };
}
const TIER = tierFields("message.usage");

/** Fast mode costs more, and so does inference that is kept in the United States. */
function tierOf(line: Row, { speed, region }: TierFields): string {
  const tier = line.word(speed) === "fast" ? "fast" : "";
  return line.word(region) === "us" ? `${tier} us`.trim() : tier;
}

const ROUTER_CALL = "mcp__autorouter__call_capability";

/** Undefined if the line records no tokens. */
function usageOf(line: Row, fields: UsageFields): Usage | undefined {
  const hourly = line.count(fields.cacheWrite1h);
  const split = line.count(fields.cacheWrite5m) + hourly;
  // A fork zeroes the totals of a message that it copies, but not their split by lifetime. So the split is used only if
  // the total is missing.
  const cacheWrite = line.has(fields.cacheWrite) ? line.count(fields.cacheWrite) : split;
  const input = line.count(fields.input);
  const cacheRead = line.count(fields.cacheRead);
  const output = line.count(fields.output);
  if (input + cacheWrite + cacheRead + output === 0) return undefined;
  const webSearches = line.count(fields.webSearches);
  return { input, cacheWrite, cacheWrite1h: Math.min(hourly, cacheWrite), cacheRead, output, webSearches };
}

function isImage(type: string): boolean {
  return type === "image" || type === "document";
}

function userTextKind(line: Row, isTagged: boolean): TextKind {
  if (line.has(IS_SUMMARY)) return TextKind.summary;
  if (line.word(ORIGIN_KIND) === "task-notification") return TextKind.agentReport;
  if (line.has(IS_META) && line.has(SOURCE_USE_ID)) return TextKind.skill;
  return isTagged ? TextKind.reminder : TextKind.prompt;
}

function attachmentKind(line: Row): TextKind {
  const type = line.word(ATTACHMENT_TYPE);
  if (line.word(HOOK_EVENT) === "SessionStart") return TextKind.startHook;
  if (type === "skill_listing") return TextKind.skillList;
  if (type === "invoked_skills") return TextKind.skill;
  return type === "instructions" || type === "nested_memory" ? TextKind.instructions : TextKind.reminder;
}

interface State {
  readonly recorder: Recorder;
  readonly tokens: TokenMeter;
  readonly sessionId: number;
  // A range may start at any line, so these three serve only to avoid recording the same thing twice in a row.
  agent: string | undefined;
  hasFolder: boolean;
  callId: number;
}

function noteContext(state: State, line: Row): void {
  const agent = line.has(IS_SIDECHAIN) ? line.word(AGENT_ID) || "sidechain" : "";
  if (agent !== state.agent) {
    state.recorder.note({ type: "agent", id: agent });
    state.agent = agent;
    state.callId = 0;
  }
  const path = state.hasFolder ? "" : line.string(CWD);
  if (path !== "") {
    state.recorder.note({ type: "folder", path });
    state.hasFolder = true;
  }
}

function readAssistant(state: State, line: Row): void {
  const { recorder } = state;
  const model = line.word(MODEL);
  // Claude Code writes its own notices, such as API errors, as replies from this model.
  if (model === "<synthetic>") return;
  const usage = usageOf(line, USAGE);
  if (usage) {
    // A call is written as one line for each block of its reply.
    const id = line.id(MESSAGE_ID) || line.id(REQUEST_ID) || line.id(UUID);
    if (id === 0 || id !== state.callId) {
      const madeIn = line.id(REQUEST_SESSION_ID) || line.id(SESSION_ID);
      recorder.model(model, tierOf(line, TIER));
      recorder.call(EventKind.Turn, id, line.timeMs(TIMESTAMP), madeIn === state.sessionId, usage);
      state.callId = id;
    } else recorder.continueCall(usage);
  }
  if (line.has(CONTENT)) recorder.text(TextKind.reply, state.tokens.prose(line, CONTENT));
  for (let block = line.first(BLOCKS); block; block = block.next()) {
    const type = block.word(BLOCK_TYPE);
    if (type === "text") recorder.text(TextKind.reply, state.tokens.prose(block, BLOCK_TEXT));
    else if (type === "tool_use" || type === "server_tool_use") {
      const name = block.word(USE_NAME);
      const capabilityId = name === ROUTER_CALL ? block.string(USE_CAPABILITY) : "";
      recorder.toolUse(block.id(USE_ID), name, state.tokens.toolInput(block, USE_INPUT), capabilityId);
    }
  }
}

function readUser(state: State, line: Row): void {
  readUserText(state, line, line, CONTENT);
  for (let block = line.first(BLOCKS); block; block = block.next()) {
    const type = block.word(BLOCK_TYPE);
    if (type === "tool_result") readToolResult(state, block);
    else if (isImage(type)) state.recorder.text(TextKind.image, IMAGE_TOKENS);
    else readUserText(state, line, block, BLOCK_TEXT);
  }
}

function readUserText(state: State, line: Row, holder: Row, text: Field<"text">): void {
  if (!holder.has(text)) return;
  state.recorder.text(userTextKind(line, startsWithTag(holder, text)), state.tokens.prose(holder, text));
}

function readToolResult(state: State, block: Row): void {
  const useId = block.id(RESULT_ID);
  let tokens = state.tokens.toolOutput(block, RESULT_TEXT);
  for (let part = block.first(RESULT_PARTS); part; part = part.next()) {
    if (isImage(part.word(PART_TYPE))) state.recorder.toolImage(useId);
    else tokens += state.tokens.toolOutput(part, PART_TEXT);
  }
  state.recorder.toolResult(useId, tokens);
}

function readAttachment(state: State, line: Row): void {
  if (line.word(ATTACHMENT_TYPE) === "model_call") {
    readSideCall(state, line);
    return;
  }
  const kind = attachmentKind(line);
  if (kind === TextKind.startHook && line.word(ATTACHMENT_TYPE) === "hook_success") {
    state.recorder.note({
      type: "startHook",
      id: line.id(UUID),
      timeMs: line.timeMs(TIMESTAMP),
      command: line.string(HOOK_COMMAND),
      event: line.string(HOOK_NAME) || line.word(HOOK_EVENT),
      stdoutBytes: line.size(HOOK_STDOUT),
    });
  }
  let tokens = 0;
  for (let text = line.first(RENDERED); text; text = text.next()) tokens += state.tokens.prose(text, RENDERED_TEXT);
  // Without `rendered`, we cannot tell whether the model saw an attachment. It always sees these two kinds.
  if (tokens === 0 && (kind === TextKind.startHook || kind === TextKind.skillList)) {
    tokens = state.tokens.prose(line, ATTACHMENT_TEXT);
  }
  if (tokens > 0) state.recorder.text(kind, tokens);
}

/**
 * Reads a call that Claude Code made for itself, such as a compaction. One line names its model, and a later one has
 * its usage.
 */
function readSideCall(state: State, line: Row): void {
  state.recorder.model(line.word(SIDE_MODEL));
  const usage = usageOf(line, SIDE_USAGE);
  if (!usage) return;
  const kind = line.word(SIDE_SOURCE) === "compact" ? EventKind.CompactionCall : EventKind.SideCall;
  const id = line.id(SIDE_REQUEST_ID) || line.id(UUID);
  state.recorder.call(kind, id, line.timeMs(TIMESTAMP), line.id(SESSION_ID) === state.sessionId, usage);
  state.callId = 0;
}

function readBoundary(state: State, line: Row): void {
  state.recorder.note({
    type: "compaction",
    id: line.id(UUID),
    timeMs: line.timeMs(TIMESTAMP),
    trigger: line.word(TRIGGER) === "manual" ? "manual" : "auto",
    preTokens: line.count(PRE_TOKENS),
    postTokens: line.count(POST_TOKENS),
    callId: 0,
  });
}

const READERS = new Map([
  ["assistant", readAssistant],
  ["user", readUser],
  ["attachment", readAttachment],
]);

export function readTranscript({ recorder, tokens, sessionId, scanLines }: TranscriptRange): Promise<void> {
  const state: State = {
    recorder,
    tokens,
    sessionId: fingerprint(sessionId),
    agent: undefined,
    hasFolder: false,
    callId: 0,
  };
  return scanLines(LINE, (line) => {
    const type = line.word(TYPE);
    const read = line.word(SUBTYPE) === "compact_boundary" && type === "system" ? readBoundary : READERS.get(type);
    if (!read) return;
    noteContext(state, line);
    read(state, line);
  });
}
