import MiniSearch from "minisearch";
import { stem } from "porter2";
import type { Capability } from "../../engine/capability/types.ts";
import { DEFAULT_RANKING } from "../../engine/config/ranking.ts";
import { schemaWords } from "../../engine/search/text/schema-words.ts";
import { isStopWord } from "../../engine/search/text/words.ts";
import { RANKS_JUDGED } from "../retrieval/metrics.ts";
import type { Search } from "../retrieval/set-report.ts";

/**
 * MiniSearch with our fields, weights, stop words and stemmer. Its fuzzy and prefix matching are off, which favours it:
 * they would slow it down, and our own times include both.
 */
export function miniSearch(capabilities: readonly Capability[]): Search {
  const { name, server, description, argumentNames, schema } = DEFAULT_RANKING;
  const boost = { name, server, description, argumentNames, schema };
  const index = new MiniSearch({
    fields: Object.keys(boost),
    tokenize: (text) => text.replace(/([a-z\d])([A-Z])/g, "$1 $2").split(/[^\p{L}\p{N}]+/u),
    processTerm: (term) => (isStopWord(term.toLowerCase()) ? null : stem(term.toLowerCase())),
    searchOptions: { boost },
  });
  for (const capability of capabilities) {
    const words = schemaWords(capability.schemaText);
    index.add({ ...capability, argumentNames: words.argumentNames.join(" "), schema: words.prose.join(" ") });
  }
  return (query) =>
    index
      .search(query)
      .slice(0, RANKS_JUDGED)
      .map(({ id }) => id);
}
