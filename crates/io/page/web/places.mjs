// A stack as the places in the code that it goes through.
import { data, tables } from "page/data.mjs";
import { fittingName } from "page/names.mjs";
import { shaped } from "page/shaping.mjs";
import { ROOT } from "page/tree.mjs";

/** @typedef {{id: number, site: number}} Place A function, and where in it. Site 0 is unknown. */

const NAME_PIXELS = 420;

/**
 * @param {number} stack
 * @returns {Place[]} The frames that shaping leaves, innermost first.
 */
export function placesOf(stack) {
  const { stacks, tree } = tables;
  const { isKept, isRooted } = shaped();
  const found = [];
  const leaf = stacks.node[stack];
  // Above a root the stack is cut off. One that has no root stays whole.
  for (
    let node = leaf;
    node !== ROOT && isRooted[node] === isRooted[leaf];
    node = tree.parent[node]
  ) {
    if (isKept[node]) found.push({ id: tree.key[node], site: stacks.site[stack] });
    stack = stacks.parent[stack];
  }
  return found;
}

/** @type {(file: number) => string} */
export const fileName = (file) => data.files[file].replace(/^.*\//s, "");

/** @type {(site: number) => string} As in " (main.c:12)", or nothing if the line is unknown. */
export function lineOf(site) {
  const { file, line } = tables.sites;
  return line[site] ? ` (${fileName(file[site])}:${line[site]})` : "";
}

/** @type {(place: Place, pixels?: number) => string} */
export const describePlace = ({ id, site }, pixels = NAME_PIXELS) =>
  fittingName(id, pixels) + lineOf(site);

/**
 * A wait's stack starts at the program's own frame, and not in a library's wrapper of the lock.
 * @type {(stack: number) => Place[]}
 */
export function placesOfWait(stack) {
  const all = placesOf(stack);
  const own = all.filter(({ id }) => !data.isLockLibrary[id]);
  return own.length > 0 ? own : all.slice(0, 1);
}
