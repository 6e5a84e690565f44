import type { Settings } from "./load.ts";

/** The variable that holds each provider's key, unless `apiKeyEnv` names another. */
const USUAL_KEYS: Readonly<Record<string, string>> = {
  anthropic: "ANTHROPIC_API_KEY",
  openai: "OPENAI_API_KEY",
  voyage: "VOYAGE_API_KEY",
};

/** The providers that selector mode `api` tries, in this order, if none is configured. */
export const FOUND_PROVIDERS = ["anthropic", "openai", "ollama"] as const;

export function keyVariable(provider: string, apiKeyEnv?: string): string | undefined {
  return apiKeyEnv || USUAL_KEYS[provider];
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
