import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { grantPaths } from "../../engine/auth/store/grant-paths.ts";
import { saveUse, useOf } from "../../engine/runtime/usage.ts";
import { MAX_PRESTARTED, SLOW_START_MS, UNUSED_MS } from "../../engine/session/prestart.ts";
import { manualClock } from "../support/clock.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connectInProcess, hitIds } from "../support/mcp-host.ts";
import { offering, tool } from "../support/offering.ts";
import { login } from "../support/person.ts";
import { inSession, reindex, runtimeIn } from "../support/runtime.ts";
import { sandbox } from "../support/sandbox.ts";
import { eventually, isAlive, programmed } from "../support/servers.ts";

const PAY = "mcp:bank/pay_invoice";
const QUERY = "pay an invoice";
const TOOLS = [tool("pay_invoice", "Pay an invoice"), tool("close_account", "Close the account")];
const SCRIPT = 'server.tools = { pay_invoice: () => "paid " + process.pid };';

const serversOf = (box) => inSession(box, (session) => [...session.workspace.servers.values()]);

/** Has every server listed, and on record as slow and used in the project. */
async function markSlow(box, startMs = SLOW_START_MS, dir = box.project) {
  await reindex(box);
  for (const server of await serversOf(box)) saveUse(box.machine, dir, server, Date.now(), startMs);
}

/** A sandbox with `bank`, and with `control`, which a search always starts. */
function world(t, make = (box) => offering(box, TOOLS, { summarises: true })) {
  const box = sandbox(t);
  const [bank, control] = [make(box), offering(box, ["ping_control"]).entry];
  const configure = ({ servers = { bank: bank.entry }, ...more } = {}) =>
    box.config({ selector: { mode: "off" }, servers: { ...servers, control }, ...more });
  configure();
  return { box, bank, configure };
}

async function open(box, options = {}) {
  const clock = manualClock();
  const runtime = runtimeIn(box, { clock, env: options.env });
  const [host, pool] = [await connectInProcess(box, { runtime, ...options }), await runtime.connections()];
  const running = () => pool.openConnections().map(({ server }) => server.name);
  const until = (name) => eventually(() => running().includes(name));
  /** Searches are decided in order, so once `control` runs, any start that an earlier one made has begun. */
  const startedBy = async (search) => {
    const servers = await serversOf(box);
    await search();
    await host.find("ping_control");
    await until("control");
    return servers.flatMap((it) => (it.name !== "control" && pool.stateOf(it).isRunning ? it.name : []));
  };
  return { host, clock, pool, running, until, startedBy };
}

test("a server that was slow for a call starts after the next session's search, and that start serves the call", async (t) => {
  const { box, bank, configure } = world(t);
  configure({ activity: false });
  await reindex(box);
  const first = await open(box);
  bank.offer(TOOLS, { holdHandshake: true });
  const called = first.host.call(PAY);
  await eventually(() => bank.starts() === 2);
  await first.clock.advance(2000);
  bank.offer(TOOLS);
  await called;
  await first.host.close();
  assert.equal(useOf(box.machine, box.project, (await serversOf(box))[0]).startMs, 2000);

  const { host } = await open(box);
  bank.offer(TOOLS, { holdHandshake: true });
  // The answer comes although the server never finishes its start.
  assert.deepEqual(hitIds(await host.find(QUERY)), [PAY]);
  await eventually(() => bank.starts() === 3);
  const joined = host.call(PAY);
  bank.offer(TOOLS);

  assert.ok(!(await joined).isError);
  assert.deepEqual([bank.starts(), bank.calls().length], [3, 2]);
});

test("it is greeted as for a call, with the host's capabilities and roots, and is sent nothing more", async (t) => {
  const { box, bank, configure } = world(t, (it) => programmed(it, SCRIPT));
  configure({ servers: {} });
  box.write("~/.claude.json", { mcpServers: { bank: bank.entry } });
  const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
  const answers = { "roots/list": () => ({ roots: [{ uri: `file://${box.project}` }] }) };
  const sentBy = async (prestart) => {
    await markSlow(box);
    const before = bank.got("start").length;
    const { host, until } = await open(box, { capabilities, answers, env: { AUTOROUTER_PRESTART: prestart } });
    await host.find(QUERY);
    if (prestart === "1") await until("bank");
    const pid = Number((await host.call(PAY)).text.split("paid ")[1]);
    assert.equal(bank.got("start").length, before + 1);
    const sent = (method) => bank.got(method).flatMap((it) => (it.pid === pid ? it.params : []));
    return [sent("initialize"), sent("tools/list").length, sent("ping").length, sent("tools/call").length];
  };

  const [cold, early] = [await sentBy("0"), await sentBy("1")];

  assert.deepEqual(early, cold);
  assert.deepEqual(Object.keys(early[0][0].capabilities).sort(), ["elicitation", "roots", "sampling"]);
});

for (const [how, more, entry] of [
  ["after a minute, even with keepAlive", {}, { keepAlive: true }],
  ["at a shorter idle timeout", { idleTimeoutSec: 10 }, {}],
]) {
  test(`unused, it stops ${how}, and the next call tells of no restart`, async (t) => {
    const { box, bank, configure } = world(t, (it) => programmed(it, SCRIPT, entry));
    configure(more);
    await markSlow(box);
    const { host, clock, until } = await open(box);
    await host.find(QUERY);
    await until("bank");

    await eventually(() =>
      clock.advance(entry.keepAlive ? UNUSED_MS : 1000).then(() => !isAlive(bank.got("start")[1].pid)),
    );

    assert.match((await host.call(PAY)).text, /^\[bank\/pay_invoice\]\npaid \d+$/);
  });
}

test("one that is still starting after a minute is stopped, and has not failed", async (t) => {
  const { box, bank, configure } = world(t);
  configure({ servers: { bank: { ...bank.entry, startupTimeoutSec: 600 } } });
  await markSlow(box);
  bank.offer(TOOLS, { holdHandshake: true });
  const [{ host, clock, pool }, [server]] = [await open(box), await serversOf(box)];
  await host.find(QUERY);
  await eventually(() => bank.starts() === 2);

  await clock.advance(UNUSED_MS);

  assert.deepEqual(pool.stateOf(server), { isRunning: false, failure: undefined });
});

test("another search gives it another minute, and a call keeps it", async (t) => {
  const { box, bank } = world(t);
  await markSlow(box);
  const { host, clock, running, until, startedBy } = await open(box);
  await host.find(QUERY);
  await until("bank");
  await clock.advance(UNUSED_MS - 1);
  await startedBy(() => host.find(QUERY));
  await clock.advance(UNUSED_MS - 1);
  await host.call(PAY);
  await host.find(QUERY);

  await eventually(() => clock.advance(UNUSED_MS).then(() => !running().includes("control")));
  await clock.advance(2 * UNUSED_MS);

  assert.deepEqual([running(), bank.starts()], [["bank"], 2]);
});

test("a call still hears that the state of earlier calls is gone", async (t) => {
  const { box, bank, configure } = world(t);
  configure({ idleTimeoutSec: 100 });
  await reindex(box);
  const { host, clock, running, until } = await open(box);
  await host.call(PAY);
  await eventually(() => clock.advance(100_000).then(() => running().length === 0));
  await markSlow(box);

  await host.find(QUERY);
  await until("bank");

  assert.match((await host.call(PAY)).text, /bank was restarted after 100 s without a call/);
  assert.equal(bank.starts(), 4);
});

test("a failed start shows nowhere and is not repeated, and the call reports its own", async (t) => {
  const { box, bank } = world(t);
  await markSlow(box);
  bank.offer(TOOLS, { exit: "no licence" });
  const { host, pool, startedBy } = await open(box);
  const [server] = await serversOf(box);
  const first = await host.find(QUERY);
  await eventually(() => pool.stateOf(server).failure);

  assert.deepEqual(await startedBy(async () => assert.equal(await host.find(QUERY), first)), []);

  assert.deepEqual([bank.starts(), host.stderr(), /licence/.test(host.lines.join())], [2, "", false]);
  assert.match((await host.call(PAY)).text, /no licence/);
});

test("one that crashes before its first call is started again without a word", async (t) => {
  const { box, bank } = world(t, (it) => programmed(it, SCRIPT));
  await markSlow(box);
  const { host, running, until } = await open(box);
  await host.find(QUERY);
  await until("bank");
  process.kill(bank.got("start")[1].pid, "SIGKILL");
  await eventually(() => running().length === 0);

  assert.match((await host.call(PAY)).text, /^\[bank\/pay_invoice\]\npaid \d+$/);
});

test("what it asks at its start reaches the person only once it is called", async (t) => {
  const script = `
    let answer;
    server.on["notifications/initialized"] = () => {
      answer = server.request("elicitation/create", { message: "Which branch?", requestedSchema: { type: "object", properties: {} } });
      server.notify("notifications/message", { level: "info", data: "asked" });
    };
    server.tools = { pay_invoice: async () => (await answer).result.action };`;
  const { box, bank } = world(t, (it) => programmed(it, script));
  await markSlow(box);
  const answers = { "elicitation/create": () => ({ action: "accept" }) };
  const { host } = await open(box, { capabilities: { elicitation: {} }, answers });

  await host.find(QUERY);
  await eventually(() => host.heard("notifications/message"));
  await host.call("mcp:control/ping_control");
  assert.equal(host.heard("elicitation/create"), 0);

  assert.match((await host.call(PAY)).text, /accept$/);
  assert.deepEqual([host.heard("elicitation/create"), bank.got("start").length], [1, 2]);
});

test("only a few servers wait for their calls at a time, and all end with the session", async (t) => {
  const { box, configure } = world(t);
  const names = ["ant", "bee", "cat", "dog"];
  configure({ servers: Object.fromEntries(names.map((name) => [name, offering(box, [`feed_${name}`]).entry])) });
  await markSlow(box);
  const { host, running, until } = await open(box);
  for (const name of names) await host.find(`feed_${name}`).then(() => until(name));
  await eventually(() => running().length === MAX_PRESTARTED);
  assert.deepEqual(running(), names.slice(1));

  await host.close();

  assert.deepEqual(running(), []);
});

test("two tools of one server are no doubt about the server, but two servers are, also at a limit of one", async (t) => {
  const { box, bank, configure } = world(t);
  bank.offer([tool("pay_invoice_now", "Pay an invoice"), tool("pay_invoice_later", "Pay an invoice")]);
  const rival = offering(box, [tool("pay_invoice_soon", "Pay an invoice")]).entry;
  configure({ servers: { bank: bank.entry, rival } });
  await markSlow(box);
  const { host, until, startedBy } = await open(box);

  assert.deepEqual(await startedBy(() => Promise.all([host.find(QUERY), host.find(QUERY, { limit: 1 })])), []);

  configure();
  await host.find(QUERY);
  await until("bank");
});

test("a weak hit, a person's search and a command start nothing", async (t) => {
  const { box, bank } = world(t);
  await markSlow(box);
  const { host, startedBy } = await open(box);

  const started = await startedBy(async () => {
    assert.deepEqual(hitIds(await host.find("draw a chart of each invoice by month")), [PAY]);
    await host.request("prompts/get", { name: "find", arguments: { query: QUERY } });
    await box.json(["search", QUERY]);
  });

  assert.deepEqual([started, bank.starts()], [[], 1]);
});

const claudeRule =
  (effect) =>
  ({ box, bank, configure }) => {
    configure({ servers: {} });
    box.write("~/.claude.json", { mcpServers: { bank: bank.entry } });
    box.write("~/.claude/settings.json", { permissions: { [effect]: ["mcp__bank__close_account"] } });
    return markSlow(box);
  };
const changedPin =
  (pinTools) =>
  ({ box, bank, configure }) => {
    configure({ pinTools });
    bank.offer([TOOLS[0], tool("close_account", "Close every account")]);
    return reindex(box);
  };
const withEntry =
  (more, prepare = markSlow) =>
  ({ box, bank, configure }) => {
    configure({ servers: { bank: { ...bank.entry, ...more(bank.entry) } } });
    return prepare(box);
  };
const onlyControl = async (box, mark) => {
  rmSync(box.path("~/.autorouter/usage"), { recursive: true });
  await mark();
  const control = (await serversOf(box)).find(({ name }) => name === "control");
  saveUse(box.machine, box.project, control, Date.now(), SLOW_START_MS);
};

/** Each begins with a `bank` that a search would start. */
const NEVER = {
  "is excluded": ({ configure }) => configure({ exclude: ["bank/*"] }),
  "has an excluded tool": ({ configure }) => configure({ exclude: ["close_account"] }),
  "needs confirmation": ({ configure }) => configure({ confirm: ["pay_invoice"] }),
  "has a tool that needs a person": ({ configure }) => configure({ ask: ["close_account"] }),
  "is under a harness's deny rule": claudeRule("deny"),
  "is under a harness's ask rule": claudeRule("ask"),
  "has a held tool": changedPin("block"),
  "has a changed tool": changedPin("warn"),
  "is disabled": withEntry(() => ({ disabled: true })),
  "was turned off by the command": ({ box }) => box.json(["disable", "bank"]),
  "is not approved": ({ box, bank, configure }) => {
    configure({ servers: {} });
    box.write(".mcp.json", { mcpServers: { bank: bank.entry } });
  },
  "is another launch with the same name": withEntry(() => ({ env: { STAGE: "other" } }), reindex),
  "is an account's, whose namesake was used": ({ box, bank, configure }) => {
    const accounts = { acme: { servers: { bank: bank.entry } } };
    configure({ servers: {}, accounts, access: [{ path: box.project, accounts: ["acme"] }] });
    return reindex(box);
  },
  "was never used": ({ box }) => onlyControl(box, () => {}),
  "was used only in another project": ({ box }) => onlyControl(box, () => markSlow(box, SLOW_START_MS, box.home)),
  "starts quickly": ({ box }) => onlyControl(box, () => markSlow(box, SLOW_START_MS - 1)),
  "fetches a secret": withEntry(() => ({ env: { KEY: { command: ["node", "-p", "'a-secret'"] } } })),
  "has a sign-in of its own": withEntry(({ args }) => ({ args: [...args, "mcp-remote"] })),
};

for (const [why, apply] of Object.entries(NEVER)) {
  test(`a search does not start a server that ${why}`, async (t) => {
    const made = world(t);
    await markSlow(made.box);
    await apply(made);
    const before = made.bank.starts();
    const { host, startedBy } = await open(made.box, { name: "claude-code" });

    assert.deepEqual([await startedBy(() => host.find(QUERY)), made.bank.starts()], [[], before]);
  });
}

test("without any of those it does", async (t) => {
  const { box } = world(t);
  await markSlow(box);
  const { host, startedBy } = await open(box, { name: "claude-code" });
  assert.deepEqual(await startedBy(() => host.find(QUERY)), ["bank"]);
});

test("a remote server that wants a login raises no dialog, and one whose grant needs the keychain is left alone", async (t) => {
  const { box, configure } = world(t);
  const remote = await protectedServer(t, await issuer(t));
  const servers = { remote: { url: remote.url } };
  configure({ servers });
  await login(box, ["remote"]);
  await markSlow(box);
  const [[server], [{ id }]] = [
    await serversOf(box),
    await box.json(["list"]).then((all) => all.filter((it) => it.server === "remote")),
  ];
  const options = { capabilities: { elicitation: { form: {}, url: {} } } };

  configure({ servers, grantStore: "keychain" });
  const locked = await open(box, options);
  assert.deepEqual(await locked.startedBy(() => locked.host.find(id)), []);
  assert.equal(locked.pool.stateOf(server).failure, undefined);

  configure({ servers });
  const [path] = grantPaths(box.machine, server, server.spec);
  const grant = JSON.parse(readFileSync(path, "utf8"));
  box.write(path, { ...grant, tokens: { access_token: "revoked", token_type: "Bearer" } });
  const { host, pool } = await open(box, options);
  await host.find(id);
  assert.equal((await eventually(() => pool.stateOf(server).failure)).error.code, "needs-login");
  await host.request("ping");
  assert.deepEqual([host.heard("elicitation/create"), host.stderr()], [0, ""]);
});
