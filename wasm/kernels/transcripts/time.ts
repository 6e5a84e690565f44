import { isDigit, ZERO } from "./ascii";
import { parseTime } from "./imports";

const USUAL_FORM = "0000-00-00T00:00:00.000Z";
// The days from 1 March of the year 0 to 1 January 1970.
const EPOCH_DAYS = 719_468;

function hasUsualForm(start: usize, length: usize): bool {
  if (length !== usize(USUAL_FORM.length)) return false;
  for (let at = 0; at < USUAL_FORM.length; at++) {
    const byte = i32(load<u8>(start + at));
    if (USUAL_FORM.charCodeAt(at) !== (isDigit(byte) ? ZERO : byte)) return false;
  }
  return true;
}

function twoDigits(at: usize): i32 {
  return (i32(load<u8>(at)) - ZERO) * 10 + load<u8>(at + 1) - ZERO;
}

/** Years are counted from March, which puts a leap day at their end. */
function daysSince1970(year: i32, month: i32, day: i32): i32 {
  const years = month > 2 ? year : year - 1;
  const dayOfYear = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  return years * 365 + years / 4 - years / 100 + years / 400 + dayOfYear - EPOCH_DAYS;
}

/** Returns what Date.parse would for the string, or 0 if it is not a valid time. */
export function timeMsOf(at: usize, length: usize): f64 {
  if (hasUsualForm(at, length)) {
    const year = twoDigits(at) * 100 + twoDigits(at + 2);
    const month = twoDigits(at + 5);
    const day = twoDigits(at + 8);
    const hour = twoDigits(at + 11);
    const minute = twoDigits(at + 14);
    const second = twoDigits(at + 17);
    if (year > 0 && month >= 1 && month <= 12 && day >= 1 && day <= 31 && hour < 24 && minute < 60 && second < 60) {
      const seconds = f64(daysSince1970(year, month, day)) * 86_400 + f64(hour * 3600 + minute * 60 + second);
      return seconds * 1000 + f64(twoDigits(at + 20) * 10 + load<u8>(at + 22) - ZERO);
    }
  }
  return length > 0 ? parseTime(at, at + length) : 0;
}
