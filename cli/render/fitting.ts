// Fits text to a number of columns. All that it is given must already be printable, and without styles.

export type Measure = (text: string) => number;

/** `string-width` takes about as long to load as the rest of `status` takes to run, so plain text does without it. */
export async function measureFor(sample: string): Promise<Measure> {
  return /^[ -~\u2026]*$/.test(sample) ? (text) => text.length : (await import("string-width")).default;
}

/** How many of `characters`, from the start, fit. It is at least one, so that a caller always gets on. */
function countWithin(characters: readonly string[], columns: number, width: Measure): number {
  let used = 0;
  const over = characters.findIndex((character) => {
    used += width(character);
    return used > columns;
  });
  return over < 0 ? characters.length : Math.max(over, 1);
}

/** An emoji or a letter with its marks is never split. */
function charactersOf(text: string): string[] {
  if (/^[ -~]*$/.test(text)) return [...text];
  return Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
}

/** `endShare` of the columns go to the end of the text, since names and paths that are alike mostly differ there. */
export function shortened(text: string, columns: number, width: Measure, endShare = 0.5): string {
  if (width(text) <= columns) return text;
  const characters = charactersOf(text);
  const endColumns = Math.floor((columns - 1) * endShare);
  const end = endColumns > 0 ? characters.slice(-countWithin(characters.toReversed(), endColumns, width)).join("") : "";
  return `${characters.slice(0, countWithin(characters, columns - 1 - width(end), width)).join("")}…${end}`;
}

/** Breaks lines at spaces, and within a word only if it is longer than a line. */
export function wrapped(text: string, columns: number, width: Measure): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && width(longer) <= columns) lines[lines.length - 1] = longer;
    else if (width(word) <= columns) lines.push(word);
    else {
      for (const rest = charactersOf(word); rest.length > 0; )
        lines.push(rest.splice(0, countWithin(rest, columns, width)).join(""));
    }
  }
  return lines;
}
