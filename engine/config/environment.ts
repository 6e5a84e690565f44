import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Env } from "../base/machine.ts";
import { firstIssue } from "./issues.ts";
import { type ConfigSchema, configSchema } from "./schema.ts";

type Reader = (text: string) => unknown;

const asText: Reader = (text) => text;
const asChoice: Reader = (text) => text.toLowerCase();
const asItems: Reader = (text) => text.split(",").flatMap((item) => item.trim() || []);
const asList: Reader = (text) =>
  text
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((item) => item && item !== "none");

/** A switch in the environment is off at `0`, `false`, `no` or `off`. */
export function isSwitchOn(text: string): boolean {
  return !["0", "false", "no", "off"].includes(text.trim().toLowerCase());
}

/** How long to try each IP address of a host. Node's default of 250 ms is too short for a distant server. */
export function connectAttemptMs(env: Env): number {
  return Number(env.AUTOROUTER_CONNECT_ATTEMPT_TIMEOUT_MS) || 5000;
}

/** The settings that a variable overrides: `selector.baseUrl` by `AUTOROUTER_SELECTOR_BASE_URL`, and so on. */
const OVERRIDABLE: Readonly<Record<string, Reader>> = {
  import: asList,
  skillPaths: asItems,
  exclude: asItems,
  confirm: asItems,
  ask: asItems,
  allow: asItems,
  allowReadOnly: isSwitchOn,
  alwaysExpose: asItems,
  pinTools: asChoice,
  expose: asChoice,
  activation: asChoice,
  promptMode: asChoice,
  allowAddServer: isSwitchOn,
  scripts: isSwitchOn,
  autoAdopt: isSwitchOn,
  autoAdoptProject: isSwitchOn,
  spillOverTokens: Number,
  resultsMode: asChoice,
  resultsDir: asText,
  idleTimeoutSec: Number,
  httpSessionTimeoutSec: Number,
  prestart: isSwitchOn,
  activity: isSwitchOn,
  cacheTtlSec: Number,
  lexicalWeight: Number,
  learn: isSwitchOn,
  "selector.mode": asChoice,
  "selector.provider": asChoice,
  "selector.model": asText,
  "selector.baseUrl": asText,
  "selector.apiKeyEnv": asText,
  "selector.cliCommand": asText,
  "selector.candidates": Number,
  "selector.maxResults": Number,
  "selector.timeoutMs": Number,
  "embeddings.provider": asChoice,
  "embeddings.model": asText,
  "embeddings.baseUrl": asText,
  "embeddings.apiKeyEnv": asText,
};

function variableOf(setting: string): string {
  return `AUTOROUTER_${setting.replace(/\.|(?=[A-Z])/g, "_").toUpperCase()}`;
}

/**
 * The settings from environment variables, each shaped like a config file. An empty variable counts as unset, except
 * that an empty `AUTOROUTER_IMPORT` imports nothing.
 */
export function environmentLayers(env: Env, schema: ConfigSchema = configSchema): JsonObject[] {
  return Object.entries(OVERRIDABLE).flatMap(([setting, read]) => {
    const variable = variableOf(setting);
    const text = env[variable]?.trim();
    if (text === undefined || (text === "" && read !== asList)) return [];
    const layer = setting.split(".").reduceRight((inner, key) => ({ [key]: inner }), read(text)) as JsonObject;
    const parsed = schema.safeParse(layer);
    if (!parsed.success) throw new RouterError("bad-config", `${variable}: ${firstIssue(parsed.error).cause}.`);
    return [layer];
  });
}
