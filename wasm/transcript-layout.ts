// What the transcript kernel and its driver must agree on. Both import this file, so it has to stay valid as TypeScript
// and as AssemblyScript.

/** What a field keeps of its value. A value of another type leaves the field empty. */
export enum Keep {
  Nothing,
  /** A string, decoded. */
  String,
  /** A string that recurs, such as a type or a model. It is kept as its number in the scanner's list of words. */
  Word,
  /** A string that is only ever compared. It is kept as its fingerprint. */
  Id,
  /** A number. A string or a negative number here makes the line unreadable, since taking it as 0 would falsify totals. */
  Count,
  /** Whether it is `true`. */
  Flag,
  /** The size of a string. */
  Text,
  /** The size of any value. */
  Json,
}

/**
 * A row is a run of slots: first the address of the next row of its list, then one slot for each field. `Slot` in
 * kernels/transcripts/shape.ts gives a slot's layout.
 */
export const SLOT_BYTES = 16;
