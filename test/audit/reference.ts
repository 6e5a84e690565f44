// A slow, obvious twin of the scanner and of the formats' line readers: JSON.parse, and plain property access.
import { readTranscript as claude } from "../../engine/harness/claude/transcript-reader.ts";
import { readTranscript as codex } from "../../engine/harness/codex/transcript-reader.ts";
import {
  ARGUMENT_BYTES_PER_TOKEN,
  BlockField,
  BlockTag,
  CallFlag,
  EventField,
  EventKind,
  IMAGE_TOKENS,
  JSON_OUTPUT_BYTES_PER_TOKEN,
  narrowId,
  OUTPUT_BYTES_PER_TOKEN,
  PROSE_BYTES_PER_TOKEN,
  Recorder,
  TextKind,
  TokenMeter,
} from "../../engine/harness/transcript-events.ts";
import { fingerprint, TranscriptScanner } from "../../wasm/transcript-scanner.ts";

/** A UUID of version 7, which holds the time at which it was made. */
export const SESSION = "00000000-0500-7000-8000-000000000000";

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const at = (value, path) => path.split(".").reduce((outer, key) => (isObject(outer) ? outer[key] : undefined), value);
const isText = (value) => typeof value === "string";
const string = (value) => (isText(value) ? value.toWellFormed() : "");
const count = (value) => (typeof value === "number" ? Math.abs(Math.round(value)) : 0);
const objects = (value) => (Array.isArray(value) ? value.filter(isObject) : []);
const timeOf = (line) => Date.parse(string(line.timestamp)) || 0;
const idOf = (id) => fingerprint(string(id));
const narrowed = (id, ...details) => details.reduce(narrowId, id);
const inputOf = ({ input, write, read }) => input + write + read;
const keyOf = (id) => idOf(id) % 2 ** 30;

function sizeOf(value) {
  if (isText(value)) return Buffer.byteLength(value);
  if (Array.isArray(value)) return value.reduce((sum, item) => sum + 1 + sizeOf(item), 0);
  if (!isObject(value)) return value === undefined ? 0 : 4;
  return Object.entries(value).reduce((sum, [key, item]) => sum + sizeOf(key) + 4 + sizeOf(item), 0);
}

const prose = (text) => Math.ceil(sizeOf(string(text)) / PROSE_BYTES_PER_TOKEN);
const args = (value) => Math.ceil(sizeOf(value) / ARGUMENT_BYTES_PER_TOKEN);
const output = (text) =>
  Math.ceil(sizeOf(string(text)) / (/^[[{]/.test(string(text)) ? JSON_OUTPUT_BYTES_PER_TOKEN : OUTPUT_BYTES_PER_TOKEN));

class Events {
  list = [];
  #call;
  #model = "";

  block(kind, tokens) {
    this.list.push({ tag: BlockTag.Text, tokens, key: TextKind[kind] });
  }

  use(id, tool, tokens) {
    this.list.push({ tag: BlockTag.ToolUse, tokens, key: keyOf(id), tool });
  }

  result(id, text, parts, isImage) {
    let tokens = output(text);
    for (const part of objects(parts)) {
      if (isImage(part.type)) this.list.push({ tag: BlockTag.ToolImage, tokens: IMAGE_TOKENS, key: keyOf(id) });
      else tokens += output(part.text);
    }
    this.list.push({ tag: BlockTag.ToolResult, tokens, key: keyOf(id) });
  }

  call(kind, id, isOwn, line, usage, [flags, request, lineId] = []) {
    const clues = [flags ?? 0, request ?? 0, lineId ?? 0];
    this.#call = { kind, id, isOwn, timeMs: timeOf(line), usage, clues };
    this.list.push(this.#call);
  }

  usage(next) {
    const known = this.#call.usage;
    const { input, write, read } = inputOf(next) > inputOf(known) ? next : known;
    const hourly = Math.min(Math.max(known.hourly, next.hourly), write);
    this.#call.usage = { input, write, hourly, read, output: Math.max(known.output, next.output) };
  }

  note(note) {
    this.list.push(note);
  }

  model(name, tier = "") {
    if (!name || `${name}\n${tier}` === this.#model) return;
    this.#model = `${name}\n${tier}`;
    this.note({ type: "model", name, ...(tier && { tier }) });
  }
}

const CLAUDE_COUNTS = [
  "input_tokens",
  "cache_creation_input_tokens",
  "cache_creation.ephemeral_5m_input_tokens",
  "cache_creation.ephemeral_1h_input_tokens",
  "cache_read_input_tokens",
  "output_tokens",
  "server_tool_use.web_search_requests",
];
const CODEX_COUNTS = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
const under = (parents, names) => parents.flatMap((parent) => names.map((name) => `${parent}.${name}`));
const COUNTS = {
  claude: [
    ...under(["message.usage", "data.message.message.usage", "attachment.came.usage"], CLAUDE_COUNTS),
    ...under(["compactMetadata"], ["preTokens", "postTokens"]),
  ],
  codex: [
    ...under(["payload.usage", "payload.info.last_token_usage", "payload.info.total_token_usage"], CODEX_COUNTS),
    "payload.info.model_context_window",
    "payload.thread_token_usage.input_tokens",
  ],
};
const PASS_LISTS = { claude: under(["message", "data.message.message"], ["usage.iterations"]), codex: [] };

/** Undefined if it is all zeros. */
function claudeUsage(usage) {
  const [input, total, short, long, read, output] = CLAUDE_COUNTS.map((path) => count(at(usage, path)));
  const write = typeof at(usage, "cache_creation_input_tokens") === "number" ? total : short + long;
  return input + write + read + output > 0 ? { input, write, hourly: Math.min(long, write), read, output } : undefined;
}

/** The last pass of an answer, and the other passes that were billed. */
function claudePasses(message, total) {
  const passes = objects(message.usage.iterations)
    .map((pass) => ({ type: pass.type, model: string(pass.model) || string(message.model), usage: claudeUsage(pass) }))
    .filter(({ usage }) => usage);
  const attempts = passes.filter(({ type }) => type !== "advisor_message" && type !== "compaction");
  const model = attempts.length > 0 ? attempts.at(-1).model : string(message.model);
  const answering = attempts.filter((pass) => pass.model === model);
  const extra = passes.filter((pass) => !attempts.includes(pass) || (!answering.includes(pass) && pass.usage.output));
  const listed = answering.reduce((sum, { usage }) => sum + inputOf(usage), 0);
  if (answering.length < 2 || listed < inputOf(total)) return [{ model, usage: total }, extra];
  return [answering.at(-1), [...answering.slice(0, -1), ...extra]];
}

function claudeReader(events) {
  const isImage = (type) => type === "image" || type === "document";
  let agent;
  let folder = "";
  let open;

  function enter(id) {
    if (id === agent) return;
    events.note({ type: "agent", id });
    agent = id;
    open = undefined;
  }

  function answer(line, isOwn) {
    const { message } = line;
    const total = claudeUsage(at(message, "usage"));
    if (!total) return;
    const [request, ref, uuid] = [line.requestId, line.requestRef, line.uuid].map(idOf);
    const id = narrowed(idOf(message.id) || request || uuid, ...(ref ? [ref] : []));
    const flags = ref ? 0 : CallFlag.IdMayRepeat + (isText(message.stop_reason) ? CallFlag.Ended : 0);
    const tierOf = (type) =>
      [
        type !== "advisor_message" && message.usage.speed === "fast" && "fast",
        message.usage.inference_geo === "us" && "us",
      ]
        .filter(Boolean)
        .join(" ");
    if (objects(message.usage.iterations).length > 1) {
      const [last, others] = claudePasses(message, total);
      for (const [index, { type, model, usage }] of others.entries()) {
        events.model(model, tierOf(type));
        const kind = type === "compaction" ? EventKind.CompactionCall : EventKind.SideCall;
        events.call(kind, narrowed(id, index, inputOf(usage), usage.output), isOwn, line, usage);
      }
      events.model(last.model, tierOf());
      events.call(EventKind.Turn, id, isOwn, line, last.usage, [flags + CallFlag.LastPass, request, uuid]);
      open = undefined;
      return;
    }
    events.model(string(message.model), tierOf());
    const key = ref ? id : request && [id, request, inputOf(total), flags].join();
    if (key && key === open) events.usage(total);
    else events.call(EventKind.Turn, id, isOwn, line, total, [flags, request, uuid]);
    open = key;
  }

  function progress({ data }) {
    const nested = at(data, "message");
    if (!["user", "assistant"].includes(at(nested, "type")) || at(nested, "message.model") === "<synthetic>") return;
    enter(string(data.agentId) || "sidechain");
    open = undefined;
    if (nested.type === "user") events.block("other", 0);
    else answer(nested, false);
  }

  function assistant(line) {
    const content = at(line.message, "content");
    if (at(line.message, "model") === "<synthetic>") return;
    answer(line, (string(line.requestSessionId) || line.sessionId) === SESSION);
    if (isText(content)) events.block("reply", prose(content));
    for (const block of objects(content)) {
      if (block.type === "text") events.block("reply", prose(block.text));
      if (block.type !== "tool_use" && block.type !== "server_tool_use") continue;
      const target = block.name === "mcp__autorouter__call_capability" && string(at(block, "input.id"));
      events.use(block.id, string(block.name) + (target ? `\n${target}` : ""), args(block.input));
    }
  }

  function userText(line, text) {
    if (!isText(text)) return;
    let kind = text.startsWith("<") ? "reminder" : "prompt";
    if (line.isMeta === true && isText(line.sourceToolUseID)) kind = "skill";
    if (at(line, "origin.kind") === "task-notification") kind = "agentReport";
    events.block(line.isCompactSummary === true ? "summary" : kind, prose(text));
  }

  function user(line) {
    userText(line, at(line, "message.content"));
    for (const block of objects(at(line, "message.content"))) {
      if (block.type === "tool_result") events.result(block.tool_use_id, block.content, block.content, isImage);
      else if (isImage(block.type)) events.block("image", IMAGE_TOKENS);
      else userText(line, block.text);
    }
  }

  function sideCall(line, field) {
    events.model(string(field("sent.model")));
    const usage = claudeUsage(field("came.usage"));
    if (!usage) return;
    const kind = field("source") === "compact" ? EventKind.CompactionCall : EventKind.SideCall;
    const id = narrowed(idOf(field("came.requestId")) || idOf(line.uuid), inputOf(usage));
    events.call(kind, id, line.sessionId === SESSION, line, usage);
  }

  function attachment(line) {
    const field = (path) => at(line.attachment, path);
    const type = field("type");
    if (type === "model_call") return sideCall(line, field);
    const isStartHook = field("hookEvent") === "SessionStart";
    if (isStartHook && type === "hook_success") {
      const [command, event] = [string(field("command")), string(field("hookName")) || "SessionStart"];
      const stdoutBytes = sizeOf(string(field("stdout")));
      events.note({ type: "startHook", id: idOf(line.uuid), timeMs: timeOf(line), command, event, stdoutBytes });
    }
    if (type === "instructions") {
      const parts = objects(field("files")).map(({ path, content }) => ({
        name: string(path),
        tokens: prose(content),
      }));
      events.note({ type: "sent", kind: "instructions", parts });
    }
    const kinds = new Map([
      ["skill_listing", "skillList"],
      ["invoked_skills", "skill"],
      ["instructions", "instructions"],
      ["nested_memory", "instructions"],
    ]);
    const kind = isStartHook ? "startHook" : (kinds.get(type) ?? "reminder");
    let tokens = objects(line.rendered).reduce((sum, { content }) => sum + prose(content), 0);
    if (kind === "startHook" || kind === "skillList") tokens ||= prose(field("content"));
    if (tokens > 0) events.block(kind, tokens);
  }

  function boundary(line) {
    const [preTokens, postTokens] = ["preTokens", "postTokens"].map((key) => count(at(line.compactMetadata, key)));
    const trigger = at(line, "compactMetadata.trigger") === "manual" ? "manual" : "auto";
    events.note({
      type: "compaction",
      id: idOf(line.uuid),
      timeMs: timeOf(line),
      trigger,
      preTokens,
      postTokens,
      callId: 0,
    });
  }

  const readers = new Map(Object.entries({ assistant, user, attachment }));
  return (line) => {
    if (line.type === "progress") progress(line);
    if (line.type === "cost-state" && Number.isFinite(line.totalCostUSD) && line.totalCostUSD > 0) {
      events.note({ type: "ownTotal", usd: line.totalCostUSD });
    }
    if (line.type === "api-request-shape") {
      const sent = objects(at(line, "shape.tools")).filter((tool) => tool.defer_loading !== true);
      const parts = sent.map((tool) => ({
        name: string(tool.name),
        tokens: prose(tool.description) + args(tool.input_schema),
      }));
      events.note({ type: "sent", kind: "tools", parts });
    }
    const read = line.type === "system" && line.subtype === "compact_boundary" ? boundary : readers.get(line.type);
    if (!read) return;
    if (read !== assistant) open = undefined;
    enter(line.isSidechain === true ? string(line.agentId) || "sidechain" : "");
    if (!folder && string(line.cwd)) {
      folder = string(line.cwd);
      events.note({ type: "folder", path: folder });
    }
    read(line);
  };
}

function codexUsage(usage) {
  const [all, read, write, output] = CODEX_COUNTS.map((path) => count(at(usage, path)));
  return { input: Math.max(all - read - write, 0), write, hourly: 0, read, output };
}

function codexKey(usage) {
  const [input, output] = ["input_tokens", "output_tokens"].map((key) => count(at(usage, key)));
  return narrowed(input + output, input);
}

const madeAt = (id) =>
  /^[\da-f]{8}-[\da-f]{4}-7/.test(string(id)) ? Number(`0x${id.slice(0, 13).replace("-", "")}`) : 0;

function codexReader(events) {
  let modelWindow = 0;
  let wasInherited;

  function turn({ turn_id }) {
    if ([0, madeAt(SESSION)].includes(madeAt(turn_id))) return;
    const isInherited = madeAt(turn_id) < madeAt(SESSION);
    if (isInherited !== wasInherited) events.note({ type: "turn", isInherited });
    wasInherited = isInherited;
  }

  function usageRecord(payload, line) {
    const [thread, response] = [payload.thread_id, payload.response_id].map(idOf);
    const place = narrowed(madeAt(payload.turn_id) + 1, count(at(payload, "thread_token_usage.input_tokens")));
    const id = narrowed(response || thread, place, codexKey(payload.usage));
    events.model(string(payload.model));
    const isOwn = !thread || payload.thread_id === SESSION;
    events.call(EventKind.Turn, id, isOwn, line, codexUsage(payload.usage), [0, response]);
  }

  function item(payload) {
    const type = string(payload.type);
    if (type === "message" && ["user", "assistant"].includes(payload.role)) {
      for (const part of objects(payload.content)) {
        const userKind = string(part.text).startsWith("<") ? "reminder" : "prompt";
        const [, folder] = /^# AGENTS\.md instructions for (.+)\n+<INSTRUCTIONS>/.exec(string(part.text)) ?? [];
        if (part.type === "input_image") events.block("image", IMAGE_TOKENS);
        else if (folder && payload.role === "user") {
          events.note({
            type: "sent",
            kind: "instructions",
            parts: [{ name: `${folder}/AGENTS.md`, tokens: prose(part.text) }],
          });
          events.block("instructions", prose(part.text));
        } else events.block(payload.role === "user" ? userKind : "reply", prose(part.text));
      }
    } else if (type === "reasoning") events.block("reply", 0);
    else if (type.endsWith("_call")) {
      const namespace = string(payload.namespace);
      const prefix = namespace.startsWith("mcp__") ? `${namespace.replace(/__$/, "")}__` : "";
      const name = string(payload.name) || type.replace(/_call$/, "");
      events.use(payload.call_id, prefix + name, args(isText(payload.input) ? payload.input : payload.arguments));
    } else if (type.endsWith("_output")) {
      events.result(payload.call_id, payload.output, payload.output, (part) => part === "input_image");
    }
  }

  function event(payload, line) {
    const { type, item, info } = payload;
    if (at(item, "type") === "McpToolCall") {
      const id = string(at(item.arguments, "id"));
      const target = item.server === "autorouter" && id.startsWith("mcp:") ? `\n${id}` : "";
      events.list.push({
        tag: BlockTag.InnerUse,
        tokens: 0,
        key: 0,
        tool: `mcp__${string(item.server)}__${string(item.tool)}${target}`,
      });
    }
    if (type === "task_started") turn(payload);
    if (type === "thread_settings_applied") {
      events.note({
        type: "tier",
        name: string(at(payload, "thread_settings.service_tier")).replace(/^(default|auto)$/, ""),
      });
    }
    if (type !== "token_count") return;
    const tokens = count(at(info, "model_context_window"));
    if (tokens > 0 && tokens !== modelWindow) events.note({ type: "modelWindow", tokens });
    modelWindow = tokens;
    const [last, total] = [at(info, "last_token_usage"), at(info, "total_token_usage")];
    const hasLast = typeof at(last, "input_tokens") === "number";
    const usage = codexUsage(hasLast ? last : total);
    if (inputOf(usage) === 0) return;
    const id = narrowed(codexKey(total) || codexKey(last), codexKey(last));
    events.call(EventKind.Tally, id, false, line, usage, [hasLast ? 0 : CallFlag.RunningTotal, codexKey(total)]);
  }

  function compacted(payload, line) {
    const [callId, postTokens] = [idOf(payload.compaction_response_id), prose(payload.message)];
    const id = idOf(payload.window_id) || callId;
    events.note({ type: "compaction", id, timeMs: timeOf(line), trigger: "unknown", preTokens: 0, postTokens, callId });
    events.block("summary", postTokens);
  }

  return (line) => {
    const payload = isObject(line.payload) ? line.payload : {};
    if (line.type === "response_item") item(payload);
    else if (line.type === "event_msg") event(payload, line);
    else if (line.type === "compacted") compacted(payload, line);
    else if (line.type === "turn_context") {
      turn(payload);
      events.model(string(payload.model));
    } else if (line.type === "token_usage_record" && typeof at(payload, "usage.input_tokens") === "number") {
      usageRecord(payload, line);
    } else if (line.type === "session_meta") {
      events.note({ type: "folder", path: string(payload.cwd) });
      events.note({
        type: "thread",
        id: string(payload.id),
        parentId:
          string(payload.forked_from_id) || string(at(payload, "source.subagent.thread_spawn.parent_thread_id")),
        isFork: string(payload.forked_from_id) !== "",
        isSubagent: at(payload, "source.subagent") !== undefined,
        timeMs: timeOf(line),
      });
    }
  };
}

function parse(harness, text) {
  const isWrong = (value) =>
    isText(value) || (typeof value === "number" && !(value >= 0 && value < Number.MAX_SAFE_INTEGER));
  try {
    const line = JSON.parse(text);
    const passes = PASS_LISTS[harness].flatMap((path) => objects(at(line, path)));
    const counts = [
      ...COUNTS[harness].map((path) => at(line, path)),
      ...passes.flatMap((pass) => CLAUDE_COUNTS.map((path) => at(pass, path))),
    ];
    return isObject(line) && !counts.some(isWrong) ? line : undefined;
  } catch {
    return undefined;
  }
}

/** The events of some lines, in order. */
export function referenceEvents(harness, bytes) {
  const events = new Events();
  const read = { claude: claudeReader, codex: codexReader }[harness](events);
  const texts = bytes
    .toString()
    .split("\n")
    .map((text) => text.replace(/^\ufeff/, ""));
  const lines = texts.filter((text) => /[^ \t\r]/.test(text)).map((text) => parse(harness, text));
  for (const line of lines.filter(Boolean)) read(line);
  return { events: [...events.list, { type: "end" }], unparsedLines: lines.filter((line) => !line).length };
}

const LINE_READERS = { claude, codex };
const scanners = new Map();

/** The same, from the scanner and the harness's own line reader. */
export function kernelEvents(harness, bytes) {
  const recorder = new Recorder();
  const text = Buffer.concat([Buffer.from(bytes), Buffer.from("\n")]);
  let unparsedLines;
  function scanLines(shape, onLine) {
    if (!scanners.has(shape)) scanners.set(shape, new TranscriptScanner(shape));
    text.copy(scanners.get(shape).reserve(text.length));
    unparsedLines = scanners.get(shape).scan(0, text.length, onLine);
  }
  LINE_READERS[harness]({ sessionId: SESSION, recorder, tokens: new TokenMeter(), scanLines });
  return { events: eventsOf(recorder.finish()), unparsedLines };
}

/** A log's events and blocks as one list of objects. */
function eventsOf({ events, blocks, notes, tools }) {
  const noteAt = new Map(notes.map(({ event, note }) => [event, note]));
  const list = [];
  let block = 0;
  for (let index = 0; index < events.length / EventField.Count; index++) {
    const [kind, blocksEnd, id, timeMs, isOwn, input, write, hourly, read, output] = events.subarray(
      index * EventField.Count,
    );
    const clues = ["Flags", "Request", "Line"].map((field) => events[index * EventField.Count + EventField[field]]);
    for (; block < blocksEnd; block++) {
      const [tag, tokens, key, tool] = blocks.subarray(block * BlockField.Count);
      list.push({
        tag,
        tokens,
        key,
        ...([BlockTag.ToolUse, BlockTag.InnerUse].includes(tag) && { tool: tools[tool] }),
      });
    }
    list.push(
      noteAt.get(index) ?? {
        kind,
        id,
        isOwn: isOwn === 1,
        timeMs,
        usage: { input, write, hourly, read, output },
        clues,
      },
    );
  }
  return list;
}
