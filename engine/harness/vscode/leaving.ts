import type { JsonObject } from "../../base/formats/json.ts";
import { editorSpelling, filled, type OutgoingEntry } from "../outgoing-entry.ts";

/** VS Code puts its own PATH in front of an entry's. */
function spell(entry: OutgoingEntry): JsonObject {
  const { clientId } = entry.oauth || {};
  const name = Object.keys(entry.env ?? {}).find((it) => it.toUpperCase() === "PATH") ?? "PATH";
  const added = entry.env?.[name]?.replace(/^\$\{PATH(:-)?\}[:;]/i, "");
  const env = added === undefined ? entry.env : { ...entry.env, [name]: added };
  return editorSpelling({ ...entry, env }, { oauth: filled({ clientId }) });
}

export const vscodeLeaving = { spell };
