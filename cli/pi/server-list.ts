import type { Problem } from "../../engine/base/errors.ts";
import { briefMessage, problemText, type Reword, reworded } from "../../engine/base/notice.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import type { ServerState } from "../../engine/session/server-states.ts";
import { tableLines } from "../render/table.ts";
import { typedWord } from "./words.ts";

const STATES: Readonly<Record<ServerState["state"], string>> = {
  running: "running",
  stopped: "stopped",
  "needs-login": "needs login",
  failed: "failed",
  disabled: "disabled",
  unapproved: "left out",
  "not-routed": "left out",
};

export interface ListedServer extends ServerState {
  readonly description?: string;
  /** How many of its tools differ from their pins. */
  readonly changedTools?: number;
}

function signInText({ state, signIn }: ServerState): string {
  if (!signIn) return "";
  const { isSignedIn, identity, scopes } = signIn;
  if (state === "needs-login") return identity ? `was ${identity}` : "";
  if (!isSignedIn) return "not signed in";
  return `signed in${identity ? ` as ${identity}` : ""}${scopes.length > 0 ? ` (${scopes.join(" ")})` : ""}`;
}

function details({ name, state, description, problem, signIn, changedTools }: ListedServer, reword: Reword): string[] {
  const lines = [
    description,
    signIn?.note,
    problem && briefMessage(problem.message),
    problem?.fix && reword(problem.fix),
    state === "failed" && `To try again: /mcp reconnect ${typedWord(name)}`,
    changedTools && `${counted(changedTools, "tool")} changed: /mcp approve ${typedWord(name)}`,
  ];
  return lines.flatMap((line) => (line ? `  ${oneLine(line)}` : []));
}

/** What `/mcp` shows: a row for each server with its details under it, and then the problems that are no one server's. */
export function serverListText(servers: readonly ListedServer[], problems: readonly Problem[], reword: Reword): string {
  const rows = servers.map((server) => [server.name, STATES[server.state], signInText(server)].map(oneLine));
  const table = tableLines(rows, [0, 1, 2]);
  return [
    ...servers.flatMap((server, at) => [table[at], ...details(server, reword)]),
    ...(servers.length === 0 ? ["No server is routed here. See /mcp-route test."] : []),
    ...problems.map((problem) => problemText(reworded(problem, reword))),
  ].join("\n");
}
