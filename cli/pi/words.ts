import { oneLine } from "../../engine/base/text.ts";
import type { PiCompletion } from "./pi-api.ts";

// The words after one of our commands. No shell has seen them.

const WORD = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g;

/**
 * Splits a line into words. Quotes group a word that has spaces. Backslashes, and apostrophes inside a word, have no
 * special meaning.
 */
export function wordsIn(line: string): string[] {
  return [...line.matchAll(WORD)].map(([word, double, single]) => double ?? single ?? word);
}

/** A word as it must be typed for `wordsIn` to give it back. */
export function typedWord(word: string): string {
  if (/^[^\s"']\S*$/.test(word)) return word;
  return word.includes('"') ? `'${word}'` : `"${word}"`;
}

export interface Choice {
  readonly word: string;
  readonly about?: string;
}

/** What can follow some words. */
export interface Choices {
  readonly choices: readonly Choice[];
  /** Whether the command is whole without another word. */
  readonly isOptional?: boolean;
}

export function choicesOf(words: Iterable<string>, isOptional = false): Choices {
  return { choices: [...words].map((word) => ({ word })), isOptional };
}

/**
 * Completes the last word of `line`. While Pi shows completions, Enter accepts one instead of running the command. So
 * there are none for a word that is complete, or for an optional word that is not begun.
 */
export function completions(
  line: string,
  next: (before: readonly string[], begun: string) => Choices | undefined,
): PiCompletion[] | null {
  const last = /\s$/.test(line) ? undefined : [...line.matchAll(WORD)].at(-1);
  const [head, begun] = [line.slice(0, last?.index), last?.[0] ?? ""];
  const { choices = [], isOptional } = next(wordsIn(head), begun) ?? {};
  if (begun ? choices.some(({ word }) => word === wordsIn(begun)[0]) : isOptional) return null;
  const fitting = choices.filter(({ word }) => word === oneLine(word) && word.startsWith(begun.replace(/^["']/, "")));
  // Pi replaces all that follows the command, not only the last word.
  const items = fitting.map(({ word, about }) => ({ value: head + typedWord(word), label: word, description: about }));
  return items.length > 0 ? items : null;
}
