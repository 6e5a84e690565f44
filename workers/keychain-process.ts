// Carries out one request to the system keychain. It comes as JSON on stdin, and the answer is the last line of stdout.
import { json } from "node:stream/consumers";
import type * as Keyring from "@napi-rs/keyring";
import { messageOf } from "../engine/base/errors.ts";
import type { KeychainAnswer, KeychainRequest } from "../engine/secrets/keychain.ts";

function carryOut(keyring: typeof Keyring, request: KeychainRequest): KeychainAnswer {
  const { action, service, name = service, value = "" } = request;
  // Unless it is pinned, the library turns to the kernel's keyring, which a reboot empties.
  const entry = new keyring.Entry(service, name, { linux: { store: "secret-service" } });
  switch (action) {
    case "get":
      return { value: entry.getPassword() ?? undefined };
    case "set":
      entry.setPassword(value);
      return {};
    case "remove":
      return { names: entry.deleteCredential() ? [name] : [] };
    case "list":
      return { names: keyring.findCredentials(service).map(({ account }) => account) };
  }
}

async function answer(): Promise<KeychainAnswer> {
  const request = (await json(process.stdin)) as KeychainRequest;
  let keyring: typeof Keyring | undefined;
  try {
    keyring = await import("@napi-rs/keyring");
    return carryOut(keyring, request);
  } catch (error) {
    return { failure: { stage: keyring ? "use" : "load", message: messageOf(error).split("\n")[0] ?? "" } };
  }
}

void answer().then((it) => process.stdout.write(`\n${JSON.stringify(it)}`));
