import type { JsonObject } from "../base/formats/json.ts";
import type { OAuthSettings } from "../config/oauth-entry.ts";
import type {} from "../config/server-spec.ts";

/**
 * An entry of our config on its way to a harness, with one spelling for each thing. Its variables are still in our
 * syntax. A harness's `spell` leaves out what it cannot express, since the result is checked by reading it back.
 */
export interface OutgoingEntry {
  readonly type: "stdio" | "http" | "sse";
  readonly command?: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly url?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly oauth?: OAuthSettings | false;
  /** False if text that looks like a variable is meant as it is written. */
  readonly hasVariables: boolean;
  /** The variables that it needs from the harness's environment, if its entry lists them. */
  readonly inherited: readonly string[];
  readonly startupSec?: number;
  readonly callSec?: number;
  readonly onlyTools?: readonly string[];
  readonly exceptTools?: readonly string[];
}

/** The members that are set, so that a harness's file gets no empty key. */
export function filled(members: JsonObject): JsonObject | undefined {
  const set = Object.entries(members).filter(([, value]) => value !== undefined);
  return set.length > 0 ? Object.fromEntries(set) : undefined;
}

/** The keys that most harnesses spell as our config does. */
export function commonKeys({ command, args, env, cwd, url, headers }: OutgoingEntry): JsonObject {
  return { command, args, env, cwd, url, headers };
}

/** Rewrites our variables in `spelt`. One with a default stays as it is, since these harnesses have no defaults. */
export function withVariables(entry: OutgoingEntry, spelt: JsonObject, spell: (name: string) => string): JsonObject {
  if (!entry.hasVariables) return spelt;
  return JSON.parse(JSON.stringify(spelt).replace(/\$\{([A-Za-z_]\w*)(?::-)?\}/g, (_, name: string) => spell(name)));
}

/** An entry as VS Code and Cursor write it. `oauth` has the keys in which the two differ. */
export function editorSpelling(entry: OutgoingEntry, oauth: JsonObject): JsonObject {
  return withVariables(entry, { type: entry.type, ...commonKeys(entry), ...oauth }, (name) =>
    /^workspaceFolder(Basename)?$/.test(name) ? `\${${name}}` : `\${env:${name}}`,
  );
}

export function milliseconds(seconds: number | undefined): number | undefined {
  return seconds && Math.round(seconds * 1000);
}
