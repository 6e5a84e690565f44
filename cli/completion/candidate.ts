export interface Candidate {
  /** The whole word, without any quoting. */
  readonly word: string;
  readonly about?: string;
  /** Whether more is to be typed, so that no space follows it. */
  readonly isPartial?: boolean;
}

/** Paths are left to the shell, where it can do that. `lead` stands before the path in its word, as `--project=` does. */
export interface Paths {
  readonly paths: "files" | "folders";
  readonly lead: string;
}

export type Offer = readonly Candidate[] | Paths;
