import type { Host, WindowSettings } from "../harness/transcript-format.ts";
import { calibrate, ownOffset } from "./calibration.ts";
import type { History, Source } from "./history.ts";
import type { Replayable } from "./replay.ts";
import { type Session, sessionsOf } from "./sessions.ts";

/** A history made ready to replay. */
export interface Study extends Replayable {
  readonly host: Host;
  readonly settings: WindowSettings;
  /** Ours, in which an advised setting goes. */
  readonly configPath: string;
  readonly sources: readonly Source[];
}

/** The window that a session would run with today. */
export function windowOf(session: Session, host: Host, settings: WindowSettings): number {
  const { usual, largest } = host.windowsOf(session);
  return Math.min(settings.forModel(session.model)?.tokens ?? usual, largest);
}

export function studyOf(history: History, host: Host, settings: WindowSettings, configPath: string): Study {
  const { sources, walks } = history;
  const sessions = sessionsOf(history);
  const calibration = calibrate(history, sessions);
  const tracks = sessions.map((session) => ({
    session,
    trigger: windowOf(session, host, settings) - host.reserveTokens,
    maxTrigger: host.windowsOf(session).largest - host.reserveTokens,
    offset: ownOffset(session, calibration),
  }));
  return { host, settings, configPath, calibration, tracks, sources, walks };
}
