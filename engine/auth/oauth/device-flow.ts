import { sleep, timerMs } from "../../base/clock.ts";
import { hasCode, problemOf, RouterError } from "../../base/errors.ts";
import { stringOf } from "../../base/formats/json.ts";
import { quoted } from "./oauth-http.ts";
import { DEVICE_GRANT } from "./registration.ts";
import { type Issued, type OAuthClient, OAuthRefusal, postAsClient, requestTokens } from "./token-endpoint.ts";

const USUAL_INTERVAL_SEC = 5;
const SLOW_DOWN_SEC = 5;
const USUAL_LIFETIME_SEC = 600;

/** The provider would not begin a device login for this client. The person has not been shown anything yet. */
export class DeviceRefusal extends RouterError {
  readonly oauthCode: string | undefined;

  constructor(cause: unknown) {
    const { message, fix } = problemOf(cause);
    super("login-failed", message, { fix: fix ? `Try --manual. Or: ${fix}` : "Try --manual.", cause });
    this.oauthCode = cause instanceof OAuthRefusal ? cause.oauthCode : undefined;
  }
}

function expired(): RouterError {
  return new RouterError("login-failed", "The device code expired before it was confirmed.", { fix: "Start again." });
}

function positive(value: unknown, fallback: number): number {
  return Number(value) > 0 ? Number(value) : fallback;
}

/** The device flow of RFC 8628. `show` tells the person where to enter the code. */
export async function deviceFlow(
  oauthClient: OAuthClient,
  { endpoint, scope, signal }: { endpoint: string; scope: string | undefined; signal: AbortSignal },
  show: (url: string, code: string) => void,
): Promise<Issued> {
  const { clock } = oauthClient;
  const started = await postAsClient(
    oauthClient,
    endpoint,
    { scope },
    (json) => stringOf(json.device_code),
    signal,
  ).catch((error: unknown) => Promise.reject(error instanceof OAuthRefusal ? new DeviceRefusal(error) : error));
  const address = started.verification_uri_complete ?? started.verification_uri ?? started.verification_url;
  show(stringOf(address) ?? "", quoted(String(started.user_code)));
  const endsAtMs = clock.now() + positive(started.expires_in, USUAL_LIFETIME_SEC) * 1000;
  const fields = { grant_type: DEVICE_GRANT, device_code: String(started.device_code) };
  for (let intervalSec = positive(started.interval, USUAL_INTERVAL_SEC); clock.now() < endsAtMs; ) {
    await sleep(clock, Math.min(timerMs(intervalSec), endsAtMs - clock.now()), signal);
    try {
      return await requestTokens(oauthClient, fields, signal);
    } catch (error) {
      // The person may be halfway through, so polling goes on after a network failure.
      if (hasCode(error, "server-failed")) continue;
      if (!(error instanceof OAuthRefusal)) throw error;
      const { oauthCode, status, reason, waitMs = 0 } = error;
      if (oauthCode === "expired_token") throw expired();
      if (oauthCode === "slow_down" || status === 429) intervalSec += SLOW_DOWN_SEC;
      else if (oauthCode !== "authorization_pending" && status < 500) {
        const fix = oauthCode === "access_denied" ? undefined : "Try --manual.";
        throw new RouterError("login-failed", `The sign-in was refused (${reason}).`, { fix });
      }
      intervalSec = Math.max(intervalSec, waitMs / 1000);
    }
  }
  throw expired();
}
