import { spawnSync } from "node:child_process";
import type { Machine } from "../engine/base/machine.ts";

const TIMEOUT_MS = 3000;
const ON_DESKTOPS: readonly (readonly [string, ...string[]])[] = [
  ["wl-copy"],
  ["xclip", "-selection", "clipboard"],
  ["xsel", "-ib"],
  ["clip.exe"],
];

/** Returns whether some program took the text. */
export async function copyToClipboard({ env, platform }: Machine, text: string): Promise<boolean> {
  const programs = platform === "darwin" ? ([["pbcopy"]] as const) : ON_DESKTOPS;
  // These programs leave a process running to hold the selection. Their output is ignored, or we would wait for that.
  return programs.some(
    ([command, ...args]) =>
      spawnSync(command, args, { env, input: text, stdio: ["pipe", "ignore", "ignore"], timeout: TIMEOUT_MS })
        .status === 0,
  );
}
