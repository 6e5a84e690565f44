import { type JsonObject, objectOf, tryParse, valueAt } from "../base/formats/json.ts";
import { clip, oneLine } from "../base/text.ts";
import type { Grant, Identity } from "./store/grant.ts";

// Signatures are not checked. The claims come straight from the provider, and serve only to tell two logins apart.

const MAX_NAME_CHARS = 100;
const MAX_ID_CHARS = 300;

/** Where providers put each fact, in a token's claims or in an answer. Each key of `ids` is one of these, or a subject. */
const TENANT_IDS = [
  ...[["tid"], ["tenant_id"], ["org_id"], ["organization_id"], ["workspace_id"], ["team_id"]],
  ...[["team", "id"], ["https://slack.com/team_id"]],
];
const PERSON_IDS = [
  ...[["oid"], ["uid"], ["user_id"], ["user", "id"], ["authed_user", "id"], ["owner", "user", "id"]],
  ...[["account_id"]],
];
const EMAILS = [["email"], ["user", "email"], ["owner", "user", "person", "email"]];
const USER_NAMES = [["preferred_username"], ["upn"], ["username"]];
const FULL_NAMES = [["name"], ["user", "name"], ["owner", "user", "name"]];
const TENANT_NAMES = [
  ...[["workspace_name"], ["org_name"], ["organization_name"], ["team_name"]],
  ...[["team", "name"], ["https://slack.com/team_name"]],
];

/** An access token's subject need not be that of the ID token and of userinfo, so the two are kept apart. */
type SubjectKey = "sub" | "token_sub";

const keyOf = (path: readonly string[]): string => path.join(".");
const TENANT_KEYS = TENANT_IDS.map(keyOf);
const PERSON_KEYS = PERSON_IDS.map(keyOf);
const SUBJECT_KEYS: readonly SubjectKey[] = ["sub", "token_sub"];
/** These can change hands, so they count only where no id does. */
const LOGIN_KEYS = ["email", "username"];

function textAt(claims: JsonObject, ...paths: readonly (readonly string[])[]): string | undefined {
  const texts = paths.map((path) => valueAt(claims, path)).filter((it) => ["string", "number"].includes(typeof it));
  return texts.map((it) => clip(String(it).trim(), MAX_ID_CHARS)).find(Boolean);
}

/** What one set of claims says. */
export function identityIn(claims: JsonObject, subjectKey: SubjectKey): Identity {
  const [email, username] = [textAt(claims, ...EMAILS), textAt(claims, ...USER_NAMES)];
  const subject = textAt(claims, ["sub"]);
  const ids = [
    ...[...TENANT_IDS, ...PERSON_IDS].map((path) => [keyOf(path), textAt(claims, path)]),
    // A token may name its client as the subject, whoever signed in.
    [subjectKey, subject === textAt(claims, ["client_id"], ["azp"]) ? undefined : subject],
    ["email", email?.toLowerCase()],
    ["username", username?.toLowerCase()],
  ];
  return {
    name: email ?? username ?? textAt(claims, ...FULL_NAMES),
    tenant: textAt(claims, ...TENANT_NAMES),
    ids: Object.fromEntries(ids.filter(([, value]) => value)),
  };
}

/** All that several sources say. The first to give a fact wins. */
export function joined(...identities: readonly (Identity | undefined)[]): Identity {
  const known = identities.flatMap((it) => it ?? []);
  return {
    name: known.find((it) => it.name)?.name,
    tenant: known.find((it) => it.tenant)?.tenant,
    ids: Object.assign({}, ...known.map((it) => it.ids).reverse()),
  };
}

function claimsOf(token: unknown): JsonObject {
  const [, payload = "", ...rest] = typeof token === "string" ? token.split(".") : [];
  return rest.length === 1 ? objectOf(tryParse(Buffer.from(payload, "base64url").toString())) : {};
}

/** What a token endpoint's answer says, in its tokens and in fields of its own. */
export function identityInTokens(answer: JsonObject): Identity {
  return joined(
    identityIn(claimsOf(answer.id_token), "sub"),
    identityIn(answer, "sub"),
    identityIn(claimsOf(answer.access_token), "token_sub"),
  );
}

/** Whose a grant is. One that was stored without that may tell it in its tokens. */
export function ownerOf(grant: Grant | undefined): Identity | undefined {
  const identity = grant?.identity ?? identityInTokens(grant?.tokens ?? {});
  return Object.keys(identity.ids).length > 0 ? identity : undefined;
}

/** Whose a grant is, on one printable line, as in "employee@acme.example in Acme". Undefined if the provider does not tell. */
export function identityText(grant: Grant | undefined): string | undefined {
  const owner = ownerOf(grant);
  if (!owner) return undefined;
  const first = (keys: readonly string[]): string | undefined => keys.map((key) => owner.ids[key]).find(Boolean);
  const parts = [
    owner.name ?? first([...SUBJECT_KEYS, ...PERSON_KEYS]) ?? "someone",
    owner.tenant ?? first(TENANT_KEYS),
  ];
  return parts.flatMap((part) => (part ? clip(oneLine(part), MAX_NAME_CHARS) : [])).join(" in ");
}

export function isSameIssuer(a: string, b: string): boolean {
  return a.replace(/\/$/, "") === b.replace(/\/$/, "");
}

export type Likeness = "same" | "different" | "unknown";

function comparePersons(a: Grant, b: Grant, one: Identity["ids"], other: Identity["ids"]): Likeness {
  const by = (keys: readonly string[]): Likeness | undefined => {
    const key = keys.find((it) => one[it] && other[it]);
    return key === undefined ? undefined : one[key] === other[key] ? "same" : "different";
  };
  const [first, second] = [a, b].map(({ discovery }) => discovery?.authorizationServerUrl);
  // An id means something only at the issuer that gave it.
  if (first && second && !isSameIssuer(first, second)) return by(["email"]) ?? "unknown";
  const bySubject =
    by(SUBJECT_KEYS) ??
    (SUBJECT_KEYS.some((key) => one[key] && [other.sub, other.token_sub].includes(one[key])) ? "same" : undefined);
  // A pairwise subject changes with the client.
  const mayBePairwise =
    a.clientInformation?.client_id !== b.clientInformation?.client_id &&
    b.discovery?.authorizationServerMetadata?.subject_types_supported?.includes("pairwise");
  const subjects = bySubject === "different" && mayBePairwise ? undefined : bySubject;
  // What one provider calls `account_id` or `uid` is a person, and another's is a team, so either can show a difference.
  const verdicts = [by(PERSON_KEYS), subjects];
  if (verdicts.includes("different")) return "different";
  if (verdicts.includes("same")) return "same";
  const isTenantOnly = Object.keys({ ...one, ...other }).every((key) => TENANT_KEYS.includes(key));
  return by(LOGIN_KEYS) ?? (isTenantOnly ? "same" : "unknown");
}

/** Whether two grants are of one account. The same person in another tenant or workspace is another account. */
export function compareOwners(a: Grant, b: Grant): Likeness {
  const [one, other] = [ownerOf(a)?.ids, ownerOf(b)?.ids];
  if (!one || !other) return "unknown";
  if (TENANT_KEYS.some((key) => one[key] && other[key] && one[key] !== other[key])) return "different";
  const persons = comparePersons(a, b, one, other);
  // A token for no organisation may be the person's private account.
  return persons === "same" && TENANT_KEYS.some((key) => one[key] !== other[key]) ? "unknown" : persons;
}
