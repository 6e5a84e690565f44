import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram } from "../../../engine/base/programs.ts";
import { eventually, isAlive } from "../../support/servers.ts";

const TMUX = findProgram("tmux", process.env) ?? assert.fail("These tests need tmux.");

/** Runs `command` in a terminal, on a tmux server of its own. Gives a function that sends tmux a command. */
export async function startInTmux(box, command, env) {
  const own = ["-u", "-S", join(box.dir, "tmux"), "-f", "/dev/null"];
  const options = { env: { ...env, LANG: "C.UTF-8" }, cwd: box.project };
  const tmux = async (...args) => (await promisify(execFile)(TMUX, [...own, ...args], options)).stdout;
  const pid = Number(await tmux("new-session", "-d", "-x", "120", "-y", "70", "-P", "-F", "#{pane_pid}", ...command));
  box.defer(async () => {
    await tmux("kill-server");
    // That only hangs up on the program, which then saves its history or its compile cache in the sandbox.
    await eventually(() => !isAlive(pid));
  });
  return tmux;
}
