import assert from "node:assert/strict";
import { scopesOfGrant } from "../../engine/auth/store/grant.ts";
import { visit } from "../support/person.ts";
import { inSession } from "../support/runtime.ts";

/** Runs `use` in a session of its own, and reports as a command does, for `assertSucceeds` and `assertFails`. */
async function asCommand({ box, as }, machine, use) {
  const result = await inSession(box, use, machine).then(
    (stdout) => ({ code: 0, stdout, stderr: "" }),
    ({ message, fix = "" }) => ({ code: 1, stdout: "", stderr: `${message}\n${fix}\n` }),
  );
  for (const secret of as.secrets) assert.ok(!(result.stdout + result.stderr).includes(secret), "a secret was shown");
  return result;
}

/** As `autorouter login tracker --no-reindex`, with the person played as `login` plays them. `stdout` is the granted scopes. */
export async function loginHere(it, choice, { tamper = (redirect) => redirect, onShown, clock, env, ...person } = {}) {
  let page;
  let pasted;
  const act = async (url) => {
    const redirect = await visit(url, person);
    return redirect && (await fetch(tamper(redirect))).text();
  };
  const ui = {
    show: async ({ url }) => (page = onShown ? onShown() : act(url)),
    askRedirect: async ({ url }) => (pasted ??= tamper(await visit(url, person))),
  };
  const machine = { env: { ...it.box.env, AUTOROUTER_OAUTH_PORT: "0", ...env }, ...(clock && { clock }) };
  const result = await asCommand(it, machine, async (session) => {
    const { grant } = await session.signIn(session.workspace.servers.get("tracker"), ui, choice);
    return scopesOfGrant(grant).join(" ");
  });
  return { ...result, page: await page };
}
