// What the user has chosen, which every view follows.
import { data, tables } from "page/data.mjs";

/**
 * @typedef {[number, number]} Range
 * @typedef {import("page/data.mjs").Rule} Rule
 * @typedef {import("page/data.mjs").Table} Table
 * @typedef {{title: string, isReversed: boolean}} Sort
 *
 * @typedef {object} Zoom
 * @property {number[]} path The functions from below the root down to the frame that fills the graph.
 * @property {number | null} narrowFrom The first of its children to show, if it shows narrow ones.
 */

export const TABS = ["flame", "functions", "locks", "events", "source"];

/** @type {Range} All of the timeline. */
export const WHOLE = [data.extent[0], Math.max(data.extent[1], data.extent[0] + 1)];

/** @type {Zoom} */
export const NO_ZOOM = { path: [], narrowFrom: null };

export const state = {
  /** @type {Range | null} */
  range: null,
  /** @type {Range} The part of the timeline that is on show. */
  view: WHOLE,
  /** @type {Set<number>} None stands for all. */
  lanes: new Set(),
  /** The timeline has only the threads that this finds. */
  laneFilter: "",
  metric: data.metric,
  tab: "flame",
  query: "",
  zoom: NO_ZOOM,
  isInverted: false,
  hasBaselineWidths: false,
  /** @type {Rule[]} */
  shaping: data.shaping,
  /** @type {Record<string, Sort>} By the id of each table whose order the user has picked. */
  sorts: {},
  /** @type {number | null} This and the next two are rows of tables, where null takes the first. */
  function: null,
  /** @type {number | null} */
  lock: null,
  /** @type {number | null} */
  eventType: null,
  /** @type {number | null} The listed event that is open. */
  event: null,
  isDark: matchMedia("(prefers-color-scheme: dark)").matches,
};

/**
 * @typedef {typeof state} State
 * @typedef {keyof State} Key
 * @typedef {(changed: Set<string>) => void} Follower
 */

/** @type {{keys: Key[], follower: Follower}[]} */
const followers = [];
/** @type {Set<string>} */
let changed = new Set();

/**
 * Calls `follower` now, and whenever one of these keys has changed.
 * @type {(keys: Key[], follower: Follower) => void}
 */
export function follow(keys, follower) {
  followers.push({ keys, follower });
  follower(new Set(keys));
}

/** Brings the views up to date now, and not at the next frame. */
export function tellFollowers() {
  const news = changed;
  changed = new Set();
  for (const { keys, follower } of followers) if (keys.some((key) => news.has(key))) follower(news);
}

/**
 * Followers hear of it once, before the next frame is drawn.
 * @param {Partial<State>} changes
 */
export function change(changes) {
  Object.assign(state, changes);
  if (changed.size === 0) requestAnimationFrame(tellFollowers);
  for (const key of Object.keys(changes)) changed.add(key);
}

/** @type {(action: () => void) => void} */
export const afterFollowers = (action) => void requestAnimationFrame(action);

/**
 * Whether nothing has changed but these keys.
 * @type {(changed: Set<string>, ...keys: Key[]) => boolean}
 */
export const isOnly = (changed, ...keys) =>
  changed.size === keys.filter((key) => changed.has(key)).length;

/** @returns {number} The number of the open event's critical path, or 0 if it has none. */
export const chosenPath = () => (state.event === null ? 0 : tables.listed.path[state.event]);

export const isWhole = () => !state.range && state.lanes.size === 0 && !chosenPath();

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
 * The longest record of a row, as far as it lies in the range.
 * @type {(table: Table, row: number, share: number) => number}
 */
export const longestIn = ({ count, longest, weight }, row, share) =>
  Math.min(count[row] > 1 ? longest[row] : Infinity, weight[row] * share);
