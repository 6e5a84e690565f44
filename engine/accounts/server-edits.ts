import { hasCode, messageOf } from "../base/errors.ts";
import { removeMember, setMember } from "../base/formats/jsonc-edit.ts";
import { AUTH_MODES } from "../config/server-spec.ts";
import { done, type RouteReport, type RouteSession } from "./route-session.ts";
import { httpUrl, modeOf, newName, serverIn, usage } from "./route-words.ts";
import { type Routing, readRouting, routedName, routingPath } from "./routing.ts";
import { changeRouting } from "./routing-store.ts";

/** Asks until the answer passes `check`, so that a slip does not cost the earlier ones. No answer gives up. */
async function askFor(
  question: string,
  ask: (question: string) => Promise<string | undefined>,
  check: (answer: string) => string,
): Promise<string | undefined> {
  for (let complaint = ""; ; ) {
    const answer = (await ask(complaint + question))?.trim();
    try {
      return answer ? check(answer) : undefined;
    } catch (error) {
      if (!hasCode(error, "usage")) throw error;
      complaint = `${messageOf(error)} `;
    }
  }
}

async function askForServer({ ui }: RouteSession): Promise<string[] | undefined> {
  if (!ui) throw usage("Nobody can be asked here, so give ACCOUNT SERVER URL [MODE].");
  const ask = (question: string): Promise<string | undefined> => ui.ask(question);
  const account = await askFor("Account", ask, (word) => newName("account", word));
  const name = account && (await askFor("Server name", ask, (word) => newName("server", word)));
  const url = name && (await askFor("Server URL", ask, httpUrl));
  const mode = url && (await askFor("Sign in at session start", (question) => ui.choose(question, AUTH_MODES), modeOf));
  return mode ? [account, name, url, mode] : undefined;
}

/** The default is never written. */
function writtenMode(word: string): string | undefined {
  return modeOf(word) === "off" ? undefined : word;
}

export async function add(session: RouteSession, words: readonly string[]): Promise<RouteReport> {
  const routing = readRouting(session.machine);
  const given = words.length > 0 ? words : await askForServer(session);
  if (!given) return done("Nothing was added.", false);
  const [account = "", name = "", url, mode = "off"] = given;
  if (url === undefined) throw usage("Give ACCOUNT SERVER URL [MODE], or nothing to be asked.");
  const path = ["accounts", newName("account", account), "servers", newName("server", name)];
  const entry = { url: httpUrl(url), authOnSessionStart: writtenMode(mode) };
  const refuseTaken = ({ servers }: Routing): void => {
    if (!servers.some((it) => it.account === account && it.name === name)) return;
    throw usage(`${account} already has a server named ${name}.`, `Remove it first: route remove ${account} ${name}`);
  };
  refuseTaken(routing);
  const file = routing.accounts.get(account) ?? routingPath(session.machine);
  await changeRouting(file, (text, current) => {
    refuseTaken(current);
    return setMember(file, text, path, entry);
  });
  const isReached = routing.rules.some(({ accounts }) => accounts.includes(account));
  const next = isReached ? "" : ` No folder may use ${account} yet: route allow PATH ${account}`;
  return done(`Added ${routedName({ account, name })}.${next}`, true);
}

/** Sets a server's key, or with `undefined` removes it. An empty `key` is the server itself. */
function setKey(
  { machine }: RouteSession,
  account: string,
  name: string,
  key: string[],
  value?: string,
): Promise<boolean> {
  const { file } = serverIn(readRouting(machine), account, name);
  const path = ["accounts", account, "servers", name, ...key];
  return changeRouting(file, (text, current) => {
    serverIn(current, account, name);
    return value === undefined ? removeMember(file, text, path) : setMember(file, text, path, value);
  });
}

export async function describe(
  session: RouteSession,
  [account = "", name = "", ...words]: readonly string[],
): Promise<RouteReport> {
  const text = words.join(" ").trim() || undefined;
  const changed = await setKey(session, account, name, ["description"], text);
  return done(`${text ? "Set" : "Cleared"} the description of ${routedName({ account, name })}.`, changed);
}

export async function auth(
  session: RouteSession,
  [account = "", name = "", mode = ""]: readonly string[],
): Promise<RouteReport> {
  const changed = await setKey(session, account, name, ["authOnSessionStart"], writtenMode(mode));
  return done(`Sign-in at session start is "${mode}" for ${routedName({ account, name })}.`, changed);
}

export async function remove(
  session: RouteSession,
  [account = "", name = ""]: readonly string[],
): Promise<RouteReport> {
  return done(`Removed ${routedName({ account, name })}.`, await setKey(session, account, name, []));
}
