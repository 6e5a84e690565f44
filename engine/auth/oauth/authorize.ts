import { eitherSignal, unlessAborted } from "../../base/abort.ts";
import { RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { oneLine } from "../../base/text.ts";
import type { OAuthSettings } from "../../config/oauth-entry.ts";
import type { HttpSpec } from "../../config/server-spec.ts";
import type { Challenge } from "../login-needed.ts";
import type { SignInStep, SignInUi } from "../sign-in-ui.ts";
import type { Discovery, Grant, Tokens } from "../store/grant.ts";
import type { GrantPlace } from "../store/grant-place.ts";
import { withGrant } from "../store/grant-store.ts";
import { CALLBACK_PATH, CallbackServer, isHeadless, openBrowser } from "./browser.ts";
import { codeFlow, pastedRedirect } from "./code-flow.ts";
import { deviceFlow } from "./device-flow.ts";
import { checkAddress, metadataOf } from "./discovery.ts";
import { clientFor } from "./registration.ts";
import { planScopes, type ScopeChoice } from "./scopes.ts";
import type { OAuthClient } from "./token-endpoint.ts";

const USUAL_PORT = 33_418;
const TIME_LIMIT_MIN = 15;
const MAX_PASTES = 3;

export type Flow = "browser" | "device" | "manual";

/** What the person asks of one login. */
export interface LoginChoice extends ScopeChoice {
  readonly flow?: Flow;
  readonly port?: number;
  readonly clientId?: string;
  readonly clientSecret?: string;
}

export interface Login {
  readonly machine: Machine;
  readonly name: string;
  readonly spec: HttpSpec;
  readonly place: GrantPlace;
  readonly discovery: Discovery;
  readonly challenge: Challenge;
  readonly choice: LoginChoice;
  readonly ui: SignInUi;
  readonly signal?: AbortSignal;
}

export function parsePort(source: string, text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (/^\d{1,5}$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new RouterError("usage", `${source} takes a port from 0 to 65535, not "${text}".`);
}

function cancelled(): RouterError {
  return new RouterError("login-failed", "The sign-in was cancelled.");
}

function flowOf({ machine, name, discovery, choice }: Login): Flow {
  const hasDevice = !!metadataOf(discovery).device_authorization_endpoint;
  if (choice.flow === "device" && !hasDevice) {
    throw new RouterError("login-failed", `${name} offers no device login.`, { fix: "Use --manual." });
  }
  return choice.flow ?? (isHeadless(machine) ? (hasDevice ? "device" : "manual") : "browser");
}

function settingsOf({ spec, choice: { clientId, clientSecret } }: Login): OAuthSettings {
  const own = spec.oauth || {};
  return clientId ? { ...own, clientId, clientSecret } : { ...own, clientSecret: clientSecret ?? own.clientSecret };
}

/** One login, with what its flow needs. */
interface Attempt {
  readonly oauthClient: OAuthClient;
  readonly scope: string | undefined;
  readonly redirectUri: string;
  readonly callback: CallbackServer;
  readonly ending: AbortController;
  readonly signal: AbortSignal;
}

/** After a wrong paste it asks again, because starting over would make the person sign in twice. */
async function askForRedirect(ui: SignInUi, step: SignInStep, signal: AbortSignal): Promise<URLSearchParams | string> {
  let failure = cancelled();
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

function obtainTokens(flow: Flow, { machine, name, spec, discovery, ui }: Login, attempt: Attempt): Promise<Tokens> {
  const { oauthClient, callback, ending, signal } = attempt;
  const step = (instruction: string, address: string): SignInStep => {
    const { href: url } = new URL(checkAddress(address, spec));
    return { url, text: `To sign in to ${oneLine(name)}, ${instruction}\n${url}` };
  };
  const show = (shown: SignInStep): void => void ui.show(shown, signal).catch(() => ending.abort(cancelled()));
  if (flow === "device") {
    const endpoint = metadataOf(discovery).device_authorization_endpoint ?? "";
    return deviceFlow(oauthClient, { ...attempt, endpoint }, (url, code) =>
      show(step(`enter the code ${code} on any device, at:`, url)),
    );
  }
  return codeFlow(oauthClient, attempt, async (url) => {
    if (flow === "browser") {
      show(step((await openBrowser(machine, url)) ? "go on in your browser. If none opened, open:" : "open:", url));
      return callback.redirect;
    }
    const instruction = "open this in any browser. It ends on a page that does not load: paste that page's address.";
    return askForRedirect(ui, step(instruction, url), signal);
  });
}

/** Takes the person through a login, and stores the grant. A failed login leaves any earlier grant as it was. */
export async function authorize(login: Login): Promise<Grant> {
  const { machine, name, spec, place, discovery, challenge, choice } = login;
  const { env, clock } = machine;
  const [flow, settings, earlier] = [flowOf(login), settingsOf(login), place.read()];
  const { requested: scope, chosen } = planScopes(choice, {
    discovery,
    challenge,
    earlier,
    configured: settings.scopes ?? [],
  });
  const port =
    choice.port ?? parsePort("AUTOROUTER_OAUTH_PORT", env.AUTOROUTER_OAUTH_PORT) ?? settings.callbackPort ?? USUAL_PORT;
  const ending = new AbortController();
  const signal = eitherSignal(ending.signal, login.signal);
  const late = new RouterError("timeout", `The sign-in to ${name} was not finished in ${TIME_LIMIT_MIN} minutes.`);
  const timer = clock.after(TIME_LIMIT_MIN * 60_000, () => ending.abort(late));
  const callback = new CallbackServer();
  let isSignedIn = false;
  try {
    if (flow === "browser") await callback.listen(port);
    const redirectUri = `http://localhost:${callback.port || port || USUAL_PORT}${CALLBACK_PATH}`;
    const needs = { name, discovery, redirectUri, isDevice: flow === "device", scope, settings, earlier };
    const { client, isGiven } = await clientFor({ ...needs, context: { spec, env, clock, signal } });
    const attempt = {
      oauthClient: { discovery, client, spec, env, clock },
      scope,
      redirectUri,
      callback,
      ending,
      signal,
    };
    const grant: Grant = {
      tokens: await unlessAborted(obtainTokens(flow, login, attempt), signal),
      grantedAt: new Date(clock.now()).toISOString(),
      clientInformation: client,
      isClientGiven: isGiven,
      discovery,
      requestedScope: scope,
      pinnedScope: chosen,
    };
    await withGrant(place, (locked) => locked.save(grant));
    isSignedIn = true;
    return grant;
  } finally {
    timer.cancel();
    ending.abort(cancelled());
    await callback.close(isSignedIn);
  }
}
