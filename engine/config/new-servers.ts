import { RouterError } from "../base/errors.ts";
import type { JsonObject } from "../base/formats/json.ts";
import type { Machine } from "../base/machine.ts";
import { serverNameInIds } from "../capability/id.ts";
import { readEntry } from "./declared-server.ts";
import { issueText, unknownKeys } from "./issues.ts";
import { isRouterCommand } from "./router-command.ts";
import { bracedVariables, isTurnedOff, serverEntrySchema } from "./server-entry.ts";

/** Throws unless the entry is one that we could route. */
export function checkNewServer(machine: Machine, name: string, entry: JsonObject): void {
  const refuse = (reason: string): RouterError => new RouterError("usage", `"${name}" is not added: ${reason}.`);
  if (!name.trim() || serverNameInIds(name) !== name)
    throw refuse("a name cannot be empty, or hold a slash or a line break");
  if (JSON.stringify(entry).includes("${input:"))
    throw refuse("only VS Code can fill in ${input:…}; write ${VARIABLE}");
  const parsed = readEntry(entry, { machine, expand: bracedVariables(machine.env) });
  if (parsed.state === "unusable") throw refuse(parsed.reason);
  if (parsed.state === "ready" && isRouterCommand(parsed.spec)) throw refuse("it is the router itself");
}

/** What a person may not expect of an entry that is saved. */
export function cautionsOn(name: string, entry: JsonObject): string[] {
  return [
    ...(isTurnedOff(entry) ? [`The entry of ${name} turns it off, so it is not checked or used.`] : []),
    ...[...unknownKeys(serverEntrySchema, entry, ["servers", name])].map((issue) => `${issueText(issue)}.`),
  ];
}
