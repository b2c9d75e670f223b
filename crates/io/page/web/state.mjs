// What the user has chosen, which every view follows.
import { data } from "page/data.mjs";

/**
 * @typedef {[number, number]} Range
 * @typedef {import("page/data.mjs").Table} Table
 */

export const state = {
  /** @type {Range | null} */
  range: null,
  /** @type {Range} The part of the timeline that is on show. */
  view: [data.extent[0], Math.max(data.extent[1], data.extent[0] + 1)],
  /** @type {number | null} */
  cursor: null,
  /** @type {Set<number>} None stands for all. */
  lanes: new Set(),
  metric: data.metric,
  tab: "flame",
  query: "",
  isInverted: false,
  hasBaselineWidths: false,
  isDark: matchMedia("(prefers-color-scheme: dark)").matches,
};

/** @typedef {keyof typeof state} Key */

/** @type {[Key[], () => void][]} */
const followers = [];
/** @type {Set<string>} */
let changed = new Set();

/** @type {(keys: Key[], follower: () => void) => void} */
export function follow(keys, follower) {
  followers.push([keys, follower]);
  follower();
}

/**
 * Followers hear of it once, before the next frame is drawn.
 * @param {Partial<typeof state>} changes
 */
export function change(changes) {
  Object.assign(state, changes);
  if (changed.size === 0) {
    requestAnimationFrame(() => {
      const keys = changed;
      changed = new Set();
      for (const [wanted, follower] of followers)
        if (wanted.some((key) => keys.has(key))) follower();
    });
  }
  for (const key of Object.keys(changes)) changed.add(key);
}

export const isWhole = () => !state.range && state.lanes.size === 0;

/** A part of one recording says nothing beside the whole of another. */
export const isComparing = () => data.heading.baseline !== null && isWhole();

/**
 * Gives each selected row, with the part of its time that lies in the range.
 * @param {Table} table
 * @param {(row: number, share: number) => void} visit
 */
export function eachSelected({ rows, start, length, lane }, visit) {
  const [from, to] = state.range ?? [-Infinity, Infinity];
  const isChosen = data.lanes.map((_, index) => state.lanes.has(index));
  const takesAll = state.lanes.size === 0;
  for (let row = 0; row < rows; row++) {
    const first = start[row];
    const last = first + length[row];
    if (first > to || last < from || !(takesAll || isChosen[lane[row]])) continue;
    const share = last > first ? (Math.min(last, to) - Math.max(first, from)) / (last - first) : 1;
    if (share > 0) visit(row, share);
  }
}

/**
 * One record counts whole if any of it is selected.
 * @type {(table: Table, row: number, share: number) => number}
 */
export const countIn = ({ count }, row, share) => (count[row] > 1 ? count[row] * share : 1);

/**
 * Plain text comes first, since names such as `operator[]` are full of pattern characters.
 * @param {string[][]} lists
 * @returns {boolean[][]} For each text of each list, whether the search finds it.
 */
export function search(...lists) {
  const query = state.query.toLowerCase();
  const literal = lists.map((texts) =>
    texts.map((text) => !query || text.toLowerCase().includes(query)),
  );
  if (literal.some((found) => found.includes(true))) return literal;
  try {
    const pattern = new RegExp(state.query, "i");
    return lists.map((texts) => texts.map((text) => pattern.test(text)));
  } catch {
    // A pattern that is still being typed.
    return literal;
  }
}
