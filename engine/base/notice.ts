import type { Problem } from "./errors.ts";
import { clipMiddle, oneLine } from "./text.ts";

const MARK = "[autorouter] ";
/** Room for what happened to a server, its last output and the path of its log. */
export const MAX_FAILURE_CHARS = 1400;

/** Marks a line as the router's own. Text from others cannot forge the mark, because it is put on one line and indented. */
export function notice(text: string): string {
  return MARK + text;
}

export function isNotice(text: string): boolean {
  return text.startsWith(MARK);
}

/** A server's failure, within a bound. It keeps its end, where the server's error and the log's path are. */
export function briefMessage(message: string): string {
  return clipMiddle(message, MAX_FAILURE_CHARS);
}

export function problemText({ message, fix }: Problem): string {
  return oneLine(fix ? `${message} ${fix}` : message);
}

/** Puts a remedy, which names commands of the command line, in terms of a front end that has commands of its own. */
export type Reword = (remedy: string) => string;

/** Only the remedy changes, since the message may quote a server. */
export function reworded<Kind extends Problem>(problem: Kind, reword: Reword): Kind {
  return problem.fix ? { ...problem, fix: reword(problem.fix) } : problem;
}
