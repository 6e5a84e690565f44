/** The quantile, interpolated between the two nearest values. Undefined if there are no values. */
export function quantile(values: readonly number[], fraction: number): number | undefined {
  const sorted = Float64Array.from(values).sort();
  const place = (sorted.length - 1) * fraction;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below === undefined || above === undefined ? undefined : below + (above - below) * (place % 1);
}

export function median(values: readonly number[]): number | undefined {
  return quantile(values, 0.5);
}

export function sumOf<Item>(items: Iterable<Item>, amountOf: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

export function meanOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return sumOf(items, amountOf) / items.length;
}

/** `part / whole`, or 0 if `whole` is 0. */
export function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}

/** Rounds amounts to whole numbers that add up to `total`, giving what is left over to the largest remainders. */
export function apportion(amounts: readonly number[], total: number): number[] {
  const parts = amounts.map((amount) => ({ whole: Math.floor(Math.max(amount, 0)), rest: Math.max(amount, 0) % 1 }));
  const missing = total - sumOf(parts, ({ whole }) => whole);
  for (const part of parts.toSorted((a, b) => b.rest - a.rest).slice(0, Math.max(missing, 0))) part.whole++;
  return parts.map(({ whole }) => whole);
}
