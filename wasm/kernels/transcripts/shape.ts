// A shape lists the fields to pick out of a JSON object, and a row holds what was picked. The driver defines the shapes.
import { Keep } from "../../transcript-layout";
import { POINT } from "./ascii";
import { copyOf, sameBytes } from "./memory";

/** One field of a row. It is all zeros if the line has no such value. */
@unmanaged
export class Slot {
  /** The decoded bytes of a `String`, the source of a `Text` or `Json`, the first row of a list, or a `Word`'s number. */
  start: usize = 0;
  length: usize = 0;
  /** The decoded size of a `Text` or `Json` value, in bytes. */
  size: usize = 0;
  firstCode: i32 = 0;

  /** The value of a `Count` or an `Id`. It shares its bytes with `size` and `firstCode`. */
  get number(): f64 {
    return load<f64>(changetype<usize>(this), offsetof<Slot>("size"));
  }

  set number(value: f64) {
    store<f64>(changetype<usize>(this), value, offsetof<Slot>("size"));
  }
}

/** The fields picked out of a line, or out of one object of a list in it. */
@unmanaged
export class Row {
  next: Row | null = null;

  at(offset: usize): Slot {
    return changetype<Slot>(changetype<usize>(this) + offset);
  }
}

const KEY_BUCKETS: usize = 32;

/** A node in the tree of keys that a shape asks about. */
@unmanaged
export class Place {
  keep: Keep = Keep.Nothing;
  /** The offset of its slot in a row. */
  field: usize = 0;
  /** If this key is a list field: the shape of its objects, and the offset of the slot that points to their rows. */
  items: Shape | null = null;
  listField: usize = 0;
  key: usize = 0;
  keyLength: usize = 0;
  /** Its own bit among its parent's children, to notice a repeated key. */
  bit: u64 = 0;
  childCount: i32 = 0;
  /** A hash table of its children, keyed by the length of their keys. Each bucket is chained through `sibling`. */
  buckets: usize = heap.alloc(KEY_BUCKETS * 4);
  sibling: Place | null = null;

  bucket(keyLength: usize): usize {
    return this.buckets + (keyLength % KEY_BUCKETS) * 4;
  }

  child(key: usize, length: usize): Place | null {
    let child = load<Place | null>(this.bucket(length));
    while (child) {
      const childKey = child.key;
      if (child.keyLength === length && inline.always(sameBytes(childKey, key, length))) break;
      child = child.sibling;
    }
    return child;
  }

  childOrNew(key: usize, length: usize): Place {
    const known = this.child(key, length);
    if (known) return known;
    if (this.childCount === 64) unreachable();
    const child = new Place();
    child.key = key;
    child.keyLength = length;
    child.bit = u64(1) << this.childCount++;
    child.sibling = load<Place | null>(this.bucket(length));
    store<Place>(this.bucket(length), child);
    return child;
  }

  /** Calls `visit` for this place and all below it. */
  each(visit: (place: Place, row: Row) => void, row: Row): void {
    visit(this, row);
    for (let length: usize = 0; length < KEY_BUCKETS; length++) {
      let child = load<Place | null>(this.bucket(length));
      while (child) {
        child.each(visit, row);
        child = child.sibling;
      }
    }
  }
}

@unmanaged
export class Shape {
  root: Place = new Place();

  constructor(public rowBytes: usize) {}

  /** The place at a dotted path, which is added if it is new. */
  placeAt(path: usize, pathBytes: usize): Place {
    const start = copyOf(path, pathBytes);
    const end = start + pathBytes;
    let place = this.root;
    for (let key = start, at = key; at <= end; at++) {
      if (at < end && load<u8>(at) !== POINT) continue;
      place = place.childOrNew(key, at - key);
      key = at + 1;
    }
    return place;
  }
}
