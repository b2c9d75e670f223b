// The table of functions, with the chosen one's callers and callees.
import { data, tables } from "page/data.mjs";
import { find, say } from "page/dom.mjs";
import { metric } from "page/metric.mjs";
import {
  describeWhole,
  functions,
  nodeCount,
  outermost,
  parents,
  profiles,
  ROOT,
} from "page/profile.mjs";
import { isWhole, search } from "page/state.mjs";
import { amounts, changes, counts, shares, Table, words } from "page/table.mjs";

/**
 * @typedef {import("page/profile.mjs").Profile} Profile
 * @typedef {import("page/table.mjs").Column} Column
 */

const table = new Table("#function-table", { onChoose: showNeighbours });
const [callers, callees] = ["#callers", "#callees"].map(
  (it) => new Table(it, { onOpen: (id) => table.choose(id) }),
);
const ids = data.names.map((_, id) => id).slice(1);
/** @type {{functions: Uint8Array, edges: Uint8Array} | undefined} */
let firsts;

function outermostNodes() {
  return (firsts ??= {
    functions: outermost((node) => functions[node]),
    edges: outermost((node) => functions[node] + data.names.length * functions[parents[node]]),
  });
}

/**
 * @param {Float64Array | undefined} weights Of the nodes.
 * @param {(node: number) => number} idOf The root for a node that does not count.
 * @returns {Float64Array} Of the functions.
 */
function sumBy(weights, idOf) {
  const sums = new Float64Array(data.names.length);
  for (let node = 1; weights && node < nodeCount; node++)
    if (weights[node] > 0) sums[idOf(node)] += weights[node];
  return sums;
}

/**
 * Calls are counted for the whole recording.
 * @param {string} name
 * @param {(caller: number, callee: number) => number} idOf
 * @returns {Float64Array} NaN for a function that has no count.
 */
function callsBy(name, idOf) {
  const sums = new Float64Array(data.names.length).fill(NaN);
  if (!isWhole() || !(name in tables)) return sums;
  const { count, mark, key } = tables[name];
  count.forEach((calls, row) => {
    const id = idOf(mark[row], key[row]);
    sums[id] = (sums[id] || 0) + calls;
  });
  return sums;
}

/** @type {(title: string, calls: Float64Array) => Column[]} */
const callColumn = (title, calls) =>
  ids.some((id) => calls[id] > 0) ? [counts(title, (id) => calls[id])] : [];

function showNeighbours() {
  const { after, before } = profiles();
  const chosen = table.chosen ?? -1;
  say(find("#function-name"), data.names[chosen] ?? "");
  /** @type {[Table, string, (caller: number, callee: number) => number][]} */
  const sides = [
    [callers, "Caller", (caller, callee) => (callee === chosen ? caller : ROOT)],
    [callees, "Callee", (caller, callee) => (caller === chosen ? callee : ROOT)],
  ];
  for (const [side, title, otherEnd] of sides) {
    const { edges } = outermostNodes();
    const idOf = (/** @type {number} */ node) =>
      edges[node] * otherEnd(functions[parents[node]], functions[node]);
    const now = sumBy(after.total, idOf);
    const was = sumBy(before?.total, idOf);
    const calls = callsBy("counts", otherEnd);
    const columns = [
      amounts(metric().unit === "ns" ? "Time" : "Weight", (id) => now[id]),
      before
        ? changes("Change", (id) => now[id] - was[id])
        : shares("%", (id) => now[id], after.total[ROOT]),
      ...callColumn("Calls", calls),
      words(title, (id) => data.names[id]),
    ];
    const rows = ids.filter((id) => now[id] || was[id] || calls[id]);
    side.show(columns, rows, `No ${title.toLowerCase()}s are in this selection.`);
  }
}

/** @type {(profile: Profile | null, counts: string) => Record<"own" | "total" | "calls", Float64Array>} */
function costs(profile, name) {
  const isOutermost = outermostNodes().functions;
  return {
    own: sumBy(profile?.own, (node) => functions[node]),
    total: sumBy(profile?.total, (node) => isOutermost[node] * functions[node]),
    calls: callsBy(name, (_, callee) => callee),
  };
}

export function showFunctions() {
  const { after, before } = profiles();
  const now = costs(after, "counts");
  const was = costs(before, "baseline.counts");
  const measured = before
    ? [
        changes("Self change", (id) => now.own[id] - was.own[id]),
        amounts("Before", (id) => was.own[id]),
        amounts("After", (id) => now.own[id]),
        changes("Total change", (id) => now.total[id] - was.total[id]),
        ...callColumn("Calls before", was.calls),
      ]
    : [
        amounts("Self", (id) => now.own[id]),
        shares("Self %", (id) => now.own[id], after.total[ROOT]),
        amounts("Total", (id) => now.total[id]),
        shares("Total %", (id) => now.total[id], after.total[ROOT]),
      ];
  const named = [
    words("Function", (id) => data.names[id]),
    words("Module", (id) => data.modules[id], "brief muted"),
  ];
  const [byName, byModule] = search(data.names, data.modules);
  const isUsed = (/** @type {number} */ id) =>
    now.total[id] || was.total[id] || now.calls[id] || was.calls[id];
  const rows = ids.filter((id) => isUsed(id) && (byName[id] || byModule[id]));
  const uncounted =
    tables.counts.rows > 0 && !isWhole() ? " Calls are counted only for the whole." : "";
  say(find("#caption"), describeWhole() + uncounted);
  table.show(
    [...measured, ...callColumn("Calls", now.calls), ...named],
    rows,
    "No function is in this selection.",
  );
  table.chooseAny();
}
