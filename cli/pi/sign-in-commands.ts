import { identityText } from "../../engine/auth/identity.ts";
import { loginCommand, signInCancelled } from "../../engine/auth/login-needed.ts";
import { type Grant, isUsable, scopesOfGrant } from "../../engine/auth/store/grant.ts";
import { usesOAuth } from "../../engine/auth/store/grant-paths.ts";
import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import { eitherSignal } from "../../engine/base/abort.ts";
import { messageOf, problemOf, RouterError } from "../../engine/base/errors.ts";
import { clip, counted, oneLine } from "../../engine/base/text.ts";
import { matchesGlob } from "../../engine/capability/pattern.ts";
import type { SignedIn, SignInOptions } from "../../engine/runtime/sign-ins.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import type { Session } from "../../engine/session/session.ts";
import type { RoutedServer } from "../../engine/workspace/types.ts";
import type { Person } from "./person.ts";
import type { PiCompletion } from "./pi-api.ts";
import { SignInDialogs } from "./sign-in-dialogs.ts";
import type { SignInCommand, SignInRequest } from "./sign-in-flags.ts";
import { completions } from "./words.ts";

const DIALOG_MS = 30_000;
const MAX_DESCRIPTION_CHARS = 120;
const NO_OAUTH = "No server here signs in with OAuth.";

export function descriptionOf({ description = "" }: RoutedServer): string {
  return clip(oneLine(description), MAX_DESCRIPTION_CHARS);
}

function labelOf(server: RoutedServer): string {
  return [oneLine(server.name), descriptionOf(server)].filter(Boolean).join(": ");
}

function outcomeText(name: string, { state, grant }: SignedIn): string {
  if (state === "open") return oneLine(`${name} asks for no login, and reconnected.`);
  const [identity, scopes] = [identityText(grant), scopesOfGrant(grant).join(" ")];
  const sentences = [
    `${state === "new" ? "Signed" : "Already signed"} in to ${name}, and reconnected.`,
    identity && `You are ${identity}.`,
    scopes && `Scopes: ${scopes}`,
  ];
  return oneLine(sentences.filter(Boolean).join(" "));
}

/** The commands that sign in and out, and the sign-in prompts at the start of a Pi session. */
export class SignInCommands {
  readonly #session: Session;
  readonly #person: Person;
  /** Aborts when the person cancels. That ends the sign-in under way, and those that a command has yet to make. */
  #pending = new AbortController();

  constructor(session: Session, person: Person) {
    this.#session = session;
    this.#person = person;
  }

  /**
   * Offers a sign-in for each server whose `authOnSessionStart` asks for one. If the person declines, cancels or does
   * not answer, the rest are skipped.
   */
  async atSessionStart(): Promise<void> {
    const { signal } = this.#pending;
    for (const server of this.#oauthServers()) {
      const mode = server.spec.account?.authOnSessionStart ?? "off";
      if (mode === "off" || (mode === "if-needed" && isUsable(this.#grantOf(server)))) continue;
      const title = mode === "always" ? `Check the sign-in to ${server.name}?` : `Sign in to ${server.name}?`;
      if (signal.aborted || !(await this.#person.confirm(title, labelOf(server), DIALOG_MS))) return;
      await this.#signIn(server, {}, this.#pending.signal);
    }
  }

  /** Ends every sign-in of the session, also one that a call started. */
  cancel(): void {
    this.#pending.abort(signInCancelled());
    this.#pending = new AbortController();
    this.#session.cancelSignIns();
  }

  /** It uses the workspace as last read, so it cannot throw. */
  oauthNames(): string[] {
    return this.#oauthServers(this.#session.workspace).map(({ name }) => name);
  }

  /** Scopes come from a stored grant, since a key press must not reach a server. */
  async complete(command: SignInCommand, line: string): Promise<PiCompletion[] | null> {
    const { signInChoices } = await import("./sign-in-flags.ts");
    const { offeredScopes } = await import("../../engine/auth/oauth/scopes.ts");
    const scopesOf = (name: string): string[] => {
      const server = this.#session.workspace.servers.get(name);
      const discovery = server && this.#grantOf(server)?.discovery;
      return discovery ? offeredScopes(discovery) : [];
    };
    const servers = { names: this.oauthNames(), scopesOf };
    return completions(line, (before, begun) => signInChoices(command, servers, before, begun));
  }

  async run(command: SignInCommand, line: string): Promise<void> {
    const request = (await import("./sign-in-flags.ts")).readSignInRequest(command, line);
    if ("help" in request) return this.#person.tell(request.help);
    return command === "mcp-auth" ? this.#signInToOne(request) : this.#signInToAll(request);
  }

  /** Lets the person tick a server's scopes, and signs in with them. Without a UI it only lists them. */
  async chooseScopes(name: string | undefined): Promise<void> {
    const server = await this.#chosen(name, "Choose the scopes of");
    if (!server) return;
    const { chooseScopes, scopesOf } = await import("./scope-dialog.ts");
    const { scopesText } = await import("../render/scopes.ts");
    const scopes = await scopesOf(this.#session, server);
    if (!this.#person.ui || scopes.offered.length === 0) return this.#person.tell(scopesText(server.name, scopes));
    const options = await chooseScopes(this.#person, server.name, scopes);
    if (options) await this.#signIn(server, options, this.#begin());
  }

  async signOut(name: string | undefined, skipsRevoking: boolean): Promise<void> {
    const server = await this.#chosen(name, "Sign out of");
    if (!server) return;
    const { text, forgotten } = await this.#session.signOut(server, { skipsRevoking, signal: this.#person.signal });
    this.#person.tell(text);
    // The server's refusal is what lets `/mcp` say that it needs a login.
    if (forgotten) await this.#session.refresh([server]);
  }

  async #signInToOne({ word, options, listsScopes }: SignInRequest): Promise<void> {
    if (!listsScopes) this.#needUi(word);
    const server = await this.#chosen(word, listsScopes ? "List the scopes of" : "Sign in to");
    if (!server) return;
    if (!listsScopes) return void (await this.#signIn(server, { ...options, isForced: true }, this.#begin()));
    const { scopesOf } = await import("./scope-dialog.ts");
    const { scopesText } = await import("../render/scopes.ts");
    this.#person.tell(scopesText(server.name, await scopesOf(this.#session, server)));
  }

  async #signInToAll({ word: pattern, options }: SignInRequest): Promise<void> {
    this.#needUi(undefined);
    const servers = this.#oauthServers().filter(({ name }) => matchesGlob(pattern ?? "*", name));
    if (servers.length === 0)
      return this.#person.tell(pattern ? `No OAuth server matches ${oneLine(pattern)}.` : NO_OAUTH, "warning");
    const all = counted(servers.length, "server");
    if (!(await this.#person.confirm(`Sign in to ${all}?`, servers.map(labelOf).join("\n")))) return;
    const signal = this.#begin();
    const [outcomes, failed, cancelled]: [string[], string[], string[]] = [[], [], []];
    for (const server of servers) {
      const outcome = signal.aborted ? undefined : await this.#signIn(server, options, signal);
      if (outcome) outcomes.push(outcome);
      else (signal.aborted ? cancelled : failed).push(server.name);
    }
    const summary = [
      `Signed in to ${outcomes.length} of ${all}.`,
      ...(failed.length > 0 ? [`Failed: ${failed.join(", ")}.`] : []),
      ...(cancelled.length > 0 ? [`Cancelled: ${cancelled.join(", ")}.`] : []),
    ];
    // In Pi's terminal each info notice replaces the one before, so the summary repeats every outcome.
    this.#person.tell([...outcomes, summary.join(" ")].join("\n"), summary.length > 1 ? "warning" : "info");
  }

  #needUi(name = "NAME"): void {
    if (!this.#person.ui)
      throw new RouterError("usage", "Signing in needs Pi's interface.", { fix: loginCommand(name) });
  }

  /** The server of that name, or else the OAuth server that the person picks. */
  async #chosen(name: string | undefined, question: string): Promise<RoutedServer | undefined> {
    const names = this.#oauthServers().map((server) => server.name);
    if (name === undefined && names.length === 0) return void this.#person.tell(NO_OAUTH);
    if (name === undefined && !this.#person.ui) throw new RouterError("usage", `Name one of ${names.join(", ")}.`);
    const chosen = name ?? (await this.#person.choose(question, names));
    return chosen === undefined ? undefined : serverNamed(this.#session.readWorkspace(), chosen);
  }

  #oauthServers({ servers } = this.#session.readWorkspace()): RoutedServer[] {
    return [...servers.values()].filter(({ spec }) => usesOAuth(spec)).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #grantOf(server: RoutedServer): Grant | undefined {
    return grantPlaceOf(this.#session.workspace.machine, server)?.read();
  }

  /** Cancels earlier sign-ins, since one whose browser tab was closed would hold up the next until it timed out. */
  #begin(): AbortSignal {
    this.cancel();
    return this.#pending.signal;
  }

  /** Signs in, reconnects and shows the outcome. Returns the notice that it showed, or undefined on failure. */
  async #signIn(server: RoutedServer, options: SignInOptions, signal: AbortSignal): Promise<string | undefined> {
    const { name } = server;
    const dialogs = new SignInDialogs(this.#person, name, () => signal.aborted || this.cancel());
    try {
      const outcome = await this.#session
        .signIn(server, dialogs, options, eitherSignal(this.#person.signal, signal))
        .finally(() => dialogs.close());
      const failure = (await this.#session.reconnect([server])).get(name);
      if (failure) {
        const message = `Cannot use ${uncoveredCause({ ...failure, server: name })}`;
        throw new RouterError("server-failed", message, { fix: failure.fix });
      }
      const notice = [outcomeText(name, outcome), ...outcome.notes.map(this.#person.remedies.forReport)].join("\n");
      this.#person.tell(notice);
      return notice;
    } catch (error) {
      const message = `The sign-in to ${name} failed. ${messageOf(error)}`;
      if (signal.aborted) this.#person.warn({ message: `The sign-in to ${name} was cancelled.` });
      else this.#person.warn({ ...problemOf(error), message }, "error");
      return undefined;
    }
  }
}
