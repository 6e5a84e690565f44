import type { JsonObject } from "../base/formats/json.ts";
import { isSameTool } from "../capability/listing.ts";
import type { Capability } from "../capability/types.ts";
import type { Lease, RequestOptions } from "../downstream/connections.ts";
import type { Callee, RoutedServer, Workspace } from "../workspace/types.ts";
import type { Attempt, Origin } from "./attempts.ts";
import { type CallOutcome, callAsset, callServer, type Passing, saysToolIsUnknown, sourceOf } from "./call.ts";
import type { Consent, Gate, Permit } from "./gate.ts";
import type { LargeResults } from "./large-results.ts";
import type { LoginGuard } from "./login-guard.ts";
import type { Lookup } from "./lookup.ts";
import { withFaults } from "./not-found.ts";
import type { Resolver } from "./resolver.ts";
import type { ResourceLinks } from "./resource-links.ts";

export interface Caller extends Consent, RequestOptions, Passing, Origin {
  /** What `resultsMode: "auto"` means for this caller. Without it no result is spilled. */
  readonly autoMode?: "file" | "page";
  /** Given the instructions of the server that is called, as its handshake has them. */
  readonly onInstructions?: (server: string, instructions: string | undefined) => void;
}

interface DispatcherParts {
  readonly gate: Gate;
  readonly lookup: Lookup;
  readonly resolver: Resolver;
  readonly logins: LoginGuard;
  readonly results: LargeResults;
  readonly links: ResourceLinks;
  workspace(): Workspace;
  lease(): Promise<Lease>;
  /** A call of this server has passed the gate. */
  onCalling(server: RoutedServer): void;
}

/** Takes a call through the gate, and then to its server or file. */
export class Dispatcher {
  readonly #parts: DispatcherParts;

  constructor(parts: DispatcherParts) {
    this.#parts = parts;
  }

  async call(callee: Callee, args: JsonObject, caller: Caller, attempt: Attempt): Promise<CallOutcome> {
    const { gate, logins } = this.#parts;
    const workspace = this.#parts.workspace();
    const permitFor = (it: Callee): Promise<Permit> =>
      gate.permit(it, args, workspace.settings, caller).catch((error) => {
        // `withFaults` makes a new error, which lacks the gate's reason.
        attempt.fail(error);
        throw withFaults(error, workspace);
      });
    let permit = await permitFor(callee);
    const changed = callee.server && (await this.#asListedNow(callee.capability, callee.server, caller, attempt));
    if (changed) permit = await permitFor(changed);
    const { server, flag } = permit;
    if (flag) caller.onNotice?.(`${flag.message} ${flag.fix}`);
    if (server) return logins.call(workspace, server, caller, () => this.#callServer(permit, server, caller, attempt));
    const outcome = callAsset(permit, workspace);
    attempt.got(outcome.content);
    return outcome;
  }

  /** Connects to the server, and returns the callee anew if the server now lists it otherwise, for the gate to judge again. */
  async #asListedNow(
    capability: Capability,
    server: RoutedServer,
    caller: Caller,
    attempt: Attempt,
  ): Promise<Callee | undefined> {
    const { lookup, logins, workspace, resolver, onCalling } = this.#parts;
    onCalling(server);
    const instructions = await logins.run(server, caller, () =>
      lookup.prepare(workspace(), server, capability, caller),
    );
    caller.onInstructions?.(server.name, instructions);
    const now = await resolver.resolve(capability.id, caller, attempt);
    return isSameTool(capability, now.capability) ? undefined : now;
  }

  async #callServer(permit: Permit, server: RoutedServer, caller: Caller, attempt: Attempt): Promise<CallOutcome> {
    const { lookup, results, links, workspace } = this.#parts;
    const lease = await this.#parts.lease();
    const { capability } = permit;
    const { id, name } = capability;
    const checkList = async (failure: unknown): Promise<void> => {
      if (capability.kind === "tool" && saysToolIsUnknown(failure))
        await lookup.noteUnknown(workspace(), server, capability, caller);
    };
    const outcome = await callServer(permit, caller, {
      async send(method, params) {
        const result = await lease.request(server, method, params, caller, capability);
        attempt.got(result);
        return result;
      },
      present: (raw) => results.present(raw, { id, name, source: sourceOf(capability) }, caller.autoMode),
    }).catch(async (error: unknown) => {
      await checkList(error);
      throw error;
    });
    if (outcome.isError) await checkList(outcome);
    links.note(server.name, outcome.content);
    return outcome;
  }
}
