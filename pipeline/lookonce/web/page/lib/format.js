// Puts times, durations and sizes into words. Times are Unix seconds, and are shown in the browser's time zone.

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const SHORT_CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short" });
const DAY_AND_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const SIZE_UNITS = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"]];

/** Return the time of day, with seconds. */
export function clockTime(at) {
  return CLOCK.format(at * 1000);
}

/** Return the time of day, without seconds. */
export function shortTime(at) {
  return SHORT_CLOCK.format(at * 1000);
}

/** Return "Today", "Yesterday" or the date. */
export function dayName(at) {
  const date = new Date(at * 1000);
  const other = new Date();
  if (date.toDateString() === other.toDateString()) return "Today";
  const isThisYear = date.getFullYear() === other.getFullYear();
  other.setDate(other.getDate() - 1);
  if (date.toDateString() === other.toDateString()) return "Yesterday";
  return (isThisYear ? DAY : DAY_AND_YEAR).format(date);
}

/** Return the day and the time of day. */
export function dayAndTime(at) {
  return `${dayName(at)}, ${clockTime(at)}`;
}

/** Return a number of seconds in its largest units, as in "2 min 5 s". */
export function duration(seconds) {
  const whole = Math.max(1, Math.round(seconds));
  const both = (large, largeUnit, small, smallUnit) => `${large} ${largeUnit}${small ? ` ${small} ${smallUnit}` : ""}`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return both(Math.floor(whole / 60), "min", whole % 60, "s");
  if (whole < 172800) return both(Math.floor(whole / 3600), "h", Math.floor((whole % 3600) / 60), "min");
  return `${Math.round(whole / 86400).toLocaleString()} days`;
}

/** Return a number of bytes, as in "1.5 GB". */
export function size(bytes) {
  const [unit, name] = SIZE_UNITS.find(([least]) => bytes >= least) ?? SIZE_UNITS.at(-1);
  return `${(bytes / unit).toFixed(bytes < 10 * unit ? 1 : 0)} ${name}`;
}

/** Return a count with its noun, as in "1 visit" and "2 visits". */
export function plural(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** Return the text with a capital first letter. */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Return a time as the value of a datetime-local field. */
export function asFieldValue(at, withSeconds = false) {
  const date = new Date(at * 1000);
  if (!at || Number.isNaN(date.getTime())) return "";
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, withSeconds ? 19 : 16);
}

/** Return the time in a datetime-local field, or null if it is empty. */
export function timeInField(field) {
  return field.value ? Math.max(1, new Date(field.value).getTime() / 1000) : null;
}
