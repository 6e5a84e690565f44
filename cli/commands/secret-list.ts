import { oneLine } from "../../engine/base/text.ts";
import { secretNames } from "../../engine/secrets/keychain.ts";
import { keychainUses, storedEntries } from "../../engine/setup/secrets/stored-entries.ts";
import type { ExitCode, Invocation } from "../invocation.ts";

export async function run({ machine, terminal, switches }: Invocation): Promise<ExitCode> {
  const uses = keychainUses(storedEntries(machine));
  const stored = await secretNames(machine);
  const secrets = [...new Set([...stored, ...uses.keys()])]
    .sort()
    .map((name) => ({ name, stored: stored.includes(name), usedBy: uses.get(name) ?? [] }));
  if (switches.has("json")) {
    terminal.printJson(secrets);
    return 0;
  }
  if (secrets.length === 0) terminal.print("The keychain has no secrets of autorouter.");
  for (const { name, stored, usedBy } of secrets) {
    const use = usedBy.length > 0 ? `used by ${usedBy.join(", ")}` : "used by no entry of your own files";
    terminal.print(oneLine(`${name}: ${stored ? "" : "not in the keychain, but "}${use}`));
  }
  return 0;
}
