import { identityText } from "../../engine/auth/identity.ts";
import { loginCommand } from "../../engine/auth/login-needed.ts";
import type { Flow } from "../../engine/auth/oauth/attempt.ts";
import { parsePort } from "../../engine/auth/oauth/redirect.ts";
import { isReadOnlyScope, offeredScopes } from "../../engine/auth/oauth/scopes.ts";
import { isUsable, scopesOfGrant } from "../../engine/auth/store/grant.ts";
import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { counted, oneLine } from "../../engine/base/text.ts";
import { splitScopes } from "../../engine/config/oauth-entry.ts";
import type { SignedIn, SignInOptions } from "../../engine/runtime/sign-ins.ts";
import { uncoveredCause } from "../../engine/session/coverage-text.ts";
import { serverNamed } from "../../engine/session/not-found.ts";
import type { Session } from "../../engine/session/session.ts";
import type { RoutedServer } from "../../engine/workspace/types.ts";
import { withSession } from "../command-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { scopesText } from "../render/scopes.ts";
import { tableLines } from "../render/table.ts";
import { terminalSignIn } from "../terminal-sign-in.ts";

const EXCLUSIVE_FLAGS = [
  ["device", "manual"],
  ["all-scopes", "scopes"],
  ["all-scopes", "read-only"],
];

const STATES = {
  "signed-in": "signed in",
  "needs-login": "needs login",
  open: "needs none",
  unknown: "cannot be reached",
} as const;

type Flags = Pick<Invocation, "values" | "switches">;

function givenFlags({ values, switches }: Flags): string[] {
  return [...switches, ...Object.keys(values).filter((flag) => values[flag] !== undefined)];
}

/** Pi's `/mcp-auth` takes these flags too. */
export function optionsOf(invocation: Flags): SignInOptions {
  const { values, switches } = invocation;
  const clash = EXCLUSIVE_FLAGS.find((flags) => flags.every((flag) => givenFlags(invocation).includes(flag)));
  if (clash) throw new RouterError("usage", `Give --${clash.join(" or --")}, not both.`);
  const scopes = values.scopes === undefined ? undefined : splitScopes(values.scopes);
  if (scopes?.length === 0) throw new RouterError("usage", "--scopes names no scope.");
  return {
    flow: (["device", "manual"] satisfies Flow[]).find((flow) => switches.has(flow)),
    port: parsePort("--port", values.port),
    clientId: values["client-id"],
    clientSecret: values["client-secret"],
    scopes,
    isAll: switches.has("all-scopes"),
    isReadOnly: switches.has("read-only"),
    isForced: switches.has("force"),
    isSwitch: switches.has("switch"),
  };
}

async function listGrants(session: Session, { terminal, switches }: Invocation): Promise<ExitCode> {
  const isJson = switches.has("json");
  const { servers, machine, problems } = session.workspace;
  const reports = [...servers.values()].flatMap((server) => {
    const place = grantPlaceOf(machine, server);
    return place ? [{ server, place, grant: place.read() }] : [];
  });
  const rows = await Promise.all(
    reports.map(async ({ server, place, grant }) => {
      const isEnough = isUsable(grant) && !grant?.neededScope;
      const state = isEnough ? "signed-in" : grant ? "needs-login" : await session.stateWithoutGrant(server);
      const issuer = grant?.discovery?.authorizationServerUrl;
      const fix = state === "needs-login" ? loginCommand(server.name) : undefined;
      return {
        name: server.name,
        account: server.spec.account?.name,
        state,
        identity: identityText(grant),
        scopes: scopesOfGrant(grant),
        issuer,
        fix,
        note: place.note,
      } as const;
    }),
  );
  for (const problem of [...problems, ...reports.flatMap(({ place, grant }) => (grant ? [] : place.problems()))])
    terminal.warn(problem);
  const covered = (scopes: readonly string[]): string => scopes.join(" ") || "the server's default scopes";
  const cells = rows.map(({ name, state, identity, scopes, fix }) => {
    const owner = identity && `${state === "signed-in" ? " as" : ", was"} ${identity}`;
    return [name, STATES[state] + (owner ?? ""), fix ?? (state === "signed-in" ? covered(scopes) : "")].map(oneLine);
  });
  const notes = rows.flatMap(({ name, note }) => (note ? oneLine(`${name}: ${note}`) : []));
  if (isJson) terminal.printJson({ servers: rows });
  else terminal.print([...tableLines(cells, [0, 1, 2]), ...notes].join("\n") || "No server here signs in with OAuth.");
  // The exit status is 1 for compatibility with autorouter-mcp, where a login without a name is a usage error that
  // lists the choices.
  return rows.length > 0 && !isJson ? 1 : 0;
}

async function listScopes(
  session: Session,
  server: RoutedServer,
  { terminal, switches }: Invocation,
): Promise<ExitCode> {
  const found = await session.exploreSignIn(server);
  const granted = scopesOfGrant(grantPlaceOf(session.workspace.machine, server)?.read());
  const offered = found ? offeredScopes(found.discovery) : [];
  const scopes = offered.map((scope) => ({
    scope,
    readOnly: isReadOnlyScope(scope),
    granted: granted.includes(scope),
  }));
  if (switches.has("json")) terminal.printJson({ name: server.name, scopes });
  else terminal.print(scopesText(server.name, { offered, granted }));
  return 0;
}

function outcomeText(name: string, { state, grant }: SignedIn): string {
  const scopes = scopesOfGrant(grant).length > 0 ? ` (${scopesOfGrant(grant).join(" ")})` : "";
  if (state === "open") return `${name} asks for no login.`;
  const identity = identityText(grant);
  const login = `${name}${scopes}${identity ? ` as ${identity}` : ""}`;
  return state === "new" ? `Signed in to ${login}.` : `Already signed in to ${login}. --force authorises again.`;
}

async function signIn(
  session: Session,
  server: RoutedServer,
  options: SignInOptions,
  { terminal, switches }: Invocation,
): Promise<ExitCode> {
  const { name } = server;
  const outcome = await session.signIn(server, terminalSignIn(terminal), options);
  const isReindexed = outcome.state === "new" && !switches.has("no-reindex");
  const failure = isReindexed ? (await session.refresh([server])).get(name) : undefined;
  const capabilities = isReindexed && !failure ? (await session.list({ server: name })).value.length : undefined;
  const { state, grant, notes } = outcome;
  if (switches.has("json"))
    terminal.printJson({
      name,
      state,
      identity: identityText(grant),
      scopes: scopesOfGrant(grant),
      capabilities,
      notes,
    });
  else {
    terminal.print([oneLine(outcomeText(name, outcome)), ...notes].join("\n"));
    if (capabilities !== undefined) terminal.print(`It offers ${counted(capabilities, "capability", "capabilities")}.`);
  }
  if (failure)
    terminal.warn({ message: `The grant is stored, but cannot use ${uncoveredCause({ ...failure, server: name })}` });
  return failure ? 1 : 0;
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const {
    words: [name],
    switches,
  } = invocation;
  const options = optionsOf(invocation);
  const stray = givenFlags(invocation).find((flag) => flag !== "json");
  if (name === undefined && stray) throw new RouterError("usage", `--${stray} needs a server's name.`);
  return withSession(invocation, (session) => {
    if (name === undefined) return listGrants(session, invocation);
    const server = serverNamed(session.workspace, name);
    return switches.has("list-scopes")
      ? listScopes(session, server, invocation)
      : signIn(session, server, options, invocation);
  });
}
