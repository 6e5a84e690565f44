// How each vendor's API words a model's reply, and where its requests keep tools and tool results.

function anthropic({ body, blocks, usage: given, inputTokens, event, json, id, replyId }) {
  const usage = { input_tokens: inputTokens, output_tokens: 42, ...given };
  const content = blocks.map((block) =>
    block.tool
      ? { type: "tool_use", id: id("toolu"), name: block.tool, input: block.input }
      : { type: "text", text: block.text },
  );
  const stop_reason = blocks.some((block) => block.tool) ? "tool_use" : "end_turn";
  const message = {
    id: replyId ?? id("msg"),
    type: "message",
    role: "assistant",
    model: body.model,
    content,
    stop_reason,
    usage,
  };
  if (!body.stream) {
    json(message);
    return usage;
  }

  event("message_start", { message: { ...message, content: [], stop_reason: null } });
  for (const [index, block] of content.entries()) {
    const [empty, delta] =
      block.type === "tool_use"
        ? [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }]
        : [{ text: "" }, { type: "text_delta", text: block.text }];
    event("content_block_start", { index, content_block: { ...block, ...empty } });
    event("content_block_delta", { index, delta });
    event("content_block_stop", { index });
  }
  event("message_delta", {
    delta: { stop_reason, stop_sequence: null },
    usage: { output_tokens: usage.output_tokens },
  });
  event("message_stop", {});
  return usage;
}

function responseItem({ script, tool, namespace, input, text }, id) {
  if (script) return { type: "custom_tool_call", call_id: id("call"), name: "exec", namespace, input: script };
  if (tool)
    return { type: "function_call", call_id: id("call"), name: tool, namespace, arguments: JSON.stringify(input) };
  return { type: "message", id: id("msg"), role: "assistant", content: [{ type: "output_text", text }] };
}

function openai({ blocks, usage: given, inputTokens, event, id, replyId }) {
  const response = { id: replyId ?? id("resp") };
  const usage = { input_tokens: inputTokens, output_tokens: 42, total_tokens: inputTokens + 42, ...given };
  event("response.created", { response });
  for (const block of blocks) event("response.output_item.done", { item: responseItem(block, id) });
  event("response.completed", { response: { ...response, usage } });
  return usage;
}

function gemini({ path, blocks, usage: given, inputTokens, event, json }) {
  const parts = blocks.map(({ tool, input, text }) =>
    tool ? { functionCall: { name: tool, args: input } } : { text },
  );
  const reply = {
    candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }],
    usageMetadata: {
      promptTokenCount: inputTokens,
      candidatesTokenCount: 42,
      totalTokenCount: inputTokens + 42,
      ...given,
    },
  };
  if (path.includes("stream")) event(undefined, reply);
  else json(reply);
  return reply.usageMetadata;
}

/** The function that writes a reply to a request for `path`, if that is a model call. It gives the usage that it billed. */
export function dialectOf(path) {
  if (path.endsWith("/messages")) return anthropic;
  if (path.endsWith("/responses")) return openai;
  return /generateContent$/i.test(path) ? gemini : undefined;
}

function flatTools(tools, namespace) {
  return (tools ?? []).flatMap((tool) => {
    if (tool.type === "namespace") return flatTools(tool.tools, tool.name);
    if (tool.functionDeclarations) return flatTools(tool.functionDeclarations);
    return [{ name: tool.name ?? tool.type, namespace, definition: tool }];
  });
}

/** Every tool whose definition a request carries. */
export function offeredTools(body) {
  const inline = Array.isArray(body.input) ? body.input.flatMap((item) => item.tools ?? []) : [];
  return flatTools([...(body.tools ?? []), ...inline]);
}

/** The parts of a request's conversation, in order. */
export function conversationParts(body) {
  const turns = body.messages ?? body.contents ?? (Array.isArray(body.input) ? body.input : []);
  return turns.flatMap((turn) => {
    const content = turn.content ?? turn.parts ?? [turn];
    return typeof content === "string" ? [{ text: content }] : content;
  });
}

/** The text of each tool result in a request, oldest first. */
export function toolResults(body) {
  const plain = (content) => (Array.isArray(content) ? content.map((part) => part.text ?? "").join("\n") : content);
  return conversationParts(body).flatMap((part) => {
    if (part.type === "tool_result") return [plain(part.content)];
    if (part.type?.endsWith("call_output")) return [plain(part.output)];
    return part.functionResponse ? [Object.values(part.functionResponse.response).join("\n")] : [];
  });
}
