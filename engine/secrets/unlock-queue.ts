import { unlessAborted } from "../base/abort.ts";
import { hasCode } from "../base/errors.ts";

/** By store: the request that went first, until it has ended. */
const leading = new Map<string, Promise<unknown>>();

/**
 * Lets one request to a store go first, since it may raise an unlock prompt. The others wait, and then run together.
 * If the first throws `secret-unavailable` they get that error, and raise no prompt of their own. `isUnlocked` tells from
 * a result that the store has opened. If it has not, the next request goes alone.
 */
export async function inTurn<Result>(
  store: string,
  request: () => Promise<Result>,
  isUnlocked: (result: Result) => boolean,
  signal: AbortSignal | undefined,
): Promise<Result> {
  for (let first = leading.get(store); first; first = leading.get(store)) {
    if (await unlessAborted(first, signal)) return request();
  }
  const result = request().finally(() => leading.delete(store));
  const outcome = result.then(isUnlocked, (error) => hasCode(error, "secret-unavailable") && Promise.reject(error));
  // Our own caller gets the error through `result`, so nobody may be waiting for this one.
  outcome.catch(() => undefined);
  leading.set(store, outcome);
  return result;
}
