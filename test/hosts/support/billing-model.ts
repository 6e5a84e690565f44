// A scripted model that bills as a provider with a prompt cache does, so that a setting's saving shows in the usage.
import { conversationParts } from "./model-dialects.ts";

const CHARS_PER_TOKEN = 4;
const SHORT_CACHE_MS = 5 * 60_000;
const LONG_CACHE_MS = 60 * 60_000;
const SUMMARY = "The work so far, the files that matter, and what is left to do. ".repeat(600);

/** The pieces of a request in the order in which a cache sees them. The cache's own marks move, and are left out. */
function piecesOf({ body }) {
  const pieces = [
    body.tools?.filter((tool) => !tool.defer_loading),
    body.system ?? body.instructions,
    ...conversationParts(body),
  ];
  const sent = (key, value) => (key === "cache_control" || (key === "type" && value === "text") ? undefined : value);
  return pieces.map((piece) => JSON.stringify(piece ?? "", sent));
}

const tokensOf = (pieces) => Math.ceil(pieces.reduce((sum, piece) => sum + piece.length, 0) / CHARS_PER_TOKEN);

function usageOf(request, { input, cached, output }) {
  if (!request.body.messages) {
    const details = { cached_tokens: cached };
    return { input_tokens: input, input_tokens_details: details, output_tokens: output, total_tokens: input + output };
  }
  const lifetime = request.text.includes('"ttl":"1h"') ? "1h" : "5m";
  return {
    input_tokens: 0,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: input - cached,
    cache_creation: {
      ephemeral_5m_input_tokens: 0,
      ephemeral_1h_input_tokens: 0,
      [`ephemeral_${lifetime}_input_tokens`]: input - cached,
    },
    output_tokens: output,
  };
}

function asksForSummary({ said }) {
  return said
    .slice(-3)
    .some((text) => /<summary>|CONTEXT CHECKPOINT COMPACTION/.test(text) && !text.includes(SUMMARY.trim()));
}

/**
 * The step for every call of one session. It plays `steps`, each a block or a function from the request to one, and
 * writes a summary of 10k tokens whenever the harness compacts. `pauseMs` is taken to pass between any two calls.
 */
export function billingModel(steps, { pauseMs = 0 } = {}) {
  const left = [...steps];
  let cache = [];
  const step = (request) => {
    const next = asksForSummary(request)
      ? { text: `<summary>${SUMMARY}</summary>` }
      : (left.shift() ?? { text: "done" });
    const block = typeof next === "function" ? next(request) : next;
    const pieces = piecesOf(request);
    const isAlive = pauseMs < (request.text.includes('"ttl":"1h"') ? LONG_CACHE_MS : SHORT_CACHE_MS);
    const differs = pieces.findIndex((piece, at) => piece !== cache[at]);
    const cached = isAlive ? tokensOf(pieces.slice(0, differs < 0 ? undefined : differs)) : 0;
    cache = pieces;
    const tokens = { input: tokensOf(pieces), cached, output: tokensOf([JSON.stringify(block)]) };
    return { blocks: [block], usage: usageOf(request, tokens) };
  };
  return Object.assign(step, { unusedSteps: () => left.length });
}
