import { hasCode, RouterError } from "../../base/errors.ts";
import { oneLine } from "../../base/text.ts";
import { splitScopes } from "../../config/oauth-entry.ts";
import { signInCancelled } from "../login-needed.ts";
import type { SignInStep, SignInUi } from "../sign-in-ui.ts";
import type { Grant } from "../store/grant.ts";
import type { Attempt, Flow } from "./attempt.ts";
import { openBrowser } from "./browser.ts";
import { checkPkce, codeFlow, pastedRedirect, RedirectRefusal, type Visit } from "./code-flow.ts";
import { DeviceRefusal, deviceFlow } from "./device-flow.ts";
import { checkAddress, metadataOf } from "./discovery.ts";
import { lookUpIdentity } from "./identity-lookup.ts";
import type { Choosing } from "./providers.ts";
import { clientFor } from "./registration.ts";
import type { ScopePlan } from "./scopes.ts";
import { type Issued, type OAuthClient, withFetchedSecret, withoutFetchedSecret } from "./token-endpoint.ts";

const MAX_PASTES = 3;
/** How providers refuse a `prompt` that they do not have. */
const PROMPT_REFUSALS = ["invalid_request", "account_selection_required", "unsupported_prompt_value"];

/** What is asked for only to learn, or to choose, who signs in. A provider that refuses one is asked again without it. */
interface Extras {
  readonly identityScope: string | undefined;
  readonly choosing: Choosing | undefined;
}

function scopeOf({ requested }: ScopePlan, identityScope: string | undefined): string | undefined {
  return [requested, identityScope].filter(Boolean).join(" ") || undefined;
}

function stepOf({ name, spec }: Attempt, instruction: string, address: string): SignInStep {
  const { href: url } = new URL(checkAddress(address, spec));
  return { url, text: `To sign in to ${oneLine(name)}, ${instruction}\n${url}` };
}

function show(attempt: Attempt, instruction: string, address: string): void {
  attempt.ui.show(stepOf(attempt, instruction, address), attempt.signal).catch(attempt.cancel);
}

/** After a wrong paste it asks again, because starting over would make the person sign in twice. */
async function askForRedirect(ui: SignInUi, step: SignInStep, signal: AbortSignal): Promise<URLSearchParams | string> {
  let failure = signInCancelled();
  for (let tries = 0; tries < MAX_PASTES; tries++) {
    const pasted = await ui.askRedirect(
      tries > 0 ? { ...step, text: `${failure.message} ${step.text}` } : step,
      signal,
    );
    if (pasted === undefined) break;
    const redirect = pastedRedirect(pasted);
    if (redirect !== undefined) return redirect;
    failure = new RouterError("login-failed", "That is neither the redirect's address nor a code.", {
      fix: "Start again, and paste the address that the browser shows after you have signed in. It holds code=.",
    });
  }
  throw failure;
}

function visitOf(flow: Flow, attempt: Attempt, isRepeat: boolean): Visit {
  const { machine, callback, ui, signal } = attempt;
  return async (url) => {
    if (flow === "manual") {
      const instruction = isRepeat
        ? "try once more with this, which asks the provider for less. Then paste the address that it ends on."
        : "open this in any browser. It ends on a page that does not load: paste that page's address.";
      return askForRedirect(ui, stepOf(attempt, instruction, url), signal);
    }
    const redirect = callback.nextRedirect();
    if (isRepeat) callback.sendBrowserTo(url);
    else
      show(attempt, (await openBrowser(machine, url)) ? "go on in your browser. If none opened, open:" : "open:", url);
    return redirect;
  };
}

function runFlow(
  flow: Flow,
  attempt: Attempt,
  client: OAuthClient,
  extras: Extras,
  isRepeat: boolean,
): Promise<Issued> {
  const { discovery, redirect, callback, signal } = attempt;
  const scope = scopeOf(attempt.scopes, extras.identityScope);
  if (flow === "device") {
    const endpoint = metadataOf(discovery).device_authorization_endpoint ?? "";
    return deviceFlow(client, { endpoint, scope, signal }, (url, code) =>
      show(attempt, `enter the code ${code} on any device, at:`, url),
    );
  }
  const asked = { scope, choosing: extras.choosing, redirectUri: redirect.uriAt(callback.port), signal };
  return codeFlow(client, asked, visitOf(flow, attempt, isRepeat));
}

/** The extras less the one that `error` may be about. Undefined if it is about none. */
function withoutRefused(extras: Extras, error: unknown): Extras | undefined {
  if (!(error instanceof RedirectRefusal || error instanceof DeviceRefusal)) return undefined;
  const isOfScope = error.oauthCode === "invalid_scope" || /scope|openid/i.test(error.message);
  if (isOfScope && error.oauthCode !== "access_denied")
    return extras.identityScope ? { ...extras, identityScope: undefined } : undefined;
  const isOfPrompt = error instanceof RedirectRefusal && PROMPT_REFUSALS.includes(error.oauthCode ?? "");
  return isOfPrompt && extras.choosing ? { ...extras, choosing: undefined } : undefined;
}

/** Takes the person through one flow. Gives the grant, which is not yet stored. */
export async function obtainGrant(flow: Flow, attempt: Attempt): Promise<Grant> {
  const { machine, name, spec, discovery, settings, earlier, scopes, redirect, callback, signal } = attempt;
  const { env, clock } = machine;
  if (flow !== "device") checkPkce(discovery, settings, earlier);
  if (flow === "browser") await callback.listen(redirect, signal);
  const { client, isGiven } = await clientFor({
    ...{ name, discovery, settings, earlier, isDevice: flow === "device", context: { spec, env, clock, signal } },
    redirectUri: redirect.uriAt(callback.port),
    scope: scopeOf(scopes, scopes.identityScope),
  }).catch((error: unknown) =>
    Promise.reject(flow === "device" && hasCode(error, "login-failed") ? new DeviceRefusal(error) : error),
  );
  const withSecret = await withFetchedSecret(client, settings, machine, signal);
  const oauthClient = { discovery, client: withSecret, spec, env, clock };
  const registered = splitScopes(client.scope ?? scopes.identityScope);
  const identityScope = splitScopes(scopes.identityScope).filter((scope) => registered.includes(scope));
  let extras: Extras = { identityScope: identityScope.join(" ") || undefined, choosing: attempt.choosing };
  for (let isRepeat = false; ; isRepeat = true) {
    try {
      const { tokens, identity } = await runFlow(flow, attempt, oauthClient, extras, isRepeat);
      return {
        server: name,
        identity: await lookUpIdentity(oauthClient, tokens, identity, signal),
        tokens,
        grantedAt: new Date(clock.now()).toISOString(),
        clientInformation: withoutFetchedSecret(client, settings),
        isClientGiven: isGiven,
        discovery,
        requestedScope: scopes.requested,
        identityScope: extras.identityScope,
        pinnedScope: scopes.chosen,
      };
    } catch (error) {
      const fewer = withoutRefused(extras, error);
      if (!fewer) throw error;
      extras = fewer;
    }
  }
}
