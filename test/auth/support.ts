import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { issuer, protectedServer } from "../support/issuer.ts";
import { login, visit } from "../support/person.ts";
import { inSession } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";

export const DESKTOP = { DISPLAY: ":0" };

/** Signs in and lists the server as `login` does, but in this process: for tests of what comes after a login. */
export function signIn(box, name, { cwd = box.project, flow, isSwitch, slips = [], ...person } = {}) {
  return inSession(
    box,
    async (session) => {
      const server = session.workspace.servers.get(name);
      await session.signIn(
        server,
        { show: ({ url }) => visit(url, person), askRedirect: async ({ url }) => slips.shift() ?? visit(url, person) },
        { isForced: true, flow, isSwitch },
      );
      assert.deepEqual(await session.refresh([server]), new Map());
    },
    { cwd },
  );
}

/** A sandbox whose config has one protected server, `tracker`. All that its commands print is checked for secrets. */
export async function tracker(t, { entry, ...issuerOptions } = {}) {
  const box = sandbox(t);
  const as = await issuer(t, issuerOptions);
  const web = await protectedServer(t, as);
  box.config({ import: [], servers: { tracker: { url: web.url, ...entry } } });
  const clean = (result) => {
    for (const secret of as.secrets)
      assert.ok(!(result.stdout + result.stderr).includes(secret), "a secret was printed");
    return result;
  };
  const folder = box.path("~/.autorouter/oauth");
  const files = () => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []);
  const run = async (args, options) => clean(await box.run(args, options));
  return {
    box,
    as,
    web,
    files,
    run,
    grant: () =>
      JSON.parse(
        readFileSync(
          files().find((file) => file.endsWith(".json")),
          "utf8",
        ),
      ),
    login: async (flags = [], person) => clean(await login(box, ["tracker", ...flags], person)),
    signIn: (person) => signIn(box, "tracker", person),
    whoami: (server = "tracker") => run(["call", `mcp:${server}/whoami`]),
  };
}

export function assertSucceeds({ code, stdout, stderr }, pattern = /./) {
  assert.equal(code, 0, stderr);
  assert.match(stdout, pattern);
}

export function assertFails({ code, stdout, stderr }, pattern) {
  assert.equal(code, 1, stdout + stderr);
  assert.match(stderr, pattern);
  assert.doesNotMatch(stderr, /\n\s+at /);
}
