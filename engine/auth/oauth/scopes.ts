import { RouterError } from "../../base/errors.ts";
import { type OAuthSettings, splitScopes } from "../../config/oauth-entry.ts";
import type { Challenge } from "../login-needed.ts";
import { type Discovery, type Grant, OFFLINE } from "../store/grant.ts";
import { quoted } from "./oauth-http.ts";
import { quirksOf } from "./providers.ts";

/** These say who the person is, or how long the grant lasts, and grant access to nothing. */
const NEUTRAL = [OFFLINE, "openid", "profile", "email"];
const WRITING =
  /^((read)?write|admin(istrator|istration)?|manage(ment|r)?|all|full|rw|delete|create|update|edit|modify|send|\*)s?$/;

/** What the person asked for on the command line. */
export interface ScopeChoice {
  readonly scopes?: readonly string[];
  readonly isAll?: boolean;
  readonly isReadOnly?: boolean;
}

export interface ScopePlan {
  /** What to ask for. Without any, the server grants its default. */
  readonly requested: string | undefined;
  /** The scopes that the person chose, which later logins ask for too. */
  readonly chosen: string | undefined;
  /** What to ask for besides, to learn who signs in. */
  readonly identityScope: string | undefined;
}

/** The resource's list wins: an authorization server may serve many resources. */
export function offeredScopes({ resourceMetadata, authorizationServerMetadata }: Discovery): string[] {
  const own = resourceMetadata?.scopes_supported;
  return own?.length ? own : (authorizationServerMetadata?.scopes_supported ?? []);
}

/** Guessed from the scope's name. A URL-shaped scope usually covers a whole product, so it must say "read" to count. */
export function isReadOnlyScope(scope: string): boolean {
  const isUrl = scope.includes("://");
  const words = (isUrl ? scope.replace(/^.*?:\/\/[^/]*/, "") : scope)
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z*]+/);
  if (words.some((word) => WRITING.test(word))) return false;
  return !isUrl || words.some((word) => /^read(only)?$/.test(word));
}

function readOnly(scopes: readonly string[]): string[] {
  const kept = scopes.filter(isReadOnlyScope);
  if (kept.some((scope) => !NEUTRAL.includes(scope))) return kept;
  const among =
    scopes.length > 0 ? `None of ${quoted(scopes.join(", "))} is` : "The server names no scopes, so none is";
  throw new RouterError("login-failed", `${among} a read-only scope.`, { fix: "Choose them yourself with --scopes." });
}

function chosenScopes({ scopes, isReadOnly }: ScopeChoice, discovery: Discovery): readonly string[] | undefined {
  return isReadOnly ? readOnly(scopes ?? offeredScopes(discovery)) : scopes;
}

function identityScopes(discovery: Discovery): string[] {
  const supported = discovery.authorizationServerMetadata?.scopes_supported ?? [];
  const naming = [quirksOf(discovery).namingScope, "email", "profile"].find((it) => it && supported.includes(it));
  return supported.includes("openid") ? ["openid", ...(naming ? [naming] : [])] : [];
}

function usualScope(discovery: Discovery, challenge: Challenge, { scopes = [] }: OAuthSettings): string | undefined {
  const { resource, scopes_supported } = discovery.resourceMetadata ?? {};
  const whole = resource && quirksOf(discovery).takesResourceAsScope && `${resource.replace(/\/$/, "")}/.default`;
  return scopes.join(" ") || challenge.scope || scopes_supported?.join(" ") || whole;
}

export function planScopes(
  choice: ScopeChoice,
  from: { discovery: Discovery; challenge: Challenge; settings: OAuthSettings; earlier: Grant | undefined },
): ScopePlan {
  const { discovery, challenge, settings, earlier } = from;
  const chosen = choice.isAll
    ? undefined
    : (chosenScopes(choice, discovery)?.join(" ") ?? earlier?.pinnedScope ?? undefined);
  const usual = usualScope(discovery, challenge, settings);
  const defaults = choice.isAll ? offeredScopes(discovery) : [usual, earlier?.requestedScope, earlier?.neededScope];
  const scopes = splitScopes(chosen ?? defaults.join(" "));
  // A scope that we add would, alone, replace the server's default scopes.
  if (scopes.length === 0) return { chosen, requested: undefined, identityScope: undefined };
  // Many issuers give a refresh token only for this scope.
  const isOffline = discovery.authorizationServerMetadata?.scopes_supported?.includes(OFFLINE);
  const added = settings.openid === false ? [] : identityScopes(discovery).filter((it) => !scopes.includes(it));
  return {
    chosen,
    requested: [...new Set(isOffline ? [...scopes, OFFLINE] : scopes)].join(" "),
    identityScope: added.join(" ") || undefined,
  };
}
