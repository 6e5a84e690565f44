import { basename, dirname, join, resolve } from "node:path";
import { unlessItFails } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import type { FindFiles, FoundFile, TranscriptFile, TranscriptFormat } from "../transcript-format.ts";
import { looselySplitPattern } from "../transcript-tools.ts";
import { databasePath, dataDir } from "./data.ts";
import { filesOfSession } from "./transcript-files.ts";

/** A build from another channel than the releases has a database of its own, `opencode-CHANNEL.db`. */
const DATABASE = /^opencode(-.+)?\.db$/;
const WHOLE_FILE = { projectFolder: undefined, isSubagent: false, isSplittable: false };

async function databases(machine: Machine, find: FindFiles): Promise<TranscriptFile[]> {
  const [dir, chosen] = [resolve(dataDir(machine)), resolve(databasePath(machine))];
  const files: FoundFile[] = [];
  for (const folder of new Set([dir, dirname(chosen)])) {
    const isTranscript = (name: string): boolean =>
      join(folder, name) === chosen || (folder === dir && DATABASE.test(name));
    files.push(...(await find(folder, { isTranscript, enters: () => false })));
  }
  return files.map((file) => ({ ...file, ...WHOLE_FILE, sessionId: "", companions: [`${file.path}-wal`] }));
}

async function sessionFiles(machine: Machine, find: FindFiles): Promise<TranscriptFile[]> {
  const found = await find(join(dataDir(machine), "storage", "session"), {
    isTranscript: (name) => /.\.json$/s.test(name),
    enters: (names) => names.length === 1,
  });
  return found
    .filter(({ names }) => names.length === 2)
    .map((file) => ({
      ...file,
      ...WHOLE_FILE,
      sessionId: basename(file.path, ".json"),
      // The reader reports a folder that cannot be listed.
      companions: unlessItFails(() => filesOfSession(file.path)) ?? [],
    }));
}

export const OPENCODE_TRANSCRIPTS: TranscriptFormat = {
  transcriptFolder: dataDir,
  // The move to a database left the files in place. A call counts where it is first seen, so the database comes first.
  list: async (machine, _projects, find) => [
    ...(await databases(machine, find)),
    ...(await sessionFiles(machine, find)),
  ],
  usageFollowsReply: false,
  ownTools: {
    bash: ["bash", "shell", "execute"],
    read: ["read", "grep", "glob", "list"],
    web: ["webfetch", "websearch", "codesearch"],
    agents: ["task", "subagent"],
    skills: ["skill"],
  },
  patternOf: looselySplitPattern,
};
