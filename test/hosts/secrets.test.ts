// Secrets from real pass and a real keyring reach their servers under each real harness, whatever variables it strips.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stringify } from "smol-toml";
import { data, FILES } from "../adopt/support.ts";
import { filesWith, guardedServer, OTHER_TOKEN, proofOf, TOKEN, tokenServer } from "../secrets/support.ts";
import { builtSandbox, ROOT } from "../support/sandbox.ts";
import { harness } from "./support/harness.ts";
import { call, PACKAGE, PIS, printPi, routed, SAY } from "./support/pi.ts";
import { succeeds, WAITS_FOR_SERVERS } from "./support/round-trip.ts";
import { keyring, passStore } from "./support/secret-stores.ts";

const CONFIG = "~/.config/autorouter/config.json";
const VAULT_TOKEN = "ops-9Gt4hN2vQx73MaUc";

/** The harness's own file, with one server. */
const HOLDING = {
  claude: (old) => ({ mcpServers: { old } }),
  codex: (old) => stringify({ mcp_servers: { old } }),
  gemini: (old) => ({ mcpServers: { old } }),
  opencode: ({ command, args }) => ({ mcp: { old: { type: "local", command: [command, ...args] } } }),
};
/** Which of the stores' variables each harness gives a server of its own. */
const NAMES = ["DBUS_SESSION_BUS_ADDRESS", "PASSWORD_STORE_DIR", "OP_SERVICE_ACCOUNT_TOKEN"];
const GIVEN = { claude: NAMES, codex: [], gemini: NAMES.slice(0, 1), opencode: NAMES };

for (const target of Object.keys(HOLDING)) {
  const skip = ["gemini", "opencode"].includes(target) && !process.env.ALL_HOSTS && "set ALL_HOSTS=1";
  for (const isSetUpFirst of [true, false]) {
    test(`${target}: secrets that are set up ${isSetUpFirst ? "before init" : "after an adopt"} arrive`, {
      skip,
    }, async (t) => {
      const box = builtSandbox(t);
      const host = harness(box, target);
      const web = await guardedServer(t, "authorization", `Bearer ${OTHER_TOKEN}`);
      box.env.OP_SERVICE_ACCOUNT_TOKEN = VAULT_TOKEN;
      box.program("op", 'echo "for $OP_SERVICE_ACCOUNT_TOKEN"');
      box.write(FILES[target], HOLDING[target](tokenServer(box, {}).entry));
      box.config({ selector: { mode: "off" }, activation: "off", autoAdopt: false, servers: {} });

      async function setUpSecrets() {
        Object.assign(box.env, (await keyring(box)).env, passStore(box, { crm: `${TOKEN}\nlogin: employee\n` }).env);
        await succeeds(box.run(["secret", "set", "web"], { input: OTHER_TOKEN }));
        const config = data(box, CONFIG);
        const servers = {
          crm: tokenServer(box, { TOKEN: { command: ["pass", "show", "crm"] } }).entry,
          mail: tokenServer(box, { TOKEN: { command: ["op", "read"] } }).entry,
          web: { url: web.url, headers: { Authorization: { keychain: "web" } } },
        };
        box.config({ ...config, servers: { ...config.servers, ...servers } });
      }
      if (isSetUpFirst) {
        await setUpSecrets();
        await succeeds(box.run(["init", "--target", target, "--yes"]));
      }
      await succeeds(box.run(["adopt", "--target", target, "--yes"]));
      if (!isSetUpFirst) await setUpSecrets();

      const { results, stdout, stderr, allRequests } = await host.session({
        script: [
          call("crm/proof", {}),
          call("mail/proof", {}),
          call("web/echo", { text: "signed" }),
          ...NAMES.map((name) => call("old/proof", { name })),
        ],
        allow: ["autorouter"],
        args: target === "gemini" ? ["--approval-mode", "yolo"] : [],
        env: WAITS_FOR_SERVERS,
      });
      for (const [at, text] of [proofOf(TOKEN), proofOf(`for ${VAULT_TOKEN}`), "signed"].entries())
        assert.ok(results[at].includes(text), results[at]);
      assert.deepEqual(
        NAMES.filter((_, at) => !results[3 + at].includes("lacks it")),
        GIVEN[target],
      );
      for (const secret of [TOKEN, OTHER_TOKEN]) {
        assert.deepEqual(filesWith(box.dir, secret), []);
        assert.ok(!JSON.stringify([stdout, stderr, allRequests]).includes(secret));
      }
    });
  }
}

test("Pi reaches the keychain from the packed package, and says so if the optional library is missing", async (t) => {
  const box = routed(t, (its) => ({ crm: tokenServer(its, { TOKEN: { keychain: "crm" } }).entry }));
  Object.assign(box.env, (await keyring(box)).env);
  await succeeds(box.run(["secret", "set", "crm"], { input: TOKEN }));
  const proofIn = async (version) =>
    (await printPi(box, version, ["go"], { script: [call("acme__crm/proof", {}), SAY] })).results[0];
  assert.match(await proofIn(Object.keys(PIS)[0]), /the optional package @napi-rs\/keyring does not load/);
  symlinkSync(join(ROOT, "node_modules", "@napi-rs"), join(PACKAGE, "..", "node_modules", "@napi-rs"));
  for (const version of Object.keys(PIS)) assert.match(await proofIn(version), new RegExp(proofOf(TOKEN)));
});
