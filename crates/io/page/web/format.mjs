// Numbers and names as text.

/** @type {(nanoseconds: number) => string} */
export function time(nanoseconds) {
  if (nanoseconds < 0.5) return "0";
  if (nanoseconds < 1e3) return `${Math.round(nanoseconds)} ns`;
  if (nanoseconds < 1e6) return `${(nanoseconds / 1e3).toFixed(1)} µs`;
  if (nanoseconds < 1e9) return `${(nanoseconds / 1e6).toFixed(1)} ms`;
  return `${(nanoseconds / 1e9).toFixed(2)} s`;
}

const grouping = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @type {(number: number) => string} */
export const count = (number) => grouping.format(number);

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(bytes: number) => string} */
export function size(bytes) {
  if (bytes < 2 ** 10) return `${Math.round(bytes)} B`;
  if (bytes < 2 ** 20) return `${Math.round(bytes / 2 ** 10)} KiB`;
  if (bytes < 2 ** 30) return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
  return `${(bytes / 2 ** 30).toFixed(2)} GiB`;
}

/** The function that formats a value of each unit. */
export const BY_UNIT = { ns: time, bytes: size, count };

/**
 * Shows 0% and 100% only when they are exact.
 * @type {(part: number, whole: number) => string}
 */
export function percent(part, whole) {
  const share = whole > 0 ? (100 * part) / whole : 0;
  if (share === 0 || Math.abs(share - 100) < 1e-9) return `${Math.round(share)}%`;
  if (share < 0.05) return "<0.1%";
  return share >= 99.95 && share < 100 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/**
 * Spells out the characters that would hide, or reorder a line, as the terminal's reports do.
 * @type {(text: string) => string}
 */
export const plain = (text) =>
  text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (letter) =>
      ({ "\n": "\\n", "\r": "\\r", "\t": "\\t" })[letter] ??
      `\\u{${letter.charCodeAt(0).toString(16)}}`,
  );

/** @type {(text: string) => number} */
export function hash(text) {
  let mixed = 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    mixed = Math.imul(mixed ^ text.charCodeAt(index), 0x1000193);
  return (mixed ^ (mixed >>> 15)) >>> 0;
}
