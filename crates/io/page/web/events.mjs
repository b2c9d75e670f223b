// Events, spans and calls: their sums by kind, and a list of them with their fields.
import { moment } from "page/clock.mjs";
import { counts, names, numbers, times, words } from "page/columns.mjs";
import { data, ENDINGS, laneName, tables, typeName } from "page/data.mjs";
import { find, make, makeButton, say } from "page/dom.mjs";
import { count, time } from "page/format.mjs";
import { functionText } from "page/names.mjs";
import { describeSelection, explainEmpty } from "page/narrowing.mjs";
import { describePlace, placesOf } from "page/places.mjs";
import { remembering, search, searchable } from "page/search.mjs";
import { change, countIn, eachSelected, isOnly, longestIn, state } from "page/state.mjs";
import { Table } from "page/table.mjs";

/** @typedef {import("page/columns.mjs").Column} Column */

/** The row that stands for every kind. */
const ALL = data.types.length;
const { listed } = tables;

const kindTable = new Table("#event-kinds", {
  onChoose: (type) => change({ eventType: type === ALL ? null : type, event: null }),
  onOpen: () => eventTable.enter(),
});
export const eventTable = new Table("#event-list", { onChoose: (event) => change({ event }) });

/** Tracepoints of one name and kind count as one, so each type goes by the first of those. */
const leaders = (() => {
  const keys = data.types.map(({ kind }, type) => `${kind} ${typeName(type)}`);
  const firsts = new Map(keys.map((key, type) => /** @type {const} */ ([key, type])).reverse());
  return keys.map((key) => firsts.get(key) ?? 0);
})();
/** How many of each kind touch the selection, listed or not. */
const records = new Float64Array(ALL + 1);

const typeOf = (/** @type {number} */ row) => data.types[listed.key[row]];
const durationOf = (/** @type {number} */ row) => (typeOf(row).lasts ? listed.length[row] : NaN);
const endingOf = (/** @type {number} */ row) => ENDINGS[listed.mark[row]];

const typeText = remembering((type) => {
  const { function: id, kind, level } = data.types[type];
  return `${functionText(id)}\n${searchable(kind, level)}`;
});
const laneText = remembering((lane) => searchable(laneName(lane)));
const eventText = remembering((row) => {
  const duration = typeOf(row).lasts ? time(listed.length[row]) : "";
  const own = [searchable(data.fields[row]), endingOf(row), moment(listed.start[row]), duration];
  return [typeText(listed.key[row]), laneText(listed.lane[row]), ...own].join("\n");
});

/**
 * The listed event that a mark on the timeline stands for, which may be the first of several.
 * @param {number} mark A row of the table of events.
 * @returns {number} -1 if the page does not list it.
 */
export function listedAt(mark) {
  const { lane, key, start, length } = tables.events;
  return listed.start.findIndex(
    (at, row) =>
      at >= start[mark] &&
      at <= start[mark] + length[mark] &&
      listed.lane[row] === lane[mark] &&
      listed.key[row] === key[mark],
  );
}

/**
 * Opens an event from the timeline, and lifts whatever would hide it.
 * @param {number} mark
 */
export function openMark(mark) {
  const { lane, key, start } = tables.events;
  const row = listedAt(mark);
  const at = row < 0 ? start[mark] : listed.start[row];
  const { range, lanes } = state;
  change({
    tab: "events",
    query: "",
    eventType: row < 0 ? leaders[key[mark]] : null,
    event: row < 0 ? null : row,
    range: range && range[0] <= at && at <= range[1] ? range : null,
    lanes: lanes.has(lane[mark]) ? lanes : new Set(),
  });
}

function showDetails() {
  const details = find("#event-details");
  const row = eventTable.chosen;
  details.hidden = row === null;
  if (row === null) return;
  const stack = placesOf(listed.stack[row]).map((place) => describePlace(place));
  const facts = [`on ${laneName(listed.lane[row])}`, typeOf(row).level, endingOf(row)];
  details.replaceChildren(
    make("strong", "", typeName(listed.key[row])),
    make("span", "muted", `at ${moment(listed.start[row])} ${facts.filter(Boolean).join(", ")}`),
    make("span", "", data.fields[row]),
    make("span", "muted", stack.join(" ← ")),
    ...(listed.path[row]
      ? [makeButton("Show its critical path's stacks", () => change({ tab: "flame" }))]
      : []),
  );
}

/** @type {(rows: number[]) => Column[]} */
function listColumns(rows) {
  /** @type {Column} */
  const levels = {
    ...words("Level", (row) => typeOf(row).level, "brief"),
    value: (row) => typeOf(row).severity,
    text: (row) => typeOf(row).level,
    paint: (cell, row) => cell.classList.add(typeOf(row).isSevere ? "severe" : "muted"),
  };
  /** @type {Column} */
  const endings = {
    ...words("End", endingOf, "brief severe"),
    value: (row) => -listed.mark[row],
    text: endingOf,
  };
  const hasFields = rows.some((row) => data.fields[row]);
  return [
    { ...numbers("Time", (row) => listed.start[row], moment), rises: true },
    words("Thread", (row) => laneName(listed.lane[row]), "brief muted"),
    names("Name", (row) => typeOf(row).function, hasFields ? "brief" : "wide"),
    ...(rows.some((row) => typeOf(row).level) ? [levels] : []),
    ...(rows.some((row) => typeOf(row).lasts) ? [times("Duration", durationOf)] : []),
    ...(rows.some(endingOf) ? [endings] : []),
    ...(hasFields ? [words("Fields", (row) => data.fields[row])] : []),
  ];
}

function showList() {
  const chosen = kindTable.chosen ?? ALL;
  const isChosen = (/** @type {number} */ type) => chosen === ALL || leaders[type] === chosen;
  /** @type {number[]} */
  const selected = [];
  eachSelected(listed, (row) => isChosen(listed.key[row]) && selected.push(row));
  const rows = search(state.query, selected, eventText);
  const found = state.query ? ", which the search finds" : "";
  const thinned = data.types.some(({ stride }, type) => stride > 1 && isChosen(type))
    ? " The page holds only some of them, the slowest among those, and searches only those."
    : "";
  const listing = `Listing ${count(rows.length)} of ${count(records[chosen])}`;
  say(find("#caption"), `${listing}${describeSelection()}${found}.${thinned}`);
  const noun = chosen === ALL ? "listed event" : `listed ${typeName(chosen)}`;
  eventTable.show(listColumns(rows), rows, explainEmpty(noun, { isSearch: selected.length > 0 }));
}

/**
 * Sums each kind as `report --view events` does, where a span's duration counts whole at its end.
 * It also fills `records`.
 */
function sumKinds() {
  const [begun, ended, totals, longest] = [0, 1, 2, 3].map(() => new Float64Array(ALL + 1));
  const [from, to] = state.range ?? [-Infinity, Infinity];
  records.fill(0);
  for (const series of [tables.events, tables.slices]) {
    eachSelected(series, (row, share) => {
      const type = leaders[series.key[row]];
      const selected = countIn(series, row, share);
      // A row of several has only their sums, so a range gets its share of those.
      const isSingle = series.count[row] === 1;
      records[type] += selected;
      records[ALL] += selected;
      if (!isSingle || series.start[row] >= from) begun[type] += selected;
      if (series === tables.events || ENDINGS[series.mark[row]] === "unfinished") return;
      if (isSingle && series.start[row] + series.length[row] > to) return;
      const part = isSingle ? 1 : share;
      ended[type] += selected;
      totals[type] += series.weight[row] * part;
      longest[type] = Math.max(longest[type], longestIn(series, row, part));
    });
  }
  const counted = begun.map((begun, type) => Math.max(begun, ended[type]));
  counted[ALL] = counted.reduce((sum, it) => sum + it, 0);
  return { counted, ended, totals, longest };
}

function showKinds() {
  const { counted, ended, totals, longest } = sumKinds();
  const timing = [
    times("Total", (type) => (ended[type] > 0 ? totals[type] : NaN)),
    times("Longest", (type) => (ended[type] > 0 ? longest[type] : NaN)),
  ];
  const named = names("Name", (type) => data.types[type]?.function ?? 0);
  /** @type {Column["paint"]} */
  const paint = (cell, type) => (type === ALL ? say(cell, "All kinds") : named.paint?.(cell, type));
  const columns = [
    counts("Count", (type) => counted[type]),
    { ...named, paint },
    words("Kind", (type) => data.types[type]?.kind ?? "", "brief muted"),
    ...(tables.slices.rows > 0 ? timing : []),
  ];
  const rows = [ALL, ...data.types.keys()].filter((type) => records[type] > 0);
  const cure = "No events are here. Record with -e or --calls.";
  kindTable.show(columns, rows, ALL > 0 ? explainEmpty("event", {}) : cure);
}

/** @param {Set<string>} changed */
export function showEvents(changed) {
  if (!isOnly(changed, "event")) {
    if (!isOnly(changed, "eventType", "event", "query")) showKinds();
    const isThere = state.eventType !== null && records[state.eventType] > 0;
    kindTable.mark(isThere ? state.eventType : ALL);
    showList();
  }
  // The details take their room from the list, so the list is scrolled once they are there.
  eventTable.mark(state.event, null);
  showDetails();
  if (!isOnly(changed, "sorts")) eventTable.mark(state.event);
}
