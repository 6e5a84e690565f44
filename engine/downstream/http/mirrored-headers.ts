// Over HTTP, the 2026-07-28 revision repeats parts of a request in headers, for gateways to route by: its method, its
// target, and each argument that the tool's schema marks with `x-mcp-header`.

import { isObject, type JsonObject } from "../../base/formats/json.ts";
import { HEADER_NAME } from "../../base/http/headers.ts";
import { HEADER_MARK } from "../../capability/api-schema.ts";

const MIRRORED_TYPES: readonly unknown[] = ["string", "integer", "boolean"];
const PLAIN_VALUE = /^(?!=\?base64\?.*\?=$)[!-~]([\t -~]*[!-~])?$/;
/** Keywords whose value is data, in which the mark means nothing. */
const DATA_KEYWORDS = ["default", "const", "enum", "examples"];

interface Mirror {
  readonly header: unknown;
  readonly type: unknown;
  /** Undefined unless the argument is reached through `properties` alone. */
  readonly path: readonly string[] | undefined;
}

export function mirroredHeaders(method: string, params: JsonObject, inputSchema: unknown): Record<string, string> {
  const headers: Record<string, string> = { "mcp-method": method };
  const target = method === "resources/read" ? params.uri : params.name;
  if (typeof target === "string") headers["mcp-name"] = headerValue(target);
  for (const { header, path } of mirrorsIn(inputSchema, [])) {
    const value = path?.reduce((holder, key) => (isObject(holder) ? holder[key] : undefined), params.arguments);
    if (value === undefined || value === null || isObject(value) || Array.isArray(value)) continue;
    if (HEADER_NAME.test(String(header))) headers[`mcp-param-${header}`] = headerValue(String(value));
  }
  return headers;
}

/** Why a tool with this schema may not be used over HTTP, if it may not. */
export function mirrorFault(inputSchema: unknown): string | undefined {
  const seen = new Set<string>();
  for (const { header, type, path } of mirrorsIn(inputSchema, [])) {
    if (typeof header !== "string" || !HEADER_NAME.test(header)) return `its ${HEADER_MARK} is not a header name`;
    if (!path?.length || !MIRRORED_TYPES.includes(type))
      return `its ${HEADER_MARK} is not on a string, integer or boolean argument`;
    if (seen.has(header.toLowerCase())) return `it has the same ${HEADER_MARK} twice`;
    seen.add(header.toLowerCase());
  }
  return undefined;
}

function* mirrorsIn(schema: unknown, path: Mirror["path"]): Generator<Mirror> {
  if (Array.isArray(schema)) for (const branch of schema) yield* mirrorsIn(branch, undefined);
  if (!isObject(schema)) return;
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword === HEADER_MARK) yield { header: value, type: schema.type, path };
    else if (keyword === "properties" && isObject(value)) {
      for (const [name, property] of Object.entries(value)) yield* mirrorsIn(property, path && [...path, name]);
    } else if (!DATA_KEYWORDS.includes(keyword)) yield* mirrorsIn(value, undefined);
  }
}

function headerValue(text: string): string {
  return PLAIN_VALUE.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}
