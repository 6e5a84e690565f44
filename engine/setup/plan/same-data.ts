import { isObject, type JsonObject, valueAt } from "../../base/formats/json.ts";

/** Turns a value that JSON cannot hold (a date, a bigint, NaN or infinity) into the text that a journal stores. */
export function storable(value: unknown): unknown {
  if (value instanceof Date) return value.toISOString();
  return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? String(value) : value;
}

function isTable(value: unknown): value is JsonObject {
  return isObject(value) && !(value instanceof Date);
}

/** Deep equality that ignores the order of keys. Values that JSON cannot hold are compared as text. */
export function isSameData(first: unknown, second: unknown): boolean {
  const due = [first, second];
  while (due.length > 0) {
    const [a, b] = [due.pop(), due.pop()];
    if (a === b) continue;
    if (Array.isArray(a) && Array.isArray(b)) {
      if (a.length !== b.length) return false;
      for (const [at, item] of a.entries()) if (item !== b[at]) due.push(item, b[at]);
    } else if (isTable(a) && isTable(b)) {
      const keys = Object.keys(a);
      if (keys.length !== Object.keys(b).length) return false;
      for (const key of keys) due.push(a[key], valueAt(b, [key]));
    } else if (storable(a) !== storable(b)) return false;
  }
  return true;
}
