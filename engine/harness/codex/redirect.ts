import { type JsonObject, objectOf, stringOf } from "../../base/formats/json.ts";
import type { HarnessContext } from "../harness.ts";
import { present } from "../layers.ts";
import { outsideProject, storedLayers } from "./files.ts";

/** The redirect of an entry without a `callback_url`: `base`, then an id that Codex makes of the server's address. */
export function usualRedirect(url: unknown, base = "http://127.0.0.1/callback"): string | undefined {
  const [server, redirect] = [URL.parse(String(url)), URL.parse(base)];
  if (!server || !redirect) return undefined;
  server.hash = "";
  // Every handshake loads this file, and `node:crypto` takes 3 ms to load.
  const { createHash } = process.getBuiltinModule("node:crypto");
  const id = createHash("sha256").update(server.href).digest().subarray(0, 9).toString("base64url");
  if (!redirect.pathname.endsWith(`/${id}`)) redirect.pathname = `${redirect.pathname.replace(/\/$/, "")}/${id}`;
  return redirect.href;
}

/** A project's files are passed over, so that a repository cannot say where the code for the user's server is sent. */
function sharedSetting(context: HarnessContext | undefined, key: string): unknown {
  const layers = context ? outsideProject(storedLayers(context)) : [];
  return layers.findLast(({ document }) => key in document)?.document[key];
}

/** The keys of our `oauth` for the redirect that the entry's client is registered with. */
export function redirectKeys(entry: JsonObject, context: HarnessContext | undefined): JsonObject {
  const { client_id, callback_port, callback_url } = objectOf(entry.oauth);
  if (!client_id) return present({ callbackPort: callback_port, redirectUri: callback_url });
  return present({
    callbackPort: callback_port ?? sharedSetting(context, "mcp_oauth_callback_port"),
    redirectUri: callback_url ?? usualRedirect(entry.url, stringOf(sharedSetting(context, "mcp_oauth_callback_url"))),
  });
}
