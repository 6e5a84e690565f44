import { isObject, stringOf, tryParse } from "../../base/formats/json.ts";
import { redact } from "../../base/redact.ts";
import { clipMiddle, printable } from "../../base/text.ts";

/** The `id` of every search. No capability's id lacks a colon. */
export const SEARCH = "search";
/** The `harness` of a command. */
export const COMMAND_LINE = "cli";

const MAX_NAME_CHARS = 256;
const MAX_PATH_CHARS = 1024;

/** `error` is a result that its tool marked as one. After `failed` there is no result. */
export type Outcome = "ok" | "error" | "failed" | "cancelled" | "refused" | "unknown";

/** One search, call or refusal. Its texts come from config, from a server's list or from us, and never from a model. */
export interface ActivityEvent {
  /** When it began, in ISO 8601. */
  readonly time: string;
  readonly harness: string;
  readonly project: string;
  readonly id: string;
  readonly server: string | null;
  readonly account: string | null;
  /** An `Outcome`, or one that a later release has added. */
  readonly outcome: string;
  /** One word for why it was refused or failed. */
  readonly reason?: string;
  readonly ms: number;
  /** The bytes of the result as JSON, before any spill. */
  readonly size: number;
  /** For a search: how many hits it gave, and the id of the first. */
  readonly hits?: number;
  readonly best?: string;
}

/** An event's line, without the line break. It is under 16 KiB, and safe to show in a terminal. */
export function lineOf(event: ActivityEvent, secrets: readonly string[]): string {
  // Redacted first, since a cut may leave half of a secret.
  const safe = (text: string, maxChars = MAX_NAME_CHARS): string => clipMiddle(redact(text, secrets), maxChars);
  const { harness, project, id, server, account, best } = event;
  return printable(
    JSON.stringify({
      ...event,
      harness: safe(harness),
      project: safe(project, MAX_PATH_CHARS),
      id: safe(id),
      server: server && safe(server),
      account: account && safe(account),
      best: best && safe(best),
    }),
  );
}

function isAmount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** Undefined for a line that is not a whole event. */
export function eventIn(line: string): ActivityEvent | undefined {
  const data = tryParse(line);
  if (!isObject(data)) return undefined;
  const { time, harness, project, id, server, account, outcome, reason, ms, size, hits, best } = data;
  if (typeof time !== "string" || !/^\d{4}-\d\d-\d\dT[\d:.]{12}Z$/.test(time) || Number.isNaN(Date.parse(time)))
    return undefined;
  if (typeof harness !== "string" || typeof project !== "string" || typeof id !== "string") return undefined;
  if (typeof outcome !== "string" || !isAmount(ms) || !isAmount(size)) return undefined;
  return {
    time,
    harness,
    project,
    id,
    server: stringOf(server) ?? null,
    account: stringOf(account) ?? null,
    outcome,
    ...(typeof reason === "string" && { reason }),
    ms,
    size,
    ...(isAmount(hits) && { hits }),
    ...(typeof best === "string" && { best }),
  };
}
