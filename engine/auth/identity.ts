import { clip, oneLine } from "../base/text.ts";
import type { Grant } from "./store/grant.ts";

const MAX_NAME_CHARS = 100;

/** Whose a grant is, on one printable line, as in "employee@acme.example in Acme". Undefined if the provider does not tell. */
export function identityText(grant: Pick<Grant, "identity"> | undefined): string | undefined {
  const { name, tenant } = grant?.identity ?? {};
  const parts = [name ?? (tenant && "someone"), tenant].flatMap((part) => part || []);
  return parts.map((part) => clip(oneLine(part), MAX_NAME_CHARS)).join(" in ") || undefined;
}
