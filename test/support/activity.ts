import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ActivityReader } from "../../engine/runtime/activity/reader.ts";

export const LOG = "~/.autorouter/activity";
export const FIRST_FILE = `${LOG}/000001.jsonl`;

export function event(box, more = {}) {
  const time = new Date().toISOString();
  const subject = { id: "mcp:srv/read", server: "srv", account: null };
  return { time, harness: "codex", project: box.project, ...subject, outcome: "ok", ms: 12, size: 345, ...more };
}

export const linesOf = (events) => events.map((it) => `${JSON.stringify(it)}\n`).join("");
export const readLog = (box) => new ActivityReader(box.machine).read();

/** Each event of the log as "ID OUTCOME REASON". */
export const outcomes = (box) =>
  readLog(box).events.map(({ id, outcome, reason }) => [id, outcome, reason].filter(Boolean).join(" "));

export const filesIn = (box, folder = LOG) => readdirSync(box.path(folder)).map((name) => join(box.path(folder), name));
export const logText = (box) =>
  filesIn(box)
    .map((path) => readFileSync(path, "utf8"))
    .join("");

/** The newest file is measured first, so that one which is removed meanwhile is not counted beside its successor. */
export const logBytes = (box) =>
  filesIn(box)
    .sort()
    .reverse()
    .reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
