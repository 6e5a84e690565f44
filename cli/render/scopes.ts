import { isReadOnlyScope } from "../../engine/auth/oauth/scopes.ts";
import { oneLine } from "../../engine/base/text.ts";
import { tableLines } from "./table.ts";

export interface Scopes {
  readonly offered: readonly string[];
  readonly granted: readonly string[];
}

export function scopesText(name: string, { offered, granted }: Scopes): string {
  const rows = offered.map((scope) => [
    oneLine(scope),
    isReadOnlyScope(scope) ? "read-only" : "",
    granted.includes(scope) ? "granted" : "",
  ]);
  return tableLines(rows, [0, 1, 2]).join("\n") || `${oneLine(name)} names no scopes.`;
}
