import { type Problem, RouterError } from "../base/errors.ts";
import { isObject, type JsonObject, objectOf } from "../base/formats/json.ts";
import { type KeyPath, placesIn } from "../base/formats/jsonc.ts";
import { firstIssue, type Issue, issueText, unknownKeys } from "./issues.ts";
import { parseOwnJson } from "./own-json.ts";
import type { Config, ConfigSchema } from "./schema.ts";
import { entryIssue, isTurnedOff, type ServerEntry } from "./server-entry.ts";

/** One of our config files, parsed and validated. */
export interface ConfigFile {
  readonly path: string;
  /** The data before defaults are applied, so that an absent key can be told from one set to its default. */
  readonly written: JsonObject;
  readonly config: Config;
  readonly warnings: readonly Problem[];
}

const MAX_WARNINGS = 20;

function serverIssue(table: JsonObject, at: KeyPath): Issue | undefined {
  for (const [name, entry] of Object.entries(table)) {
    const issue = entryIssue(entry);
    if (issue) return { ...issue, path: [...at, name, ...issue.path] };
    const checked = entry as ServerEntry;
    if (!checked.command && !checked.url && !isTurnedOff(checked)) {
      return { path: [...at, name], cause: "needs a command or a url" };
    }
  }
  return undefined;
}

/** Throws on the first fault, naming file, line and cause. Going on with part of a config could drop its guards. */
export function parseConfigFile(path: string, text: string, schema: ConfigSchema): ConfigFile {
  const written = parseOwnJson(path, text);
  const placeOf = placesIn(path, text);
  const describe = (issue: Issue): string => `${placeOf(issue.path)}: ${issueText(issue)}.`;
  // The entries of `servers` are checked separately by `entryIssue`, which is much faster than the schema.
  const servers = objectOf(written.servers) as Config["servers"];
  const parsed = schema.safeParse(isObject(written.servers) ? { ...written, servers: {} } : written);
  if (!parsed.success) throw new RouterError("bad-config", describe(firstIssue(parsed.error)));
  const issue = [
    serverIssue(servers, ["servers"]),
    ...Object.entries(parsed.data.projects).map(([dir, its]) => serverIssue(its.servers, ["projects", dir, "servers"])),
  ].find(Boolean);
  if (issue) throw new RouterError("bad-config", describe(issue));
  const warnings: Problem[] = [];
  for (const unknown of unknownKeys(schema, written)) {
    if (warnings.push({ message: describe(unknown) }) === MAX_WARNINGS) break;
  }
  return { path, written, config: { ...parsed.data, servers }, warnings };
}
