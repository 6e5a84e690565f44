// How a shared server is launched, and the key that says which sessions may use that process.

import { mkdirSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join } from "node:path";
import { builtFile } from "../../../wasm/built-files.ts";
import { canonicalDigest } from "../../base/digest.ts";
import { unlessItFails } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/formats/json.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import { VERSION } from "../../base/version.ts";
import type { LaunchableServer, StdioSpec } from "../../config/server-spec.ts";
import { resolveLaunch } from "../../processes/launch.ts";
import { sharedEnvironment } from "./environment.ts";
import { reviewedPackageOf } from "./reviewed-packages.ts";
import { type HolderOrder, type Roots, rootsKey, type ShareScope } from "./wire.ts";

const NAMESPACES = ["mnt", "net", "pid", "user"];
/** What the sandboxes of macOS, which cannot be read from inside, leave in the environment. */
const SANDBOX_VARIABLES = ["SANDBOX", "SANDBOX_RUNTIME", "CODEX_SANDBOX", "APP_SANDBOX_CONTAINER_ID"];

export interface SharedLaunch {
  readonly scope: ShareScope;
  readonly server: HolderOrder["server"];
  /** What the server is told that its client can do. */
  readonly capabilities: JsonObject;
  readonly shareKey: string;
}

export function holderScript(): string {
  return builtFile("holder-process.cjs");
}

/** Where a server that belongs to no project starts. Each entry has its own, since a server may keep a login there. */
function neutralFolder(specKey: string, machine: Machine): string {
  const folder = join(stateDir(machine), "shared", specKey.slice(0, 12));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** What this process may do and see. A server must not lend one session's rights to another, nor its limits. */
function confinement({ env }: Machine): unknown[] {
  const status = unlessItFails(() => readFileSync("/proc/self/status", "utf8"));
  return [
    [hostname(), process.geteuid?.(), process.getegid?.(), process.getgroups?.().toSorted()],
    status?.match(/^(Umask|CapBnd|NoNewPrivs|Seccomp\w*):.*/gm) ?? null,
    unlessItFails(() => readFileSync("/proc/self/attr/current", "utf8")) ?? null,
    NAMESPACES.map((name) => unlessItFails(() => readlinkSync(`/proc/self/ns/${name}`)) ?? null),
    SANDBOX_VARIABLES.map((name) => env[name] ?? null),
  ];
}

/**
 * A server may act on what its client offers, so sessions that offer it different things do not share it. Roots are
 * declared for all, and keep sessions apart only once the server has asked for them. The reviewed packages use nothing.
 */
function capabilitiesFor(spec: StdioSpec, { roots: _own, elicitation, ...offered }: JsonObject): JsonObject {
  if (reviewedPackageOf(spec)) return {};
  // A declaration that names no mode means forms.
  const modes = isObject(elicitation) && Object.keys(elicitation).length === 0 ? { form: {} } : elicitation;
  return { ...offered, ...(isObject(modes) && { elicitation: modes }), ...(spec.roots && { roots: {} }) };
}

/** `given` has the values of its fetched secrets, so that two people's tokens behind one command never share. */
export function sharedLaunch(
  { name, key, specKey, secrets, folder: ownFolder, projectDir = ownFolder }: LaunchableServer,
  given: StdioSpec,
  scope: ShareScope,
  offered: JsonObject,
  machine: Machine,
): SharedLaunch {
  const { args, account, startupTimeoutSec } = given;
  const folder = given.cwd ?? (scope === "user" ? neutralFolder(specKey, machine) : ownFolder);
  const wanted = { ...given, env: sharedEnvironment(name, given, machine), cwd: folder ?? machine.cwd };
  const { command, env } = resolveLaunch(wanted, machine) as { command: string; env: Record<string, string> };
  const capabilities = capabilitiesFor(given, offered);
  const shareKey = canonicalDigest({
    launch: [command, args, env, folder ?? null],
    account: account ? [account.name, account.server] : null,
    project: scope === "project" ? (projectDir ?? null) : null,
    capabilities,
    build: [VERSION, basename(dirname(holderScript()))],
    confinement: confinement(machine),
  });
  const spec: StdioSpec = { transport: "stdio", command, args, env, inherit: [], startupTimeoutSec };
  return {
    scope,
    server: { name, key, specKey, secrets, folder, spec } as HolderOrder["server"],
    capabilities,
    shareKey,
  };
}

/** The launch for the sessions with these roots alone, of a server that has taken other ones. */
export function withOwnRoots(launch: SharedLaunch, roots: Roots): SharedLaunch {
  const { roots: _declared, ...withoutRoots } = launch.capabilities;
  const capabilities = roots ? launch.capabilities : withoutRoots;
  return { ...launch, capabilities, shareKey: canonicalDigest([launch.shareKey, rootsKey(roots)]) };
}
