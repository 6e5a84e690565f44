import { listOf, objectOf, stringOf } from "../../base/formats/json.ts";
import type { Question } from "./question.ts";
import type { Asker, Reply, SelectorSettings } from "./types.ts";

/** The text in one content block or a list of them, as MCP and Anthropic's API give them. */
export function textIn(content: unknown): string {
  return listOf(content)
    .map((block) => stringOf(objectOf(block).text) ?? "")
    .join("");
}

export async function askBySampling(
  sample: NonNullable<Asker["sample"]>,
  { model }: SelectorSettings,
  { system, prompt, maxTokens }: Question,
  signal: AbortSignal,
): Promise<Reply> {
  const result = await sample(
    {
      systemPrompt: system,
      messages: [{ role: "user", content: { type: "text", text: prompt } }],
      maxTokens,
      includeContext: "none",
      modelPreferences: {
        hints: model ? [{ name: model }] : [],
        costPriority: 1,
        speedPriority: 1,
        intelligencePriority: 0.2,
      },
    },
    signal,
  );
  return { text: textIn(result.content), model: stringOf(result.model) };
}
