import { spawnSync } from "node:child_process";
import { type Machine, windowsProgram } from "../engine/base/machine.ts";

const TIMEOUT_MS = 3000;
const ON_DESKTOPS: readonly (readonly [string, ...string[]])[] = [
  ["wl-copy"],
  ["xclip", "-selection", "clipboard"],
  ["xsel", "-ib"],
  ["clip.exe"],
];

/** Tries each of the platform's clipboard programs, and returns whether one of them succeeded. */
export async function copyToClipboard({ env, platform }: Machine, text: string): Promise<boolean> {
  const own = platform === "darwin" ? "pbcopy" : platform === "win32" ? windowsProgram(env, "clip.exe") : undefined;
  const programs = own ? [[own] as const] : ON_DESKTOPS;
  // These programs leave a background process that holds the selection. If their output were piped, we would wait for
  // that process to end.
  return programs.some(
    ([command, ...args]) =>
      spawnSync(command, args, { env, input: text, stdio: ["pipe", "ignore", "ignore"], timeout: TIMEOUT_MS })
        .status === 0,
  );
}
