// The kinds of column that tables have.
import { data } from "page/data.mjs";
import { count, percent, plain, time } from "page/format.mjs";
import { amount, growth } from "page/metric.mjs";
import { holdName } from "page/names.mjs";

/**
 * @typedef {object} Column A row is a number, which means whatever its columns take it for.
 * @property {string} title
 * @property {string} look `number`, `wide` or `brief`, with any further classes.
 * @property {(row: number) => number | string} value What it sorts by. NaN is unknown.
 * @property {(row: number) => string} [text]
 * @property {(cell: HTMLElement, row: number) => void} [paint]
 * @property {boolean} [rises] Whether it sorts upwards at first, though it holds numbers.
 */

/** @type {(title: string, value: (row: number) => number, format: (value: number) => string) => Column} */
export const numbers = (title, value, format) => ({
  title,
  value,
  look: "number",
  text: (row) => (Number.isNaN(value(row)) ? "" : format(value(row))),
});

/** @type {(title: string, value: (row: number) => number) => Column} */
export const times = (title, value) => numbers(title, value, time);

/** @type {(title: string, value: (row: number) => number) => Column} */
export const amounts = (title, value) => numbers(title, value, amount);

/** @type {(title: string, value: (row: number) => number) => Column} */
export const counts = (title, value) => numbers(title, value, count);

/** @type {(title: string, value: (row: number) => number, whole: number) => Column} */
export const shares = (title, value, whole) => ({
  ...numbers(title, value, (part) => percent(part, whole)),
  look: "number share",
  paint: (cell, row) => cell.style.setProperty("--share", `${(100 * value(row)) / whole || 0}%`),
});

/** @type {(title: string, value: (row: number) => number) => Column} */
export const changes = (title, value) => ({
  ...numbers(title, value, growth),
  value: (row) => Math.abs(value(row)),
  paint: (cell, row) =>
    cell.classList.add(["shrunk", "muted", "grown"][Math.sign(Math.round(value(row))) + 1]),
});

/** @type {(title: string, value: (row: number) => string, look?: string) => Column} */
export const words = (title, value, look = "wide") => ({
  title,
  value,
  look,
  paint: (cell, row) => (cell.title = plain(value(row))),
});

/**
 * Functions' names, each as long as the column has room for.
 * @type {(title: string, idOf: (row: number) => number, look?: string) => Column}
 */
export const names = (title, idOf, look = "wide") => ({
  title,
  look,
  value: (row) => data.names[idOf(row)],
  text: () => "",
  paint: (cell, row) => holdName(cell, idOf(row)),
});
