import "./isolation.ts";
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { addressIn, signInAt } from "../../support/person.ts";
import { builtSandbox, ROOT } from "../../support/sandbox.ts";
import { eventually } from "../../support/servers.ts";
import { HOSTS, NODE_22 } from "../programs.ts";
import { scriptedModel } from "./scripted-model.ts";

export const PIS = {
  "0.74.2": [process.execPath, join(HOSTS, "node_modules", "pi-oldest", "dist", "cli.js")],
  "1.10.0": [NODE_22, join(HOSTS, "node_modules", "@earendil-works", "pi-coding-agent", "dist", "bundle", "cli.js")],
};
export const WAIT_MS = 120_000;
const DIALOGS = ["confirm", "select", "input", "editor"];

/** The package as `npm pack` makes it, unpacked beside its dependencies. */
function packed() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "autorouter-pack-")));
  after(() => rmSync(dir, { recursive: true, force: true }));
  // Packing from a copy without scripts, since npm would run `prepare` and rebuild dist/ under other tests.
  const source = join(dir, "source");
  mkdirSync(source);
  const env = { PATH: process.env.PATH, HOME: dir, npm_config_update_notifier: "false" };
  execFileSync("cp", ["-R", ...["package.json", "dist", "docs"].map((name) => join(ROOT, name)), source]);
  execFileSync("npm", ["pkg", "delete", "scripts"], { cwd: source, env });
  const tarball = String(execFileSync("npm", ["pack", "--silent", source], { cwd: dir, env })).trim();
  execFileSync("tar", ["xzf", tarball], { cwd: dir });
  mkdirSync(join(dir, "node_modules"));
  const { dependencies } = JSON.parse(readFileSync(join(dir, "package", "package.json"), "utf8"));
  for (const name of Object.keys(dependencies))
    symlinkSync(join(ROOT, "node_modules", name), join(dir, "node_modules", name));
  return join(dir, "package");
}

export const PACKAGE = packed();

export const ROUTING = "~/.pi/mcp-router.json";
export const SAY = { text: "done" };
export const call = (id, args) => ({ tool: "call_capability", input: { id: `mcp:${id}`, arguments: args } });
export const find = (query) => ({ tool: "find_capabilities", input: { query } });

export function routed(t, servers) {
  const box = builtSandbox(t);
  const own = typeof servers === "function" ? servers(box) : servers;
  box.config({ selector: { mode: "off" } });
  box.write(ROUTING, {
    version: 1,
    accounts: { acme: { servers: own } },
    access: [{ path: box.project, accounts: ["acme"] }],
  });
  return box;
}

/** Plays the person at each sign-in link. `people` says who they are, or what they answer, by server. */
export const signingIn =
  (people = {}) =>
  (notice) => {
    const name = /^To sign in to (\S+),/.exec(notice)?.[1];
    return (
      name && !people[name]?.isAway && !notice.includes("paste") && signInAt(addressIn(`${notice}\n`), people[name])
    );
  };

/** An extension whose `/again` does what `/reload` does, which RPC mode lacks. */
export const reloader = (box) =>
  box.write(
    "~/reloader.js",
    'export default (pi) => pi.registerCommand("again", { handler: (_, context) => context.reload() });',
  );

/** Gives Pi a model that follows `script`. Returns that, and the environment to start Pi in. */
export async function preparePi(box, script, env) {
  const model = await scriptedModel(box, script);
  const provider = {
    baseUrl: model.url,
    api: "anthropic-messages",
    apiKey: "dummy",
    models: [{ id: "m" }, { id: "n" }],
  };
  box.write("~/.pi/agent/models.json", { providers: { mock: provider } });
  const quiet = { PI_OFFLINE: "1", PI_TELEMETRY: "0", AUTOROUTER_OAUTH_PORT: "0" };
  return { model, env: { ...box.env, ...quiet, ...env } };
}

/** Starts Pi itself. */
export async function spawnPi(box, version, args, options = {}) {
  const { model, env } = await preparePi(box, options.script, options.env);
  const [node, entry] = PIS[version];
  const child = spawn(node, [entry, ...args], { cwd: options.cwd ?? box.project, env });
  box.killAtEnd(child);
  return { child, model };
}

export const SESSION = ["--no-session", "--provider", "mock", "--model", "m"];

/** Runs Pi to its end without a UI. */
export async function printPi(box, version, prompts, options = {}) {
  const { child, model } = await spawnPi(
    box,
    version,
    [...SESSION, "-e", PACKAGE, "--mode", "json", "-p", ...prompts],
    options,
  );
  child.stdin.end();
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code, stdout, stderr, results: model.requests.at(-1)?.results ?? [] };
}

/**
 * A Pi session in RPC mode, with our package. `answers` are used up by the dialogs, in order: true or false, a text,
 * null to cancel, or a function of the dialog. With none left a dialog stays open. `onNotice` sees each notice.
 * `session` replaces the flags that choose the model and keep no session file.
 */
export async function startPi(box, version, { args = ["-e", PACKAGE], answers = [], onNotice, ...options } = {}) {
  const { session = SESSION } = options;
  const { child, model } = await spawnPi(box, version, [...session, "--mode", "rpc", ...args], options);
  const [events, notices, dialogs] = [[], [], []];
  let stderr = "";
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  const exited = once(child, "close");
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  createInterface({ input: child.stdout }).on("line", async (line) => {
    const event = JSON.parse(line);
    events.push(event);
    if (event.type !== "extension_ui_request") return;
    if (event.method === "notify") {
      notices.push(event.message);
      await onNotice?.(event.message);
    }
    if (!DIALOGS.includes(event.method)) return;
    dialogs.push(event);
    const next = answers.shift();
    const answer = typeof next === "function" ? await next(event) : next;
    if (answer === undefined) return;
    const reply =
      answer === null ? { cancelled: true } : { [typeof answer === "boolean" ? "confirmed" : "value"]: answer };
    send({ type: "extension_ui_response", id: event.id, ...reply });
  });

  const until = (condition) =>
    eventually(() => {
      if (child.exitCode !== null) throw new Error("Pi has ended.");
      return condition();
    }, WAIT_MS).catch((error) => Promise.reject(new Error(`${error.message}\n${notices.join("\n")}\n${stderr}`)));

  async function request(message) {
    const id = `request-${Math.random()}`;
    send({ id, ...message });
    return until(() => events.find((event) => event.id === id));
  }

  const pi = {
    model,
    notices,
    dialogs,
    answers,
    output: () => JSON.stringify(events) + stderr,
    notice: (pattern) => until(() => notices.find((notice) => pattern.test(notice))),
    until,
    request,
    commands: async () => (await request({ type: "get_commands" })).data.commands.map(({ name }) => name),

    /** Runs a slash command to its end. Gives its notices. */
    async command(message, ...replies) {
      const from = notices.length;
      answers.push(...replies);
      await request({ type: "prompt", message });
      return notices.slice(from).join("\n");
    },

    /** Lets the model go on with its script until it says something. Gives the last request that it was sent. */
    async prompt() {
      const from = events.length;
      await request({ type: "prompt", message: "go" });
      await until(() => events.slice(from).some(({ type }) => type === "agent_end"));
      return model.requests.at(-1);
    },

    async close() {
      child.stdin.end();
      return (await exited)[0];
    },
  };
  await pi.commands();
  return pi;
}

/** Whether a sign-in's port can be listened on. */
export async function isFree(port) {
  const server = createServer();
  const isListening = await once(server.listen(port, "127.0.0.1"), "listening").then(
    () => true,
    () => false,
  );
  if (isListening) await once(server.close(), "close");
  return isListening;
}

/** The port that a sign-in address sends the browser back to. */
export const portIn = (address) => Number(new URL(new URL(address).searchParams.get("redirect_uri")).port);

/** Waits until the port is free. It is first shown to be in use, and then `abort` is run. */
export async function assertFrees(port, abort) {
  assert.equal(await isFree(port), false);
  await abort();
  await eventually(() => isFree(port), WAIT_MS);
}
