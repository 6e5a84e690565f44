import { refuseLinks } from "../../engine/accounts/sandbox-edit.ts";
import { parsePlainJson } from "../../engine/accounts/sandbox-rules.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { editFile } from "../../engine/base/files/edit.ts";
import { appendItem, setMember } from "../../engine/base/formats/jsonc-edit.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { isEnabledBy, OFF, SCOPES, type Scope, settingsPath } from "./built-in-mcp.ts";
import type { Person } from "./person.ts";

const EFFECTS: Readonly<Record<Scope, string>> = {
  global: "Pi then loads no mcp.json, also in folders without a route.",
  project: "It holds when Pi starts in this very folder, and only if you trust the folder, which Pi will ask.",
};

function withBuiltInOff(path: string, text: string, scope: Scope): string {
  const settings = parsePlainJson("Pi", path, text);
  if (isEnabledBy(settings, scope) === false) return text;
  if (settings.extensions === undefined) return setMember(path, text, ["extensions"], [OFF]);
  if (Array.isArray(settings.extensions)) return appendItem(path, text, ["extensions"], OFF);
  throw new RouterError("bad-file", `${path}: extensions: expected a list in square brackets.`);
}

/** Runs `/mcp disable-builtin`: after a confirmation, it writes the setting that `pi config` would. */
export async function disableBuiltIn(machine: Machine, person: Person, word: string | undefined): Promise<void> {
  if (!person.ui) {
    const fix = `Or add "${OFF}" to "extensions" in ${settingsPath(machine, "global")}.`;
    throw new RouterError("usage", "That needs Pi's interface.", { fix });
  }
  const chosen = word ?? (await person.choose("Turn off Pi's own MCP support in which settings?", SCOPES));
  if (chosen === undefined) return;
  const scope = SCOPES.find((it) => it === chosen);
  if (!scope) throw new RouterError("usage", "Give global or project.");
  const path = settingsPath(machine, scope);
  if (scope === "project") refuseLinks(path);
  const text = `This adds "${OFF}" to ${path}.\n${EFFECTS[scope]}\n"pi config" turns it on again.`;
  if (!(await person.confirm("Turn off Pi's own MCP support?", text))) return person.tell("Nothing was changed.");
  await editFile(path, {
    change: (old) => withBuiltInOff(path, old, scope),
    verify: (next) => parsePlainJson("Pi", path, next),
  });
  person.tell(`Pi's own MCP support is off in ${path}. That takes effect at Pi's next start, or with /reload.`);
}
