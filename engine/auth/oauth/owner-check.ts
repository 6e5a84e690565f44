import { unlessAborted } from "../../base/abort.ts";
import { RouterError } from "../../base/errors.ts";
import { fewOf, oneLine } from "../../base/text.ts";
import { compareOwners, identityText, ownerOf } from "../identity.ts";
import { loginCommand } from "../login-needed.ts";
import type { Grant } from "../store/grant.ts";
import type { Attempt } from "./attempt.ts";

/** Why a new login is not known to be of the former's account. */
function doubtOf(name: string, former: Grant, fresh: Grant): string {
  const [was, is] = [identityText(former), identityText(fresh)];
  if (!is) return `The provider does not say who has signed in to ${name}${was ? `, which was ${was}` : ""}.`;
  if (!was) return `You have signed in to ${name} as ${is}, and it is not known whose its earlier login was.`;
  const other = compareOwners(former, fresh) === "different" ? "another account" : "perhaps another account";
  return `${name} was signed in as ${was}, and this sign-in is ${other}: ${is}.`;
}

/**
 * Lets a login replace `former` if it is of the same account, or if a person agrees. Throws otherwise. Gives what the
 * person should know.
 */
export async function checkRenewal(attempt: Attempt, former: Grant, fresh: Grant): Promise<string[]> {
  const { name, choice, ui, callback, signal } = attempt;
  const likeness = compareOwners(former, fresh);
  if (likeness === "same") return [];
  const switched = likeness === "different" ? [oneLine(`Before, it was signed in as ${identityText(former)}.`)] : [];
  if (choice.isSwitch) return switched;
  const doubt = oneLine(doubtOf(name, former, fresh));
  await callback.close("unconfirmed");
  const question = `${doubt} Use the account that you have just signed in with for ${oneLine(name)} from now on?`;
  const isConfirmed = await unlessAborted(Promise.resolve(ui.confirmIdentity?.(question, signal)), signal);
  if (isConfirmed) return switched;
  // There is nothing to compare with, and a script that runs `login` has nobody to ask.
  if (isConfirmed === undefined && !ownerOf(former) && !choice.isUnasked)
    return [`${doubt} Check that it is the account that you meant.`];
  throw new RouterError("login-failed", `${doubt} The new sign-in was not kept.`, {
    fix: `Sign in again with the account that it had. To change it, run: ${loginCommand(name, "--switch")}`,
  });
}

/** After a first login: whether the browser may have answered with the account of another name or folder. */
export function notesOnOthers(name: string, others: readonly Grant[], fresh: Grant): string[] {
  const among = (grants: readonly Grant[]): string =>
    fewOf([...new Set(grants.map(({ server }) => (server && server !== name ? server : "another folder or name")))]);
  const same = others.filter((other) => compareOwners(other, fresh) === "same");
  const unknown = others.filter((other) => compareOwners(other, fresh) === "unknown");
  const doubt =
    same.length > 0
      ? `This is the same account as that of ${among(same)}.`
      : unknown.length > 0 && `The provider does not say whether this is the account of ${among(unknown)}.`;
  return doubt ? [oneLine(`${doubt} If you meant another, run: ${loginCommand(name, "--switch")}`)] : [];
}
