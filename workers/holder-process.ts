// The process that runs one shared server. It reads its order from its input, and prints one line: an empty one once it
// listens, or else why it cannot.
import { text } from "node:stream/consumers";
import { systemClock } from "../engine/base/clock.ts";
import { hasCode, messageOf } from "../engine/base/errors.ts";
import { rememberProxySecrets } from "../engine/base/http/network.ts";
import { Holder } from "../engine/downstream/sharing/holder.ts";
import type { HolderOrder } from "../engine/downstream/sharing/wire.ts";

async function hold(): Promise<void> {
  const order: HolderOrder = JSON.parse(await text(process.stdin));
  const { home, cacheDir, server } = order;
  rememberProxySecrets(server.spec.env);
  const env = { AUTOROUTER_CACHE_DIR: cacheDir };
  const holder = new Holder(order, { env, home, cwd: home, platform: process.platform, clock: systemClock });
  // The session that started it may be gone already.
  process.stdout.on("error", messageOf);
  try {
    await holder.listen();
  } catch (error) {
    // If another holder has the socket, the session joins that one.
    const report = hasCode(error, "EADDRINUSE") ? "" : `sockets cannot be used here (${messageOf(error)})`;
    process.stdout.write(`${report}\n`, () => process.exit());
    return;
  }
  process.stdout.write("\n");
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => holder.end());
  // A log that passes a limit on file size just fails to be written.
  process.on("SIGXFSZ", () => {});
  await holder.ended;
  process.exit();
}

void hold();
