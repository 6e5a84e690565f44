import { dirname } from "node:path";
import { UriTemplate } from "@modelcontextprotocol/sdk/shared/uriTemplate.js";
import { RouterError } from "../base/errors.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import { type JsonObject, listOf, objectOf, stringOf, stringsOf, valueAt } from "../base/formats/json.ts";
import { parsed, type UnparsedResult } from "../base/formats/unparsed-result.ts";
import { oneLine } from "../base/text.ts";
import { isServed } from "../capability/id.ts";
import { withInput } from "../capability/instructions.ts";
import type { Capability } from "../capability/types.ts";
import { readAssetText } from "../catalog/asset-text.ts";
import type { CallMethod } from "../downstream/connections.ts";
import { ServerRefusal } from "../downstream/failures.ts";
import { type ToolResult, textBlock } from "../results/tool-result.ts";
import type { Workspace } from "../workspace/types.ts";
import type { Permit } from "./gate.ts";

/** What a call gave, in the shape of a tool's result whatever its kind. */
export interface CallOutcome extends ToolResult {
  readonly capability: Capability;
  readonly source: string;
}

type Send = (method: CallMethod, params: JsonObject) => Promise<JsonObject | UnparsedResult>;
/** Turns the answer for a tool or resource into a result, or into its card. */
type Present = (raw: JsonObject | UnparsedResult) => Promise<ToolResult>;

/** What a result is labelled with: `SERVER/NAME`, or the id of a file-backed capability. */
export function sourceOf({ id, kind, server, name }: Capability): string {
  return isServed(kind) ? `${server}/${name}` : id;
}

export function labelOf(source: string): string {
  return `[${oneLine(source)}]`;
}

/** Prompts and URI templates take only strings. */
function asStrings(args: JsonObject): Record<string, string> {
  return Object.fromEntries(
    Object.entries(args).map(([name, value]) => [name, stringOf(value) ?? stringifyExact(value)]),
  );
}

function promptContent(result: JsonObject): JsonObject[] {
  const messages = listOf(result.messages).map(objectOf);
  const isDialogue = messages.some(({ role }) => role !== "user");
  return messages.flatMap(({ role, content }) => [
    ...(isDialogue ? [textBlock(`${oneLine(String(role))}:`)] : []),
    ...listOf(content).map(objectOf),
  ]);
}

function resourceUri({ id, uri = "", schemaText }: Capability, args: JsonObject): string {
  if (schemaText === undefined) return uri;
  const missing = stringsOf(JSON.parse(schemaText).required).filter((name) => !Object.hasOwn(args, name));
  if (missing.length > 0) throw new RouterError("usage", `${id} needs the arguments ${missing.join(", ")}.`);
  return new UriTemplate(uri).expand(asStrings(args));
}

/** A protocol error too long to quote becomes an error result, which can spill. */
function longErrorAsResult(error: unknown): JsonObject {
  if (error instanceof ServerRefusal && error.unabridged)
    return { content: [textBlock(error.unabridged)], isError: true };
  throw error;
}

export async function callServer({ capability, args }: Permit, send: Send, present: Present): Promise<CallOutcome> {
  const { kind, name } = capability;
  const source = sourceOf(capability);
  if (kind === "prompt") {
    const prompt = parsed(await send("prompts/get", { name, arguments: asStrings(args) }));
    return { capability, source, content: promptContent(prompt), isError: false };
  }
  const sent =
    kind === "resource"
      ? send("resources/read", { uri: resourceUri(capability, args) })
      : send("tools/call", { name, arguments: args });
  const { content, isError, structuredContent } = await present(await sent.catch(longErrorAsResult));
  return { capability, source, content, isError, structuredContent };
}

/** One value is the whole input. Several are its words: in the order of `names` if they use those, else as given. */
function inputOf(args: JsonObject, names: readonly string[]): string | string[] {
  const given = Object.keys(args).filter((key) => args[key] !== null);
  const isByName = given.some((key) => key !== "arguments" && names.includes(key));
  const values = (isByName ? [...new Set([...names, ...given])] : given).map((key) => {
    const value = valueAt(args, [key]) ?? "";
    return stringOf(value) ?? stringifyExact(value);
  });
  return isByName || values.length > 1 ? values : (values[0] ?? "");
}

/** A skill's, command's or agent's instructions, with its input and folders filled in as Claude Code would. */
export function callAsset({ capability, args }: Permit, { plugins, project, machine }: Workspace): CallOutcome {
  const { kind, server, bodyPath = "", argumentNames: names = [] } = capability;
  const plugin = plugins.find(({ name }) => name === server);
  const variables = {
    CLAUDE_SKILL_DIR: dirname(bodyPath),
    CLAUDE_PLUGIN_ROOT: plugin?.root,
    CLAUDE_PLUGIN_DATA: plugin?.dataDir,
    CLAUDE_PROJECT_DIR: project.dir,
    CLAUDE_SESSION_ID: machine.env.CLAUDE_CODE_SESSION_ID,
  };
  const text = withInput(readAssetText(bodyPath).body, inputOf(args, names), { names, variables });
  const location = kind === "skill" ? `This skill's files are in ${dirname(bodyPath)}\n\n` : "";
  return { capability, source: sourceOf(capability), content: [textBlock(location + text)], isError: false };
}
