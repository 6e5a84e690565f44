// Builds records in the shapes that Gemini CLI 0.72, opencode 1.19 and 2.2, and Pi 1.10 write.
import { sqliteDatabase } from "../support/sqlite-writer.ts";
import { sized } from "./support.ts";

export const PROJECT = "/home/user/project";

let lastMs = Date.now() - 3_600_000;
let serial = 0;
/** Each record is a millisecond younger than the one built before it. */
const nextMs = () => ++lastMs;
const nextTime = () => new Date(nextMs()).toISOString();
const nextId = (prefix) => `${prefix}${String(serial++).padStart(8, "0")}`;

export const gemini = {
  header: (sessionId, fields) => ({ sessionId, projectHash: "hash", startTime: nextTime(), kind: "main", ...fields }),
  user: (...content) => ({ id: nextId("u"), timestamp: nextTime(), type: "user", content }),
  reply: (tokens, fields) => ({
    id: nextId("g"),
    timestamp: nextTime(),
    type: "gemini",
    content: "",
    thoughts: [],
    tokens: tokens && { input: 0, output: 0, cached: 0, thoughts: 0, tool: 0, ...tokens },
    model: tokens && "gemini-2.5-pro",
    ...fields,
  }),
  response: (id, tokens) => ({ functionResponse: { id, name: "tool", response: { output: sized(tokens, "output") } } }),
};

const piEntry = (type, fields) => ({ type, id: nextId(""), parentId: null, timestamp: nextTime(), ...fields });
const piUsage = (usage) => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...usage });
const piMessage = (role, fields) => piEntry("message", { message: { role, timestamp: nextMs(), ...fields } });

export const pi = {
  entry: piEntry,
  usage: piUsage,
  message: piMessage,
  header: (cwd = PROJECT) => ({ type: "session", version: 3, id: nextId("s"), timestamp: nextTime(), cwd }),
  reply: (usage, content = [], fields = {}) =>
    piMessage("assistant", {
      content,
      provider: "anthropic",
      model: "claude-sonnet-4-5",
      usage: piUsage(usage),
      ...fields,
    }),
  result: (toolCallId, tokens, fields) =>
    piMessage("toolResult", { toolCallId, content: [{ type: "text", text: sized(tokens, "output") }], ...fields }),
};

function opencodeTokens({ input = 0, output = 0, reasoning = 0, read = 0, write = 0, total }) {
  return { total, input, output, reasoning, cache: { read, write } };
}
const opencodeMessage = (data, parts) => ({
  id: nextId("msg_"),
  data: { time: { created: nextMs() }, ...data },
  parts,
});
const opencodeStep = (counts) => ({ type: "step-finish", tokens: opencodeTokens(counts) });

export const opencode = {
  tokens: opencodeTokens,
  step: opencodeStep,
  user: (...parts) => opencodeMessage({ role: "user", summary: { diffs: [] } }, parts),
  reply: (counts, parts = [], fields = {}) =>
    opencodeMessage(
      {
        role: "assistant",
        providerID: "anthropic",
        modelID: "claude-sonnet-4-5",
        tokens: opencodeTokens(counts),
        ...fields,
      },
      [{ type: "step-start" }, ...parts, opencodeStep(counts)],
    ),
  /** A message of opencode 2. */
  second: (type, data) => ({ ...opencodeMessage(data), type }),
  /** What a fork makes of a message. */
  copy: (message) => ({ ...message, id: nextId("msg_") }),

  /** `messagesOf` is called after the session has begun. */
  session(id, messagesOf, fields) {
    const row = { id, parent_id: null, directory: PROJECT, version: "1.19.5", time_created: nextMs(), ...fields };
    return { row, messages: messagesOf() };
  },

  tables(sessions) {
    const messages = sessions.flatMap(({ row, messages }) => messages.map((it) => ({ ...it, session_id: row.id })));
    const [first, second] = [messages.filter(({ type }) => !type), messages.filter(({ type }) => type)];
    return {
      session: sessions.map(({ row }) => row),
      message: first.map(({ id, session_id, data }) => ({ id, session_id, data })),
      part: first.flatMap(({ id, parts }) => parts.map((data) => ({ id: nextId("prt_"), message_id: id, data }))),
      session_message: second.map(({ id, session_id, type, data }) => ({ id, session_id, type, data })),
    };
  },

  database: (sessions, tables) => sqliteDatabase({ ...opencode.tables(sessions), ...tables }),

  /** Writes a session as versions before 1.2 did. */
  writeFiles(box, { row, messages }) {
    const storage = "~/.local/share/opencode/storage";
    const { id, parent_id, directory, version, time_created: created } = row;
    box.write(`${storage}/session/global/${id}.json`, {
      id,
      parentID: parent_id,
      directory,
      version,
      time: { created },
    });
    for (const message of messages) {
      box.write(`${storage}/message/${id}/${message.id}.json`, { id: message.id, sessionID: id, ...message.data });
      for (const part of message.parts) box.write(`${storage}/part/${message.id}/${nextId("prt_")}.json`, part);
    }
  },
};

/** The number of calls in each row of a report's table. */
export const callsBy = (rows, key) => Object.fromEntries(rows.map((row) => [row[key], row.calls]));

export const totals = (calls, counts) => ({
  calls,
  uncachedInput: 0,
  cacheRead: 0,
  cacheWrite: 0,
  output: 0,
  ...counts,
});
