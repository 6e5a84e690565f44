import "./support/isolation.ts";
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { HEADERS, launchHttpRouter, open } from "../support/http-host.ts";
import { builtSandbox, ROOT } from "../support/sandbox.ts";
import { programmed } from "../support/servers.ts";
import { HOSTS } from "./programs.ts";
import { runSuite, scenariosOf } from "./support/conformance.ts";

/** The starts of the names of scenarios, and then of single checks, that do not apply. The manual says why. */
const NOT_APPLICABLE = [
  ...["resources-", "completion-", "prompts-get-", "tasks-", "sep-2640-", "json-schema-2020-12", "server-sse-polling"],
  "http-custom-header-server-validation",
  ...[
    "basic-elicitation",
    "ignore-extra-params",
    "basic-list-roots",
    "multiple-input-requests",
    "non-tool-request",
  ].map((it) => `input-required-result-${it}`),
];
const CHECKS_NOT_APPLICABLE = [
  "sep-2549-resources-",
  "sep-2575-server-rejects-undeclared-capability",
  "sep-2575-missing-capability-http-400",
  "sep-2575-server-sends-prompts-list-changed-on-subscription",
];
const isAmong = (starts, name) => starts.some((start) => name.startsWith(start));
const all = await scenariosOf("--server");
const scenarios = all
  .filter(({ name }) => !isAmong(NOT_APPLICABLE, name))
  .flatMap(({ name, versions }) => versions.map((version) => ({ name, version })));

/** The suite sends no token, and knows a tool by its own name, where the router lists it as SERVER__TOOL. This changes only that. */
async function relayTo(box, url) {
  const relay = createServer(async (request, response) => {
    const { "content-length": _, ...headers } = request.headers;
    const rename = (given) => given.replace(/(?<=^\s*|"name":\s*")test_/g, "s__test_");
    const answer = await open(url, {
      method: request.method,
      headers: {
        ...Object.fromEntries(Object.keys(HEADERS).map((name) => [name, undefined])),
        ...headers,
        authorization: HEADERS.authorization,
        "mcp-name": headers["mcp-name"] && rename(headers["mcp-name"]),
      },
      body: rename(await text(request)),
    });
    response
      .on("close", () => answer.destroy())
      .writeHead(answer.statusCode, answer.headers)
      .flushHeaders();
    answer.on("data", (chunk) => response.write(String(chunk).replaceAll('"s__', '"'))).on("end", () => response.end());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  box.defer(() => relay.close().closeAllConnections());
  return `http://127.0.0.1:${relay.address().port}/mcp`;
}

describe("the protocol's conformance suite, with the router as the server", { concurrency: 2 }, () => {
  test("the manual names what is not run", () => {
    const manual = readFileSync(join(ROOT, "docs", "http.md"), "utf8");
    assert.ok(scenarios.length > 40);
    for (const name of [...NOT_APPLICABLE, ...CHECKS_NOT_APPLICABLE]) assert.ok(manual.includes(`\`${name}`), name);
  });

  for (const { name, version } of scenarios) {
    test(`${name} (${version})`, async (t) => {
      const box = builtSandbox(t);
      const suite = programmed(box, readFileSync(join(HOSTS, "conformance-server.js"), "utf8"));
      box.config({ expose: "all", servers: { s: suite.entry } });
      await box.json(["reindex"]);
      const url = await relayTo(box, (await launchHttpRouter(box)).url);
      const output = join(box.dir, "checks");
      const flags = ["--url", url, "--scenario", name, "--spec-version", version, "--timeout", "120000", "-o", output];
      // It exits with 1 for a check that does not apply, too.
      await runSuite(["server", ...flags], box.env).catch((error) => assert.equal(error.code, 1));

      const checks = JSON.parse(readFileSync(join(output, readdirSync(output)[0], "checks.json"), "utf8"));
      const faults = checks.filter(
        ({ id, status }) => /FAILURE|WARNING/.test(status) && !isAmong(CHECKS_NOT_APPLICABLE, id),
      );
      assert.deepEqual(
        faults.map(({ id, errorMessage }) => `${id}: ${errorMessage}`),
        [],
      );
      assert.ok(checks.some(({ status }) => status === "SUCCESS"));
      // The suite takes the router's error for an unknown tool as a text, or as the error that it wanted.
      if (name.startsWith("tools-call-")) assert.equal(suite.got("tools/call").length, 1);
    });
  }
});
