import type { Capability } from "../../engine/capability/types.ts";
import { Random } from "./random.ts";

// Text is drawn from a Zipf distribution whose head is the plain words of tool descriptions and whose tail is made up.
// Each server has a few nouns of its own, which its tools share, as real ones do.

const split = (text: string): string[] => text.split(/\s+/);

const VERBS = split(`get list create search update delete add set read find run send check generate remove analyze fetch
  query convert export move validate start stop upload download compare import execute cancel`);
const GLUE = split("the the the of to to for a a in and and or with by from is this if be that on");
const COMMON =
  split(`name id data file user information type default specific number results page path text project list
  optional value time date content query details format status url string new return current code filter message limit
  token api key maximum item description address account table image source title location field model document task
  email issue record object request version repository event group order price comment directory database channel
  response language range tag report size network history service label folder branch session team column summary
  contact note chart video market weather calendar payment browser cluster metric invoice customer domain template
  workflow memory package server transaction product article schedule permission alert dashboard container`);
const ENDINGS = ["", "", "", "", "s"];
const VOCABULARY_SIZE = 30_000;

const ONSETS = split("b c d f g h j k l m n p r s t v w z br ch cl cr dr fl gr pl pr sh sp st th tr");
const RHYMES = split("a e i o u al an ar at el en er et ic im in ir ol om on or ub um un ur ack end ist ort");

function wordOfRank(rank: number): string {
  const random = new Random(rank);
  const syllable = (): string => random.pick(ONSETS) + random.pick(RHYMES);
  return COMMON[rank] ?? syllable() + syllable() + (rank % 4 === 0 ? syllable() : "");
}

function anyWord(random: Random): string {
  // The exponent thins the tail, as in real text, where rare words fall off faster than Zipf's law says.
  return wordOfRank(Math.floor(8 * (VOCABULARY_SIZE / 8) ** (random.next() ** 1.6)) - 8);
}

function sentence(random: Random, nouns: readonly string[], length: number): string {
  return Array.from({ length }, () => {
    const roll = random.next();
    if (roll < 0.33) return random.pick(GLUE);
    return (roll < 0.5 ? random.pick(nouns) : anyWord(random)) + random.pick(ENDINGS);
  }).join(" ");
}

function schemaText(random: Random, nouns: readonly string[]): string {
  const properties = Array.from({ length: random.zipf(2, 15) - 1 }, (): [string, object] => {
    const name = random.next() < 0.5 ? anyWord(random) : `${random.pick(nouns)}_${anyWord(random)}`;
    const description = sentence(random, nouns, random.zipf(4, 20));
    const roll = random.next();
    if (roll < 0.1) return [name, { type: "string", description, enum: [0, 1, 2, 3].map(() => anyWord(random)) }];
    if (roll < 0.2) return [name, { type: "array", description, items: { type: "string" } }];
    return [name, { type: random.pick(["string", "string", "string", "number", "boolean"]), description }];
  });
  const required = [...new Set(properties.slice(0, 2).map(([name]) => name))];
  return JSON.stringify({ type: "object", properties: Object.fromEntries(properties), required });
}

function serverTools(random: Random, server: string, count: number): Capability[] {
  const nouns = Array.from({ length: 3 + (count >> 2) }, () => anyWord(random));
  const separator = random.pick(["_", "_", "_", "_", "-", ""]);
  const tools = new Map<string, Capability>();
  while (tools.size < count) {
    const verb = VERBS[random.zipf(2, VERBS.length + 2) - 2] as string;
    const subject = random.next() < 0.5 ? [random.pick(nouns)] : [random.pick(nouns), anyWord(random)];
    const name = [verb, ...subject.map((word) => (separator ? word : capitalised(word)))].join(separator);
    const description = `${capitalised(verb)} ${subject.join(" ")} ${sentence(random, nouns, random.zipf(5, 110))}.`;
    const id = `mcp:${server}/${name}`;
    tools.set(id, { id, kind: "tool", server, name, description, keywords: [], schemaText: schemaText(random, nouns) });
  }
  return [...tools.values()];
}

function capitalised(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** `count` tools of about 1 KB each, on servers of 2 to 100 tools, sorted by id. */
export function generateCatalog(count: number, seed: number): Capability[] {
  const random = new Random(seed);
  const servers = new Set<string>();
  const tools: Capability[] = [];
  while (tools.length < count) {
    const server = wordOfRank(random.zipf(COMMON.length, VOCABULARY_SIZE)) + random.pick(["", "", "-mcp", "-server"]);
    if (servers.has(server)) continue;
    servers.add(server);
    tools.push(...serverTools(random, server, Math.min(random.zipf(2, 101), count - tools.length)));
  }
  return tools.sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Generates `count` queries of 3 to 12 words. Each mixes words from one tool's description with random ones. */
export function generateQueries(tools: readonly Capability[], count: number, seed: number): string[] {
  const random = new Random(seed);
  return Array.from({ length: count }, () => {
    const { name, description, server } = random.pick(tools);
    const words = split(description.trim() || name);
    const rest = Array.from({ length: random.zipf(1, 10) }, () =>
      random.next() < 0.7 ? random.pick(words) : anyWord(random),
    );
    return [...words.slice(0, 2), ...rest, ...(server && random.next() < 0.3 ? [server] : [])].join(" ").toLowerCase();
  });
}
