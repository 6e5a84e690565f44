import { join } from "node:path";
import { generateTranscripts } from "../generated/transcripts.ts";
import { ScratchHome } from "../scratch-home.ts";
import { elapsedMs, type Measurement, runNode, type SpeedOptions, sideBySide } from "./measurement.ts";

const READ_EVERY_FILE = `
const fs = require("node:fs");
const buffer = Buffer.alloc(1 << 18);
for (const entry of fs.readdirSync(".claude", { recursive: true, withFileTypes: true })) {
  if (!entry.isFile()) continue;
  const file = fs.openSync(entry.parentPath + "/" + entry.name);
  while (fs.readSync(file, buffer) > 0);
  fs.closeSync(file);
}`;

/** Times a whole audit of a generated history without the cache, against a process that only reads the same files. */
export async function measureAudit({ entry, runs, megabytes }: SpeedOptions): Promise<Measurement> {
  const home = new ScratchHome();
  try {
    const { usage, bytes } = generateTranscripts(join(home.dir, ".claude"), { bytes: megabytes * 1e6, seed: 1 });
    const audit = (): void => {
      const report = JSON.parse(runNode(home, [entry, "audit", "--days", "all", "--json", "--no-cache"]));
      const wrong = Object.entries(usage).find(([name, amount]) => report[name] !== amount);
      if (wrong) throw new Error(`The audit has ${wrong[0]} ${report[wrong[0]]}, and the truth is ${wrong[1]}.`);
    };
    const [value, floor] = await sideBySide(
      runs,
      () => elapsedMs(audit),
      () => elapsedMs(() => runNode(home, ["-e", READ_EVERY_FILE])),
    );
    return {
      name: `Audit of ${megabytes} MB`,
      value,
      unit: "ms",
      floor: { name: "Node reading the same files", value: floor },
      megabytesPerSecond: bytes / 1000 / value,
    };
  } finally {
    home.close();
  }
}
