import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { conversationParts, dialectOf, offeredTools, toolResults } from "./model-dialects.ts";

/** Gives a scripted call the name that the harness knows the tool by. */
function resolved(block, { tools, text }) {
  if (!block.tool) return block;
  const { tool: name, input = {} } = block;
  const offered =
    tools.find((tool) => tool.name === name) ??
    tools.find((tool) => ["_", "-"].some((separator) => tool.name.endsWith(separator + name)));
  if (offered) return { tool: offered.name, namespace: offered.namespace, input };

  // Codex's default model reaches MCP tools through one tool that runs JavaScript.
  const exec = tools.find((tool) => tool.name === "exec" && tool.definition.type === "custom");
  if (exec) {
    // Without the first line, Codex returns to the model after 30 seconds and leaves the script running.
    const script = `// @exec: {"yield_time_ms": 300000}
const tool = ALL_TOOLS.find(({ name }) => ("__" + name).endsWith(${JSON.stringify(`__${name}`)}));
text(tool ? await tools[tool.name](${JSON.stringify(input)}) : "no such tool");`;
    return { script, namespace: exec.namespace };
  }
  // Claude Code announces a deferred tool by its name alone.
  const announced = text.match(/mcp__[\w-]+/g)?.find((found) => found.endsWith(`__${name}`));
  return { tool: announced ?? name, input };
}

/**
 * Stands in for the Anthropic, OpenAI and Gemini APIs on loopback, and stops with the sandbox.
 *
 * `script` has one step for each model call that offers tools; after the last, the model says "done". A step is a block
 * (`{ text }` or `{ tool, input }`), an array of blocks, `{ blocks, usage, id }`, or a function from the request to one of
 * those. `tool` may be the end of a name: "echo" finds "mcp__probe__echo". `aside` is the step for every call that offers
 * no tools, such as one for a title. In place of a list, `script` may be one function for every call, with `unusedSteps`.
 */
export async function scriptedModel(box, script = [], aside = { text: "ok" }) {
  const steps = Array.isArray(script) ? [...script] : [];
  const afterLast = Array.isArray(script) ? { text: "done" } : script;
  const requests = [];
  const failures = [];

  const server = createServer(async (incoming, response) => {
    const json = (value, status = 200) => {
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    };
    const event = (type, data) => {
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      response.write(`${type ? `event: ${type}\n` : ""}data: ${JSON.stringify({ type, ...data })}\n\n`);
    };
    const bytes = await buffer(incoming);
    const text = String(incoming.headers["content-encoding"] === "gzip" ? gunzipSync(bytes) : bytes);
    const inputTokens = Math.ceil(text.length / 4);
    const [path] = incoming.url.split("?");
    if (/count_?tokens$/i.test(path)) return json({ input_tokens: inputTokens, totalTokens: inputTokens });
    const dialect = incoming.method === "POST" && dialectOf(path);
    if (!dialect) return json({ error: { message: "not scripted" } }, 404);

    const body = JSON.parse(text);
    const request = {
      headers: incoming.headers,
      body,
      text,
      tools: offeredTools(body),
      results: toolResults(body),
      said: conversationParts(body).flatMap((part) => part.text ?? []),
    };
    requests.push(request);
    const next = request.tools.length > 0 ? (steps.shift() ?? afterLast) : aside;
    let step = next;
    try {
      if (typeof next === "function") step = await next(request);
    } catch (error) {
      // The harness must get an answer, or it waits until it is killed.
      failures.push(error);
      step = { text: "the script failed" };
    }
    const blocks = [step.blocks ?? step].flat().map((block) => resolved(block, request));
    const id = (prefix) => `${prefix}_${randomUUID().replaceAll("-", "")}`;
    request.usage = dialect({ body, path, blocks, usage: step.usage, inputTokens, event, json, id, replyId: step.id });
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  box.defer(() => server.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Every model call: `body`, its `text`, the `tools` offered, the tool `results` so far, the texts `said`, and the `usage` billed. */
    requests,
    /** What the script's functions threw. */
    failures,
    unusedSteps: script.unusedSteps ?? (() => steps.length),
  };
}
