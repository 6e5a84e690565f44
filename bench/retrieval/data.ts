import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import * as z from "zod/mini";
import { digest } from "../../engine/base/digest.ts";
import { messageOf, RouterError } from "../../engine/base/errors.ts";
import { MIB, readText, statIfPresent } from "../../engine/base/files/read.ts";
import type { Capability } from "../../engine/capability/types.ts";

export interface Tools {
  readonly capabilities: readonly Capability[];
  readonly serverAbout: ReadonlyMap<string, string>;
}

export interface LabelledQuery {
  readonly query: string;
  /** The ids of its right answers. */
  readonly relevant: ReadonlySet<string>;
  readonly kind: string | undefined;
}

export interface RetrievalSet extends Tools {
  readonly name: string;
  readonly queries: readonly LabelledQuery[];
  /** Past searches to learn from. If it is `queries` itself, each half learns from the other. */
  readonly history?: readonly LabelledQuery[];
}

const TOOLS_FILE = "tools.jsonl";
export const QUERIES_FILE = "queries.jsonl";
const HISTORY_FILE = "history.jsonl";
const MAX_FILE_BYTES = 500 * MIB;

const missingOr = (fault: string) => ({
  error: ({ input }: { input?: unknown }) => (input === undefined ? "is missing" : fault),
});
const text = z.string(missingOr("must be text"));
const someText = text.check(z.regex(/\S/, "must not be empty"));
const NOT_AN_OBJECT = "must be a JSON object";
const schema = z.nullish(z.looseObject({}, NOT_AN_OBJECT));

const toolLine = z.object(
  {
    id: someText,
    name: someText,
    server: z.nullish(text),
    description: z.nullish(text),
    inputSchema: schema,
    // As Anthropic's and OpenAI's APIs name it.
    input_schema: schema,
    parameters: schema,
    serverDescription: z.nullish(text),
  },
  NOT_AN_OBJECT,
);

const queryLine = z.object(
  {
    query: someText,
    relevant: z.array(text, missingOr("must be a list of ids")).check(z.minLength(1, "must hold at least one id")),
    kind: z.nullish(text),
  },
  NOT_AN_OBJECT,
);

/** Passes each line to `take`. Whatever is wrong with a line, or `take` throws, is reported with file and line. */
function readLines<Line>(path: string, shape: z.ZodMiniType<Line>, take: (line: Line) => void): void {
  const content = readText(path, MAX_FILE_BYTES);
  if (!content?.trim())
    throw new RouterError("bad-file", `${path}: is ${content === undefined ? "missing" : "empty"}.`);
  for (const [at, line] of content.split(/\r\n?|\n/).entries()) {
    if (!line.trim()) continue;
    try {
      const { data, error } = shape.safeParse(JSON.parse(line));
      const issue = error?.issues[0];
      if (issue)
        throw new Error(`${issue.path.length > 0 ? `"${issue.path.join(".")}"` : "the line"} ${issue.message}`);
      take(data as Line);
    } catch (error) {
      const fix = error instanceof SyntaxError ? "Write one whole JSON object on each line." : undefined;
      throw new RouterError("bad-file", `${path}:${at + 1}: ${messageOf(error)}.`, { fix, cause: error });
    }
  }
}

export function readTools(folder: string): Tools {
  const byId = new Map<string, Capability>();
  const serverAbout = new Map<string, string>();
  readLines(join(folder, TOOLS_FILE), toolLine, ({ id, name, server, description, serverDescription, ...rest }) => {
    if (byId.has(id)) throw new Error(`the id "${id}" is used twice`);
    const schemaText = JSON.stringify(rest.inputSchema ?? rest.input_schema ?? rest.parameters ?? undefined);
    byId.set(id, {
      id,
      kind: "tool",
      name,
      server: server ?? undefined,
      description: description ?? "",
      keywords: [],
      schemaText,
    });
    if (server && serverDescription) serverAbout.set(server, serverDescription);
  });
  return { capabilities: [...byId.values()], serverAbout };
}

/** `idsHome` says, for a message, where `ids` come from. */
export function readQueries(path: string, ids: ReadonlySet<string>, idsHome: string): LabelledQuery[] {
  const queries: LabelledQuery[] = [];
  readLines(path, queryLine, ({ query, relevant, kind }) => {
    const unknown = relevant.find((id) => !ids.has(id));
    if (unknown !== undefined) throw new Error(`the id "${unknown}" is not in ${idsHome}`);
    queries.push({ query, relevant: new Set(relevant), kind: kind || undefined });
  });
  return queries;
}

export function readSet(folder: string, queriesPath = join(folder, QUERIES_FILE)): RetrievalSet {
  const tools = readTools(folder);
  const ids = new Set(tools.capabilities.map(({ id }) => id));
  const historyPath = join(folder, HISTORY_FILE);
  return {
    ...tools,
    name: basename(resolve(folder)),
    queries: readQueries(queriesPath, ids, TOOLS_FILE),
    history: statIfPresent(historyPath) && readQueries(historyPath, ids, TOOLS_FILE),
  };
}

/** Splits queries, or ids, by a hash. So each stays in its half as a history grows, and is never in both. */
export function isInSecondHalf(text: string): boolean {
  return Number.parseInt(digest(text).slice(0, 2), 16) % 2 === 1;
}

function foldersWith(file: string, dir: string): string[] {
  const stats = statIfPresent(dir);
  const fix = `Give a folder that holds ${TOOLS_FILE} and ${QUERIES_FILE}, or a folder of such folders.`;
  if (!stats?.isDirectory())
    throw new RouterError("bad-file", `${dir}: ${stats ? "is not a folder" : "no such folder"}.`, { fix });
  const holds = (folder: string): boolean => statIfPresent(join(folder, file)) !== undefined;
  const folders = holds(dir)
    ? [dir]
    : readdirSync(dir)
        .sort()
        .map((name) => join(dir, name))
        .filter(holds);
  if (folders.length === 0) throw new RouterError("bad-file", `${dir}: holds no ${file}.`, { fix });
  return folders;
}

/** `dir` itself if it has queries, else those of its folders that have. */
export function setFolders(dir: string): string[] {
  return foldersWith(QUERIES_FILE, dir);
}

/** Like `setFolders`, with the folders that have tools only. */
export function toolFolders(dir: string): string[] {
  return foldersWith(TOOLS_FILE, dir);
}
