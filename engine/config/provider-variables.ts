import type { Env } from "../base/machine.ts";
import type { Settings } from "./load.ts";

/** The variable that holds each provider's key, unless `apiKeyEnv` names another. */
const USUAL_KEYS: Readonly<Record<string, string>> = {
  anthropic: "ANTHROPIC_API_KEY",
  openai: "OPENAI_API_KEY",
  voyage: "VOYAGE_API_KEY",
};

/** By a key's variable: those in which the provider's own clients look for the address that the key belongs to. */
const GATEWAYS = new Map([
  ["ANTHROPIC_API_KEY", ["ANTHROPIC_BASE_URL"]],
  ["ANTHROPIC_AUTH_TOKEN", ["ANTHROPIC_BASE_URL"]],
  ["OPENAI_API_KEY", ["OPENAI_BASE_URL", "OPENAI_API_BASE"]],
  ["VOYAGE_API_KEY", ["VOYAGE_API_BASE"]],
]);
const OWN_ADDRESSES = ["AUTOROUTER_SELECTOR_BASE_URL", "AUTOROUTER_EMBEDDINGS_BASE_URL"];

/** The providers that selector mode `api` tries, in this order, if none is configured. */
export const FOUND_PROVIDERS = ["anthropic", "openai", "ollama"] as const;

export function keyVariable(provider: string, apiKeyEnv?: string): string | undefined {
  return apiKeyEnv || USUAL_KEYS[provider];
}

/** The configured address, else that of the gateway to which the key belongs. Undefined leaves the provider's own. */
export function baseUrlOf(
  provider: string,
  { baseUrl, apiKeyEnv }: { readonly baseUrl?: string; readonly apiKeyEnv?: string },
  env: Env,
): string | undefined {
  const variables = GATEWAYS.get(keyVariable(provider, apiKeyEnv) ?? "") ?? [];
  return baseUrl || variables.map((name) => env[name]?.trim()).find(Boolean);
}

/** The variables that say where the keys among `names` go. A harness must not pass on a key without them. */
export function addressVariables(names: readonly string[], env: Env): string[] {
  const own = names.length > 0 ? OWN_ADDRESSES.filter((name) => env[name]) : [];
  return [...names.flatMap((name) => GATEWAYS.get(name) ?? []), ...own];
}

/** The variable whose presence shows that a provider is available: its API key, or Ollama's address. */
export function usualVariable(provider: string): string | undefined {
  return provider === "ollama" ? "OLLAMA_HOST" : USUAL_KEYS[provider];
}

/** The variables that the selector and embeddings read. Some harnesses must be told to pass them on to the router. */
export function providerVariables({ selector, embeddings }: Settings): string[] {
  const { mode, provider, apiKeyEnv, baseUrl } = selector;
  const asked = provider ? [provider] : baseUrl ? [] : FOUND_PROVIDERS;
  const selecting = mode === "api" || provider === "ollama" ? asked : [];
  return [
    ...(apiKeyEnv ? [apiKeyEnv] : selecting.map(usualVariable)),
    embeddings.apiKeyEnv || usualVariable(embeddings.provider),
  ].flatMap((name) => name ?? []);
}
