// Events, spans and calls: their sums by kind, and a list of them with their fields.
import { data, ENDINGS, longestOf, tables, typeName } from "page/data.mjs";
import { find, make, say } from "page/dom.mjs";
import { count, moment } from "page/format.mjs";
import { stackOf } from "page/profile.mjs";
import { change, countIn, eachSelected, search, state } from "page/state.mjs";
import { counts, numbers, Table, times, words } from "page/table.mjs";

const ALL = data.types.length;
const { listed } = tables;
const kinds = new Table("#event-kinds", { onChoose: showList });
const list = new Table("#event-list", { onChoose: showDetails });
const names = data.types.map((_, type) => typeName(type));
/** Tracepoints of one name and kind count as one, so each type goes by the first of those. */
const leaders = (() => {
  const keys = data.types.map(({ kind }, type) => `${kind} ${names[type]}`);
  const firsts = new Map(keys.map((key, type) => /** @type {const} */ ([key, type])).reverse());
  return keys.map((key) => firsts.get(key) ?? 0);
})();
const records = new Float64Array(ALL + 1);

function showDetails() {
  const details = find("#event-details");
  const row = list.chosen;
  details.hidden = row === undefined;
  if (row !== undefined) {
    const stack = make("span", "muted", stackOf(listed.node[row]).join(" ← "));
    details.replaceChildren(
      make("strong", "", names[listed.key[row]]),
      make("span", "", data.fields[row]),
      stack,
    );
  }
  change({ cursor: row === undefined ? null : listed.start[row] });
}

function showList() {
  const chosen = kinds.chosen ?? ALL;
  const [byName, byFields] = search(names, data.fields);
  /** @type {number[]} */
  const rows = [];
  const isThinned = data.types.some(
    ({ stride }, type) => stride > 1 && [ALL, leaders[type]].includes(chosen),
  );
  eachSelected(listed, (row) => {
    const type = listed.key[row];
    if ((chosen === ALL || leaders[type] === chosen) && (byName[type] || byFields[row]))
      rows.push(row);
  });
  const lasts = (/** @type {number} */ row) => data.types[listed.key[row]].lasts;
  const threadOf = (/** @type {number} */ row) => data.lanes[listed.lane[row]];
  const columns = [
    { ...numbers("Time", (row) => listed.start[row], moment), rises: true },
    words("Thread", (row) => `${threadOf(row).name} ${threadOf(row).tid || ""}`, "brief muted"),
    words("Name", (row) => names[listed.key[row]], "brief"),
    ...(rows.some(lasts)
      ? [times("Duration", (row) => (lasts(row) ? listed.length[row] : NaN))]
      : []),
    words("Fields", (row) => [data.fields[row], ENDINGS[listed.mark[row]]].join(" ").trim()),
  ];
  const where = state.range ? " in the selected range" : "";
  const thinned = isThinned ? " The page holds only some of them, and searches only those." : "";
  say(
    find("#caption"),
    `Listing ${count(rows.length)} of ${count(records[chosen])}${where}.${thinned}`,
  );
  list.show(columns, rows, "Nothing is listed here.");
  if (list.chosen !== undefined && !rows.includes(list.chosen)) list.choose(undefined);
}

export function showEvents() {
  const [totals, longest] = [0, 1].map(() => new Float64Array(ALL + 1));
  records.fill(0);
  for (const series of [tables.events, tables.slices]) {
    eachSelected(series, (row, share) => {
      const type = leaders[series.key[row]];
      records[type] += countIn(series, row, share);
      records[ALL] += countIn(series, row, share);
      totals[type] += series.weight[row] * share;
      longest[type] = Math.max(longest[type], longestOf(series, row));
    });
  }
  const lasts = (/** @type {number} */ type) => data.types[type]?.lasts;
  const timing = [
    times("Total", (type) => (lasts(type) ? totals[type] : NaN)),
    times("Longest", (type) => (lasts(type) ? longest[type] : NaN)),
  ];
  const columns = [
    counts("Count", (type) => records[type]),
    words("Name", (type) => names[type] ?? "All kinds"),
    words("Kind", (type) => data.types[type]?.kind ?? "", "brief muted"),
    ...(tables.slices.rows > 0 ? timing : []),
  ];
  const rows = [ALL, ...names.keys()].filter((type) => records[type] > 0);
  kinds.show(
    columns,
    rows,
    ALL > 0 ? "Nothing is in this selection." : "No events are here. Record with -e or --calls.",
  );
  kinds.chooseAny();
}
