import { eitherSignal, unlessAborted } from "../../base/abort.ts";
import { RouterError } from "../../base/errors.ts";
import type { OAuthSettings } from "../../config/oauth-entry.ts";
import { compareOwners, ownerOf } from "../identity.ts";
import { signInCancelled } from "../login-needed.ts";
import { isRevokedWith, otherGrantsAt } from "../other-grants.ts";
import type { Grant } from "../store/grant.ts";
import { grantWriter } from "../store/grant-file.ts";
import type { GrantPlace } from "../store/grant-place.ts";
import { storeLogin } from "../store/grant-store.ts";
import type { Attempt, Flow, LoginChoice, LoginRequest } from "./attempt.ts";
import { CallbackServer, isHeadless } from "./browser.ts";
import { DeviceRefusal } from "./device-flow.ts";
import { metadataOf } from "./discovery.ts";
import { obtainGrant } from "./obtain-grant.ts";
import { checkRenewal, notesOnOthers } from "./owner-check.ts";
import { type Choosing, quirksOf } from "./providers.ts";
import { redirectOf } from "./redirect.ts";
import { revoke } from "./revocation.ts";
import { planScopes } from "./scopes.ts";

const TIME_LIMIT_MIN = 15;

export interface Authorized {
  readonly grant: Grant;
  /** It replaced a grant that is not known to be of the same account. */
  readonly mayHaveSwitched: boolean;
  /** What the person should know of whose it is, each on one printable line. */
  readonly notes: readonly string[];
}

function flowOf({ machine, name, discovery, choice, redirect }: Attempt): Flow {
  const hasDevice = !!metadataOf(discovery).device_authorization_endpoint;
  if (choice.flow === "device" && !hasDevice) {
    throw new RouterError("login-failed", `${name} offers no device login.`, { fix: "Use --manual." });
  }
  const flow = choice.flow ?? (isHeadless(machine) ? (hasDevice ? "device" : "manual") : "browser");
  return flow === "browser" && redirect.port === undefined ? "manual" : flow;
}

function settingsOf({ spec, choice: { clientId, clientSecret } }: LoginRequest): OAuthSettings {
  const own = spec.oauth || {};
  const isOwnClient = !clientId || clientId === own.clientId;
  return {
    ...own,
    clientId: clientId ?? own.clientId,
    clientSecret: clientSecret ?? (isOwnClient ? own.clientSecret : undefined),
  };
}

/** An encrypted grant whose key is lost still says whose it was. */
function grantIn(place: GrantPlace): Grant | undefined {
  return place.read() ?? place.peek();
}

/** The browser may hold a session of another account wherever the person has signed in before. */
function choosingOf(earlier: Grant | undefined, others: readonly Grant[], choice: LoginChoice): Choosing | undefined {
  if (!earlier && others.length === 0 && !choice.isSwitch) return undefined;
  const { email, username } = ownerOf(earlier)?.ids ?? {};
  return { hint: choice.isSwitch ? undefined : (email ?? username) };
}

/** Many providers advertise a device login that only some kinds of client may use. */
async function obtainByAnyFlow(attempt: Attempt): Promise<Grant> {
  try {
    return await obtainGrant(flowOf(attempt), attempt);
  } catch (error) {
    if (!(error instanceof DeviceRefusal) || attempt.choice.flow) throw error;
    return obtainGrant("manual", attempt);
  }
}

/** Revokes the tokens of a login that is not kept, if that can end no other login, here or in a harness. */
async function discard(attempt: Attempt, fresh: Grant, former: Grant, others: readonly Grant[]): Promise<void> {
  const isHarmless =
    compareOwners(former, fresh) === "different" &&
    !quirksOf(attempt.discovery).revokesAcrossClients &&
    ![former, ...others].some((other) => isRevokedWith(fresh, other));
  if (isHarmless && !attempt.signal.aborted) await revoke(fresh, attempt.spec, attempt.machine, attempt.signal);
}

/** Takes the person through a login, and stores the grant. A failed or refused login leaves any earlier grant as it was. */
export async function authorize(login: LoginRequest): Promise<Authorized> {
  const { machine, name, place, discovery, challenge, choice } = login;
  // A locked keychain is found out before the person has signed in.
  await grantWriter(machine, login.signal);
  const [settings, earlier, others] = [settingsOf(login), grantIn(place), otherGrantsAt(place, discovery)];
  const ending = new AbortController();
  const attempt: Attempt = {
    ...login,
    settings,
    earlier,
    scopes: planScopes(choice, { discovery, challenge, earlier, settings }),
    choosing: choosingOf(earlier, others, choice),
    redirect: redirectOf(settings, choice.port, machine.env),
    callback: new CallbackServer(),
    signal: eitherSignal(ending.signal, login.signal),
    cancel: () => ending.abort(signInCancelled()),
  };
  const late = new RouterError("timeout", `The sign-in to ${name} was not finished in ${TIME_LIMIT_MIN} minutes.`);
  const timer = machine.clock.after(TIME_LIMIT_MIN * 60_000, () => ending.abort(late));
  try {
    const grant = await unlessAborted(obtainByAnyFlow(attempt), attempt.signal);
    // Another process may have signed in meanwhile.
    const former = grantIn(place);
    const notes = former
      ? await checkRenewal(attempt, former, grant).catch(async (error: unknown) => {
          await discard(attempt, grant, former, others);
          throw error;
        })
      : [];
    await storeLogin(place, grant);
    await attempt.callback.close("signed-in");
    const mayHaveSwitched = !!former && compareOwners(former, grant) !== "same";
    const isNewAccount = !former || compareOwners(former, grant) === "different";
    return { grant, mayHaveSwitched, notes: [...notes, ...(isNewAccount ? notesOnOthers(name, others, grant) : [])] };
  } finally {
    timer.cancel();
    await attempt.callback.close("failed");
    attempt.cancel();
  }
}
