import { spawn } from "node:child_process";
import { once } from "node:events";
import { RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { isSwitchOn } from "../../config/environment.ts";

/** Whether a browser that we open would be out of the person's sight. */
export function isHeadless({ env, platform }: Machine): boolean {
  if (env.AUTOROUTER_ASSUME_HEADLESS) return isSwitchOn(env.AUTOROUTER_ASSUME_HEADLESS);
  if (platform === "darwin" || platform === "win32") return !!env.SSH_CONNECTION;
  return !env.DISPLAY && !env.WAYLAND_DISPLAY;
}

/** The address is one argument of a program, and never passes through a shell, which would cut it at `&`. */
export function browserCommand({ env, platform }: Machine, address: string): [string, ...string[]] {
  const url = URL.parse(address);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new RouterError("login-failed", "The sign-in address is not http(s).");
  }
  if (env.BROWSER) return [env.BROWSER, url.href];
  if (platform === "win32")
    return [`${env.SystemRoot ?? "C:\\Windows"}\\System32\\rundll32.exe`, "url.dll,FileProtocolHandler", url.href];
  return [platform === "darwin" ? "open" : "xdg-open", url.href];
}

/** Returns whether a program started. The browser may outlive us. */
export function openBrowser(machine: Machine, address: string): Promise<boolean> {
  const [command, ...args] = browserCommand(machine, address);
  const child = spawn(command, args, { env: machine.env, stdio: "ignore", detached: true });
  child.unref();
  return once(child, "spawn").then(
    () => true,
    () => false,
  );
}
