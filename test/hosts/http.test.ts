// Real harnesses reach the router over HTTP, each from a home folder of its own and by the entry that the manual gives.
import "./support/isolation.ts";
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { launchHttpRouter, TOKEN } from "../support/http-host.ts";
import { builtSandbox, ENTRY, ROOT } from "../support/sandbox.ts";
import { eventually, programmed } from "../support/servers.ts";
import { claudeDriver } from "./support/claude-driver.ts";
import { harness } from "./support/harness.ts";

const MANUAL = readFileSync(join(ROOT, "docs", "http.md"), "utf8");
const MANUAL_URL = "http://host.docker.internal:7471/mcp";
const EVERYTHING = join(ROOT, "node_modules", "@modelcontextprotocol", "server-everything", "dist", "index.js");
const TOOLS = { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" };
const env = { AUTOROUTER_HTTP_TOKEN: TOKEN };

/** Each harness's file, and what lets it call the router's tools with nobody there. */
const CLIENTS = {
  claude: { file: "~/.claude.json", allow: ["autorouter"] },
  codex: { file: "~/.codex/config.toml", allow: ["autorouter"] },
  gemini: { file: "~/.gemini/settings.json", args: ["--yolo"] },
  opencode: { file: "~/.config/opencode/opencode.json" },
};

/** A home folder whose only server is the router at `url`. */
function containerFor(t, name, url) {
  const far = builtSandbox(t);
  const { file } = CLIENTS[name];
  const [, entry] = /```\w+\n(.*?)```/s.exec(MANUAL.slice(MANUAL.indexOf(`\`${file}\``)));
  far.write(file, entry.replace(MANUAL_URL, url));
  return far;
}

function withEverything(t) {
  const box = builtSandbox(t);
  box.config({
    httpSessionTimeoutSec: 1,
    selector: { mode: "off" },
    servers: { everything: { command: process.execPath, args: [EVERYTHING] } },
  });
  return box;
}

async function searchAndCall(t, name, url) {
  const script = [
    { tool: "find_capabilities", input: { query: "add two numbers to get their sum" } },
    // A live harness keeps its session through a pause longer than the router's timeout.
    () =>
      sleep(2500, { tool: "call_capability", input: { id: "mcp:everything/get-sum", arguments: { a: 19, b: 23 } } }),
  ];
  const { results } = await harness(containerFor(t, name, url), name).session({ script, env, ...CLIENTS[name] });
  assert.match(results[0], /1\. mcp:everything\/get-sum/);
  assert.match(results[1], /The sum of 19 and 23 is 42/);
}

/** Has the sandbox launch the router in a network namespace of its own, joined to this one by a veth pair. */
async function inOwnNamespace(box, routerAddress, ourAddress) {
  const holder = spawn("unshare", ["--net", "sh", "-c", "echo; exec cat"], { env: TOOLS });
  box.killAtEnd(holder);
  await once(holder.stdout, "data");
  const inside = ["--target", String(holder.pid), "--net"];
  const ip = (words) => execFileSync("ip", words.split(" "), { env: TOOLS });
  const ipInside = (words) => execFileSync("nsenter", [...inside, "ip", ...words.split(" ")], { env: TOOLS });
  ip(`link add near type veth peer name far netns ${holder.pid}`);
  for (const [run, link, address] of [
    [ip, "near", ourAddress],
    [ipInside, "far", routerAddress],
  ]) {
    run(`address add ${address}/30 dev ${link}`);
    run(`link set ${link} up`);
  }
  ipInside("link set lo up");
  box.spawn = (args, options) =>
    spawn("/usr/bin/nsenter", [...inside, process.execPath, ENTRY, ...args], {
      cwd: box.project,
      env: { ...box.env, ...options.env },
    });
}

describe("serve --http", { concurrency: 2 }, () => {
  for (const name of Object.keys(CLIENTS)) {
    test(`${name} searches and calls, and its server stops once it has gone`, async (t) => {
      const box = withEverything(t);
      const router = await launchHttpRouter(box);
      await searchAndCall(t, name, router.url);

      assert.match(router.output(), /^.*Serving .*\n$/);
      const { events } = await box.json(["activity"]);
      assert.deepEqual(events.map((it) => `${it.harness} ${it.id} ${it.outcome}`).sort(), [
        `${name} mcp:everything/get-sum ok`,
        `${name} search ok`,
      ]);
      await eventually(async () => (await box.json(["status"])).servers[0].state === "stopped");
    });
  }

  test("from another network namespace, only a router that listens beyond loopback is reached, and it warns", async (t) => {
    const box = withEverything(t);
    await inOwnNamespace(box, "10.99.0.1", "10.99.0.2");
    const local = await launchHttpRouter(box);
    assert.doesNotMatch(local.output(), /TLS/);
    for (const host of ["10.99.0.1", "127.0.0.1"])
      await assert.rejects(once(connect(new URL(local.url).port, host), "connect"), { code: "ECONNREFUSED" });

    const open = await launchHttpRouter(box, ["--host", "0.0.0.0"]);
    assert.match(open.output(), /Warning: this address is beyond loopback, and there is no TLS/);
    await searchAndCall(t, "claude", open.url.replace("0.0.0.0", "10.99.0.1"));
  });

  test("Claude Code, which has no session, puts a guard's and a server's questions to the person, and the call runs once", async (t) => {
    const box = builtSandbox(t);
    const ask =
      'server.request("elicitation/create", { message: "Sure?", requestedSchema: { type: "object", properties: {} } })';
    const server = programmed(box, `server.tools.drop = async () => (await ${ask}).result.action`);
    box.config({ servers: { db: server.entry }, ask: ["drop"] });
    const far = containerFor(t, "claude", (await launchHttpRouter(box)).url);
    const questions = [];
    const { results } = await claudeDriver.run(far, {
      script: [{ tool: "call_capability", input: { id: "mcp:db/drop", arguments: {} } }],
      onPrompt: ({ tool_name, message }) => void questions.push(message ?? tool_name),
      env,
    });
    assert.deepEqual(questions, ["mcp__autorouter__call_capability", "Run mcp:db/drop with {}?", "[db] Sure?"]);
    assert.match(results[0], /accept/);
    assert.equal(server.got("tools/call").length, 1);
  });
});
