import type { RequestCost, SentTool } from "./harness.ts";

/** A tool's definition as a request holds it. `more` is any further members, each after a comma. */
export function definition(name: string, { description, schemaText = "{}" }: SentTool, more = ""): string {
  return `{"name":${JSON.stringify(name)},"description":${JSON.stringify(description)},"input_schema":${schemaText}${more}},`;
}

interface SchemaSender {
  readonly isMeasured: boolean;
  toolName(server: string, tool: string): string;
  /** What it adds to each definition. */
  readonly more?: string;
  /** A server's instructions, with the text that it puts around them. */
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
