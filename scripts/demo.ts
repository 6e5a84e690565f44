// Starts the built router in a scratch home before three real servers, and talks to it as a harness would.
// Then audits a generated history there.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { generateTranscripts } from "../bench/generated/transcripts.ts";
import { ScratchHome } from "../bench/scratch-home.ts";
import type { JsonObject } from "../engine/base/formats/json.ts";
import { listOf, objectOf } from "../engine/base/formats/json.ts";
import { clip } from "../engine/base/text.ts";

const root = join(import.meta.dirname, "..");
const entry = join(root, "dist", "autorouter.cjs");
const MAX_LINE_CHARS = 160;
const CITIES = ["Lagos", "Lima", "Oslo"];

function realServer(name: string, ...args: string[]): JsonObject {
  const script = join(root, "node_modules", "@modelcontextprotocol", `server-${name}`, "dist", "index.js");
  return { command: process.execPath, args: [script, ...args] };
}

function heading(text: string): void {
  console.log(`\n── ${text}`);
}

/** Calls one of the router's tools, and prints what the model would read. */
async function show(client: Client, name: string, input: JsonObject): Promise<string> {
  heading(`${name} ${JSON.stringify(input)}`);
  const { content, isError } = await client.callTool({ name, arguments: input });
  const text = listOf(content)
    .map((block) => objectOf(block).text)
    .join("\n");
  if (isError) throw new Error(text);
  for (const line of text.trimEnd().split("\n")) console.log(clip(line, MAX_LINE_CHARS));
  return text;
}

async function findAndCall(client: Client, query: string, args: JsonObject): Promise<void> {
  const hits = await show(client, "find_capabilities", { query, limit: 3 });
  await show(client, "call_capability", { id: /^1\. (\S+)/.exec(hits)?.[1], arguments: args });
}

const home = new ScratchHome();
const client = new Client({ name: "demo", version: "1" });
try {
  const note = home.write("notes/todo.md", "- Renew the certificate\n- Rotate the keys\n");
  const orders = Array.from({ length: 20_000 }, (_, id) => ({
    id,
    city: CITIES[id % CITIES.length],
    cents: (id * 37) % 9000,
  }));
  const ledger = home.write("notes/orders.json", JSON.stringify({ object: "list", has_more: false, data: orders }));
  home.configure({
    resultsMode: "file",
    servers: {
      everything: realServer("everything"),
      filesystem: realServer("filesystem", join(home.dir, "notes")),
      memory: { ...realServer("memory"), env: { MEMORY_FILE_PATH: join(home.dir, "memory.jsonl") } },
    },
  });
  // On a busy machine a first search could answer before every server has been listed.
  execFileSync(process.execPath, [entry, "reindex"], { env: home.env, cwd: home.dir });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [entry], env: home.env, cwd: home.dir }),
  );

  heading("tools/list: all that the model is sent, however many servers there are");
  for (const { name } of (await client.listTools()).tools) console.log(name);
  await findAndCall(client, "sum of two numbers", { a: 19, b: 23 });
  await findAndCall(client, "read a text file", { path: note });

  heading("A large result is saved, and the model gets a card that says how to query it");
  const card = await show(client, "call_capability", {
    id: "mcp:filesystem/read_text_file",
    arguments: { path: ledger },
  });
  const jq = "group_by(.city)[] | {city: .[0].city, cents: map(.cents) | add}";
  await show(client, "call_capability", { id: /result:\w{8}/.exec(card)?.[0], arguments: { jq } });

  heading("autorouter audit, on a generated history of 60 MB");
  generateTranscripts(join(home.dir, ".claude"), { bytes: 60e6, seed: 4, endMs: Date.now() });
  execFileSync(process.execPath, [entry, "audit"], { env: home.env, cwd: home.dir, stdio: "inherit" });
} finally {
  await client.close();
  home.close();
}
