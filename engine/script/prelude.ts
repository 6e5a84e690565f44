/**
 * Runs in the sandbox before a script, and defines `call` and `find`. A script can change anything that this uses, so the
 * session trusts nothing that it sends. It evaluates to a function that is given the sandbox's ways out.
 */
export const PRELUDE = String.raw`(request, finish, fail) => {
  const { parse, stringify, rawJSON } = JSON;
  const waiting = new Map();

  // An integer that a double cannot hold is a BigInt here, and has all its digits in JSON.
  Object.defineProperty(BigInt.prototype, "toJSON", { value() { return rawJSON(String(this)); }, writable: true });
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  const parseExact = (text, reviver) => {
    if (!/\d{16}(?![\d"])/.test(text)) return parse(text, reviver);
    return parse(text, function (key, value, context) {
      const exact = isRounded(value) && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
      return reviver ? reviver.call(this, key, exact, context) : exact;
    });
  };
  JSON.parse = parseExact;

  // JSON would turn each of these into {}.
  const plain = (key, value) => {
    if (value instanceof Promise) throw new TypeError("A promise was not awaited.");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? String(value) : value;
  };
  const argument = (key, value) => {
    if (!isRounded(value) || Math.abs(value) >= 1e21) return plain(key, value);
    throw new RangeError('"' + key + '" may have lost digits. Write a long integer as a BigInt, such as 123n.');
  };

  const send = (kind, given) => {
    const input = stringify(given, argument);
    const { promise, resolve, reject } = Promise.withResolvers();
    // The error is made now, to have the script's line. The input is kept, to count against the memory limit.
    waiting.set(request(kind, input), { kind, resolve, reject, input, error: new Error() });
    return promise;
  };
  globalThis.call = (id, args) => send("call", [id, args]);
  globalThis.find = (query, options) => send("find", [query, options]);

  const dataOf = (text) => {
    try {
      return parseExact(text);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
  };
  const resultOf = (text, json, isError) => {
    let parsed;
    return {
      text,
      get data() { return (parsed ??= [dataOf(json ?? text)])[0]; },
      set data(value) { parsed = [value]; },
      isError,
    };
  };

  return {
    async run(script) {
      try {
        const value = await script();
        if (typeof value === "function") throw new TypeError("A function was returned, and not called.");
        finish(typeof value === "string" ? value : stringify(value, plain), typeof value !== "string");
      } catch (error) {
        fail(error);
      }
    },
    answer(number, refusal, text, json, isError) {
      const { kind, resolve, reject, error } = waiting.get(number);
      waiting.delete(number);
      if (refusal !== undefined) reject(Object.assign(error, { message: refusal }));
      else resolve(kind === "find" ? parseExact(json) : resultOf(text, json, isError));
    },
  };
}`;
