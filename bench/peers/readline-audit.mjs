// The obvious reader, for comparison: readline and JSON.parse. Prints the totals of the transcripts in a folder.
import { createReadStream, readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [folder] = process.argv.slice(2);
const calls = new Map();

function parse(line) {
  try {
    return JSON.parse(line);
  } catch {
    return {};
  }
}

for (const name of readdirSync(folder, { recursive: true }).filter((file) => /\.jsonl(\.record)?$/.test(file))) {
  // As Latin-1, since Node 24's readline also ends a line at U+2028, which JSON allows inside a string.
  const input = createReadStream(join(folder, name), "latin1");
  for await (const line of createInterface({ input, crlfDelay: Infinity })) {
    const { type, message, attachment } = parse(line);
    const { id, requestId, usage, model } = (type === "assistant" ? message : attachment?.came) ?? {};
    const isLarger = usage && usage.output_tokens >= (calls.get(id ?? requestId)?.output_tokens ?? 0);
    if (isLarger && model !== "<synthetic>") calls.set(id ?? requestId, usage);
  }
}

const total = (key) => [...calls.values()].reduce((sum, usage) => sum + usage[key], 0);
console.log(
  JSON.stringify({
    uncachedInput: total("input_tokens"),
    cacheRead: total("cache_read_input_tokens"),
    cacheWrite: total("cache_creation_input_tokens"),
    output: total("output_tokens"),
  }),
);
