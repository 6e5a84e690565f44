/** A word, a number, a run of signs or any other character, as the tokenizer first splits a text. */
const PIECE = /([A-Z]?[a-z]+|[A-Z]+(?![a-z]))|(\d+)|([!-/:-@[-`{-~]+)|[^ ]| {2,}/gu;
/** Real words rarely have these, and made-up ones take a token for every two letters. */
const ODD_LETTERS = /[^aeiouy]{4}|[jqvz][^aeiouy]|[aeiouy]{4}/i;
const CHARS_PER_TOKEN = { word: 10, capitals: 3, oddWord: 1.8, digits: 3, signs: 3 };
/** Letters of other scripts take a token each at most, and rare characters up to one for each byte. */
const COMMON_LETTER = /[\u00c0-\u06ff\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff00-\uff5e]/;

/** The tokens of a text in `o200k_base`, erring high. It spares a session the tokenizer's half second and 80 MB. */
export function highEstimateOfTokens(text: string): number {
  let tokens = 0;
  for (const [piece, word, digits, signs] of text.matchAll(PIECE)) {
    const wordKind = word && (ODD_LETTERS.test(word) ? "oddWord" : /[a-z]/.test(word) ? "word" : "capitals");
    const kind = wordKind || (digits && "digits") || (signs && "signs");
    if (kind) tokens += Math.ceil(piece.length / CHARS_PER_TOKEN[kind]);
    else tokens += COMMON_LETTER.test(piece) ? 1 : Buffer.byteLength(piece);
  }
  return tokens;
}
