// The tree of functions, and the weight that the selection gives each of its nodes.
import { data, tables } from "page/data.mjs";
import { counted, percent } from "page/format.mjs";
import { amount, amountOf, describeStackless, growth, metric } from "page/metric.mjs";
import { eachSelected, isComparing, state } from "page/state.mjs";

/** @typedef {{own: Float64Array, total: Float64Array}} Profile */

export const ROOT = 0;
export const { rows: nodeCount, node: parents, key: functions } = tables.tree;

/** Each node's children are a chain through `siblings`, which the root ends. */
export const firstChildren = new Uint32Array(nodeCount);
export const siblings = new Uint32Array(nodeCount);
export const depths = new Uint32Array(nodeCount);
for (let node = 1; node < nodeCount; node++) {
  siblings[node] = firstChildren[parents[node]];
  firstChildren[parents[node]] = node;
  depths[node] = depths[parents[node]] + 1;
}

/** @type {(prefix: string) => Profile} */
function sum(prefix) {
  const own = new Float64Array(nodeCount);
  for (const name of metric().tables) {
    const table = tables[prefix + name];
    if (state.range && !table.hasTimes) continue;
    const { node, weight } = table;
    eachSelected(table, (row, share) => (own[node[row]] += weight[row] * share));
  }
  if (metric().isInclusive) {
    const whole = own.slice();
    own[ROOT] = 0;
    for (let node = 1; node < nodeCount; node++) own[parents[node]] -= whole[node];
    own.forEach((left, node) => (own[node] = left < 0.5 ? 0 : left));
  }
  const total = own.slice();
  for (let node = nodeCount - 1; node > ROOT; node--) total[parents[node]] += total[node];
  return { own, total };
}

/** @type {{key: string, after: Profile, before: Profile | null} | undefined} */
let latest;

/** @returns {{after: Profile, before: Profile | null}} */
export function profiles() {
  const key = JSON.stringify([state.metric, state.range, [...state.lanes]]);
  if (latest?.key !== key)
    latest = { key, after: sum(""), before: isComparing() ? sum("baseline.") : null };
  return latest;
}

/** @returns {string} */
export function describeWhole() {
  const { after, before } = profiles();
  const whole = amountOf(after.total[ROOT]);
  if (before) {
    const was = before.total[ROOT];
    const more = after.total[ROOT] - was;
    const share = was > 0 ? ` (${percent(Math.abs(more), was)})` : "";
    return `${whole}, against ${amount(was)} in the baseline: ${growth(more)}${share}.${describeStackless()}`;
  }
  const threads = state.lanes.size > 0 ? ` on ${counted(state.lanes.size, "thread")}` : "";
  const hidden =
    data.heading.baseline === null ? "" : " Clear the selection to compare with the baseline.";
  return `${whole}${threads}${state.range ? " in the selected range" : ""}.${hidden}${describeStackless()}`;
}

/**
 * @param {number} node
 * @returns {string[]} Innermost first.
 */
export function stackOf(node) {
  const names = [];
  for (; node !== ROOT; node = parents[node]) names.push(data.names[functions[node]]);
  return names;
}

/**
 * Marks the nodes whose key no ancestor has, so that recursion counts once.
 * @param {(node: number) => number} keyOf
 * @returns {Uint8Array}
 */
export function outermost(keyOf) {
  const isOutermost = new Uint8Array(nodeCount);
  const above = new Set();
  for (let node = firstChildren[ROOT]; node !== ROOT;) {
    isOutermost[node] = Number(!above.has(keyOf(node)));
    above.add(keyOf(node));
    let next = firstChildren[node];
    for (; next === ROOT && node !== ROOT; node = parents[node]) {
      if (isOutermost[node]) above.delete(keyOf(node));
      next = siblings[node];
    }
    node = next;
  }
  return isOutermost;
}
