// Real `pass` and GNOME Keyring, with their files in the sandbox and on a session bus that the test starts.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../../support/servers.ts";

const SYSTEM_PATH = "/usr/bin:/bin";
const SERVICE = "org.freedesktop.secrets";

/** It names no folder of services, so the bus starts nothing by itself: no other keyring, and no dialog. */
const busConfig = (socket) => `<busconfig><type>session</type><listen>unix:path=${socket}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy></busconfig>`;

/** An unlocked keyring. A command reaches it if it is given `env`. */
export async function keyring(box) {
  const runtime = join(box.dir, "runtime");
  const data = join(box.dir, "keyring-data");
  mkdirSync(runtime, { mode: 0o700 });
  const own = { HOME: box.home, PATH: SYSTEM_PATH, XDG_RUNTIME_DIR: runtime, XDG_DATA_HOME: data };
  const config = box.write(join(box.dir, "bus.conf"), busConfig(join(box.dir, "session-bus")));
  const script = 'echo "$DBUS_SESSION_BUS_ADDRESS"; exec cat';
  const session = spawn("dbus-run-session", [`--config-file=${config}`, "--", "sh", "-c", script], { env: own });
  const ended = once(session, "exit");
  box.defer(() => session.stdin.end() && ended);
  const env = { DBUS_SESSION_BUS_ADDRESS: String(await once(session.stdout, "data")).trim() };
  const send = (to, ...args) =>
    execFileSync("dbus-send", ["--session", "--print-reply", `--dest=${to}`, ...args], {
      env: { ...own, ...env },
      encoding: "utf8",
    });
  const isServed = () =>
    send("org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner", `string:${SERVICE}`).includes("true");

  let daemon: ReturnType<typeof spawn> | undefined;
  async function stop() {
    if (!daemon) return;
    daemon.kill("SIGKILL");
    daemon = undefined;
    await eventually(() => !isServed());
  }
  async function unlock() {
    await stop();
    const args = ["--foreground", "--unlock", "--components=secrets"];
    daemon = spawn("gnome-keyring-daemon", args, { env: { ...own, ...env }, stdio: ["pipe", "ignore", "ignore"] });
    daemon.stdin.end("a made-up password");
    await eventually(isServed);
  }
  box.defer(stop);
  await unlock();
  return {
    env,
    unlock,
    /** Leaves the bus without a secret service. */
    stop,
    lock() {
      const login = "array:objpath:/org/freedesktop/secrets/collection/login";
      send(SERVICE, "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock", login);
    },
    /** Makes it answer nothing, as while a dialog waits. */
    freeze: () => daemon.kill("SIGSTOP"),
    /** Replaces it with an empty one. */
    async lose() {
      await stop();
      rmSync(data, { recursive: true });
      await unlock();
    },
  };
}

/** Puts `pass` on the PATH, with a store and a key that only `env` locates. */
export function passStore(box, entries) {
  const env = { GNUPGHOME: join(box.dir, "gnupg"), PASSWORD_STORE_DIR: join(box.dir, "store") };
  mkdirSync(env.GNUPGHOME, { mode: 0o700 });
  const run = (program, args, input = "") =>
    execFileSync(program, args, { env: { HOME: box.home, PATH: SYSTEM_PATH, ...env }, input, stdio: "pipe" });
  box.defer(() => run("gpgconf", ["--kill", "all"]));
  run("gpg", ["--batch", "--passphrase", "", "--quick-generate-key", "employee@corp.test", "future-default"]);
  run("pass", ["init", "employee@corp.test"]);
  for (const [name, text] of Object.entries(entries)) run("pass", ["insert", "--multiline", name], text);
  box.program("pass", `PATH=${SYSTEM_PATH} exec pass "$@"`);
  return { env };
}
