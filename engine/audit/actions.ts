import type { Study } from "./replay-model.ts";
import type { Tool } from "./tools.ts";

/** A command to run, or a line to put in a file. */
export type Action = { readonly command: string } | { readonly setting: string; readonly file: string };

/** Changes the setting that is in force, since a new one elsewhere might lose to it. */
export function windowAction({ host, settings }: Study, model: string, tokens: number): Action {
  const { keys, file } = settings.forModel(model) ?? { keys: [host.windowKey], file: settings.userFile };
  return file ? { setting: host.spell(keys, tokens), file } : { command: `export ${keys[0]}=${tokens}` };
}

/** For one MCP tool, or for all. */
export function spillAction({ host, configPath: file }: Study, tokens: number, tool?: Tool): Action {
  if (!tool?.pattern) return { setting: `"spillOverTokens": ${tokens}`, file };
  const pattern = host.dropsHyphens && tool.category === "mcp" ? tool.pattern.replace(/_+/g, "*") : tool.pattern;
  return { setting: `"spillOverrides": { ${JSON.stringify(pattern)}: ${tokens} }`, file };
}

export function adoptAction({ host }: Study): Action {
  return { command: `autorouter adopt --target ${host.name}` };
}
