// What the audit needs of the router's own config: the person's prices, and how results are spilled today.
import type { SourceFiles } from "../../base/files/source-files.ts";
import { merged } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { fold, matchesGlob, matchesPattern } from "../../capability/pattern.ts";
import { parseConfigFile } from "../../config/config-file.ts";
import { environmentLayers } from "../../config/environment.ts";
import { type Config, configSchema } from "../../config/schema.ts";
import { userConfigPath } from "../../config/user-path.ts";

export interface RouterSettings {
  /** The user's config file, where advice puts a setting of ours. */
  readonly path: string;
  readonly config: Config;
  /** Whether `spillOverTokens` is the person's choice, and not the default. */
  readonly hasOwnThreshold: boolean;
}

/** A config that cannot be read is reported to `files`, and the defaults stand in for it. */
export function readRouterSettings(machine: Machine, files: SourceFiles): RouterSettings {
  const path = userConfigPath(machine);
  const read = (): Omit<RouterSettings, "path"> => {
    const { config, written } = parseConfigFile(path, files.text(path) ?? "{}", configSchema);
    const ofEnvironment = environmentLayers(machine.env).reduce(merged, {});
    const hasOwnThreshold = "spillOverTokens" in written || "spillOverTokens" in ofEnvironment;
    return { config: merged(config, ofEnvironment) as Config, hasOwnThreshold };
  };
  return { path, ...(files.attempt(read, undefined) ?? { config: configSchema.parse({}), hasOwnThreshold: false }) };
}

/** The entry of `spillOverrides` that decides for the tool with this pattern, as `Tool.pattern` gives it. */
export function overrideOf({ config }: RouterSettings, pattern: string): [key: string, tokens: number] | undefined {
  const tool = { id: pattern, name: pattern.slice(pattern.indexOf("/") + 1) };
  return Object.entries(config.spillOverrides).find(
    ([key]) => matchesPattern(key, tool) || matchesGlob(fold(pattern), fold(key)),
  );
}

/** Whether the server of the tool with this pattern is in the router's config, as it is after an adopt. */
export function hasServerOf({ config }: RouterSettings, pattern: string): boolean {
  const server = pattern.slice(pattern.indexOf(":") + 1, pattern.indexOf("/"));
  return [config, ...Object.values(config.projects)].some(({ servers }) =>
    Object.keys(servers).some((name) => matchesGlob(server, name)),
  );
}
