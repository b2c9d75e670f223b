// The table of locks, with who held the chosen one and who waited for it.
import { counts, shares, times, words } from "page/columns.mjs";
import { data, tables, threadName } from "page/data.mjs";
import { find, make, say } from "page/dom.mjs";
import { counted, time } from "page/format.mjs";
import { functionText } from "page/names.mjs";
import { describeSearch, describeSelection, explainEmpty } from "page/narrowing.mjs";
import { describePlace, lineOf, placesOfWait } from "page/places.mjs";
import { search, searchable } from "page/search.mjs";
import { shaped } from "page/shaping.mjs";
import { change, countIn, eachSelected, isOnly, isWhole, longestIn, state } from "page/state.mjs";
import { Table } from "page/table.mjs";

/**
 * @typedef {object} Party The stacks through the same functions that held a lock, or waited for it.
 * @property {number} wait
 * @property {Map<number, number>} stacks The wait at each.
 * @property {Map<number, number>} threads The wait of each, by tid.
 */

const CALLERS_SHOWN = 4;
const CALLER_PIXELS = 260;

export const lockTable = new Table("#lock-table", { onChoose: (lock) => change({ lock }) });
const holderTable = new Table("#holders");
const waiterTable = new Table("#waiters");

/** @type {(sums: Map<number, number>, key: number, value: number) => void} */
const addTo = (sums, key, value) => void sums.set(key, (sums.get(key) ?? 0) + value);

/** @type {(sums: Map<number, number>) => number} */
const largestOf = (sums) => [...sums].reduce((best, it) => (it[1] > best[1] ? it : best))[0];

/**
 * Like `eachSelected`, without the waits whose stacks a root leaves out.
 * @type {(name: string, visit: (row: number, share: number, node: number) => void) => void}
 */
function eachWait(name, visit) {
  const { places, isRooted } = shaped();
  const { stack, waiter = stack } = tables[name];
  const { node } = tables.stacks;
  eachSelected(tables[name], (row, share) => {
    if (isRooted[node[waiter[row]]]) visit(row, share, places[node[stack[row]]]);
  });
}

/** @type {(name: string, lock: number | null) => Map<number, Map<number, Party>>} By lock and node. */
function partiesIn(name, lock) {
  const { key, stack, weight, lane, mark } = tables[name];
  const byLock = new Map();
  eachWait(name, (row, share, node) => {
    if (lock !== null && key[row] !== lock) return;
    const parties = byLock.get(key[row]) ?? new Map();
    byLock.set(key[row], parties);
    const party = parties.get(node) ?? { wait: 0, stacks: new Map(), threads: new Map() };
    parties.set(node, party);
    const wait = weight[row] * share;
    party.wait += wait;
    addTo(party.stacks, stack[row], wait);
    addTo(party.threads, name === "holders" ? mark[row] : data.lanes[lane[row]].tid, wait);
  });
  return byLock;
}

/** @type {(party: Party) => string} */
function describeThreads({ threads }) {
  const others = threads.size > 1 ? ` and ${counted(threads.size - 1, "other")}` : "";
  return threadName(largestOf(threads)) + others;
}

/** @type {(cell: HTMLElement, party: Party) => void} */
function paintParty(cell, party) {
  const [own, ...callers] = placesOfWait(largestOf(party.stacks));
  const above = callers
    .slice(0, CALLERS_SHOWN)
    .map((it) => ` ←\u00a0${describePlace(it, CALLER_PIXELS)}`);
  cell.replaceChildren(
    make("strong", "", own ? describePlace(own) : "[unknown]"),
    make("span", "", ` on ${describeThreads(party)}`),
    make("div", "muted", above.join("")),
  );
}

/** @type {(side: Table, title: string, name: string, whenEmpty: string) => void} */
function showParties(side, title, name, whenEmpty) {
  const lock = lockTable.chosen ?? -1;
  const parties = [...(partiesIn(name, lock).get(lock)?.values() ?? [])];
  const waitOf = (/** @type {number} */ row) => parties[row].wait;
  const whole = parties.reduce((sum, { wait }) => sum + wait, 0);
  const nameOf = (/** @type {number} */ row) =>
    data.names[placesOfWait(largestOf(parties[row].stacks))[0]?.id] ?? "";
  /** @type {import("page/columns.mjs").Column} */
  const places = {
    ...words(title, nameOf, "wide stack"),
    paint: (cell, row) => paintParty(cell, parties[row]),
  };
  side.show(
    [times("Wait", waitOf), shares("%", waitOf, whole), places],
    [...parties.keys()],
    whenEmpty,
  );
}

/** @type {(lock: number) => string} */
const kindOf = (lock) =>
  data.locks[lock].kind + (data.locks[lock].idle === null ? ", may be idle" : "");

/** @type {(party: Party) => string} */
function partyText({ stacks, threads }) {
  const places = placesOfWait(largestOf(stacks)).slice(0, 1 + CALLERS_SHOWN);
  const lines = searchable(
    ...places.map((it) => lineOf(it.site)),
    ...[...threads.keys()].map(threadName),
  );
  return [lines, ...places.map((it) => functionText(it.id))].join("\n");
}

/** @type {(locks: number[]) => number[]} A lock is also found by its holders and its waiters. */
function searchLocks(locks) {
  if (!state.query) return locks;
  const sides = ["holders", "waits", "idleWaits"].map((name) => partiesIn(name, null));
  return search(state.query, locks, (lock) => {
    const parties = sides.flatMap((side) => [...(side.get(lock)?.values() ?? [])]);
    return [searchable(data.locks[lock].name, kindOf(lock)), ...parties.map(partyText)].join("\n");
  });
}

function showTable() {
  const waits = new Float64Array(data.locks.length);
  const records = new Float64Array(data.locks.length);
  const longest = new Float64Array(data.locks.length);
  for (const name of ["waits", "idleWaits"]) {
    const series = tables[name];
    eachWait(name, (row, share) => {
      const lock = series.key[row];
      waits[lock] += series.weight[row] * share;
      records[lock] += countIn(series, row, share);
      longest[lock] = Math.max(longest[lock], longestIn(series, row, share));
    });
  }
  const isContention = (/** @type {number} */ lock) => data.locks[lock].idle === false;
  const contended = (/** @type {number} */ lock) => (isContention(lock) ? waits[lock] : NaN);
  const idle = (/** @type {number} */ lock) => (isContention(lock) ? NaN : waits[lock]);
  const acquired = (/** @type {number} */ lock) => data.locks[lock].acquired ?? NaN;
  const isAll = isWhole() && !state.shaping.some((rule) => rule.action === "root");
  const used = [...data.locks.keys()].filter((lock) => isAll || records[lock]);
  const whole = used.reduce((sum, lock) => sum + (contended(lock) || 0), 0);
  const columns = [
    ...(used.some(isContention) ? [times("Wait", contended), shares("%", contended, whole)] : []),
    ...(used.some(idle) ? [times("Idle", idle)] : []),
    counts("Waits", (lock) => records[lock]),
    ...(isAll && used.some(acquired) ? [counts("Acquired", acquired)] : []),
    times("Longest", (lock) => longest[lock] || NaN),
    words("Lock", (lock) => data.locks[lock].name, "wide stack"),
    words("Kind", kindOf, "brief muted"),
  ];
  const rows = searchLocks(used);
  const sum = `${time(whole)} of waiting for locks${describeSelection()}.`;
  const found = describeSearch(rows.length, used.length, "lock");
  say(find("#caption"), `${sum} Idle waiting, as for a condition, is apart.${found}`);
  const whenEmpty =
    data.locks.length > 0
      ? explainEmpty("lock", { isSearch: used.length > 0, isShaped: true })
      : "No locks are here. Record with --locks.";
  lockTable.show(columns, rows, whenEmpty);
}

/** @param {Set<string>} changed */
export function showLocks(changed) {
  if (!isOnly(changed, "lock")) showTable();
  lockTable.markOrFirst(state.lock, isOnly(changed, "sorts") ? null : "nearest");
  const lock = data.locks[lockTable.chosen ?? -1];
  say(find("#lock-name"), lock ? `${lock.kind} ${lock.name}` : "");
  showParties(holderTable, "Held by", "holders", "No holder kept anyone waiting.");
  showParties(
    waiterTable,
    "Waiter",
    lock?.idle === false ? "waits" : "idleWaits",
    "Nobody waited.",
  );
}
