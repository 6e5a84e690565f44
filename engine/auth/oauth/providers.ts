import { type Discovery, type Metadata, OFFLINE } from "../store/grant.ts";

/** Where a provider departs from the standards, or from what its metadata says. */
interface Quirks {
  /** It has PKCE, and its metadata does not say so. */
  readonly hasUnlistedPkce?: true;
  /** It refuses RFC 8707's `resource`. Scopes name the resource, also in a refresh. */
  readonly takesResourceAsScope?: true;
  /** It has an account chooser, and its metadata does not say so. */
  readonly hasChooser?: true;
  /** It takes one `prompt`, and no hint beside it. `consent` would lock out all whose tenant lets only administrators consent. */
  readonly takesOnlyChooser?: true;
  /** It gives a refresh token only for `access_type=offline`, and only when it has asked for consent. */
  readonly needsAccessType?: true;
  /** Revoking one token ends the person's logins with every client of the same project. */
  readonly revokesAcrossClients?: true;
  /** The scope beside `openid` that makes it say who signed in. */
  readonly namingScope?: string;
}

const GOOGLE: Quirks = { hasChooser: true, needsAccessType: true, revokesAcrossClients: true };
const ENTRA: Quirks = { hasUnlistedPkce: true, hasChooser: true, takesOnlyChooser: true, namingScope: "profile" };
const ENTRA_HOST = /(^|\.)(microsoftonline\.(com|us|cn)|ciamlogin\.com|sts\.windows\.net)$/;

export const TENANT_TEMPLATE = "{tenantid}";

function hostsOf({ issuer, authorization_endpoint }: Metadata): string[] {
  return [issuer, authorization_endpoint].flatMap((address) => URL.parse(address ?? "")?.hostname ?? []);
}

export function quirksOf({ authorizationServerMetadata: metadata }: Discovery): Quirks {
  if (!metadata) return {};
  const hosts = hostsOf(metadata);
  if (hosts.includes("accounts.google.com")) return GOOGLE;
  const isEntra =
    metadata.issuer.includes(TENANT_TEMPLATE) ||
    "tenant_region_scope" in metadata ||
    hosts.some((host) => ENTRA_HOST.test(host));
  if (!isEntra) return {};
  // Its first version of the protocol needs `resource`.
  return /\/v2\.0\/?$/.test(metadata.issuer) ? { ...ENTRA, takesResourceAsScope: true } : ENTRA;
}

/** The value of `resource` in requests to the provider. */
export function resourceOf(discovery: Discovery): string | undefined {
  return quirksOf(discovery).takesResourceAsScope ? undefined : discovery.resourceMetadata?.resource;
}

/** The `prompt` that stops the browser's present session from answering unasked. */
function chooserOf(discovery: Discovery): string | undefined {
  const metadata = discovery.authorizationServerMetadata;
  const listed = metadata?.prompt_values_supported;
  if (quirksOf(discovery).hasChooser) return "select_account";
  if (listed) return ["select_account", "login"].find((prompt) => listed.includes(prompt));
  const isOpenId = metadata?.id_token_signing_alg_values_supported || metadata?.scopes_supported?.includes("openid");
  // Every OpenID provider must honour `login`, whereas some refuse `select_account` and others ignore it.
  return isOpenId ? "login" : "select_account";
}

/** Asks the provider which account to use. `hint` is the one that is expected. */
export interface Choosing {
  readonly hint?: string;
}

/** The parameters of an authorization request that differ between providers. */
export function promptParameters(
  discovery: Discovery,
  scopes: readonly string[],
  choosing: Choosing | undefined,
): Record<string, string | undefined> {
  const { takesOnlyChooser, needsAccessType } = quirksOf(discovery);
  // OpenID Connect ignores `offline_access` without this.
  const needsConsent = needsAccessType || (scopes.includes(OFFLINE) && !takesOnlyChooser);
  return {
    prompt: [choosing && chooserOf(discovery), needsConsent && "consent"].filter(Boolean).join(" "),
    login_hint: takesOnlyChooser ? undefined : choosing?.hint,
    access_type: needsAccessType && "offline",
  };
}
