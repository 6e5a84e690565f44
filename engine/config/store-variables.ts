import type { Env, Machine } from "../base/machine.ts";

// The variables by which the keychain and a secret's command find their store. Some harnesses keep them from the router.

/** These are passed on even if they are not set yet, since a store may be set up later. */
const LOCATING = ["GNUPGHOME", "PASSWORD_STORE_DIR"];
const OF_SESSION_BUS = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

/** What an unlock dialog needs, and the settings and tokens of pass, gopass, passage, 1Password, Bitwarden and others. */
const FURTHER =
  /^(DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_(CONFIG|DATA)_HOME|(PASSWORD_STORE|GOPASS|PASSAGE|OP|BWS?|BITWARDENCLI|LPASS|VAULT|BAO|DOPPLER|INFISICAL|SOPS)_\w+)$/;

/** Lists the variables that the router's entry passes on for its secrets alone. A server does not inherit them. */
export const SECRETS_ONLY = "AUTOROUTER_SECRETS_ONLY";

export function locatingVariables({ platform }: Machine): string[] {
  return platform === "darwin" || platform === "win32" ? LOCATING : [...OF_SESSION_BUS, ...LOCATING];
}

export function furtherStoreVariables(env: Env): string[] {
  return Object.keys(env).filter((name) => env[name] && FURTHER.test(name));
}

/** Those of both kinds that are set. */
export function storeVariablesIn(machine: Machine): string[] {
  return [...locatingVariables(machine).filter((name) => machine.env[name]), ...furtherStoreVariables(machine.env)];
}

export function namesIn(list: unknown): string[] {
  return typeof list === "string" ? list.split(",").filter(Boolean) : [];
}
