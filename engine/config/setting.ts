import * as z from "zod/mini";

/**
 * Adds a description in place. `z.describe` would copy the schema, and building schemas is a tenth of a search's time.
 */
function described<Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema {
  z.globalRegistry.add(schema as z.ZodMiniType, { description });
  return schema;
}

/** A setting with its default, and the text that editors show for it. */
export function setting<Schema extends z.ZodMiniType>(
  schema: Schema,
  fallback: z.input<Schema>,
  description: string,
): z.ZodMiniPrefault<Schema> {
  return described(z.prefault(schema, fallback), description);
}

/** A setting with no default. */
export function optional<Schema extends z.ZodMiniType>(schema: Schema, description: string): z.ZodMiniOptional<Schema> {
  return described(z.optional(schema), description);
}
