import fc from "fast-check";
import { ODD_NAMES } from "./odd-names.ts";

const PARTS = [
  ..."aZ7é語_-./:@=+,%~^&|<>;#*?[]{}()$`!\\'\"‘’‚‛“”„– ",
  ...["--", "1e3", "0x1", "1kb", "$HOME", "%PATH%", "!!", "$(echo ran >ran)", "`echo ran >ran`", "&echo ran >ran&"],
];

/** Words of the characters that some shell acts on, half of them at the end of a path or an id. */
export const awkwardWords = fc
  .tuple(
    fc.oneof(fc.constant(""), fc.constantFrom("/srv/", "C:\\Users\\", "mcp:")),
    fc.array(fc.constantFrom(...PARTS), { minLength: 1, maxLength: 6 }),
  )
  .map(([start, parts]) => start + parts.join(""));

/** Words that people really have, and words that a shell was seen to change. None has a control character. */
export const KNOWN_WORDS = [
  ...ODD_NAMES.filter((name) => !/\p{Cc}/u.test(name)),
  ...["--", "-wiki", "-a.b", "-a:b", "a,b", "@scope", "=node", "%self", "007", "1.10", "db/*", "#x", "–x", "“a”"],
  ...["/Users/Zoë/Bob’s Mac", "/srv/Bob's $5 (old)", "--prefix=/a b", "it's", "C:\\", "\\\\wsl$\\Ubuntu\\home"],
  ...["C:\\Users\\Zoë O'Neil\\R&D (old)", "C:\\100%PATH%x", "C:\\$Recycle.Bin", "C:\\a b\\"],
];
