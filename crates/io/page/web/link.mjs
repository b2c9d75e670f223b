// The state as a URL's fragment, as in `tab=functions&range=1.5s..2s&hide=libc.so.6:malloc`.
// It names functions and threads, and not their indices, so it fits a page that is written again.
import { exactly, parseMoment, UNIT } from "page/clock.mjs";
import { data, tables, typeName } from "page/data.mjs";
import { hash } from "page/format.mjs";
import { functionIds, qualifiedName } from "page/names.mjs";
import { ruleOf } from "page/rules.mjs";
import { TABS, WHOLE } from "page/state.mjs";

/**
 * @typedef {import("page/state.mjs").State} State
 * @typedef {import("page/state.mjs").Range} Range
 *
 * @typedef {object} Parameter One key of the fragment.
 * @property {(state: State) => string} write
 * @property {(text: string, state: State) => Partial<State>} read It throws if the text is bad.
 */

/** @type {<T>(value: T, isGood: unknown) => T} */
function checked(value, isGood) {
  if (!isGood) throw new RangeError("the fragment does not fit this page");
  return value;
}

/**
 * Finds the row that a text stands for.
 * @type {(text: string, rows: number, textOf: (row: number) => string) => number}
 */
function rowOf(text, rows, textOf) {
  let row = 0;
  while (row < rows && textOf(row) !== text) row++;
  return checked(row, row < rows);
}

/** @type {(range: Range | null) => string} */
const writeRange = (range) => range?.map((end) => exactly(end) + UNIT.symbol).join("..") ?? "";

/** @type {(text: string) => Range} */
function readRange(text) {
  const [from, to, more] = text.split("..").map(parseMoment);
  return checked([from, to], more === undefined && WHOLE[0] <= from && from < to && to <= WHOLE[1]);
}

/** @type {(lane: number) => string} */
const laneId = (lane) => `${data.lanes[lane].pid}/${data.lanes[lane].tid}`;

/** @type {(id: number) => string} A zoomed frame may lie below hundreds of long names. */
const briefId = (id) => hash(qualifiedName(id)).toString(36);

/** @type {(text: string) => number[]} */
function readPath(text) {
  const ids = new Map(functionIds.map((id) => [briefId(id), id]));
  return text.split(".").map((part) => checked(ids.get(part) ?? 0, ids.has(part)));
}

/** @type {(text: string) => State["sorts"]} */
function readSorts(text) {
  const sorts = text.split(",").map((part) => {
    const [, table, minus, title] = /^([a-z-]+):(-?)(.+)$/.exec(part) ?? [];
    const isTable = document.getElementById(table)?.classList.contains("table");
    return checked([table, { title, isReversed: minus !== "" }], isTable);
  });
  return Object.fromEntries(sorts);
}

/** @type {(key: "isInverted" | "hasBaselineWidths") => Parameter} */
const switchOf = (key) => ({
  write: (state) => String(Number(state[key])),
  read: (text) => checked({ [key]: text === "1" }, ["0", "1"].includes(text)),
});

/** @type {(key: "query" | "laneFilter") => Parameter} */
const textOf = (key) => ({ write: (state) => state[key], read: (text) => ({ [key]: text }) });

/** @type {(key: "function" | "lock" | "eventType" | "event", rows: number, idOf: (row: number) => string) => Parameter} */
const choiceOf = (key, rows, idOf) => ({
  write: (state) => (state[key] === null ? "" : idOf(state[key])),
  read: (text) => ({ [key]: rowOf(text, rows, idOf) }),
});

const { listed } = tables;

/** @type {Record<string, Parameter>} */
const PARAMETERS = {
  tab: { write: ({ tab }) => tab, read: (tab) => checked({ tab }, TABS.includes(tab)) },
  weight: {
    write: ({ metric }) => metric,
    read: (metric) =>
      checked(
        { metric },
        data.metrics.some((it) => it.name === metric && it.isOffered),
      ),
  },
  range: { write: ({ range }) => writeRange(range), read: (text) => ({ range: readRange(text) }) },
  view: { write: ({ view }) => writeRange(view), read: (text) => ({ view: readRange(text) }) },
  threads: {
    write: ({ lanes }) => [...lanes].map(laneId).join(","),
    read: (text) => ({
      lanes: new Set(text.split(",").map((id) => rowOf(id, data.lanes.length, laneId))),
    }),
  },
  filter: textOf("laneFilter"),
  search: textOf("query"),
  invert: switchOf("isInverted"),
  widths: switchOf("hasBaselineWidths"),
  zoom: {
    write: ({ zoom }) => zoom.path.map(briefId).join("."),
    read: (text, { zoom }) => ({ zoom: { ...zoom, path: readPath(text) } }),
  },
  narrow: {
    write: ({ zoom }) => String(zoom.narrowFrom ?? ""),
    read: (text, { zoom }) =>
      checked({ zoom: { ...zoom, narrowFrom: Number(text) } }, /^\d{1,9}$/.test(text)),
  },
  sort: {
    write: ({ sorts }) =>
      Object.entries(sorts)
        .map(([table, { title, isReversed }]) => `${table}:${isReversed ? "-" : ""}${title}`)
        .join(","),
    read: (text) => ({ sorts: readSorts(text) }),
  },
  function: choiceOf("function", data.names.length, qualifiedName),
  lock: choiceOf("lock", data.locks.length, (row) => `${row}:${data.locks[row].name}`),
  kind: choiceOf("eventType", data.types.length, (it) => `${data.types[it].kind}:${typeName(it)}`),
  event: choiceOf("event", listed.rows, (row) => `${row}@${listed.start[row]}`),
};

/** It stands for no shaping, on a page that opens with some. */
const UNSHAPED = "unshaped";

/** @type {(text: string) => string} It leaves those marks readable that a fragment may have. */
const encode = (text) =>
  encodeURIComponent(text.replace(/\p{Cs}/gu, "\ufffd")).replace(
    /%(2C|2F|3A|40)/g,
    decodeURIComponent,
  );

/** @type {(state: State) => string[]} */
const writeShaping = ({ shaping }) =>
  shaping.length > 0
    ? shaping.map(({ action, target }) => (target ? `${action}=${encode(target)}` : action))
    : [UNSHAPED];

/**
 * @param {State} state
 * @param {State} defaults What is as in these is left out.
 * @returns {string} The fragment, without its `#`.
 */
export function toFragment(state, defaults) {
  const parts = Object.entries(PARAMETERS)
    .filter(([, { write }]) => write(state) !== write(defaults))
    .map(([key, { write }]) => `${key}=${encode(write(state))}`);
  const shaping = writeShaping(state);
  if (shaping.join("&") !== writeShaping(defaults).join("&")) parts.push(...shaping);
  return parts.join("&");
}

/**
 * @param {string} fragment
 * @param {State} defaults
 * @returns {State | null} Null if any part is damaged, or names what this page does not have.
 */
export function fromFragment(fragment, defaults) {
  const state = { ...defaults };
  /** @type {State["shaping"] | undefined} */
  let shaping;
  try {
    for (const part of fragment.split("&").filter(Boolean)) {
      const [key, ...rest] = part.split("=");
      const text = decodeURIComponent(rest.join("="));
      if (Object.hasOwn(PARAMETERS, key)) {
        Object.assign(state, PARAMETERS[key].read(text, state));
        continue;
      }
      const rule = ruleOf(key, text);
      shaping = checked(shaping ?? [], rule || part === UNSHAPED);
      if (rule) shaping.push(rule);
    }
  } catch (cause) {
    if (cause instanceof RangeError || cause instanceof URIError) return null;
    throw cause;
  }
  return { ...state, shaping: shaping ?? defaults.shaping };
}
