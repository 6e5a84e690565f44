import type { RequestCost, SentTool } from "./harness.ts";

/** A tool's definition as it appears in a model request. `more` is extra JSON members, each with a leading comma. */
export function definition(name: string, { description, schemaText = "{}" }: SentTool, more = ""): string {
  return `{"name":${JSON.stringify(name)},"description":${JSON.stringify(description)},"input_schema":${schemaText}${more}},`;
}

interface SchemaSender {
  readonly isMeasured: boolean;
  toolName(server: string, tool: string): string;
  /** JSON members that the harness adds to each definition. */
  readonly more?: string;
  /** Wraps a server's instructions as the harness does. */
  framed?(server: string, instructions: string): string;
}

/** The cost of a harness that sends every schema with every request. */
export function everySchema({ isMeasured, toolName, more, framed }: SchemaSender): RequestCost {
  return {
    isMeasured,
    hidesSchemas: () => false,
    text: ({ servers }) =>
      servers.map(({ name, tools, instructions }) => {
        const definitions = tools.map((tool) => definition(toolName(name, tool.name), tool, more));
        return definitions.join("") + (instructions ? (framed?.(name, instructions) ?? instructions) : "");
      }),
  };
}
