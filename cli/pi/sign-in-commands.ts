import { isUsable } from "../../engine/auth/store/grant.ts";
import { usesOAuth } from "../../engine/auth/store/grant-paths.ts";
import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import { messageOf, problemOf, RouterError } from "../../engine/base/errors.ts";
import { clip, counted, oneLine } from "../../engine/base/text.ts";
import { matchesGlob } from "../../engine/capability/pattern.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import type { Session } from "../../engine/session/session.ts";
import type { RoutedServer } from "../../engine/workspace/types.ts";
import type { Person } from "./person.ts";

const DIALOG_MS = 30_000;
const MAX_DESCRIPTION_CHARS = 120;
const NO_OAUTH = "No server here signs in with OAuth.";

function labelOf({ name, description }: RoutedServer): string {
  return oneLine(description ? `${name}: ${clip(oneLine(description), MAX_DESCRIPTION_CHARS)}` : name);
}

/** Implements `/mcp`, `/mcp-auth` and `/mcp-auth-all`, and the sign-in prompts at the start of a Pi session. */
export class SignInCommands {
  readonly #session: Session;
  readonly #person: Person;

  constructor(session: Session, person: Person) {
    this.#session = session;
    this.#person = person;
  }

  /**
   * Offers a sign-in for each server whose `authOnSessionStart` asks for one. If the person declines or does not
   * answer, the rest are skipped.
   */
  async atSessionStart(): Promise<void> {
    for (const server of this.#oauthServers()) {
      const mode = server.spec.account?.authOnSessionStart ?? "off";
      if (
        mode === "off" ||
        (mode === "if-needed" && isUsable(grantPlaceOf(this.#session.workspace.machine, server)?.read()))
      )
        continue;
      const title = mode === "always" ? `Check the sign-in to ${server.name}?` : `Sign in to ${server.name}?`;
      if (!(await this.#person.confirm(title, labelOf(server), DIALOG_MS))) return;
      await this.#signIn(server, false);
    }
  }

  /** The names of the OAuth servers, for completions. It uses the workspace as last read, so it cannot throw. */
  oauthNames(): string[] {
    return this.#oauthServers(this.#session.workspace).map(({ name }) => name);
  }

  async signInTo(name: string): Promise<void> {
    this.#needUi();
    const names = this.#oauthServers().map((server) => server.name);
    if (!name && names.length === 0) return this.#person.tell(NO_OAUTH);
    const chosen = name || (await this.#person.choose("Sign in to", names));
    if (!chosen) return;
    const server = serverNamed(this.#session.readWorkspace(), chosen);
    // A login whose browser tab was closed would hold up this one until it timed out.
    this.#session.cancelSignIns();
    await this.#signIn(server, true);
  }

  async signInToAll(pattern: string): Promise<void> {
    this.#needUi();
    const servers = this.#oauthServers().filter(({ name }) => matchesGlob(pattern || "*", name));
    if (servers.length === 0)
      return this.#person.tell(pattern ? `No OAuth server matches ${oneLine(pattern)}.` : NO_OAUTH, "warning");
    if (
      !(await this.#person.confirm(`Sign in to ${counted(servers.length, "server")}?`, servers.map(labelOf).join("\n")))
    )
      return;
    this.#session.cancelSignIns();
    const [outcomes, failed]: [string[], string[]] = [[], []];
    for (const server of servers) {
      const outcome = await this.#signIn(server, false);
      if (outcome) outcomes.push(outcome);
      else failed.push(server.name);
    }
    const count = `Signed in to ${outcomes.length} of ${counted(servers.length, "server")}.`;
    // In Pi's terminal each info notice replaces the one before, so the summary repeats every outcome.
    if (failed.length === 0) this.#person.tell([...outcomes, count].join("\n"));
    else this.#person.tell([...outcomes, `${count} Failed: ${failed.join(", ")}.`].join("\n"), "warning");
  }

  /** Runs `/mcp`, which lists the servers, or `/mcp reconnect [NAME]`. */
  async manage([action, name, ...rest]: readonly string[]): Promise<void> {
    const workspace = this.#session.readWorkspace();
    const all = [...workspace.servers.values()];
    if (action === undefined) {
      const lines = [...all.map(labelOf), ...workspace.withheld.map(uncoveredCause)];
      return this.#person.tell(lines.join("\n") || "No server is routed here.");
    }
    if (action !== "reconnect" || rest.length > 0)
      throw new RouterError("usage", "Use /mcp, or /mcp reconnect [NAME].");
    const servers = name === undefined ? all : [serverNamed(workspace, name)];
    const failures = await this.#reconnect(servers);
    for (const failure of failures) this.#person.tell(`Cannot use ${failure}`, "error");
    this.#person.tell(`Reconnected ${servers.length - failures.length} of ${counted(servers.length, "server")}.`);
  }

  #needUi(): void {
    if (!this.#person.ui)
      throw new RouterError("usage", "Signing in needs Pi's interface.", { fix: "Or run: autorouter login NAME" });
  }

  #oauthServers({ servers } = this.#session.readWorkspace()): RoutedServer[] {
    return [...servers.values()].filter(({ spec }) => usesOAuth(spec)).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Reconnects the servers, and returns the cause of each failure. */
  async #reconnect(servers: readonly RoutedServer[]): Promise<string[]> {
    const failures = await this.#session.reconnect(servers);
    return [...failures].map(([server, failure]) => uncoveredCause({ ...failure, server }));
  }

  /** Signs in, reconnects and shows the outcome. Returns the notice that it showed, or undefined on failure. */
  async #signIn(server: RoutedServer, isForced: boolean): Promise<string | undefined> {
    const { name } = server;
    const { signal } = this.#person;
    try {
      const { state } = await this.#session.signIn(server, this.#person, { isForced }, signal);
      const [failure] = await this.#reconnect([server]);
      if (failure) throw new RouterError("server-failed", `Cannot use ${failure}`);
      const outcome = {
        new: `Signed in to ${name}`,
        kept: `Already signed in to ${name}`,
        open: `${name} asks for no login`,
      };
      const notice = `${outcome[state]}, and reconnected.`;
      this.#person.tell(notice);
      return notice;
    } catch (error) {
      this.#person.warn(
        { ...problemOf(error), message: `The sign-in to ${name} failed. ${messageOf(error)}` },
        "error",
      );
      return undefined;
    }
  }
}
