import { mkdirSync } from "node:fs";
import { eventually, programmed } from "../support/servers.ts";

const COUNTER = `
const { existsSync } = require("node:fs");
let count = 0;
server.tools.count = () => \`count \${++count}\`;
server.tools.say = ({ text }) => (console.error(text), "said");
server.tools.wait = async ({ file }) => {
  while (!existsSync(file)) await new Promise((go) => setTimeout(go, 10));
  return "waited";
};`;

/** A server whose `count` shows its state, whose `say` writes to its log, and whose `wait` lasts until a file exists. */
export function counter(box, entry, before = "") {
  const server = programmed(box, before + COUNTER, entry);
  return { ...server, pids: () => server.got("start").map(({ pid }) => pid) };
}

/** A `counter` that fails to start until `mend` is called. */
export function broken(box, entry) {
  const file = box.path(`~/mended-${Math.random()}`);
  const script = `if (!require("node:fs").existsSync(${JSON.stringify(file)})) { console.error("Error: no database"); process.exit(3); }`;
  return { ...counter(box, entry, script), mend: () => box.write(file, "") };
}

export function folder(box, name) {
  mkdirSync(box.path(`~/${name}`), { recursive: true });
  return box.path(`~/${name}`);
}

export async function statusOf(box, name, options) {
  return (await box.json(["status"], options)).servers.find((server) => server.name === name);
}

export async function states(box, options) {
  return Object.fromEntries((await box.json(["status"], options)).servers.map(({ name, state }) => [name, state]));
}

export function untilSessions(box, count, options) {
  return eventually(async () => {
    const { sessions } = await box.json(["status"], options);
    return sessions.length === count && sessions;
  });
}

/** Collects what a command prints. It is ended with the sandbox. */
export function following(box, command) {
  const seen = { command, text: "", errors: "", ended: new Promise((resolve) => command.on("close", resolve)) };
  command.stdout.setEncoding("utf8").on("data", (chunk) => {
    seen.text += chunk;
  });
  command.stderr.on("data", (chunk) => {
    seen.errors += chunk;
  });
  box.defer(() => {
    if (command.kill) command.kill();
    else command.stdout.destroy(new Error("The reader has gone."));
    return seen.ended;
  });
  return Object.assign(seen, { until: (pattern) => eventually(() => pattern.test(seen.text)) });
}
