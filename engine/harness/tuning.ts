// What the audit needs to replay a harness's sessions under other settings, and to advise on them.

import type { Project } from "../base/files/project.ts";
import type { SourceFiles } from "../base/files/source-files.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { valueAt } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";

/** A command to run, or a line to put in a file. */
export type Action = { readonly command: string } | { readonly setting: string; readonly file: string };

/** A setting that is a number of tokens. */
export interface TokenSetting {
  /** Undefined if it is not set. */
  readonly tokens: number | undefined;
  /** Its key and where it is set, or `default`. */
  readonly source: string;
  /** Changes it where it is set, since that place may override any other. */
  change(tokens: number): Action;
}

/** A limit on the size of some tools' results. */
export interface ResultLimit extends TokenSetting {
  readonly tools: readonly string[];
  /** How many tokens the model gets of a result that is over `limit`. */
  leftTokens(limit: number): number;
}

/** The settings in force in one project. A part is absent if the harness lacks it, or the person has settled it. */
export interface HarnessSettings {
  windowOf(model: string): TokenSetting;
  /** What turns automatic compaction back on, if it is off. */
  readonly compactionOn: readonly Action[];
  readonly shellLimit: ResultLimit;
  readonly readLimit?: ResultLimit;
  /** Keeps the prompt cache for an hour. */
  readonly hourCache?: Action;
  readonly hooks?: {
    /** The harness's command that shows where each hook is set. */
    readonly command: string;
    isSet(hookCommand: string): boolean;
  };
  readonly skills?: {
    /** The tokens that the built-in skills take in the skill list. Those cannot go behind the router. */
    readonly builtInTokens: number;
    /** Whether the person's own skills are all listed by name already. */
    areNamedOnly(): boolean;
  };
  readonly optionalTools?: {
    /** The built-in tools that are still on, and that ordinary work does not need. */
    readonly names: readonly string[];
    turnOff(names: readonly string[]): Action;
  };
  /** The harness's command that opens its instruction files. */
  readonly instructionsCommand?: string;
}

/** What a conversation's transcript reveals about its model, from which the model's windows are inferred. */
export interface ModelUse {
  readonly model: string;
  /** The model's context window if the transcript gives it, or else 0. */
  readonly modelWindow: number;
  readonly peakContext: number;
}

export interface ModelWindows {
  /** The compaction window when none is set. */
  readonly usual: number;
  /** The largest window that the model allows. A larger setting has no effect. */
  readonly largest: number;
}

export interface Tuning {
  /** Compaction starts this far below the window. */
  readonly reserveTokens: number;
  readonly smallestWindow: number;
  windowsOf(use: ModelUse): ModelWindows;
  /** A file that cannot be read is reported to `files`. */
  readSettings(context: { machine: Machine; project: Project; files: SourceFiles }): HarnessSettings;
}

/** A key, or a path of keys, in a file. Without a file it is an environment variable. */
export interface Place {
  readonly keys: readonly string[];
  readonly file: string | undefined;
}

export interface Found extends Place {
  readonly value: unknown;
}

/** The values that `layers` have at `keys`. `layers` come weakest first, and the values strongest first. */
export function valuesAt(layers: readonly { path: string; document: JsonObject }[], ...keys: string[]): Found[] {
  return layers
    .map(({ path, document }) => ({ keys, file: path, value: valueAt(document, keys) }))
    .filter(({ value }) => value !== undefined)
    .reverse();
}

export interface SettingRules {
  /** Where it goes if it is not set yet. */
  readonly usualPlace: Place;
  /** The harness ignores a value below this. */
  readonly smallest?: number;
  /** For a setting that counts characters. */
  readonly unitsPerToken?: number;
  actionOf(place: Place, value: number): Action;
}

/** The first of `found` that the harness accepts. */
export function tokenSetting(found: readonly Found[], rules: SettingRules): TokenSetting {
  const { usualPlace, smallest = 1, unitsPerToken = 1, actionOf } = rules;
  const inForce = found.find(({ value }) => Number.isInteger(Number(value)) && Number(value) >= smallest);
  return {
    tokens: inForce && Math.round(Number(inForce.value) / unitsPerToken),
    source: inForce ? `${inForce.keys.join(".")} in ${inForce.file ?? "the environment"}` : "default",
    change: (tokens) => actionOf(inForce ?? usualPlace, Math.round(tokens * unitsPerToken)),
  };
}
