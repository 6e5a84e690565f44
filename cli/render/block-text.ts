import { objectOf, stringOf } from "../../engine/base/formats/json.ts";

/** A content block as text. A block that has no text is described instead, followed by `hint`. */
export function blockText(block: unknown, hint = ""): string {
  const { type, text, mimeType, uri, resource } = objectOf(block);
  const inner = objectOf(resource);
  const about = [type, mimeType ?? inner.mimeType, uri ?? inner.uri].filter(Boolean).join(", ");
  return stringOf(text) ?? stringOf(inner.text) ?? `(${about}${hint})`;
}
