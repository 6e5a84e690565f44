import { dropOldest } from "../base/bounded.ts";
import { canonicalDigest } from "../base/digest.ts";
import { type Problem, RouterError } from "../base/errors.ts";
import { stringifyExact } from "../base/formats/exact-json.ts";
import type { JsonObject } from "../base/formats/json.ts";
import { oneLine } from "../base/text.ts";
import { type GuardPatterns, isGuarded } from "../capability/guards.ts";
import type { Capability } from "../capability/types.ts";
import type { Callee } from "../workspace/types.ts";
import type { Allowance } from "./allowance.ts";
import type { Flag, Pinning } from "./pinning.ts";

const MAX_OPEN_REFUSALS = 100;

/** What the caller offers the gate. */
export interface Consent {
  /** `repeat` says that this call repeats one which was refused. `person` is `--yes` at the command line. */
  readonly confirmation?: "repeat" | "person";
  /** The call is a model's idea, not a person's. */
  readonly isByModel?: boolean;
  /** The harness does not prompt for the tool through which the call came, so only what is allowed may run. */
  readonly isUnprompted?: boolean;
  /** The call came by a real tool's name, so the harness has applied its own rules for that name. */
  readonly isByRealName?: boolean;
  /** Set for a script's call, which the harness has not seen. It has a person's answers so far, by tool and server. */
  readonly scriptApprovals?: Map<string, Promise<boolean>>;
  /** How this caller confirms, for the refusal to say. */
  readonly howToConfirm: string;
  /** Puts a question to a person. Absent where nobody can be asked. */
  readonly askPerson?: (question: string, signal?: AbortSignal) => Promise<boolean>;
}

declare const granted: unique symbol;

/** A call that has passed the gate. Nothing else can be dispatched. */
export interface Permit extends Callee {
  readonly [granted]: true;
  readonly args: JsonObject;
  /** The tool has changed since it was pinned, and the caller is to be told. */
  readonly flag?: Flag;
}

type Reason = "excluded" | "denied" | "people-only" | "changed" | "not-allowed" | "confirm" | "ask" | "declined";

/** The gate's no, with one word for the activity log. */
export class Refusal extends RouterError {
  readonly reason: Reason;

  constructor(reason: Reason, { message, fix }: Problem) {
    super("refused", message, { fix });
    this.reason = reason;
  }
}

/** Throws for a skill or command whose file keeps it from models. */
export function assertOpenToModels({ id, isForPeopleOnly }: Capability): void {
  if (!isForPeopleOnly) return;
  throw new Refusal("people-only", {
    message: `Only the user can start ${oneLine(id)}: its file disables model invocation.`,
    fix: "If it is needed, ask the user to run it.",
  });
}

function refusal(reason: Reason, { id }: Capability, text: string, fix?: string): Refusal {
  return new Refusal(reason, { message: `${oneLine(id)} ${text}`, fix });
}

async function askForApproval(capability: Capability, args: JsonObject, { askPerson }: Consent): Promise<void> {
  if (!askPerson) {
    const fix = 'Run it with "autorouter call" in a terminal.';
    throw refusal("ask", capability, "needs a person's approval for each call, and nobody can be asked here.", fix);
  }
  if (!(await askPerson(`Run ${oneLine(capability.id)} with ${oneLine(stringifyExact(args))}?`)))
    throw refusal("declined", capability, "was not approved, and was not run.");
}

/** One answer covers a tool's calls until the script ends. */
async function askForScript({ capability, server }: Callee, args: JsonObject, consent: Consent): Promise<void> {
  const { askPerson, scriptApprovals } = consent;
  const id = oneLine(capability.id);
  const fix = 'Use call_capability. For scripts, the user can name it with "autorouter allow".';
  if (!askPerson) throw refusal("not-allowed", capability, "needs a prompt, and nobody can be asked here.", fix);
  const key = JSON.stringify([capability.id, server?.key]);
  const question = `Let this script call ${id} until it ends? Its first call has ${oneLine(stringifyExact(args))}.`;
  const answer = scriptApprovals?.get(key) ?? askPerson(question);
  scriptApprovals?.set(key, answer);
  if (!(await answer)) throw refusal("declined", capability, "was not approved for this script, and was not run.", fix);
}

/** Decides every call of one session, whatever its route. */
export class Gate {
  readonly #pinning: Pinning;
  readonly #allowance: Allowance;
  /** Digests of the requests that were refused for want of confirmation. Each can be repeated once, exactly as it was. */
  readonly #refused = new Set<string>();

  constructor(pinning: Pinning, allowance: Allowance) {
    this.#pinning = pinning;
    this.#allowance = allowance;
  }

  /** Throws if the call may not run. */
  async permit(callee: Callee, args: JsonObject, guards: GuardPatterns, consent: Consent): Promise<Permit> {
    const { capability, server } = callee;
    if (isGuarded("exclude", capability, guards, server)) throw refusal("excluded", capability, "is excluded.");
    if (this.#allowance.hasRealNameRule("deny", capability))
      throw refusal("denied", capability, "is denied by the harness's rule for its name as a real tool.");
    if (this.#allowance.verdictOn(callee) === "deny")
      throw refusal(
        "denied",
        capability,
        "is denied by the harness's rules, or by those of one of its agents or plugins.",
      );
    if (consent.isByModel) assertOpenToModels(capability);
    const flag = this.#pinning.flagOf(capability);
    if (flag?.isHeld) throw new Refusal("changed", flag);
    const objection = consent.isUnprompted && this.#allowance.objectionTo(callee);
    if (objection) throw refusal("not-allowed", capability, `${objection}, and was not run.`, "Use call_capability.");
    const inScript = consent.scriptApprovals && this.#effectInScript(callee);
    if (isGuarded("confirm", capability, guards, server) && consent.confirmation !== "person") {
      const request = [capability.id, server?.name, server?.key, args];
      if (!this.redeem(request, consent.confirmation === "repeat"))
        throw refusal("confirm", capability, "needs confirmation, and was not run.", consent.howToConfirm);
    }
    const route = inScript ? "script" : consent.isByRealName ? "real name" : "id";
    if (this.#allowance.needsQuestion(callee, guards, route)) await askForApproval(capability, args, consent);
    else if (inScript === "ask") await askForScript(callee, args, consent);
    return { capability, server, args, flag } as Permit;
  }

  /** Whether `request` is the confirmed repeat of a refused one. If not, it now counts as refused. */
  redeem(request: unknown, isConfirmed: boolean): boolean {
    const key = canonicalDigest(request);
    if (this.#refused.delete(key) && isConfirmed) return true;
    this.#refused.add(key);
    dropOldest(this.#refused, MAX_OPEN_REFUSALS);
    return false;
  }

  #effectInScript(callee: Callee): "allow" | "ask" {
    const objection = this.#allowance.objectionToScripts();
    if (objection) throw new Refusal("not-allowed", objection);
    const effect = this.#allowance.effectInScript(callee);
    if (effect !== "deny") return effect;
    throw refusal("denied", callee.capability, "is not allowed, and the harness denies call_capability.");
  }
}
