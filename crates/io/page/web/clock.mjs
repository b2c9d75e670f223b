// Moments of the recording as text. The ruler, the boxes and the lists all use one unit.
import { data } from "page/data.mjs";

/** @type {Map<string, number>} The nanoseconds in each unit. */
const UNITS = new Map([
  ["ns", 1],
  ["us", 1e3],
  ["µs", 1e3],
  ["ms", 1e6],
  ["s", 1e9],
]);

export const UNIT =
  data.extent[1] >= 1e9
    ? { symbol: "s", nanoseconds: 1e9, decimals: 6 }
    : { symbol: "ms", nanoseconds: 1e6, decimals: 3 };

/** @type {(nanoseconds: number) => string} */
export const moment = (nanoseconds) =>
  `${(nanoseconds / UNIT.nanoseconds).toFixed(UNIT.decimals)} ${UNIT.symbol}`;

/**
 * A number of the page's unit, which is exact to the nanosecond.
 * @type {(nanoseconds: number) => string}
 */
export const exactly = (nanoseconds) =>
  (nanoseconds / UNIT.nanoseconds).toFixed(UNIT.decimals + 3).replace(/\.?0+$/, "");

/**
 * @param {string} text A number, with a unit or else in the page's own.
 * @returns {number} NaN if it is no moment.
 */
export function parseMoment(text) {
  const [, number, symbol] = /^\s*(\d+\.?\d*|\.\d+)\s*(\D*?)\s*$/.exec(text) ?? [];
  return Math.round(Number(number) * (UNITS.get(symbol || UNIT.symbol) ?? NaN));
}
