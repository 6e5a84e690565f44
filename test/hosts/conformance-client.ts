// The client that the conformance suite runs. It puts the built router between the scenario's server and a host, then
// finds everything that the server offers through the router, and uses it. Usage: conformance-client.ts URL
import { execFileSync } from "node:child_process";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { builtSandbox, ENTRY } from "../support/sandbox.ts";

const { MCP_CONFORMANCE_CONTEXT = "{}", MCP_CONFORMANCE_PROTOCOL_VERSION: version } = process.env;
let cleanUp;
const box = builtSandbox({ after: (cleanup) => (cleanUp = cleanup) });

// A scenario's server may speak both revisions, so a person's way of choosing the later one is used.
const headers = version === "2026-07-28" ? { "MCP-Protocol-Version": version } : {};
box.config({ import: [], servers: { subject: { url: process.argv.at(-1), headers } } });
const cli = (...args) =>
  JSON.parse(execFileSync(process.execPath, [ENTRY, ...args, "--json"], { env: box.env, cwd: box.project }));
const capabilities = cli("list");

/** The calls that the scenario dictates, else one of everything with made-up arguments. */
function calls() {
  const { toolCalls } = JSON.parse(MCP_CONFORMANCE_CONTEXT);
  if (toolCalls) return toolCalls.map((call) => ({ id: `mcp:subject/${call.name}`, arguments: call.arguments }));
  return capabilities.map(({ id, inputSchema = {} }) => {
    const otherSchema = capabilities.find((other) => other.id !== id)?.inputSchema;
    const example = (name) => ({ number: 2, object: otherSchema })[inputSchema.properties[name].type] ?? "text";
    return { id, arguments: Object.fromEntries((inputSchema.required ?? []).map((name) => [name, example(name)])) };
  });
}

const host = new Client(
  { name: "conformance-host", version: "1" },
  { capabilities: { elicitation: { form: { applyDefaults: true } } } },
);
host.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
await host.connect(
  new StdioClientTransport({ command: process.execPath, args: [ENTRY], env: box.env, cwd: box.project }),
);
try {
  for (const call of calls()) {
    const result = await host.callTool({ name: "call_capability", arguments: call });
    const text = JSON.stringify(result.content);
    // A scenario that is only about listing offers a tool which its server cannot run.
    if (result.isError && !text.includes("error -32601")) throw new Error(text);
  }
} finally {
  await host.close();
  await cleanUp();
}
