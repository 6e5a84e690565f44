import { SourceFiles } from "../../engine/base/files/source-files.ts";
import { commandFor, fewOf } from "../../engine/base/text.ts";
import { removeSecret } from "../../engine/secrets/keychain.ts";
import { keychainUses, storedEntries } from "../../engine/setup/secrets/stored-entries.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, switches, words: [name = ""] }: Invocation): Promise<ExitCode> {
  const removed = await removeSecret(machine, name);
  const usedBy = keychainUses(new SourceFiles().attempt(() => storedEntries(machine), [])).get(name) ?? [];
  if (switches.has("json")) terminal.printJson({ name, removed, usedBy });
  else terminal.print(removed ? `Removed ${name} from the keychain.` : `The keychain has no secret named ${name}.`);
  if (usedBy.length > 0) {
    terminal.warn({ message: `${fewOf(usedBy)} cannot start without it.`, fix: commandFor("secret set", name) });
  }
  return 0;
}
