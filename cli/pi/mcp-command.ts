import { RouterError } from "../../engine/base/errors.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import type { Failure } from "../../engine/catalog/listing-store.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import type { ToolChange } from "../../engine/session/pinning.ts";
import type { ServerState } from "../../engine/session/server-states.ts";
import type { Session } from "../../engine/session/session.ts";
import type { Person } from "./person.ts";
import type { PiCompletion } from "./pi-api.ts";
import { descriptionOf, type SignInCommands } from "./sign-in-commands.ts";
import { type Choices, choicesOf, completions, wordsIn } from "./words.ts";

const NO_REVOKE = "--no-revoke";

/** The usage of each subcommand's arguments, and its line of help. Pi's own `/mcp` has the first three too. */
const SUBCOMMANDS = new Map<string, readonly [words: string, about: string]>([
  ["reconnect", ["[NAME]", "Close the connections, and list the servers afresh"]],
  ["login", ["[NAME] [FLAGS]", "Sign in, as /mcp-auth does"]],
  ["logout", [`[NAME] [${NO_REVOKE}]`, "Revoke a grant where the provider allows it, and forget it"]],
  ["scopes", ["[NAME]", "Choose a server's scopes, and sign in with them"]],
  ["cancel", ["", "End the sign-ins that are waiting"]],
  ["reindex", ["", "List the servers afresh, and keep the connections"]],
  ["approve", ["[NAME|ID]", "Review the tools that have changed"]],
  ["disable-builtin", ["[global|project]", "Turn off Pi's own MCP support, and with it Pi's warning at start"]],
]);

function usage(): string {
  return [...SUBCOMMANDS].map(([name, [words, about]]) => `${`/mcp ${name} ${words}`.trim()}\n    ${about}`).join("\n");
}

interface Parts {
  readonly session: Session;
  readonly person: Person;
  readonly signIns: SignInCommands;
  readonly states: () => Promise<ServerState[]>;
}

/** Pi's `/mcp`, in a session that has servers. */
export class McpCommand {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async run(line: string): Promise<void> {
    const { session, person, signIns } = this.#parts;
    const [action, ...words] = wordsIn(line);
    if (action === undefined) return this.#list();
    if (action === "login") return signIns.run("mcp-auth", line.replace(/^\S+/, ""));
    if (action === "help" || action === "--help") return person.tell(usage());
    const expected = SUBCOMMANDS.get(action)?.[0];
    const [name, ...rest] = words.filter((word) => action !== "logout" || word !== NO_REVOKE);
    if (expected === undefined) throw new RouterError("usage", `/mcp has no "${action}".`, { fix: "See /mcp help." });
    if (rest.length > 0 || (name !== undefined && !expected))
      throw new RouterError("usage", `"/mcp ${action}" takes ${expected || "nothing more"}.`);
    switch (action) {
      case "reconnect":
        return this.#reconnect(name);
      case "logout":
        return signIns.signOut(name, words.includes(NO_REVOKE));
      case "scopes":
        return signIns.chooseScopes(name);
      case "cancel":
        signIns.cancel();
        return person.tell("No sign-in is waiting now.");
      case "reindex":
        return this.#report("Listed", (await session.reindex()).failures, session.workspace.servers.size);
      case "approve":
        return this.#approve(name);
      default:
        return (await import("./disable-built-in.ts")).disableBuiltIn(session.workspace.machine, person, name);
    }
  }

  async complete(line: string): Promise<PiCompletion[] | null> {
    const [login] = /^\s*login\s+/.exec(line) ?? [];
    if (login === undefined) return completions(line, (before) => this.#next(before));
    const items = await this.#parts.signIns.complete("mcp-auth", line.slice(login.length));
    return items?.map((item) => ({ ...item, value: login + item.value })) ?? null;
  }

  #next([action, ...given]: readonly string[]): Choices | undefined {
    const { session, signIns } = this.#parts;
    if (action === undefined) return { choices: [...SUBCOMMANDS].map(([word, [, about]]) => ({ word, about })) };
    if (given.length > 0) return action === "logout" && given.length === 1 ? choicesOf([NO_REVOKE], true) : undefined;
    if (action === "logout" || action === "scopes") return choicesOf(signIns.oauthNames());
    if (action === "disable-builtin") return choicesOf(["global", "project"]);
    return ["reconnect", "approve"].includes(action) ? choicesOf(session.workspace.servers.keys(), true) : undefined;
  }

  async #list(): Promise<void> {
    const { session, person, states } = this.#parts;
    const [{ serverListText }, known] = await Promise.all([import("./server-list.ts"), states()]);
    // No server offers skills, so this gives the problems that a search would have, and starts nothing.
    const { problems } = await session.list({ kind: "skill" });
    const cached = session.cached();
    const servers = known.map((state) => {
      const server = session.workspace.servers.get(state.name);
      const changedTools = server && cached.get(server)?.filter((tool) => session.flagOf(tool)).length;
      return { ...state, description: server && descriptionOf(server), changedTools };
    });
    person.tell(serverListText(servers, problems, person.remedies.forPerson));
  }

  async #reconnect(name: string | undefined): Promise<void> {
    const { session } = this.#parts;
    const workspace = session.readWorkspace();
    const servers = name === undefined ? [...workspace.servers.values()] : [serverNamed(workspace, name)];
    this.#report("Reconnected", await session.reconnect(servers), servers.length);
  }

  #report(verb: string, failures: ReadonlyMap<string, Failure>, total: number): void {
    const { person } = this.#parts;
    for (const [server, failure] of failures)
      person.warn({ message: `Cannot use ${uncoveredCause({ ...failure, server })}`, fix: failure.fix }, "error");
    person.tell(`${verb} ${total - failures.size} of ${counted(total, "server")}.`);
  }

  async #approve(wanted: string | undefined): Promise<void> {
    const { session, person } = this.#parts;
    const workspace = session.readWorkspace();
    const isId = wanted?.startsWith("mcp:");
    const servers = wanted === undefined || isId ? workspace.servers.values() : [serverNamed(workspace, wanted)];
    const changes: ToolChange[] = [...session.cached(servers).values()]
      .flat()
      .filter(({ kind, id }) => kind === "tool" && (!isId || id === wanted))
      .flatMap((tool) => session.changeOf(tool) ?? []);
    if (changes.length === 0) return person.tell("No such tool has changed.");
    const { changeText } = await import("../render/tool-changes.ts");
    // A dialog cannot be scrolled, so the differences go into the conversation.
    person.tell(changes.map(changeText).join("\n"), "warning");
    const ids = oneLine(changes.map(({ id }) => id).join(", "));
    if (!(await person.confirm("Accept these changes?", ids))) return person.tell("Nothing was approved.");
    await session.approveChanges(changes);
    person.tell(`Approved ${ids}.`);
  }
}
