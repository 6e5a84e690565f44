import { RouterError } from "../base/errors.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { oneLine } from "../base/text.ts";
import { type GuardPatterns, isGuarded } from "../capability/guards.ts";
import type { Capability } from "../capability/types.ts";
import { type Flag, heldError, type Pinning } from "../runtime/pinning.ts";
import type { RoutedServer } from "../workspace/types.ts";
import { Confirmations } from "./confirmations.ts";

/** What a call is aimed at. A file-backed capability has no server. */
export interface Target {
  readonly capability: Capability;
  readonly server?: RoutedServer;
}

/** What the caller offers the gate. */
export interface Consent {
  /** `repeat` says that this call repeats one which was refused. `person` is `--yes` at the command line. */
  readonly confirmation?: "repeat" | "person";
  /** The call is a model's idea, not a person's. */
  readonly isByModel?: boolean;
  /** How this caller confirms, for the refusal to say. */
  readonly howToConfirm: string;
  /** Puts a question to a person. Absent where nobody can be asked. */
  readonly askPerson?: (question: string) => Promise<boolean>;
}

declare const granted: unique symbol;

/** A call that has passed the gate. Nothing else can be dispatched. */
export interface Permit extends Target {
  readonly [granted]: true;
  readonly args: JsonObject;
  /** The tool has changed since it was pinned, and the caller is to be told. */
  readonly flag?: Flag;
}

/** Throws for a skill or command whose file keeps it from models. */
export function assertOpenToModels({ id, isForPeopleOnly }: Capability): void {
  if (!isForPeopleOnly) return;
  throw new RouterError("refused", `Only the user can start ${oneLine(id)}: its file disables model invocation.`, {
    fix: "If it is needed, ask the user to run it.",
  });
}

function refusal({ id }: Capability, reason: string, fix?: string): RouterError {
  return new RouterError("refused", `${oneLine(id)} ${reason}`, { fix });
}

async function approved(permit: Permit, { askPerson }: Consent): Promise<Permit> {
  const { capability, args } = permit;
  if (!askPerson) {
    const fix = 'Run it with "autorouter call" in a terminal.';
    throw refusal(capability, "needs a person's approval for each call, and nobody can be asked here.", fix);
  }
  if (await askPerson(`Run ${oneLine(capability.id)} with ${oneLine(stringifyExact(args))}?`)) return permit;
  throw refusal(capability, "was not approved, and was not run.");
}

/** Decides every call, whatever its route. */
export class Gate {
  readonly #confirmations = new Confirmations();
  readonly #pinning: Pinning;

  constructor(pinning: Pinning) {
    this.#pinning = pinning;
  }

  /** Throws if the call may not run. The answer is a promise only if a person is asked. */
  permit(target: Target, args: JsonObject, guards: GuardPatterns, consent: Consent): Permit | Promise<Permit> {
    const { capability, server } = target;
    if (isGuarded("exclude", capability, guards, server)) throw refusal(capability, "is excluded.");
    if (consent.isByModel) assertOpenToModels(capability);
    const flag = this.#pinning.flagOf(capability);
    if (flag?.isHeld) throw heldError(flag);
    if (isGuarded("confirm", capability, guards, server) && !this.#isConfirmed(target, args, consent)) {
      throw refusal(capability, "needs confirmation, and was not run.", consent.howToConfirm);
    }
    const permit = { capability, server, args, flag } as Permit;
    return isGuarded("ask", capability, guards, server) ? approved(permit, consent) : permit;
  }

  #isConfirmed({ capability, server }: Target, args: JsonObject, { confirmation }: Consent): boolean {
    if (confirmation === "person") return true;
    return this.#confirmations.redeem([capability.id, server?.name, server?.key, args], confirmation === "repeat");
  }
}
