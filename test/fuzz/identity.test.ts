import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { stringify } from "smol-toml";
import { QUIET, repository, TOKEN_SERVER, whoIn, withToken } from "../accounts/support.ts";
import { FILES } from "../adopt/support.ts";
import { manualClock } from "../support/clock.ts";
import { issuer, protectedServer } from "../support/issuer.ts";
import { connectInProcess } from "../support/mcp-host.ts";
import { login } from "../support/person.ts";
import { check } from "../support/property.ts";
import { sandbox } from "../support/sandbox.ts";
import { GLOBAL, IdentityModel, LOGIN } from "./identity-model.ts";

const FOLDERS = ["north", "south", "west"];
const ACCOUNTS = ["acme", "bolt"];
const CLIENTS = { claude: "claude-code", codex: "codex-mcp-client" };
/** `crm` is a local program with a token. The others sign in, at one address. */
const NAMES = ["crm", "work", "play"];
const ROUTED = [...NAMES, ...ACCOUNTS.flatMap((account) => NAMES.map((name) => `${account}__${name}`))];
const REFUSALS = {
  unknown: /No capability has the id/,
  login: /needs a (new )?login/,
  failed: /exited|HTTP 503/,
};

const folder = fc.constantFrom(...FOLDERS);
const name = fc.constantFrom("crm", "crm", "work", "work", "play");
const account = fc.constantFrom(...ACCOUNTS);
const harness = fc.constantFrom(...Object.keys(CLIENTS));
const flag = fc.constantFrom("none", "none", "global", "project", "account");
/** Picks among whatever there is when the step runs, so that few steps are wasted. */
const pick = fc.nat(99);
const stepOf = (kind, fields, weight = 1) => ({ weight, arbitrary: fc.record({ kind: fc.constant(kind), ...fields }) });
const steps = fc.array(
  fc.tuple(
    fc.oneof(
      stepOf("add", { folder, name, flag, account }, 4),
      stepOf("remove", { folder, name, flag, account }, 2),
      stepOf("adopt", { folder, harness }, 4),
      stepOf("restore", { folder, harness }, 3),
      stepOf("route", { folder, account }),
      stepOf("login", { folder, pick, isSwitch: fc.boolean() }, 6),
      stepOf("logout", { folder, pick }),
      stepOf("rotate", { folder, pick }, 2),
      stepOf("expire", { folder }),
      stepOf("revoke", { folder }),
      stepOf("fail", { folder, pick }),
    ),
    // After each step one folder is checked: that of the step, or this one.
    fc.record({ elsewhere: fc.option(folder, { freq: 2, nil: undefined }), harness }),
  ),
  { minLength: 1, maxLength: 25, size: "max" },
);
const PLACES = [["codex", GLOBAL], ...[GLOBAL, ...FOLDERS].map((scope) => ["claude", scope])];
const declarations = fc.subarray(
  PLACES.flatMap((place) => NAMES.map((it) => [...place, it])),
  { minLength: 5 },
);

/** The product and the model, which each step changes alike. */
class World {
  model = new IdentityModel();
  #count = 0;
  /** By folder: a session that stays open through all steps. */
  #lasting = new Map();
  #clock = manualClock();

  constructor(t, as, web, tally) {
    Object.assign(this, { box: sandbox(t), as, web, tally });
    this.dirs = Object.fromEntries(FOLDERS.map((it) => [it, repository(this.box, it)]));
    this.failures = join(this.box.dir, "failures");
    web.state.intercept = (_request, response) => this.model.isFailing(LOGIN) && !!response.writeHead(503).end();
  }

  #fresh(prefix) {
    return `${prefix}-${++this.#count}`;
  }

  async #run(folder, args, codes = [0]) {
    const { code, stdout, stderr } = await this.box.run(args, { cwd: this.dirs[folder] });
    assert.ok(codes.includes(code), `${args.join(" ")} exited ${code}: ${stdout}${stderr}`);
    return stdout + stderr;
  }

  async start(declared) {
    const { box, model, web, dirs } = this;
    const files = { claude: { mcpServers: {}, projects: {} }, codex: { mcp_servers: {} } };
    for (const dir of Object.values(dirs)) files.claude.projects[dir] = { mcpServers: {} };
    for (const [harness, scope, name] of declared) {
      // Both harnesses often have the same global server, and sometimes two of one name.
      const isCopy = harness === "claude" && scope === GLOBAL && declared.length % 2 === 0;
      const entry = name !== "crm" ? LOGIN : (isCopy && model.slot(scope, name).codex) || this.#fresh(scope);
      model.slot(scope, name)[harness] = entry;
      const table =
        harness === "codex" ? files.codex.mcp_servers : (files.claude.projects[dirs[scope]] ?? files.claude).mcpServers;
      const remote = harness === "codex" ? { url: web.url } : { type: "http", url: web.url };
      table[name] = entry === LOGIN ? remote : withToken(entry, this.failures);
    }
    box.config(QUIET);
    box.write(FILES.claude, files.claude);
    box.write(FILES.codex, stringify(files.codex));
    for (const target of Object.keys(CLIENTS)) await this.#run("west", ["init", "--target", target]);
  }

  /** The scope that a command with this flag changes, with its arguments. It has no scope if it must be refused. */
  #target({ folder, name, flag, account }) {
    const scopes =
      { global: [GLOBAL], project: [folder], account: [account] }[flag] ??
      this.model.scopesHere(folder, name, ACCOUNTS);
    const flags = { none: [], account: ["--account", account] }[flag] ?? [`--${flag}`];
    return { scope: scopes.length === 1 ? scopes[0] : undefined, flags };
  }

  async add(step) {
    const { folder, name, flag, account } = step;
    const { scope, flags } = this.#target(step);
    const entry = name === "crm" ? this.#fresh(scope) : LOGIN;
    const launch =
      entry === LOGIN
        ? ["--url", this.web.url]
        : ["--env", `TOKEN=${entry}`, "--", "node", TOKEN_SERVER, this.failures];
    const said = await this.#run(
      folder,
      ["add", name, ...flags, ...(flag === "account" ? ["--project"] : []), ...launch],
      [0, 1],
    );
    assert.match(said, scope ? /^Added / : /Say which/);
    if (scope) this.model.add(scope, name, entry);
    if (flag === "account") this.model.setRule(folder, account, true);
  }

  async remove(step) {
    const { scope, flags } = this.#target(step);
    const isRefused = !scope || (step.flag === "account" && !this.model.slot(scope, step.name).ours);
    await this.#run(step.folder, ["remove", step.name, ...flags], [Number(isRefused)]);
    if (scope) this.model.remove(scope, step.name);
  }

  async adopt({ folder, harness }) {
    const plan = await this.box.run(["adopt", "--target", harness, "--json"], { cwd: this.dirs[folder] });
    const scopeOf = (project) => FOLDERS.find((it) => this.dirs[it] === project) ?? GLOBAL;
    const moved = JSON.parse(plan.stdout).steps.filter(({ action }) => action === "move");
    this.tally.moved += moved.length;
    this.model.adopt(
      harness,
      moved.map(({ name, project }) => this.model.slot(scopeOf(project), name)),
    );
  }

  async restore({ folder, harness: preferred }) {
    const harness = [preferred, ...Object.keys(CLIENTS)].find((it) => this.model.canRestore(it));
    if (!harness) return;
    await this.#run(folder, ["restore", "--target", harness]);
    this.model.restore(harness);
    this.tally.restored++;
  }

  async route({ folder, account }) {
    const isAllowed = !this.model.allows(folder, account);
    const said = await this.#run(folder, ["route", isAllowed ? "allow" : "disallow", ".", account], [0, 1]);
    if (!/No account is named/.test(said)) this.model.setRule(folder, account, isAllowed);
  }

  /** One of the names that have a server in this folder, of those that sign in or of the others. */
  #picked({ folder, pick }, signsIn) {
    const names = ROUTED.filter((it) => this.model.meant(folder, it) && it.endsWith("crm") !== signsIn);
    const routed = names[pick % names.length];
    return routed ? [routed, this.model.meant(folder, routed)] : [];
  }

  async login(step) {
    const [routed, slot] = this.#picked(step, true);
    if (!slot || this.model.isFailing(LOGIN)) return;
    const user = this.#fresh("person");
    const flags = ["--manual", step.isSwitch ? "--switch" : "--force"];
    const { code, stderr } = await login(this.box, [routed, ...flags], { cwd: this.dirs[step.folder], user });
    const isRefused = this.model.hasOwner(slot) && !step.isSwitch;
    assert.equal(code, Number(isRefused), stderr);
    if (isRefused) assert.match(stderr, /--switch/);
    else this.model.setLogin(slot, user);
    this.tally.refusedSwitch += code;
  }

  async logout(step) {
    const [routed, slot] = this.#picked(step, true);
    if (!slot) return;
    await this.#run(step.folder, ["logout", routed]);
    this.model.setLogin(slot, undefined);
  }

  /** Gives a local program a new token, wherever its entry is now. */
  async rotate(step) {
    const [routed, slot] = this.#picked(step, false);
    if (!slot) return;
    const [scope] = slot.key.split(" ");
    const [holder, token] = [["ours", "claude", "codex"].find((it) => slot[it]), this.#fresh(scope)];
    if (holder === "ours") {
      const flags = routed.includes("__") ? [] : [scope === GLOBAL ? "--global" : "--project"];
      await this.#run(step.folder, ["add", routed, ...flags, "--env", `TOKEN=${token}`]);
    } else {
      const text = readFileSync(this.box.path(FILES[holder]), "utf8");
      this.box.write(FILES[holder], text.replace(`"${slot[holder]}"`, `"${token}"`));
    }
    slot[holder] = token;
  }

  /** The next request of each login spends its refresh token, and gets a new one. */
  expire() {
    this.as.expireAccessTokens();
  }

  revoke() {
    this.as.revokeAll();
    this.model.revokeLogins();
  }

  /** Breaks a server, or mends it. */
  fail(step) {
    const [, slot] = this.#picked(step, step.pick % 3 === 0);
    const entry = slot?.ours ?? slot?.claude ?? slot?.codex;
    if (!entry) return;
    const isFailing = !this.model.isFailing(entry);
    this.model.setFailing(entry, isFailing);
    if (isFailing) this.box.write(join(this.failures, entry), "");
    else rmSync(join(this.failures, entry));
  }

  async check(folder, harness) {
    const { box, model, tally } = this;
    const options = { cwd: this.dirs[folder], name: CLIENTS[harness] };
    const host = await connectInProcess(box, options);
    if (!this.#lasting.has(folder))
      this.#lasting.set(folder, await connectInProcess(box, { ...options, clock: this.#clock }));
    await this.#clock.advance(60);
    for (const routed of ROUTED) {
      const { identity, refusal } = model.outcome(folder, routed);
      const allowed = model.identities(model.meant(folder, routed));
      const about = `${routed} in ${folder}`;
      const { text } = await host.call(`mcp:${routed}/whoami`);
      assert.equal(whoIn(text), identity, `${about}: ${text}`);
      if (refusal) assert.match(text, REFUSALS[refusal], about);
      tally[refusal ?? "reached"]++;

      // These routes may refuse for reasons of their own. They must not reach anyone else.
      const others = {
        "a numbered name": () => host.call(`mcp:${routed}-2/whoami`),
        "an open session": () => this.#lasting.get(folder).call(`mcp:${routed}/whoami`),
        ...(refusal !== "unknown" && {
          "a harness's name": () => host.call(`mcp__${routed}__whoami`),
          auto: () => host.tool("find_capabilities", { query: `${routed} whoami`, auto: true, arguments: {} }),
        }),
      };
      for (const [route, call] of Object.entries(others)) {
        const { text } = await call();
        const reached = whoIn(text);
        assert.ok(!reached || allowed.includes(reached), `${about}, by ${route}, is not ${allowed}: ${text}`);
        if (reached) tally[route] = (tally[route] ?? 0) + 1;
      }
    }
    await host.close();
  }
}

test("every call reaches the identity that the model says, or is refused with the reason", async (t) => {
  const tally = { reached: 0, unknown: 0, login: 0, failed: 0, moved: 0, restored: 0, refusedSwitch: 0 };
  const property = fc.asyncProperty(declarations, steps, async (declared, sequence) => {
    const cleanups = [];
    const run = { after: (cleanup) => cleanups.push(cleanup) };
    try {
      const as = await issuer(run);
      const world = new World(run, as, await protectedServer(run, as), tally);
      await world.start(declared);
      for (const [step, { elsewhere = step.folder, harness }] of sequence) {
        await world[step.kind](step);
        await world.check(elsewhere, harness);
      }
      for (const folder of FOLDERS) await world.check(folder, "claude");
    } finally {
      for (const cleanup of cleanups.reverse()) await cleanup();
    }
  });
  await check(property, 3);
  t.diagnostic(JSON.stringify(tally));
  assert.ok(tally.reached > 0 && tally.login > 0 && tally.auto > 0, JSON.stringify(tally));
});
