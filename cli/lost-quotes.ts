import { RouterError } from "../engine/base/errors.ts";

// cmd and Windows PowerShell 5.1 take the double quotes out of '{"a": "b"}', and cmd leaves the single ones in.

export function hasLostQuotes(json: string): boolean {
  return /^'\s*[{[]/.test(json) || (!json.includes('"') && /\{\s*[^\s}]|^\[\s*\p{L}/u.test(json));
}

/** The error does not repeat the JSON, which may hold a secret. */
export function lostQuotes(place: string, otherWay = ""): RouterError {
  return new RouterError("usage", `The JSON of ${place} lacks its double quotes. cmd and PowerShell 5.1 remove them.`, {
    fix: String.raw`In cmd write "{\"a\":1}", and in PowerShell 5.1 '{\"a\":1}'. ${otherWay}`.trim(),
  });
}
