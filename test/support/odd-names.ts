/** Names that a shell would act on if they were not quoted. Each starts with its own two letters. */
export const ODD_NAMES = [
  "aa two words",
  "ab'single'",
  'ac"double"',
  "ad$(echo ran >ran)",
  "ae`echo ran >ran`",
  "af*?[a]{b,c}",
  "ag\nline;echo ran >ran",
  "ah\x1b[31m\x07",
  "ai日本語 é 🙂",
  "aj\\back\\n\\",
  "ak!!$HOME~#&|<>^%",
  "al:colon=equals@at",
  "am'$(echo ran >ran)'\"$(echo ran >ran)\"",
];
