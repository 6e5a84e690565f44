import { objectOf, stringOf } from "../base/formats/json.ts";

// Some servers report a lost sign-in as a tool's failure. A false alarm interrupts the person, so
// unclear text does not count.

const MAX_CHARS = 1000;

const AGAIN = String.raw`\bre-? ?(authenticat|authori[sz])(e|ion|ation)\b`;
const SIGNING_IN = "(authentication|authori[sz]ation|log-? ?in|sign-? ?in|oauth ?2?)";
const CREDENTIAL = "(tokens?|sessions?|credentials?)";
const DEAD = "(expired|invalid|revoked|no longer valid)";
const ABOUT_SIGNING_IN = String.raw`\b((un)?authenticat\w+|(log|sign)(ged|ed)?-? ?in|oauth|authori[sz](e|ation)|tokens?|credentials?)\b`;
const STATUS = String.raw`(?<![\w#/.-])40[13](?![\w/-]|\.\d)`;
/** Tokens and sessions that have nothing to do with signing in. */
const OTHER_KINDS =
  "(page|pagination|next|continuation|cursor|sync|csrf|xsrf|reset|invite|invitation|verification|upload|device|card|payment|checkout|browser|debug|terminal|shell|json|syntax|unexpected|max|input|output)";

const ALARMS = [
  AGAIN,
  String.raw`\b${SIGNING_IN}( is| are)?( now)? (required|needed)\b`,
  String.raw`\b(requires?|needs?) (\w+ )?${SIGNING_IN}\b(?! (header|field|parameter))`,
  String.raw`\b${CREDENTIAL}( (is|are|was|were|has|have|been|now|either|missing or))*:? ${DEAD}\b`,
  String.raw`\b${DEAD}( (or|and|missing|expired|invalid|access|refresh|bearer|oauth|auth|authentication|api|user|login))* ${CREDENTIAL}\b(?! (at|in json|name|count|limit|type|id|parameter|'|"))`,
  `${STATUS}.{0,60}${ABOUT_SIGNING_IN}`,
  `${ABOUT_SIGNING_IN}.{0,60}${STATUS}`,
].map((source) => new RegExp(source));

const NEGATED = [
  String.raw`\b(no|not|never|without|\w+n't|cannot be)( (need|needed|necessary|required|have|has|to|for|you|any|further|additional|longer|an?|be))* (${AGAIN}|${SIGNING_IN}( is)? (required|needed)|(requires?|needs?) (\w+ )?${SIGNING_IN}|${DEAD})`,
  String.raw`(${AGAIN}|${SIGNING_IN})( (is|was|will|would|does))? ?(not|n't|never|no longer|won't|unnecessary|optional)\b(?! (valid|found|provided))`,
  String.raw`\bnot (an? |because of |due to |caused by |related to )+(\w+ )?(${SIGNING_IN}|${CREDENTIAL}|${STATUS})`,
].map((source) => new RegExp(source));

const EXPLAINING =
  /\b(for (example|instance)|e\.g\b|examples?\b(?!\.\w)|such as|means|indicates|hypothetical|documentation (says|states)|docs (say|state)|how to)|(^|[.!?] )(if|when|whenever|in case|should) (?!(this|the (problem|error|issue)) (persists|continues))/;
const OTHER_CREDENTIAL = new RegExp(String.raw`\b${OTHER_KINDS}[ -]?${CREDENTIAL}`, "g");
const NAMED_SERVER =
  /\bmcp server:? ["'`]([^"'`]+)["'`]|["'`]([^"'`]+)["'`] mcp server\b|\bmcp server:? ([\w.-]*\w)|(?<![\w.-])([\w.-]+) mcp server\b/g;
const NO_NAME =
  /^(the|this|that|an?|your|our|its|remote|to|for|with|from|by|on|at|in|and|is|was|has|requires?|needs?|returned|responded|reported|said|says|rejected|refused|error|failed|session|token|credentials?|authentication|authori[sz]ation|login|oauth|please|\d+)$/;

function folded(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .replace(/[\p{Pd}\u2212]/gu, "-")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\s+/g, " ")
    .replace(/ ?- ?(?=auth|in\b)/g, "-")
    .trim();
}

function namesAnotherServer(text: string, own: readonly string[], others: readonly string[]): boolean {
  const named = [...text.matchAll(NAMED_SERVER)].map((match) => match.slice(1).find(Boolean) ?? "");
  if (named.some((name) => !NO_NAME.test(name) && !own.includes(name))) return true;
  // A name that includes its account can only mean a server. A bare one, such as "time", may be an ordinary word.
  const words = text.split(/[^\w.-]+/).map((word) => word.replace(/\.$/, ""));
  const isNamed = (name: string): boolean =>
    name.includes("__")
      ? words.includes(name)
      : [`server ${name}`, `server "${name}"`, `server '${name}'`, `${name} server`].some((phrase) =>
          text.includes(phrase),
        );
  return others.some((name) => !own.includes(name) && isNamed(name));
}

/** Whether an error's text says that the sign-in to the server known as `own` is gone. */
export function saysLoginIsLost(raw: string, own: readonly string[], others: readonly string[]): boolean {
  if (raw.length > MAX_CHARS) return false;
  const text = folded(raw);
  // An underscore joins the words of a code, as in `invalid_token`.
  const words = text.replaceAll("_", " ").replace(OTHER_CREDENTIAL, "value");
  if (EXPLAINING.test(words) || NEGATED.some((pattern) => pattern.test(words))) return false;
  return (
    ALARMS.some((pattern) => pattern.test(words)) && !namesAnotherServer(text, own.map(folded), others.map(folded))
  );
}

/** The text of a result that has one text block and no other. */
export function loneText(content: readonly unknown[]): string | undefined {
  const texts = content.map(objectOf).filter(({ type }) => type === "text");
  return texts.length === 1 ? stringOf(texts[0]?.text) : undefined;
}
