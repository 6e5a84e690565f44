import "./isolation.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { ENTRY } from "../../support/sandbox.ts";
import { LAUNCHES } from "./launches.ts";
import { scriptedModel } from "./scripted-model.ts";

const SHELL_TOOLS = ["sh", "bash", "env", "git", "ps", "cat", "ls", "grep", "sed", "head", "tail", "which", "uname"];
const RUN_LIMIT_MS = 180_000;

/** The server entry that starts the built router. */
export const ROUTER = { command: process.execPath, args: [ENTRY, "serve"] };

function putOnPath(box, name, program) {
  if (program && !existsSync(join(box.bin, name))) symlinkSync(program, join(box.bin, name));
}

function parsedEvent(line) {
  return line.startsWith("{") && line.endsWith("}") ? JSON.parse(line) : undefined;
}

/** Runs a program to its end. Each of `turns` is written to it once it has reported the result of the one before. */
async function run(program, args, { turns = [], ...options }) {
  const child = spawn(program, args, { ...options, timeout: RUN_LIMIT_MS, killSignal: "SIGKILL" });
  const unsent = [...turns];
  const sendNext = () => (unsent.length > 0 ? child.stdin.write(`${unsent.shift()}\n`) : child.stdin.end());
  const lines = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    lines.push(line);
    if (turns.length > 0 && parsedEvent(line)?.type === "result") sendNext();
  });
  sendNext();
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { code, stdout: lines.join("\n"), stderr };
}

/** A real harness, put on the sandbox's PATH with a few shell tools. A test file may bring its own `launch`. */
export function harness(box, name, launch = LAUNCHES[name]) {
  if (!existsSync(launch.program)) throw new Error(`${name} is not installed. Run: npm run test:hosts`);
  putOnPath(box, name, launch.program);
  for (const tool of SHELL_TOOLS) putOnPath(box, tool, [`/usr/bin/${tool}`, `/bin/${tool}`].find(existsSync));
  const environment = (url) => ({ ...box.env, LANG: "C.UTF-8", SHELL: "/bin/bash", ...launch.env(url) });

  return {
    /** What the harness needs to reach the scripted model at `url`: for a test in which the router starts it. */
    environment,

    /** Runs one of the harness's own commands, such as `["mcp", "add", …]`. Gives `code`, `stdout` and `stderr`. */
    async cli(args, { cwd = box.project, env } = {}) {
      const { url } = await scriptedModel(box);
      return run(launch.program, args, { cwd, env: { ...environment(url), ...env } });
    },

    /**
     * Runs a headless session, and throws unless it ends well with the whole `script` used (see scripted-model.ts).
     * `servers` come on top of those that the home folder configures, and `allow` names the servers whose tools need no
     * approval. Only Claude Code takes more than one of `prompts`.
     *
     * Gives the model calls that offered tools as `requests`, the text of every tool result as `results`, and the JSON
     * lines that the harness printed as `events`.
     */
    async session({ script, aside, servers = {}, allow = Object.keys(servers), prompts = ["go"], ...options } = {}) {
      const model = await scriptedModel(box, script, aside);
      const { args, env, turns } = launch.session(box, {
        url: model.url,
        servers,
        allow,
        prompts,
        model: options.model,
      });
      const ran = await run(launch.program, [...args, ...(options.args ?? [])], {
        cwd: options.cwd ?? box.project,
        env: { ...environment(model.url), ...env, ...options.env },
        turns,
      });
      if (model.failures.length > 0) throw model.failures[0];
      if (ran.code !== 0 || model.unusedSteps() > 0) {
        const outcome = `${name} exited with ${ran.code}, leaving ${model.unusedSteps()} steps of the script`;
        throw new Error(`${outcome}:\n${ran.stderr.slice(-2000)}\n${ran.stdout.slice(-2000)}`);
      }
      const requests = model.requests.filter((request) => request.tools.length > 0);
      const events = ran.stdout.split("\n").flatMap((line) => parsedEvent(line) ?? []);
      return { ...ran, requests, results: requests.at(-1)?.results ?? [], events, allRequests: model.requests };
    },
  };
}
