// The table of locks, with who held the chosen one and who waited for it.
import { data, longestOf, tables } from "page/data.mjs";
import { find, say } from "page/dom.mjs";
import { time } from "page/format.mjs";
import { stackOf } from "page/profile.mjs";
import { countIn, eachSelected, isWhole, search, state } from "page/state.mjs";
import { counts, shares, Table, times, words } from "page/table.mjs";

const table = new Table("#lock-table", { onChoose: showStacks });
const holders = new Table("#holders");
const waiters = new Table("#waiters");

function showStacks() {
  const lock = data.locks[table.chosen ?? -1];
  say(find("#lock-name"), lock ? `${lock.kind} ${lock.name}` : "");
  /** @type {[Table, string, string][]} */
  const sides = [
    [holders, "Held by", data.holdersTable],
    [waiters, "Waiter", lock?.idle === false ? "waits" : "idleWaits"],
  ];
  for (const [side, title, name] of sides) {
    const { key, node, weight } = tables[name];
    /** @type {Map<number, number>} */
    const waits = new Map();
    eachSelected(tables[name], (row, share) => {
      if (key[row] === table.chosen)
        waits.set(node[row], (waits.get(node[row]) ?? 0) + weight[row] * share);
    });
    const waitOf = (/** @type {number} */ stack) => waits.get(stack) ?? 0;
    const columns = [
      times("Wait", waitOf),
      shares(
        "%",
        waitOf,
        [...waits.values()].reduce((sum, part) => sum + part, 0),
      ),
      words(title, (stack) => stackOf(stack).join(" ← ") || "[unknown]", "wide stack"),
    ];
    side.show(
      columns,
      [...waits.keys()],
      side === holders ? "No holder kept anyone waiting." : "Nobody waited.",
    );
  }
}

export function showLocks() {
  const [contended, idle, records, longest] = [0, 1, 2, 3].map(
    () => new Float64Array(data.locks.length),
  );
  for (const [series, sums] of /** @type {const} */ ([
    [tables.waits, contended],
    [tables.idleWaits, idle],
  ])) {
    eachSelected(series, (row, share) => {
      const lock = series.key[row];
      sums[lock] += series.weight[row] * share;
      records[lock] += countIn(series, row, share);
      longest[lock] = Math.max(longest[lock], longestOf(series, row));
    });
  }
  const whole = contended.reduce((sum, part) => sum + part, 0);
  const isContention = (/** @type {number} */ lock) => data.locks[lock].idle === false;
  const columns = [
    times("Wait", (lock) => (isContention(lock) ? contended[lock] : NaN)),
    shares("%", (lock) => (isContention(lock) ? contended[lock] : NaN), whole),
    ...(idle.some(Boolean)
      ? [times("Idle", (lock) => (isContention(lock) ? NaN : idle[lock]))]
      : []),
    counts("Waits", (lock) => records[lock]),
    ...(isWhole() ? [counts("Acquired", (lock) => data.locks[lock].acquired ?? NaN)] : []),
    times("Longest", (lock) => longest[lock] || NaN),
    words("Lock", (lock) => data.locks[lock].name),
    words(
      "Kind",
      (lock) => data.locks[lock].kind + (data.locks[lock].idle === null ? ", may be idle" : ""),
      "brief muted",
    ),
  ];
  const [isFound] = search(data.locks.map((lock) => lock.name));
  const rows = data.locks
    .map((_, lock) => lock)
    .filter((lock) => isFound[lock] && (isWhole() || records[lock]));
  const where = state.range ? " in the selected range" : "";
  say(
    find("#caption"),
    `${time(whole)} of waiting for locks${where}. Idle waiting, as for a condition, is apart.`,
  );
  const cure =
    data.locks.length > 0
      ? "No lock is in this selection."
      : "No locks are here. Record with --locks.";
  table.show(columns, rows, cure);
  table.chooseAny();
}
