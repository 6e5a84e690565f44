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
  /**
   * Past searches to learn from. If this is the same array as `queries`, each half of the queries learns from the other
   * half.
   */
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
    // The names that Anthropic's and OpenAI's APIs use for the input schema.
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

/**
 * Parses each line of a file and passes it to `take`. An invalid line, or an error from `take`, is reported with its
 * file and line number.
 */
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

/**
 * Reads labelled queries whose answers must be among `ids`. `idsHome` names the source of those ids in an error
 * message.
 */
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

/**
 * Assigns a query or an id to one of two halves by its hash, so that it stays in the same half as the history grows.
 */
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

/** Returns `dir` itself if it has a queries file, or else those of its subfolders that have one. */
export function setFolders(dir: string): string[] {
  return foldersWith(QUERIES_FILE, dir);
}

/** Like `setFolders`, but looks for a tools file, so it also finds folders without queries. */
export function toolFolders(dir: string): string[] {
  return foldersWith(TOOLS_FILE, dir);
}
