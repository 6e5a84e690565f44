import { checkSecretName, readSecret, storeSecret } from "../../engine/secrets/keychain.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { askSecret } from "../secret-input.ts";
import { withheldByHarnesses } from "../setup/withheld-variables.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, switches, words } = invocation;
  const [name = ""] = words;
  checkSecretName(name);
  // This comes first, so that nobody types a value that cannot be stored.
  const replaced = (await readSecret(machine, name)) !== undefined;
  await storeSecret(machine, name, await askSecret(terminal, `${replaced ? "New value" : "Value"} of ${name}:`));
  if (switches.has("json")) terminal.printJson({ name, replaced });
  else if (replaced)
    terminal.print(`Replaced ${name} in the keychain. A server that is running gets it when it next starts.`);
  else terminal.print(`Stored ${name} in the keychain. In an entry's env or headers, write {"keychain": "${name}"}.`);
  for (const problem of withheldByHarnesses(invocation)) terminal.warn(problem);
  return 0;
}
