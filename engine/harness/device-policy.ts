import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Machine, policyDir } from "../base/machine.ts";
import { memoize } from "../base/memoize.ts";
import type { HarnessContext } from "./harness.ts";

// Policy that device management puts in a macOS profile or the Windows registry. We can tell that it is there, and which
// settings it names, but we do not read their values.

export interface DevicePolicy {
  /** The preference domain on macOS. */
  readonly domain: string;
  /** The key under `SOFTWARE\Policies` on Windows, if the program reads one. */
  readonly registryKey?: string;
  /** Matches the name of any setting that can restrict a server. Without it, any policy counts. */
  readonly settings?: RegExp;
}

const REGISTRY_TIMEOUT_MS = 5000;
const WINDOWS_IN_WSL = "/mnt/c/Windows";

export function systemPath(machine: Machine, path: string): string {
  return policyDir(machine, { linux: path, darwin: path, win32: path });
}

/** Both formats of a property list hold a name as plain text. One that cannot be opened may name anything. */
function mayName(path: string, settings: RegExp): boolean {
  try {
    return settings.test(readFileSync(path, "latin1"));
  } catch {
    return true;
  }
}

/** A profile is for the whole device, or in a folder for one user. */
function profileWith({ machine, files }: HarnessContext, { domain, settings }: DevicePolicy): string | undefined {
  const dir = systemPath(machine, "/Library/Managed Preferences");
  const user = machine.env.USER || machine.env.LOGNAME;
  const folders = user ? [user] : files.names(dir).filter((name) => !name.endsWith(".plist"));
  return ["", ...folders]
    .map((folder) => join(dir, folder, `${domain}.plist`))
    .find((path) => files.watch(path) && (!settings || mayName(path, settings)));
}

/** It takes a process to read a key, so each is read only once. */
const registryListings = memoize((_: Machine) => new Map<string, string | undefined>());

/** What `reg.exe` prints for a key, which is nothing if there is no such key. Undefined if it gave no answer. */
export function registryListing(machine: Machine, key: string): string | undefined {
  const known = registryListings(machine);
  const windows = machine.platform === "win32" ? (machine.env.SystemRoot ?? "C:/Windows") : WINDOWS_IN_WSL;
  const program = systemPath(machine, join(windows, "System32", "reg.exe"));
  if (!existsSync(program)) return "";
  if (!known.has(key)) {
    // Loaded here, because no other platform needs child processes on the way to a handshake.
    const { status, stdout } = process
      .getBuiltinModule("node:child_process")
      .spawnSync(program, ["query", key, "/s"], { encoding: "utf8", timeout: REGISTRY_TIMEOUT_MS, windowsHide: true });
    known.set(key, status === null ? undefined : status === 0 ? stdout : "");
  }
  return known.get(key);
}

function registryKeyWith(machine: Machine, { registryKey, settings = /\S/ }: DevicePolicy): string | undefined {
  const keys = registryKey ? ["HKLM", "HKCU"].map((hive) => `${hive}\\SOFTWARE\\Policies\\${registryKey}`) : [];
  return keys.find((key) => {
    const listing = registryListing(machine, key);
    return listing === undefined || settings.test(listing);
  });
}

/** The profile or the registry key that holds such policy, if one does. */
export function devicePolicyPlace(context: HarnessContext, policy: DevicePolicy): string | undefined {
  const { machine } = context;
  if (machine.platform === "darwin") return profileWith(context, policy);
  return machine.platform === "win32" ? registryKeyWith(machine, policy) : undefined;
}

/** The reason why servers must stay with their harness, if device policy may restrict them. */
export function unreadPolicy(context: HarnessContext, policy: DevicePolicy): string | undefined {
  const place = devicePolicyPlace(context, policy);
  return place && `${place} holds policy that may restrict it, which we cannot read`;
}
