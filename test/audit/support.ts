// Builds transcript records in the shapes that Claude Code and Codex write, with blocks of known estimated size.

import { audit } from "../../engine/audit/report/report.ts";
import {
  ARGUMENT_BYTES_PER_TOKEN,
  OUTPUT_BYTES_PER_TOKEN,
  PROSE_BYTES_PER_TOKEN,
} from "../../engine/harness/transcript-events.ts";
import { runScanJob } from "../../workers/transcript-job.ts";

const BYTES_PER_TOKEN = {
  prose: PROSE_BYTES_PER_TOKEN,
  output: OUTPUT_BYTES_PER_TOKEN,
  arguments: ARGUMENT_BYTES_PER_TOKEN,
};

export const FOLDER = "~/.claude/projects/-home-user-project";
export const jsonl = (records) =>
  records
    .flat()
    .map((record) => `${JSON.stringify(record)}\n`)
    .join("");

/** Text that the audit estimates at this many tokens. */
export const sized = (tokens, material = "prose") => "x".repeat(Math.floor(tokens * BYTES_PER_TOKEN[material]) - 1);

let serial = 0;

export function record(fields) {
  const timestamp = new Date().toISOString();
  return {
    isSidechain: false,
    cwd: "/home/user/project",
    sessionId: "main",
    uuid: `u${serial++}`,
    timestamp,
    ...fields,
  };
}

export function usage({ input = 0, write = 0, hourly = 0, read = 0, output = 0 }) {
  return {
    input_tokens: input,
    cache_creation_input_tokens: write + hourly,
    cache_read_input_tokens: read,
    output_tokens: output,
    cache_creation: { ephemeral_5m_input_tokens: write, ephemeral_1h_input_tokens: hourly },
  };
}

/** One line of a call. */
export function assistant(id, tokens, content = [], { model = "claude-opus-5-6", ...fields } = {}) {
  const message = { id, type: "message", role: "assistant", model, content, usage: usage(tokens) };
  return record({ message, requestId: `req_${id}`, type: "assistant", ...fields });
}

export const user = (content, fields = {}) => record({ type: "user", message: { role: "user", content }, ...fields });
export const text = (tokens) => ({ type: "text", text: sized(tokens) });

/** Its input is 10 tokens, unless one is given. */
export const toolUse = (id, name, input = { command: "x".repeat(21) }) => ({ type: "tool_use", id, name, input });

export function toolResult(id, tokens) {
  const content = sized(tokens, "output");
  return user([{ tool_use_id: id, type: "tool_result", content }], { toolUseResult: { stdout: content } });
}

export function boundary(preTokens, postTokens, trigger = "auto") {
  return record({ type: "system", subtype: "compact_boundary", compactMetadata: { trigger, preTokens, postTokens } });
}

export function attachment(fields, renderedTokens) {
  const rendered = renderedTokens && [{ content: sized(renderedTokens) }];
  return record({ attachment: fields, type: "attachment", rendered });
}

export function startHook(command, hookName, tokens) {
  const stdout = sized(tokens);
  return attachment(
    { type: "hook_success", hookName, hookEvent: "SessionStart", content: stdout, stdout, command },
    tokens,
  );
}

/** The lines of `calls.jsonl.record` for one compaction. */
export function compactionCall(requestId, tokens) {
  const call = { type: "model_call", source: "compact" };
  return [
    attachment({ ...call, sent: { model: "claude-haiku-5" } }),
    user(sized(900), { isMeta: true }),
    attachment({ ...call, came: { requestId, usage: usage(tokens) } }),
  ].map((line) => ({ ...line, isSidechain: true, agentId: "model-calls" }));
}

/** Calls with these contexts, each reading the one before from the cache. */
export function growing(contexts, { output = 1000, ...fields } = {}) {
  return contexts.map((context, at) => {
    const read = contexts[at - 1] ?? 0;
    return assistant(`m${serial++}`, { write: context - read, read, output }, [], fields);
  });
}

/** Gives every model the usual ratios at $1 for a million tokens of input, so that dollars follow the relative `cost`. */
export function withPlainPrices(box, config = {}) {
  box.config({ prices: { "*": { input: 1, output: 5 } }, ...config });
  return box;
}

export const scanHere = (job) => runScanJob(job);

/** The whole audit, with its scan jobs run on this thread. */
export function auditOf(box, request = {}) {
  return audit({ machine: box.machine, harness: "claude", sinceMs: 0, scan: scanHere, ...request });
}

export const totalsOf = ({ calls, uncachedInput, cacheRead, cacheWrite, output }) => ({
  calls,
  uncachedInput,
  cacheRead,
  cacheWrite,
  output,
});

export const sharesOf = ({ shares }) => Object.fromEntries(shares.map(({ category, tokens }) => [category, tokens]));
