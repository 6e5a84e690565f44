// Quotes the words of a command that a person will paste. We cannot know their shell, so each word gets a form that all
// the shells of their platform read alike. Where there is none, the form is still only text in each of them.
// docs/cli.md has the forms in a table.

/** PowerShell takes a comma for a list and a leading `@` for a variable. zsh expands a leading `=`. */
const PLAIN = /^[\w./][\w./:@=+-]*$/;
/** PowerShell splits `-a.b` and `-a:b` in two, and keeps a bare `--` for itself. */
const PLAIN_FLAG = /^(-\w[\w-]*|--\w[\w./:@=+-]*)$/;
/** PowerShell joins quoted pieces into one word only if the word starts with unquoted text. */
const PLAIN_START = /^[\p{L}\d_/][\p{L}\d_/:-]*/u;

// PowerShell takes curly quotes for straight ones. Within single quotes, fish reads `\\` and `\'` as escapes.
const FOR_SINGLE_QUOTES = /^(?:[^'‘’‚‛\\]|\\(?=[^'‘’‚‛\\]))*$/;
const FOR_DOUBLE_QUOTES = /^(?:[^"“”„$`!\\]|\\(?=[^\\\n]))*$/;
const UNIX_PIECE = /((?:[^'‘’‚‛\\]|\\(?=[^'‘’‚‛\\]))+)|((?:\\?['‘’‚‛])+)|\\/g;

/** For sh, bash, zsh, fish and PowerShell. If they have no form in common, PowerShell is the one that is left out. */
function forUnix(word: string): string {
  if (FOR_SINGLE_QUOTES.test(word)) return `'${word}'`;
  if (FOR_DOUBLE_QUOTES.test(word)) return `"${word}"`;
  const start = PLAIN_START.exec(word)?.[0] ?? "";
  const quoted = (_: string, text?: string, quotes?: string): string =>
    text ? `'${text}'` : quotes ? `"${quotes}"` : "\\\\";
  return start + word.slice(start.length).replace(UNIX_PIECE, quoted);
}

/**
 * Double quotes are the only ones that cmd has. Within them `$x`, `%x%` and `!x` are still expanded, and a backslash
 * escapes the closing quote. So a word is cut at those places, and each piece starts outside the quotes.
 */
const WINDOWS_CUT = /(?<=[$%!])(?![\\ ])|(?=\\$)/;
const NOT_FOR_DOUBLE_QUOTES = /[`“”„]|\\("|$)/;
const POWERSHELL_PIECE = /([\s'‘’‚‛"&|<>^%]+)|[^\s'‘’‚‛"&|<>^%]+/g;

const inDoubleQuotes = (text: string): string => `"${text.replaceAll('"', '""')}"`;

function windowsPiece(piece: string): string | undefined {
  if (piece === "\\") return piece;
  const start = PLAIN_START.exec(piece)?.[0];
  if (!start || NOT_FOR_DOUBLE_QUOTES.test(piece)) return undefined;
  return piece === start ? piece : start + inDoubleQuotes(piece.slice(start.length));
}

/** cmd would act on the `&` in `'a&b'`, so such characters get double quotes, and PowerShell adds the strings up. */
function forPowerShell(word: string): string {
  const pieces = [...word.matchAll(POWERSHELL_PIECE)].map(([text, forCmd]) =>
    forCmd ? inDoubleQuotes(text) : `'${text}'`,
  );
  return pieces.length > 1 ? `(${pieces.join("+")})` : pieces.join("");
}

/** For cmd, PowerShell and Git Bash. If the first two have no form in common, it is PowerShell's. */
function forWindows(word: string): string {
  const cut = word.split(WINDOWS_CUT);
  if (cut.length <= 1 && !NOT_FOR_DOUBLE_QUOTES.test(word)) return inDoubleQuotes(word);
  const pieces = cut.map(windowsPiece);
  return pieces.includes(undefined) ? forPowerShell(word) : pieces.join("");
}

/**
 * One word of a command that we suggest. The platform defaults to this process's, and is not taken from a `Machine`:
 * most remedies are made by errors that have none, and they are always for the computer that we run on.
 */
export function quoteArgument(word: string, platform = process.platform): string {
  if (PLAIN.test(word) || PLAIN_FLAG.test(word)) return word;
  return platform === "win32" ? forWindows(word) : forUnix(word);
}

/** The `--` that ends our flags, as a person must type it. */
export const DASHES = quoteArgument("--");

export function quoteCommand(words: readonly string[], platform?: NodeJS.Platform): string {
  return words.map((word) => quoteArgument(word, platform)).join(" ");
}

/** A flag and its value. One that starts with a dash is joined to the flag, or it would be taken for the next flag. */
export function quoteFlag(flag: string, value: string): string {
  return quoteCommand(value.startsWith("-") ? [`${flag}=${value}`] : [flag, value]);
}

/** A command in each form that it needs, after the words that say where. Only setting a variable takes more than one. */
export function formsOf(command: string, platform = process.platform): [lead: string, command: string][] {
  const [, name, value] = /^export (\w+)=(\w+)$/.exec(command) ?? [];
  if (!name) return [["Run", command]];
  return [
    platform === "win32" ? ["In cmd, run", `set ${name}=${value}`] : ["Run", command],
    ["In PowerShell, run", `$env:${name} = "${value}"`],
  ];
}

const QUOTED_WORD = /(?<!\S)(?:'[^']*'|"[^"]*"|[^\s'"])+/g;
const QUOTED_PIECE = /'([^']*)'|"((?:[^"]|"")*)"|\\\\|[(+)]/g;

/** Gives each word that `quoteArgument` has quoted in a text to `rewrite`, without its quoting. Other text stays. */
export function rewriteQuoted(text: string, rewrite: (word: string) => string, platform?: NodeJS.Platform): string {
  return text.replace(QUOTED_WORD, (typed) => {
    const word = typed.replace(
      QUOTED_PIECE,
      (piece, single?: string, double?: string) =>
        single ?? double?.replaceAll('""', '"') ?? (piece === "\\\\" ? "\\" : ""),
    );
    return word !== typed && quoteArgument(word, platform) === typed ? rewrite(word) : typed;
  });
}
