// The weight at each line of a function, and at each instruction.
import { tables } from "page/data.mjs";
import { profiles } from "page/profile.mjs";
import { Tree } from "page/tree.mjs";

/** @typedef {{own: Float64Array, total: Float64Array}} Costs */

const { stacks, sites } = tables;

/** @type {Tree | undefined} Only the source view needs it. */
let stackTree;

/**
 * Sums the selection's weight by the key of each frame that shaping has left.
 * @param {number} keyCount
 * @param {(id: number, site: number) => number} keyOf It is 0 for a frame that does not count.
 * @returns {Costs}
 */
function costsBy(keyCount, keyOf) {
  const { shape, after } = profiles();
  const { isKept, isRooted, places, functions } = shape;
  const tree = (stackTree ??= new Tree(stacks.parent));
  const own = new Float64Array(keyCount);
  // A dropped frame's weight goes to the site from which the nearest kept frame called it.
  const keptSites = new Uint32Array(stacks.rows);
  const keys = new Uint32Array(stacks.rows);
  for (let stack = 1; stack < stacks.rows; stack++) {
    const node = stacks.node[stack];
    if (!isRooted[node]) continue;
    keptSites[stack] = isKept[node] ? stacks.site[stack] : keptSites[stacks.parent[stack]];
    const key = keyOf(functions[places[node]], keptSites[stack]);
    own[key] += after.byStack[stack];
    if (isKept[node]) keys[stack] = key;
  }
  const total = tree.sumOutermost(tree.totals(after.byStack), keyCount, (stack) => keys[stack]);
  // Weight whose frame is not known is on no stack's path.
  return { own, total: total.map((sum, key) => Math.max(sum, own[key])) };
}

/** @type {(file: number, line: number) => string} */
const lineKey = (file, line) => `${file}:${line}`;

/** Sites of one line differ by instruction, so each goes by the first of its line. */
const leaders = (() => {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  return sites.line.map((line, site) => {
    const key = lineKey(sites.file[site], line);
    if (!firsts.has(key)) firsts.set(key, site);
    return firsts.get(key) ?? site;
  });
})();

/**
 * @typedef {{file: number, line: number, own: number, total: number}} Line Line 0 is unknown.
 * @param {number} id
 * @returns {Line[]} Those of the function's lines that have any weight.
 */
export function linesOf(id) {
  const { own, total } = costsBy(sites.rows + 1, (it, site) => (it === id ? leaders[site] + 1 : 0));
  const used = [...leaders.keys()].filter((site) => total[site + 1] > 0);
  return used.map((site) => ({
    file: sites.file[site],
    line: sites.line[site],
    own: own[site + 1],
    total: total[site + 1],
  }));
}

/**
 * Instructions are numbered from 1.
 * @param {number} count How many the page has.
 * @param {number | null} id If given, only this function's frames count.
 * @returns {Costs}
 */
export const instructionCosts = (count, id) =>
  costsBy(count + 1, (it, site) => (id === null || it === id ? sites.instruction[site] : 0));

/** @type {(id: number) => Map<number, number>} The function's site at each of its instructions. */
export function sitesOf(id) {
  const found = new Map();
  stacks.site.forEach((site, stack) => {
    if (tables.tree.key[stacks.node[stack]] === id) found.set(sites.instruction[site], site);
  });
  return found;
}
