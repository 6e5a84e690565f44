import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { systemClock } from "../../engine/base/clock.ts";
import { startCommand } from "./command.ts";

export const ROOT = join(import.meta.dirname, "..", "..");
export const ENTRY = join(ROOT, "dist", "autorouter.cjs");

async function outcomeOf(child, input) {
  child.stdin.end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr };
}

/** A scratch home and project, and an environment built from nothing whose PATH holds only `node`. */
export function sandbox(t, { home: homePath = "home", project: projectPath = "project" } = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "autorouter-test-")));
  const [home, project, bin, tmp] = [homePath, projectPath, "bin", "tmp"].map((name) => join(dir, name));
  for (const folder of [home, project, bin, tmp]) mkdirSync(folder, { recursive: true });
  symlinkSync(process.execPath, join(bin, "node"));
  const env = { HOME: home, PATH: bin, TMPDIR: tmp, AUTOROUTER_SYSTEM_ROOT: join(dir, "system") };
  const cleanups = [];
  t.after(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
    // A harness's own children may still write as they end. `rm` lists a folder again at each retry, and `rmSync` does not.
    await rm(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  const box = {
    dir,
    home,
    project,
    bin,
    env,
    machine: { env, home, cwd: project, platform: process.platform, clock: systemClock },

    /** Runs `cleanup` when the test ends, before the folders are removed. */
    defer: (cleanup) => cleanups.push(cleanup),

    /** Kills a child process when the test ends, and waits for it to exit before the folders are removed. */
    killAtEnd: (child) => box.defer(() => child.kill("SIGKILL") && once(child, "exit")),

    /** `~/x` is in the home folder, and a relative path in the project. */
    path: (path) => (path.startsWith("~/") ? join(home, path.slice(2)) : resolve(project, path)),

    /** Writes text or bytes as they are, and anything else as JSON. Returns the path. */
    write(path, content) {
      const file = box.path(path);
      mkdirSync(dirname(file), { recursive: true });
      const isRaw = typeof content === "string" || content instanceof Uint8Array;
      writeFileSync(file, isRaw ? content : JSON.stringify(content, null, 2));
      return file;
    },

    config: (config) => box.write("~/.config/autorouter/config.json", config),

    /** Puts a shell script on the PATH. */
    program: (name, script) => writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 }),

    /** Starts the built command, in a process of its own. */
    spawn: (args, options = {}) =>
      spawn(process.execPath, [options.entry ?? ENTRY, ...args], {
        cwd: options.cwd ?? project,
        env: { ...env, ...options.env },
      }),

    /** Starts a command in this process, which costs a tenth as much. See `startCommand` for the options. */
    start: (args, options = {}) => startCommand(box, args, { entry: ENTRY, ...options }),

    /** Runs the built command to its end, in a process of its own. */
    launch: (args, options = {}) => outcomeOf(box.spawn(args, options), options.input),

    /** Runs a command to its end, in this process. */
    run: (args, options = {}) => outcomeOf(box.start(args, options), options.input),

    /** Runs a command with `--json`, and parses what it prints. */
    async json(args, options = {}) {
      const { code, stdout, stderr } = await box.run([...args, "--json"], options);
      if (code !== 0) throw new Error(`autorouter ${args.join(" ")} exited with ${code}: ${stderr}`);
      return JSON.parse(stdout);
    },
  };
  return box;
}

/** Has the sandbox launch the built command under a `ulimit`, such as "-f 64", and with Node's `flags`. */
export function underLimit(box, limit, flags = []) {
  const command = ["-c", `ulimit ${limit} && exec "$@"`, "sh", process.execPath, ...flags, ENTRY];
  box.spawn = (args) => spawn("/bin/sh", [...command, ...args], { cwd: box.project, env: box.env });
  return box;
}

/** A sandbox whose `run` and `json` launch the built command, for the suites that test the product from outside. */
export function builtSandbox(t, options) {
  const box = sandbox(t, options);
  return Object.assign(box, { run: box.launch });
}
