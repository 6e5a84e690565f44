import { groupBy } from "../../base/group.ts";
import type { Attribution, Charge } from "../model/attribution.ts";
import { CATEGORY_LABELS, type Category } from "../model/sources.ts";
import { apportion, ratio, sumOf } from "../model/statistics.ts";

interface Part {
  /** `tokens` as a fraction of all the input that was processed. */
  readonly share: number;
  readonly tokens: number;
}

/** The input that the results of one tool, or of one server, account for. */
interface ResultsPart extends Part {
  readonly calls: number;
  readonly avgResultTokens: number;
}

export interface Shares {
  /** The input by category. The categories' tokens add up to all the input that was processed. */
  readonly shares: readonly ({ readonly category: Category; readonly label: string } & Part)[];
  readonly tools: readonly ({ readonly tool: string } & ResultsPart)[];
  readonly servers: readonly ({ readonly server: string } & ResultsPart)[];
  /** The servers that were called without the router. */
  readonly directMcp: readonly { readonly server: string; readonly calls: number }[];
}

function byCategory({ bySource, rest }: Attribution, processed: number): Shares["shares"] {
  const amounts = new Map(Object.entries(rest) as [Category, number][]);
  for (const { source, charged } of bySource)
    amounts.set(source.category, (amounts.get(source.category) ?? 0) + charged);
  const rounded = apportion([...amounts.values()], processed);
  return [...amounts.keys()]
    .map((category, at) => {
      const tokens = rounded[at] ?? 0;
      return { category, label: CATEGORY_LABELS[category], share: ratio(tokens, processed), tokens };
    })
    .filter(({ tokens }) => tokens > 0)
    .sort((a, b) => b.tokens - a.tokens);
}

function resultsBy(charges: readonly Charge[], key: "name" | "server", processed: number): [string, ResultsPart][] {
  const parts: [string, ResultsPart][] = [];
  for (const [name, group] of groupBy(charges, ({ source }) => source.tool?.[key])) {
    const results = group.filter(({ source }) => source.kind !== "toolUse");
    const calls = sumOf(group, ({ source, blocks }) => (source.kind === "toolUse" ? blocks : 0));
    const tokens = Math.round(sumOf(results, ({ charged }) => charged));
    const resultTokens = sumOf(results, ({ blockTokens }) => blockTokens);
    const part = {
      calls,
      avgResultTokens: Math.round(ratio(resultTokens, calls)),
      share: ratio(tokens, processed),
      tokens,
    };
    if (name !== undefined && calls + tokens > 0) parts.push([name, part]);
  }
  return parts.sort((a, b) => b[1].tokens - a[1].tokens);
}

export function sharesOf(attribution: Attribution, processed: number): Shares {
  const { bySource } = attribution;
  const direct = bySource.filter(({ source }) => source.tool?.category === "mcp");
  return {
    shares: byCategory(attribution, processed),
    tools: resultsBy(bySource, "name", processed).map(([tool, part]) => ({ tool, ...part })),
    servers: resultsBy(bySource, "server", processed).map(([server, part]) => ({ server, ...part })),
    directMcp: resultsBy(direct, "server", processed)
      .map(([server, { calls }]) => ({ server, calls }))
      .sort((a, b) => b.calls - a.calls),
  };
}
