import { problemOf, RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/formats/json.ts";
import { notice, problemText, type Reword, reworded } from "../../base/notice.ts";
import { clip, oneLine } from "../../base/text.ts";
import type { ClientTraits } from "../../harness/harness.ts";
import { type ToolResult, textBlock, withStructureInText } from "../../results/tool-result.ts";
import { labelOf } from "../../session/call.ts";

export function textResult(text: string): JsonObject {
  return { content: [textBlock(text)] };
}

/** A result that is all our own words. */
export function noticeResult(lines: readonly string[]): JsonObject {
  return textResult(lines.map((line) => notice(oneLine(line))).join("\n"));
}

export function unknownTool(name: string): RouterError {
  return new RouterError("unknown-id", `There is no tool named ${clip(name, 200)}.`, {
    fix: "Use find_capabilities, then call_capability.",
  });
}

/** A failure is a result, not a protocol error, so that the model reads it. */
export function errorResult(error: unknown, reword: Reword): { content: JsonObject[]; isError: true } {
  return { content: [textBlock(notice(problemText(reworded(problemOf(error), reword))))], isError: true };
}

/** A call's result as a client gets it: the label, our notices, any instructions of the server's, and what the call gave. */
export function callResult(
  source: string,
  result: ToolResult,
  notices: readonly string[],
  client: ClientTraits,
  instructions?: string,
): JsonObject {
  // Before the 2026-07-28 revision, structured content had to be an object.
  const isKept = isObject(result.structuredContent) && !client.hidesTextBehindStructure;
  const { content, isError, structuredContent } = isKept ? result : withStructureInText(result);
  const ours = [
    labelOf(source),
    ...notices.map((text) => notice(oneLine(text))),
    ...(instructions ? [instructions] : []),
  ];
  return {
    content: [...ours.map((text) => textBlock(text)), ...content],
    isError,
    structuredContent,
    _meta: result._meta,
  };
}
