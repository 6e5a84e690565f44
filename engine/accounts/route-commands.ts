import { oneLine } from "../base/text.ts";
import { list, reload, show, test } from "./route-reports.ts";
import type { RouteContext, RouteReport } from "./route-session.ts";
import { unknownName, usage } from "./route-words.ts";
import { add, allow, auth, describe, disallow, edit, remove, removeAccount } from "./routing-edits.ts";
import { sandboxDomains } from "./sandbox-domains.ts";

type RouteHandler = (context: RouteContext, words: readonly string[]) => RouteReport | Promise<RouteReport>;

/** A handler, the usage of its arguments (optional ones in brackets), and its line of help. */
type RouteCommand = readonly [run: RouteHandler, words: string, about: string];

/** The one set of commands behind `autorouter route` and Pi's `/mcp-route`. */
export const ROUTE_COMMANDS = new Map<string, RouteCommand>([
  ["add", [add, "[ACCOUNT SERVER URL [MODE]]", "Add an HTTP server to an account"]],
  ["describe", [describe, "ACCOUNT SERVER [TEXT…]", "Set its description, or clear it"]],
  ["auth", [auth, "ACCOUNT SERVER MODE", "Sign in at session start: off, if-needed or always"]],
  ["allow", [allow, "PATH ACCOUNT", "Let a folder, and all below it, use an account"]],
  ["disallow", [disallow, "PATH ACCOUNT", "Take that back"]],
  ["remove", [remove, "ACCOUNT SERVER", "Remove a server"]],
  ["account remove", [removeAccount, "ACCOUNT", "Remove an account, with its servers and rules"]],
  ["list", [list, "", "List accounts, servers and folders"]],
  ["show", [show, "[ACCOUNT]", "Show the entries, without URLs and secrets"]],
  ["test", [test, "[PATH]", "Say what a folder gets"]],
  ["edit", [edit, "", "Edit the routing file"]],
  ["reload", [reload, "", "Check the routing, and say what takes a restart"]],
  [
    "sandbox-domains",
    [sandboxDomains, "[copy [INDEX] | allow project|global]", "Allow this folder's hosts in pi-sandbox"],
  ],
]);

/** Whether `count` arguments are allowed by the usage text `words`. */
function fits(words: string, count: number): boolean {
  const counted = (text: string): number => text.match(/\S+/g)?.length ?? 0;
  const most = words.includes("…") ? count : Math.max(...words.split(" | ").map(counted));
  return count >= counted(words.replace(/\[.*/, "")) && count <= most;
}

function help(): RouteReport {
  const commands = [...ROUTE_COMMANDS].map(([name, [, words, about]]) => ({
    usage: `${name} ${words}`.trim(),
    about,
  }));
  return { lines: commands.flatMap(({ usage, about }) => [usage, `    ${about}`]), data: { commands } };
}

/** Runs a command. Its lines are made printable, because names and descriptions come from a file. */
export async function runRoute(context: RouteContext, words: readonly string[]): Promise<RouteReport> {
  if (words.length === 0 || words[0] === "help") return help();
  const length = words[0] === "account" ? 2 : 1;
  const [name, rest] = [words.slice(0, length).join(" "), words.slice(length)];
  const command = ROUTE_COMMANDS.get(name);
  if (!command) throw unknownName("route command", name, [...ROUTE_COMMANDS.keys()]);
  const [run, expected] = command;
  if (!fits(expected, rest.length)) throw usage(`"${name}" takes ${expected || "nothing more"}.`);
  const { lines, data } = await run(context, rest);
  return { lines: lines.map((line) => (/^ */.exec(line)?.[0] ?? "") + oneLine(line)), data };
}
