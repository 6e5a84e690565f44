import { bytesInMemory } from "../../engine/base/cache/checked-file.ts";
import { DEFAULT_RANKING } from "../../engine/config/ranking.ts";
import { buildIndex } from "../../engine/search/index/builder.ts";
import { openIndex } from "../../engine/search/index/lexical-index.ts";

/** `path` is `server/name`. */
export function tool(path, description = "", more = {}) {
  const [, server, name] = /^(.*?)\/(.*)$/s.exec(path);
  return { id: `mcp:${path}`, kind: "tool", server, name, description, keywords: [], ...more };
}

/** Searches `tools`. Each hit has its `path` too. */
export function searcher(tools, { ranking = {}, about = {} } = {}) {
  const bytes = buildIndex(tools, { ...DEFAULT_RANKING, ...ranking }, new Map(Object.entries(about)));
  const index = openIndex(bytesInMemory(bytes));
  return (query, options = {}) =>
    index
      .search(query, { limit: 10, ...options })
      .map((hit) => ({ ...hit, path: tools[hit.doc].id.replace(/^mcp:/, "") }));
}

export const paths = (hits) => hits.map(({ path }) => path);
