import { problemOf } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/formats/json.ts";
import { notice, problemText } from "../base/notice.ts";
import { oneLine } from "../base/text.ts";
import { type ToolResult, textBlock, withStructureInText } from "../results/tool-result.ts";
import { labelOf } from "../session/dispatch.ts";
import { hidesTextBehindStructure } from "./client-profile.ts";

export function textResult(text: string): JsonObject {
  return { content: [textBlock(text)] };
}

/** A result that is all our own words. */
export function noticeResult(lines: readonly string[]): JsonObject {
  return textResult(lines.map((line) => notice(oneLine(line))).join("\n"));
}

/** A failure is a result, not a protocol error, so that the model reads it. */
export function errorResult(error: unknown): { content: JsonObject[]; isError: true } {
  return { content: [textBlock(notice(problemText(problemOf(error))))], isError: true };
}

/** A call's result as the client named gets it: the label, then our notices, then what the call gave. */
export function callResult(
  source: string,
  result: ToolResult,
  notices: readonly string[],
  clientName: string,
): JsonObject {
  // Before the 2026-07-28 revision, structured content had to be an object.
  const isKept = isObject(result.structuredContent) && !hidesTextBehindStructure(clientName);
  const { content, isError, structuredContent } = isKept ? result : withStructureInText(result);
  const blocks = [textBlock(labelOf(source))];
  for (const text of notices) blocks.push(textBlock(notice(oneLine(text))));
  for (const block of content) blocks.push(block);
  return { content: blocks, isError, structuredContent };
}
