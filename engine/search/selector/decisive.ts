interface Scores {
  readonly lexical: number;
  readonly learned: number;
  readonly exact: boolean;
}

/** From this lead, as a share of the top hit's score by words, that hit is right about nineteen times in twenty. */
const DECISIVE_LEAD = 0.5;
const MAX_TOO_FEW = 2;

/** Whether the index's own order leaves a selector nothing worth its seconds. Cosines lie too close to tell that. */
export function isDecisive(hits: readonly Scores[]): boolean {
  if (hits.length <= MAX_TOO_FEW || hits[0]?.exact) return true;
  const [top = 0, ...others] = hits.map(({ lexical, learned }) => lexical + learned);
  return top > 0 && others.every((score) => top - score >= DECISIVE_LEAD * top);
}
