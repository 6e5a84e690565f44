import { spawn } from "node:child_process";
import { connect } from "../../support/mcp-host.ts";
import { SYSTEM } from "./box.ts";

/** Starts the router as a harness does from its entry: without a shell, and with a desktop app's PATH. */
export function startEntry(box, entry) {
  const [command, ...args] = [entry.command, entry.args ?? []].flat();
  const env = { ...box.env, Path: SYSTEM };
  return connect(box, { child: spawn(command, args, { cwd: box.project, env, windowsHide: true }) });
}
