import type { Machine } from "../../base/machine.ts";
import type { OAuthSettings } from "../../config/oauth-entry.ts";
import type { HttpSpec } from "../../config/server-spec.ts";
import type { Challenge } from "../login-needed.ts";
import type { SignInUi } from "../sign-in-ui.ts";
import type { Discovery, Grant } from "../store/grant.ts";
import type { GrantPlace } from "../store/grant-place.ts";
import type { CallbackServer } from "./browser.ts";
import type { Choosing } from "./providers.ts";
import type { Redirect } from "./redirect.ts";
import type { ScopeChoice, ScopePlan } from "./scopes.ts";

export type Flow = "browser" | "device" | "manual";

/** What the person asks of one login. */
export interface LoginChoice extends ScopeChoice {
  readonly flow?: Flow;
  readonly port?: number;
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** The login may be of another account than the grant that it replaces. */
  readonly isSwitch?: boolean;
  /** A failed call began it, and no person. */
  readonly isUnasked?: boolean;
}

export interface LoginRequest {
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

/** One login, with all that is decided before the provider is asked. */
export interface Attempt extends LoginRequest {
  readonly settings: OAuthSettings;
  readonly earlier: Grant | undefined;
  readonly scopes: ScopePlan;
  readonly choosing: Choosing | undefined;
  readonly redirect: Redirect;
  readonly callback: CallbackServer;
  readonly signal: AbortSignal;
  /** Ends the login, since the person gave up. */
  cancel(): void;
}
