import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { shellWord } from "../../engine/base/text.ts";
import { builtSandbox, ROOT } from "../support/sandbox.ts";
import { HOSTS } from "./programs.ts";
import { runSuite, scenariosOf } from "./support/conformance.ts";

const clientFor = (scenario) => {
  const file = scenario.startsWith("auth/") ? "conformance-login-client.ts" : "conformance-client.ts";
  return [process.execPath, "--import", "tsx", join(HOSTS, file)].map(shellWord).join(" ");
};
/** The manual says why. */
const NOT_APPLICABLE = ["auth/client-credentials-", "auth/enterprise-", "auth/dpop", "auth/wif-", "sep-2640-"];

/** Sign-in does not depend on the revision, and the newest has the most checks. */
const revisionsToRun = (name, versions) => (name.startsWith("auth/") ? versions.slice(-1) : versions);
const scenarios = (await scenariosOf("--client"))
  .filter(({ name }) => !NOT_APPLICABLE.some((prefix) => name.startsWith(prefix)))
  .flatMap(({ name, versions }) => revisionsToRun(name, versions).map((version) => ({ name, version })));

describe("the protocol's conformance suite, with the router as the client", { concurrency: 2 }, () => {
  test("the manual names every scenario, as run or as not applicable", () => {
    const manual = ["calls.md", "sign-in.md"].map((page) => readFileSync(join(ROOT, "docs", page), "utf8")).join();
    assert.ok(scenarios.length > 0);
    for (const name of [...scenarios.map(({ name }) => name), ...NOT_APPLICABLE])
      assert.ok(manual.includes(`\`${name}`), name);
  });

  for (const { name, version } of scenarios) {
    test(`${name} (${version})`, async (t) => {
      const args = [
        "client",
        "--command",
        clientFor(name),
        "--scenario",
        name,
        "--spec-version",
        version,
        "--timeout",
        "120000",
      ];
      const { stdout, stderr } = await runSuite(args, builtSandbox(t).env).catch((error) =>
        assert.fail(error.stdout + error.stderr),
      );
      assert.match(stdout + stderr, /Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/);
    });
  }
});
