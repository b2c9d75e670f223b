// The weight that the selection gives each stack, and each node of the shaped tree of functions.
import { moment } from "page/clock.mjs";
import { data, tables, typeName } from "page/data.mjs";
import { percent } from "page/format.mjs";
import { amount, amountOf, describeStackless, growth, isComparing, metric } from "page/metric.mjs";
import { describeSelection } from "page/narrowing.mjs";
import { shaped } from "page/shaping.mjs";
import { chosenPath, eachSelected, state } from "page/state.mjs";
import { ROOT } from "page/tree.mjs";

/**
 * @typedef {import("page/shaping.mjs").Shaped} Shaped
 *
 * @typedef {object} Profile
 * @property {Float64Array} byStack Before shaping.
 * @property {Float64Array} own Of each node of the shaped tree.
 * @property {Float64Array} total
 *
 * @typedef {{shape: Shaped, after: Profile, before: Profile | null}} Profiles
 */

/** @type {(prefix: string) => Float64Array} */
function sumByStack(prefix) {
  const sums = new Float64Array(tables.stacks.rows);
  const path = chosenPath();
  for (const name of path ? ["pathPieces"] : metric().tables) {
    const table = tables[prefix + name];
    if (state.range && !table.hasTimes) continue;
    const { key, stack, weight } = table;
    eachSelected(table, (row, share) => {
      if (!path || key[row] === path) sums[stack[row]] += weight[row] * share;
    });
  }
  return sums;
}

/** @type {(byStack: Float64Array) => Float64Array} Each node's own weight, before shaping. */
function sumByNode(byStack) {
  const { rows: nodeCount, parent } = tables.tree;
  const { rows: stackCount, node: nodes } = tables.stacks;
  const own = new Float64Array(nodeCount);
  for (let stack = 0; stack < stackCount; stack++) own[nodes[stack]] += byStack[stack];
  if (!metric().isInclusive) return own;
  const whole = own.slice();
  own[ROOT] = 0;
  for (let node = 1; node < nodeCount; node++) own[parent[node]] -= whole[node];
  return own.map((left) => (left < 0.5 ? 0 : left));
}

/** @type {(byStack: Float64Array, shape: Shaped) => Profile} */
function profileOf(byStack, { tree, places, isRooted }) {
  const unshaped = sumByNode(byStack);
  const own = new Float64Array(tree.size);
  for (let node = 0; node < places.length; node++)
    if (isRooted[node]) own[places[node]] += unshaped[node];
  return { byStack, own, total: tree.totals(own) };
}

/** @type {Profiles | undefined} */
let latest;
let latestSelection = "";

/** @returns {Profiles} */
export function profiles() {
  const selection = JSON.stringify([state.metric, chosenPath(), state.range, [...state.lanes]]);
  const shape = shaped();
  const known = selection === latestSelection ? latest : undefined;
  if (known?.shape === shape) return known;
  const after = profileOf(known?.after.byStack ?? sumByStack(""), shape);
  const before = isComparing()
    ? profileOf(known?.before?.byStack ?? sumByStack("baseline."), shape)
    : null;
  latest = { shape, after, before };
  latestSelection = selection;
  return latest;
}

/**
 * Each function's self and total weight.
 * @type {(profile: Profile | null) => {own: Float64Array, total: Float64Array}}
 */
export function byFunction(profile) {
  const { tree, functions } = shaped();
  const own = new Float64Array(data.names.length);
  for (let node = 1; profile && node < tree.size; node++) own[functions[node]] += profile.own[node];
  return { own, total: tree.sumOutermost(profile?.total, own.length, (node) => functions[node]) };
}

/** @returns {string} A sentence that follows another. */
function whyNotCompared() {
  if (data.heading.baseline === null) return "";
  const { mismatch } = metric();
  if (mismatch) return ` It cannot be compared by this weight: ${mismatch}.`;
  return " Clear the selection to compare with the baseline.";
}

/** @returns {string} Words that name the call whose path is chosen, if one is. */
export function describeCall() {
  if (state.event === null || !chosenPath()) return "";
  const { key, start } = tables.listed;
  return ` of ${typeName(key[state.event])} at ${moment(start[state.event])}`;
}

/** @returns {string} */
export function describeWhole() {
  const { after, before } = profiles();
  const whole = amountOf(after.total[ROOT]) + describeCall();
  if (!before) return `${whole}${describeSelection()}.${whyNotCompared()}${describeStackless()}`;
  const was = before.total[ROOT];
  const more = after.total[ROOT] - was;
  const share = was > 0 ? ` (${percent(Math.abs(more), was)})` : "";
  return `${whole}, against ${amount(was)} in the baseline: ${growth(more)}${share}.${describeStackless()}`;
}
