import { groupBy } from "../../base/group.ts";
import type { Attribution, Charge } from "../model/attribution.ts";
import { CATEGORY_LABELS, type Category } from "../model/sources.ts";
import { apportion, ratio, sumOf } from "../model/statistics.ts";
import type { Totals } from "./call-groups.ts";

interface Part {
  /** `tokens` as a fraction of all the input that was processed. */
  readonly share: number;
  readonly tokens: number;
  /** What that input cost. Null if no call has a price. */
  readonly usd: number | null;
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

function byCategory(attributions: readonly Attribution[], { processed, usd }: Totals): Shares["shares"] {
  const amounts = attributions.flatMap(({ bySource, rest }) => [
    ...Object.entries(rest).map(([category, amount]) => ({ category: category as Category, ...amount })),
    ...bySource.map((charge) => ({ category: charge.source.category, ...charge })),
  ]);
  const categories = [...groupBy(amounts, ({ category }) => category)];
  const rounded = apportion(
    categories.map(([, own]) => sumOf(own, ({ charged }) => charged)),
    processed,
  );
  return categories
    .map(([category, own], at) => {
      const tokens = rounded[at] ?? 0;
      const part = { share: ratio(tokens, processed), tokens, usd: usd === null ? null : sumOf(own, (it) => it.usd) };
      return { category, label: CATEGORY_LABELS[category], ...part };
    })
    .filter(({ tokens }) => tokens > 0)
    .sort((a, b) => b.tokens - a.tokens);
}

function resultsBy(
  charges: readonly Charge[],
  key: "name" | "server",
  { processed, usd }: Totals,
): [string, ResultsPart][] {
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
      usd: usd === null ? null : sumOf(results, (charge) => charge.usd),
    };
    if (name !== undefined && calls + tokens > 0) parts.push([name, part]);
  }
  return parts.sort((a, b) => b[1].tokens - a[1].tokens);
}

export function sharesOf(attributions: readonly Attribution[], bill: Totals): Shares {
  const bySource = attributions.flatMap((attribution) => attribution.bySource);
  const direct = bySource.filter(({ source }) => source.tool?.category === "mcp");
  return {
    shares: byCategory(attributions, bill),
    tools: resultsBy(bySource, "name", bill).map(([tool, part]) => ({ tool, ...part })),
    servers: resultsBy(bySource, "server", bill).map(([server, part]) => ({ server, ...part })),
    directMcp: resultsBy(direct, "server", bill)
      .map(([server, { calls }]) => ({ server, calls }))
      .sort((a, b) => b.calls - a.calls),
  };
}
