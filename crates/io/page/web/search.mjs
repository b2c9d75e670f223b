// Searching. What is searched is a row's texts, with a line for each.
import { plain } from "page/format.mjs";

/** @type {(text: string) => string} */
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/**
 * Joins the texts that a row shows.
 * @type {(...texts: string[]) => string}
 */
export const searchable = (...texts) => texts.map(plain).join("\n");

/**
 * A word such as `seq=7` is a whole field, so it does not find `seq=70`. Quotes may be left out.
 * @type {(word: string, isWhole: boolean) => RegExp}
 */
function patternOf(word, isWhole) {
  const field = escaped(word).replace(/=(?!")/, '="?');
  return new RegExp(isWhole && word.includes("=") ? `(^|\\s)${field}"?(\\s|$)` : field, "i");
}

/** @type {(query: string) => RegExp[][]} Each reading is patterns that all have to match. */
function readingsOf(query) {
  const words = query.trim().split(/\s+/);
  const readings = [words.map((word) => patternOf(word, false))];
  if (query.includes("=")) readings.unshift(words.map((word) => patternOf(word, true)));
  try {
    readings.push([new RegExp(query, "im")]);
  } catch {
    // The pattern is still being typed.
  }
  return readings;
}

/**
 * Keeps the rows that have all of the query's words. Only if none has is it a regular expression,
 * since names such as `operator[]` are full of pattern characters.
 * @param {string} query
 * @param {number[]} rows
 * @param {(row: number) => string} textOf
 * @returns {number[]}
 */
export function search(query, rows, textOf) {
  if (!query.trim()) return rows;
  const texts = rows.map(textOf);
  for (const patterns of readingsOf(query)) {
    const found = rows.filter((_, index) => patterns.every((it) => it.test(texts[index])));
    if (found.length > 0) return found;
  }
  return [];
}

/**
 * Remembers each row's text, which takes longer to make than to search.
 * @type {(textOf: (row: number) => string) => (row: number) => string}
 */
export function remembering(textOf) {
  /** @type {Map<number, string>} */
  const texts = new Map();
  return (row) => {
    const text = texts.get(row) ?? textOf(row);
    texts.set(row, text);
    return text;
  };
}
