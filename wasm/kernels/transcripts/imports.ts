// What the kernel leaves to JavaScript.

/** Receives the row of each readable line. The row is valid only during this call. */
export declare function onLine(row: usize): void;

/** Parses a JSON number that is more than a few plain digits. */
export declare function parseNumber(start: usize, end: usize): f64;

/** Parses a timestamp that is not in the usual ISO form. Returns 0 if it is invalid. */
export declare function parseTime(start: usize, end: usize): f64;

/** Adds a word to the driver's list, and returns its number there. */
export declare function addWord(start: usize, end: usize): i32;
