// Turns Claude Code's transcript lines into events. Only `message.content` and `rendered` reach the model.
// `toolUseResult` is a second copy of a result, and the `usage` in it is also in the subagent's own file.
import { type Field, fingerprint, type Row, Shape } from "../../../wasm/transcript-scanner.ts";
import {
  contextOf,
  EventKind,
  IMAGE_TOKENS,
  narrowId,
  type Recorder,
  type SentPart,
  startsWithTag,
  TextKind,
  type TokenMeter,
} from "../transcript-events.ts";
import type { TranscriptRange } from "../transcript-format.ts";
import { AnswerRecorder, answerFields, usageFields, usageOf } from "./transcript-calls.ts";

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

const DEFINITION = new Shape();
const DEFINED_NAME = DEFINITION.word("name");
const DEFINED_TEXT = DEFINITION.text("description");
const DEFINED_SCHEMA = DEFINITION.json("input_schema");
const IS_DEFERRED = DEFINITION.flag("defer_loading");

const INSTRUCTION_FILE = new Shape();
const INSTRUCTION_PATH = INSTRUCTION_FILE.word("path");
const INSTRUCTION_TEXT = INSTRUCTION_FILE.text("content");

const LINE = new Shape();
const TYPE = LINE.word("type");
const SUBTYPE = LINE.word("subtype");
const ANSWER = answerFields(LINE, "");
const { uuid: UUID, timestamp: TIMESTAMP } = ANSWER;
const CWD = LINE.string("cwd");
const SESSION_ID = LINE.id("sessionId");
const REQUEST_SESSION_ID = LINE.id("requestSessionId");
const AGENT_ID = LINE.word("agentId");
const IS_SIDECHAIN = LINE.flag("isSidechain");
const IS_META = LINE.flag("isMeta");
const IS_SUMMARY = LINE.flag("isCompactSummary");
const SOURCE_USE_ID = LINE.text("sourceToolUseID");
const ORIGIN_KIND = LINE.word("origin.kind");

const CONTENT = LINE.text("message.content");
const BLOCKS = LINE.list("message.content", BLOCK);

const TRIGGER = LINE.word("compactMetadata.trigger");
const PRE_TOKENS = LINE.count("compactMetadata.preTokens");
const POST_TOKENS = LINE.count("compactMetadata.postTokens");

const ATTACHMENT_TYPE = LINE.word("attachment.type");
const ATTACHMENT_TEXT = LINE.text("attachment.content");
const RENDERED = LINE.list("rendered", RENDERING);
const INSTRUCTION_FILES = LINE.list("attachment.files", INSTRUCTION_FILE);
const DEFINITIONS = LINE.list("shape.tools", DEFINITION);
const OWN_TOTAL = LINE.json("totalCostUSD");
const HOOK_EVENT = LINE.word("attachment.hookEvent");
const HOOK_NAME = LINE.string("attachment.hookName");
const HOOK_COMMAND = LINE.string("attachment.command");
const HOOK_STDOUT = LINE.text("attachment.stdout");
const SIDE_SOURCE = LINE.word("attachment.source");
const SIDE_MODEL = LINE.word("attachment.sent.model");
const SIDE_REQUEST_ID = LINE.id("attachment.came.requestId");
const SIDE_USAGE = usageFields(LINE, "attachment.came.usage.");

const PROGRESS_AGENT_ID = LINE.word("data.agentId");
const PROGRESS_TYPE = LINE.word("data.message.type");
const PROGRESS_ANSWER = answerFields(LINE, "data.message.");

const ROUTER_CALL = "mcp__autorouter__call_capability";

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
  readonly answers: AnswerRecorder;
  // A range may start at any line, so these two serve only to avoid recording the same thing twice in a row.
  agent: string | undefined;
  hasFolder: boolean;
}

function noteAgent(state: State, agent: string): void {
  if (agent === state.agent) return;
  state.recorder.note({ type: "agent", id: agent });
  state.agent = agent;
  state.answers.interrupt();
}

function noteContext(state: State, line: Row): void {
  noteAgent(state, line.has(IS_SIDECHAIN) ? line.word(AGENT_ID) || "sidechain" : "");
  const path = state.hasFolder ? "" : line.string(CWD);
  if (path !== "") {
    state.recorder.note({ type: "folder", path });
    state.hasFolder = true;
  }
}

// Claude Code writes its own notices, such as API errors, as replies from this model.
const NO_MODEL = "<synthetic>";

function readAssistant(state: State, line: Row): void {
  const { recorder } = state;
  if (line.word(ANSWER.model) === NO_MODEL) return;
  state.answers.record(line, ANSWER, (line.id(REQUEST_SESSION_ID) || line.id(SESSION_ID)) === state.sessionId);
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

/**
 * Older versions repeat a subagent's messages inside `progress` lines of its parent. Their usage counts where the
 * subagent's own file is missing.
 */
function readProgress(state: State, line: Row): void {
  const type = line.word(PROGRESS_TYPE);
  if ((type !== "assistant" && type !== "user") || line.word(PROGRESS_ANSWER.model) === NO_MODEL) return;
  noteAgent(state, line.word(PROGRESS_AGENT_ID) || "sidechain");
  state.answers.interrupt();
  // The empty block marks that the subagent was given something between two answers.
  if (type === "user") state.recorder.text(TextKind.other, 0);
  else state.answers.record(line, PROGRESS_ANSWER, false);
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

function readInstructionFiles({ recorder, tokens }: State, line: Row): void {
  const parts: SentPart[] = [];
  for (let file = line.first(INSTRUCTION_FILES); file; file = file.next()) {
    parts.push({ name: file.word(INSTRUCTION_PATH), tokens: tokens.prose(file, INSTRUCTION_TEXT) });
  }
  recorder.note({ type: "sent", kind: "instructions", parts });
}

/** Reads the tools that a request defines. A deferred one reaches the model only when it asks for it. */
function readRequestShape({ recorder, tokens }: State, line: Row): void {
  const parts: SentPart[] = [];
  for (let tool = line.first(DEFINITIONS); tool; tool = tool.next()) {
    if (tool.has(IS_DEFERRED)) continue;
    const size = tokens.prose(tool, DEFINED_TEXT) + tokens.toolInput(tool, DEFINED_SCHEMA);
    parts.push({ name: tool.word(DEFINED_NAME), tokens: size });
  }
  recorder.note({ type: "sent", kind: "tools", parts });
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
  if (line.word(ATTACHMENT_TYPE) === "instructions") readInstructionFiles(state, line);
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
  // A relay may repeat the id of the request.
  const id = narrowId(line.id(SIDE_REQUEST_ID) || line.id(UUID), contextOf(usage));
  state.recorder.call(kind, id, line.timeMs(TIMESTAMP), line.id(SESSION_ID) === state.sessionId, usage);
}

function readCostState({ recorder }: State, line: Row): void {
  const usd = Number(line.string(OWN_TOTAL));
  if (usd > 0 && Number.isFinite(usd)) recorder.note({ type: "ownTotal", usd });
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
    answers: new AnswerRecorder(recorder),
    agent: undefined,
    hasFolder: false,
  };
  return scanLines(LINE, (line) => {
    const type = line.word(TYPE);
    if (type === "progress") readProgress(state, line);
    if (type === "cost-state") readCostState(state, line);
    if (type === "api-request-shape") readRequestShape(state, line);
    const read = line.word(SUBTYPE) === "compact_boundary" && type === "system" ? readBoundary : READERS.get(type);
    if (!read) return;
    if (read !== readAssistant) state.answers.interrupt();
    noteContext(state, line);
    read(state, line);
  });
}
