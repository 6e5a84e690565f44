// The tools that the suite's server scenarios call, as a script for programmed-server.cjs.
const pause = () => new Promise((done) => setTimeout(done, 50));
const text = { type: "text", text: "A text" };
const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const resource = { type: "resource", resource: { uri: "test://a", mimeType: "text/plain", text: "A resource" } };
const told = async (method, params) => JSON.stringify((await server.request(method, params)).result);
const elicit = (properties, message = "Fill this in") =>
  told("elicitation/create", { message, requestedSchema: { type: "object", properties } });
const sample = (prompt = "Say a word") =>
  told("sampling/createMessage", {
    messages: [{ role: "user", content: { type: "text", text: prompt } }],
    maxTokens: 9,
  });
const askName = () => elicit({ name: { type: "string" } });
const choices = ["a", "b"];
const titled = choices.map((it) => ({ const: it, title: it.toUpperCase() }));

async function logs() {
  for (const data of ["started", "working", "done"]) {
    server.notify("notifications/message", { level: "info", data });
    await pause();
  }
  return "logged";
}

server.greeting.capabilities = { tools: { listChanged: true }, logging: {} };
server.on["logging/setLevel"] = () => ({});
server.tools = {
  test_simple_text: () => ({ content: [text] }),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", mimeType: "audio/wav", data: "UklGRg==" }] }),
  test_embedded_resource: () => ({ content: [resource] }),
  test_multiple_content_types: () => ({ content: [text, image, resource] }),
  test_error_handling: () => ({ content: [text], isError: true }),
  test_tool_with_logging: logs,
  test_logging_tool: logs,
  async test_tool_with_progress(_, { _meta: { progressToken } }) {
    for (const progress of [0, 50, 100]) {
      server.notify("notifications/progress", { progressToken, progress, total: 100 });
      await pause();
    }
    return "done";
  },
  test_trigger_tool_change() {
    server.tools[`added_${Object.keys(server.tools).length}`] = () => "";
    server.announce();
    return "changed";
  },
  test_sampling: ({ prompt }) => sample(prompt),
  test_elicitation: ({ message }) => elicit({ username: { type: "string" }, email: { type: "string" } }, message),
  test_elicitation_sep1034_defaults: () =>
    elicit({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: () =>
    elicit({
      untitledSingle: { type: "string", enum: choices },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: choices, enumNames: ["A", "B"] },
      untitledMulti: { type: "array", items: { type: "string", enum: choices } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  test_streaming_elicitation: askName,
  test_input_required_result_elicitation: askName,
  test_input_required_result_tampered_state: askName,
  test_input_required_result_sampling: () => sample(),
  test_input_required_result_request_state: async () => `state-ok ${await elicit({ ok: { type: "boolean" } })}`,
  test_input_required_result_multi_round: async () => (await askName()) + (await elicit({ color: { type: "string" } })),
  test_input_required_result_capabilities: async () => (await askName()) + (await sample()),
};
