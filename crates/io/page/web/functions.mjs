// The table of functions, with the chosen one's callers and callees.
import { showChosen, showMenu } from "page/chosen.mjs";
import { amounts, changes, counts, names, shares, words } from "page/columns.mjs";
import { data, tables } from "page/data.mjs";
import { find, say } from "page/dom.mjs";
import { metric } from "page/metric.mjs";
import { functionIds, functionText } from "page/names.mjs";
import { describeSearch, explainEmpty } from "page/narrowing.mjs";
import { byFunction, describeWhole, profiles } from "page/profile.mjs";
import { search } from "page/search.mjs";
import { change, isOnly, isWhole, state } from "page/state.mjs";
import { Table } from "page/table.mjs";
import { ROOT } from "page/tree.mjs";

/**
 * @typedef {import("page/columns.mjs").Column} Column
 * @typedef {(caller: number, callee: number) => number} EndOf The root for a call that does not count.
 */

export const functionTable = new Table("#function-table", {
  onChoose: (id) => change({ function: id }),
  onOpen: (id) => change({ tab: "source", function: id }),
  onMenu: showMenu,
});
const callers = new Table("#callers", { onOpen: goToFunction });
const callees = new Table("#callees", { onOpen: goToFunction });

/**
 * A search that hides the function is cleared.
 * @param {number} id
 */
function goToFunction(id) {
  change(functionTable.rows.includes(id) ? { function: id } : { function: id, query: "" });
}

/** Calls are counted for the whole recording, and not by stack. */
const hasCounts = () => isWhole() && state.shaping.length === 0;

/**
 * @param {string} name
 * @param {EndOf} idOf
 * @returns {Float64Array} NaN for a function that has no count.
 */
function callsBy(name, idOf) {
  const sums = new Float64Array(data.names.length).fill(NaN);
  if (!hasCounts() || !(name in tables)) return sums;
  const { count, mark, key } = tables[name];
  count.forEach((calls, row) => {
    const id = idOf(mark[row], key[row]);
    sums[id] = (sums[id] || 0) + calls;
  });
  return sums;
}

/** @type {(title: string, calls: Float64Array) => Column[]} */
const callColumn = (title, calls) =>
  functionIds.some((id) => calls[id] > 0) ? [counts(title, (id) => calls[id])] : [];

/** @type {(side: Table, title: string, otherEnd: EndOf) => void} */
function showNeighbours(side, title, otherEnd) {
  const { shape, after, before } = profiles();
  const { tree, functions } = shape;
  /** @type {(node: number) => number} */
  const idOf = (node) => otherEnd(functions[tree.parents[node]], functions[node]);
  const now = tree.sumOutermost(after.total, data.names.length, idOf);
  const was = tree.sumOutermost(before?.total, data.names.length, idOf);
  const calls = callsBy("counts", otherEnd);
  const columns = [
    amounts(metric().unit === "ns" ? "Time" : "Weight", (id) => now[id]),
    before
      ? changes("Change", (id) => now[id] - was[id])
      : shares("%", (id) => now[id], after.total[ROOT]),
    ...callColumn("Calls", calls),
    names(title, (id) => id),
  ];
  const rows = functionIds.filter((id) => now[id] || was[id] || calls[id]);
  side.show(columns, rows, `No ${title.toLowerCase()}s are in this selection.`);
  side.mark(null);
}

function showTable() {
  const { after, before } = profiles();
  const now = byFunction(after);
  const was = byFunction(before);
  const calls = callsBy("counts", (_, callee) => callee);
  const callsBefore = callsBy(before ? "baseline.counts" : "", (_, callee) => callee);
  const measured = before
    ? [
        changes("Self change", (id) => now.own[id] - was.own[id]),
        amounts("Before", (id) => was.own[id]),
        amounts("After", (id) => now.own[id]),
        changes("Total change", (id) => now.total[id] - was.total[id]),
        ...callColumn("Calls before", callsBefore),
      ]
    : [
        amounts("Self", (id) => now.own[id]),
        shares("Self %", (id) => now.own[id], after.total[ROOT]),
        amounts("Total", (id) => now.total[id]),
        shares("Total %", (id) => now.total[id], after.total[ROOT]),
      ];
  const columns = [
    ...measured,
    ...callColumn("Calls", calls),
    names("Function", (id) => id),
    words("Module", (id) => data.modules[id], "brief muted"),
  ];
  const used = functionIds.filter(
    (id) => now.total[id] || was.total[id] || calls[id] || callsBefore[id],
  );
  const rows = search(state.query, used, functionText);
  const uncounted =
    tables.counts.rows > 0 && !hasCounts()
      ? " Calls are counted only for the whole, with no shaping."
      : "";
  const found = describeSearch(rows.length, used.length, "function");
  say(find("#caption"), describeWhole() + uncounted + found);
  const whenEmpty = explainEmpty("function", { isSearch: used.length > 0, isShaped: true });
  functionTable.show(columns, rows, whenEmpty);
}

/** @param {Set<string>} changed */
export function showFunctions(changed) {
  if (!isOnly(changed, "function")) showTable();
  functionTable.markOrFirst(state.function, isOnly(changed, "sorts") ? null : "nearest");
  const { chosen } = functionTable;
  showChosen(chosen);
  showNeighbours(callers, "Caller", (caller, callee) => (callee === chosen ? caller : ROOT));
  showNeighbours(callees, "Callee", (caller, callee) => (caller === chosen ? callee : ROOT));
}
