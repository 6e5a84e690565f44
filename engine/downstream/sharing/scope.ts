import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { memoize } from "../../base/memoize.ts";
import type { LaunchableServer, StdioSpec } from "../../config/server-spec.ts";
import { reviewedPackageOf } from "./reviewed-packages.ts";
import type { ShareScope } from "./wire.ts";

export interface Sharing {
  /** Which sessions are to use one process of the server. Absent for a private or a remote one. */
  readonly scope?: ShareScope;
  /** Why it is shared only within its project, although `user` was wanted. */
  readonly whyProject?: string;
  /** Why it is not shared at all, although that was wanted. */
  readonly whyPrivate?: string;
  /** It is set to `off`, so not even the sessions of one process use it together. */
  readonly isKeptPrivate?: boolean;
}

/** Any user may create a named pipe of any name, and Node can neither restrict one nor tell who is at its other end. */
export const CAN_SHARE = process.platform !== "win32";

/** The word of a launch that names something in the project's folder, and would name nothing in another. */
function projectPathIn(spec: StdioSpec, folder: string): string | undefined {
  const reviewed = reviewedPackageOf(spec);
  const values = [...spec.args.map((arg) => arg.replace(/^-[\w-]+=/, "")), ...Object.values(spec.env)];
  const words = [
    ...(spec.command.includes("/") ? [spec.command] : []),
    ...values,
    // A package manager prefers the project's copy, and obeys its settings.
    ...(reviewed ? [join("node_modules", reviewed.name), ".npmrc"] : []),
  ];
  return words.find((word) => word && !isAbsolute(word) && (/^\.\.?\//.test(word) || existsSync(join(folder, word))));
}

export const sharingOf = memoize(({ spec, share, folder, isFromRepository }: LaunchableServer): Sharing => {
  if (spec.transport !== "stdio") return {};
  // The setting is for the entries that `share` does not edit.
  const chosen = isFromRepository || spec.account ? (share ?? spec.share) : (spec.share ?? share);
  const mode = chosen ?? (reviewedPackageOf(spec) ? "user" : "off");
  if (mode === "off") return chosen ? { isKeptPrivate: true } : {};
  if (!CAN_SHARE) return chosen ? { whyPrivate: "Windows has no socket that only you can open" } : {};
  if (mode === "project") return { scope: mode };
  if (isFromRepository) return { scope: "project", whyProject: "it comes from a repository" };
  const path = spec.cwd === undefined && folder !== undefined ? projectPathIn(spec, folder) : undefined;
  if (path === undefined) return { scope: mode };
  // The word itself is left out, since it may be a variable's value.
  return { scope: "project", whyProject: "its launch depends on a path in the project's folder" };
});

export function scopeOfSharing(server: LaunchableServer): ShareScope | undefined {
  return sharingOf(server).scope;
}
