/** Where a value comes from that no file holds: a program's output, or the system keychain. */
export type SecretSource = { readonly command: readonly string[] } | { readonly keychain: string };
