import fc from "fast-check";

const { PROPERTY_SEED = 1, PROPERTY_RUNS, PROPERTY_SECONDS } = process.env;

/** Checks a property with a fixed seed. `PROPERTY_SEED`, `PROPERTY_RUNS` and `PROPERTY_SECONDS` override the seed and the extent. */
export function check(property, numRuns = 200) {
  const extent = PROPERTY_SECONDS
    ? { numRuns: Number.MAX_SAFE_INTEGER, interruptAfterTimeLimit: Number(PROPERTY_SECONDS) * 1000 }
    : { numRuns: Number(PROPERTY_RUNS ?? numRuns) };
  return fc.assert(property, { seed: Number(PROPERTY_SEED), ...extent });
}
