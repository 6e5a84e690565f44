import { dropOldest } from "./bounded.ts";

// Shorter values, such as "1" or "true", would blank out ordinary words.
const MIN_SECRET_CHARS = 6;

const MAX_REMEMBERED = 1000;

/**
 * Secrets that no config holds, such as OAuth tokens. All sessions share them on purpose: a token should be redacted
 * wherever it turns up. Cookies are bounded apart, so that one that changes with each answer pushes out no token.
 */
const remembered = { credential: new Set<string>(), cookie: new Set<string>() };

/** From now on, `redact` replaces these too. */
export function rememberSecrets(secrets: readonly string[], kind: keyof typeof remembered = "credential"): void {
  const known = remembered[kind];
  for (const secret of secrets) {
    known.delete(secret);
    known.add(secret);
  }
  dropOldest(known, MAX_REMEMBERED);
}

/** Replaces each of `secrets` in text that we print or log. */
export function redact(text: string, secrets: readonly string[]): string {
  return redactOnly(text, [...secrets, ...remembered.credential, ...remembered.cookie]);
}

/** As `redact`, for a text that must come out the same in every process, whatever that has remembered. */
export function redactOnly(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_CHARS)
    .sort((a, b) => b.length - a.length)
    .reduce((result, secret) => result.replaceAll(secret, "[redacted]"), text);
}
