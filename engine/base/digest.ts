import { hash, randomBytes } from "node:crypto";
import { stringifyExact } from "./formats/exact-json.ts";
import { isObject } from "./formats/json.ts";

export function randomHex(bytes: number): string {
  return randomBytes(bytes).toString("hex");
}

/** 128 bits of SHA-256, in hex. */
export function digest(data: string | Uint8Array): string {
  return hash("sha256", data as string | Buffer, "hex").slice(0, 32);
}

function sortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortedKeys);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, sortedKeys(value[key])]),
  );
}

/** A digest of JSON data, whatever the order of its keys. Stored approvals hold these digests, so never change it. */
export function canonicalDigest(value: unknown): string {
  return digest(stringifyExact(sortedKeys(value)));
}
