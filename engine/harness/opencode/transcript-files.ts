// The tree of JSON files in which opencode kept a session before version 1.2.
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { isMissing } from "../../base/errors.ts";

/** In the order of their names, which is the order in which they were made. A missing folder has none. */
function jsonFilesIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    const names = entries.flatMap((entry) => (entry.isFile() && entry.name.endsWith(".json") ? entry.name : []));
    return names.sort().map((name) => join(folder, name));
  } catch (error) {
    if (isMissing(error)) return [];
    throw error;
  }
}

/** The messages of `storage/session/PROJECT/SESSION.json` are the files in `storage/message/SESSION`. */
export function messageFilesOf(sessionFile: string): string[] {
  return jsonFilesIn(join(sessionFile, "..", "..", "..", "message", basename(sessionFile, ".json")));
}

/** The parts of `storage/message/SESSION/MESSAGE.json` are the files in `storage/part/MESSAGE`. */
export function partFilesOf(messageFile: string): string[] {
  return jsonFilesIn(join(messageFile, "..", "..", "..", "part", basename(messageFile, ".json")));
}

/** The other files that are read with a session's own. */
export function filesOfSession(sessionFile: string): string[] {
  return messageFilesOf(sessionFile).flatMap((message) => [message, ...partFilesOf(message)]);
}
