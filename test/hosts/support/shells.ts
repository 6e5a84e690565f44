import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { realpathSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { findProgram } from "../../../engine/base/programs.ts";
import { condaPrefix } from "../../../scripts/conda.ts";

const program = (name) => findProgram(name, process.env) ?? assert.fail(`These tests need ${name}.`);
const POWERSHELL = { POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };

const powerShell = (setting = "") => ({
  command: () => [join(condaPrefix("powershell"), "powershell", "pwsh"), "-NoProfile", "-NonInteractive", "-File"],
  opening: setting,
  extension: ".ps1",
  // A line that PowerShell itself refuses leaves the last program's status as it was.
  status: '$(if ($?) { 0 } elseif ($LASTEXITCODE) { $LASTEXITCODE } else { "refused" })',
});

/** bash and zsh read their lines as they do from a person: `!` recalls history, and in zsh `#` starts no comment. */
const SHELLS = {
  sh: { command: () => ["/bin/sh"], status: "$?" },
  bash: { command: () => [program("bash"), "--norc"], opening: "set -o history -o histexpand", status: "$?" },
  zsh: {
    command: () => ["/bin/sh", "-c", 'PS1= PS2= exec "$0" -f -i +Z +o promptsp +o promptcr <"$1"', program("zsh")],
    // The lines come on stdin, where a server would read them.
    opening: 'autorouter() { command autorouter "$@" </dev/null }',
    status: "$?",
  },
  fish: { command: () => [program("fish"), "--no-config"], status: "$status" },
  PowerShell: powerShell(),
  // It passes arguments to programs as Windows PowerShell 5.1 does.
  "PowerShell 5.1": powerShell("$PSNativeCommandArgumentPassing = 'Legacy'"),
};

/** Runs lines in one process of a real shell. Gives the output and the exit status of each. */
export async function runIn(box, shell, lines, cwd = box.project) {
  const { command, opening = "", extension = "", status } = SHELLS[shell];
  const script = [opening, ...lines.map((line) => `${line}\necho "@@status ${status}"`), ""].join("\n");
  const [file, ...args] = [...command(), box.write(join(box.dir, `typed${extension}`), script)];
  const env = { ...box.env, ...POWERSHELL, LANG: "C.UTF-8" };
  // In a session of its own, an interactive shell cannot take the terminal that the tests run in.
  const child = spawn("/bin/sh", ["-c", 'exec "$@" 2>&1', "sh", file, ...args], { cwd, env, detached: true });
  box.killAtEnd(child);
  child.stdin.end();
  const [printed] = await Promise.all([text(child.stdout), once(child, "close")]);
  const results = [...printed.matchAll(/([\s\S]*?)@@status (\w+)\n/g)];
  assert.equal(results.length, lines.length, `${shell} did not get through:\n${script}\n${printed}`);
  return results.map(([, output, status]) => ({ output, status: Number(status) }));
}

/** Puts a Node script on the PATH as npm does: as a link, or on Windows as the shim that PowerShell prefers. */
export async function installAs(box, name, script, { isShim = false } = {}) {
  if (!isShim) return symlinkSync(script, join(box.bin, name));
  const cmdShim = createRequire(realpathSync(program("npm")))("cmd-shim");
  await cmdShim(script, join(box.dir, "shims", name));
  // Only on Windows does PowerShell put NAME.ps1 before NAME. The shim finds the script from a folder beside `shims`.
  symlinkSync(join(box.dir, "shims", `${name}.ps1`), join(box.bin, `${name}.ps1`));
}
