import { dirname } from "node:path";
import { stringifyExact } from "../base/formats/exact-json.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { stringOf, valueAt } from "../base/formats/json.ts";
import { withInput } from "../capability/instructions.ts";
import { readAssetText } from "../catalog/asset-text.ts";
import { textBlock } from "../results/tool-result.ts";
import type { Workspace } from "../workspace/types.ts";
import { type CallOutcome, sourceOf } from "./dispatch.ts";
import type { Permit } from "./gate.ts";

/** A lone value is a whole input. Several are its words: by `names` if they use those, else in the order given. */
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
