import { offeredScopes } from "../../engine/auth/oauth/scopes.ts";
import { OFFLINE, scopesOfGrant } from "../../engine/auth/store/grant.ts";
import { grantPlaceOf } from "../../engine/auth/store/grant-place.ts";
import type { SignInOptions } from "../../engine/runtime/sign-ins.ts";
import type { Session } from "../../engine/session/session.ts";
import type { RoutedServer } from "../../engine/workspace/types.ts";
import type { Scopes } from "../render/scopes.ts";
import type { Person } from "./person.ts";

const [TICKED, READ_ONLY, ALL] = [
  "Sign in with the ticked scopes",
  "Sign in with the read-only scopes",
  "Sign in with all scopes",
];

/** Asks the server which scopes it has. */
export async function scopesOf(session: Session, server: RoutedServer): Promise<Scopes> {
  const found = await session.exploreSignIn(server);
  return {
    offered: found ? offeredScopes(found.discovery).filter((scope) => scope !== OFFLINE) : [],
    granted: scopesOfGrant(grantPlaceOf(session.workspace.machine, server)?.read()),
  };
}

/** Pi has no dialog for ticking several items, so a list is shown again after each tick. Undefined if they cancel. */
export async function chooseScopes(
  person: Person,
  name: string,
  { offered, granted }: Scopes,
): Promise<SignInOptions | undefined> {
  const [scopes, ticked] = [[...new Set([...offered, ...granted])], new Set(granted)];
  for (;;) {
    const rows = scopes.map((scope) => `[${ticked.has(scope) ? "x" : " "}] ${scope}`);
    const actions = [...(ticked.size > 0 ? [TICKED] : []), READ_ONLY, ALL];
    const answer = await person.choose(`Scopes of ${name}`, [...rows, ...actions]);
    if (answer === TICKED) return { scopes: scopes.filter((scope) => ticked.has(scope)) };
    if (answer === READ_ONLY) return { isReadOnly: true };
    if (answer === ALL) return { isAll: true };
    const scope = scopes[rows.indexOf(answer ?? "")];
    if (scope === undefined) return undefined;
    if (!ticked.delete(scope)) ticked.add(scope);
  }
}
