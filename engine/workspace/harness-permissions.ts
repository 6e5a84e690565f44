import { messageOf } from "../base/errors.ts";
import { memoize } from "../base/memoize.ts";
import type { Allows } from "../capability/guards.ts";
import type { DeclaredServer, Restrictions } from "../config/declared-server.ts";
import { isRouter, ROUTER_NAME } from "../config/router-command.ts";
import type { Harness, HarnessContext } from "../harness/harness.ts";
import { harnessOfSource } from "../harness/registry.ts";
import type { Merged } from "./merge.ts";

/** A server's name in one harness, and what that harness's rules allow under it. */
interface Claim {
  readonly harness: string;
  readonly name: string;
  readonly allows?: Allows;
  /** Of two servers with one name, a harness runs the one of higher rank. */
  readonly rank: number;
}

function claimsOf(member: DeclaredServer): Claim[] {
  const { source, name, allows, isPrivate, fromRepository, formerlyAllowed = [] } = member;
  const harness = harnessOfSource(source)?.name;
  const scope = isPrivate ? 4 : fromRepository ? 2 : 0;
  if (harness) return [{ harness, name, allows, rank: scope + 1 }];
  // A repository's config can say `adoptedFrom` too, but it was not written by an adopt.
  return fromRepository ? [] : formerlyAllowed.map((claim) => ({ ...claim, rank: scope }));
}

/**
 * Returns a function that gives, for each harness that a server came from, what that harness runs of it without a
 * prompt. A harness's rules name a server, so they grant nothing to one that another of the same name hides there.
 */
export function allowancesAmong(servers: readonly Merged[]): (server: Merged) => ReadonlyMap<string, Allows> {
  let all: Claim[] | undefined;
  const isHidden = ({ harness, name, rank }: Claim): boolean => {
    all ??= servers.flatMap(({ members }) => members.flatMap(claimsOf));
    return all.some((other) => other.harness === harness && other.name === name && other.rank > rank);
  };
  return ({ members }) => {
    const claims = members.flatMap(claimsOf);
    return new Map(
      claims.map(({ harness }): [string, Allows] => {
        const granting = claims.filter((claim) => claim.harness === harness && !isHidden(claim));
        const isAllowed: Allows = (capability) => granting.some(({ allows }) => allows?.(capability));
        const verdict: Allows["verdict"] = (capability) => {
          const verdicts = granting.map(({ allows }) => allows?.verdict?.(capability));
          return (["deny", "ask", "allow"] as const).find((effect) => verdicts.includes(effect));
        };
        return [harness, Object.assign(isAllowed, { verdict })];
      }),
    );
  };
}

/** What a harness's rules say of the router's own tools and its real tools. `barredBy` is set if they cannot be read. */
export interface RouterRules extends Restrictions {
  /** Whether the harness asks the router, through a hook, if a call needs a prompt. */
  readonly consultsRouter?: boolean;
  /** Names a hook or a rule that only a call through `call_capability` would pass. */
  readonly checkOnCallOnly?: string;
  /** Names what would miss the calls in a script. It reads more files, and throws if it cannot. */
  readonly checkOnEachCall?: () => string | undefined;
}

/** `imported` are the servers that have been read already, among which the router's entry usually is. */
export function routerRulesOf(
  harness: Harness,
  context: HarnessContext,
  imported: readonly DeclaredServer[],
): RouterRules {
  try {
    const entry = imported.find((it) => harnessOfSource(it.source) === harness && isRouter(it));
    const { policies, allows } = entry ?? harness.judge?.(context)(ROUTER_NAME, { state: "off" }, true) ?? {};
    const router = entry?.name ?? ROUTER_NAME;
    const onEachCall = memoize((its: HarnessContext) => harness.permissions?.checkOnEachCall?.(its, router));
    return {
      policies,
      allows,
      consultsRouter: harness.permissions?.consultsRouter?.(context),
      checkOnCallOnly: harness.permissions?.checkOnCallOnly?.(context, router),
      checkOnEachCall: () => onEachCall(context),
    };
  } catch (error) {
    return { barredBy: `the rules of ${harness.title} cannot be read: ${messageOf(error)}` };
  }
}
