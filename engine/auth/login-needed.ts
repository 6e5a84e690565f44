import { RouterError } from "../base/errors.ts";
import { commandFor } from "../base/text.ts";

/** What a server's `WWW-Authenticate` header asks for. */
export interface Challenge {
  readonly resourceMetadataUrl?: string;
  readonly scope?: string;
  readonly error?: string;
}

/** One word of the header, with any comma before it, and with its value if it is a parameter. */
const PART = /(,)?[ \t]*([^\s,="]+)(?:[ \t]*(=)[ \t]*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?|[ \t]+/g;

/** Reads the `Bearer` challenge from a header that may hold several. The error and scope of other schemes are ignored. */
export function challengeIn(header = ""): Challenge {
  const parameters: { scheme: string; name: string; value: string }[] = [];
  let scheme = "";
  let hasBearer = false;
  for (const [, comma, word = "", equals, quoted, bare] of `,${header}`.matchAll(PART)) {
    const [name, value] = [word.toLowerCase(), quoted?.replace(/\\(.)/g, "$1") ?? bare];
    if (value) parameters.push({ scheme, name, value });
    if (!equals && comma) scheme = name;
    hasBearer ||= scheme === "bearer";
  }
  const own = parameters.filter((it) => !hasBearer || it.scheme === "bearer");
  const value = (wanted: string, among = own): string | undefined => among.find(({ name }) => name === wanted)?.value;
  return {
    resourceMetadataUrl: value("resource_metadata", [...own, ...parameters]),
    scope: value("scope"),
    error: value("error"),
  };
}

export function loginCommand(name: string, ...flags: string[]): string {
  return commandFor("login", name, ...flags);
}

/** The server refused a request, and the person must sign in. */
export class LoginNeeded extends RouterError {
  readonly challenge: Challenge;

  constructor(name: string, challenge: Challenge, message = `${name} needs a login.`, fix = loginCommand(name)) {
    super("needs-login", message, { fix });
    this.challenge = challenge;
  }
}

export function signInCancelled(): RouterError {
  return new RouterError("login-failed", "The sign-in was cancelled.");
}
