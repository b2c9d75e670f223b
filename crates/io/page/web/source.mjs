// A function's source and its instructions, with the weight beside each.
import { showChosen } from "page/chosen.mjs";
import { amounts, numbers, shares, words } from "page/columns.mjs";
import { data, tables } from "page/data.mjs";
import { find, say, withCode } from "page/dom.mjs";
import { counted } from "page/format.mjs";
import { instructionCosts, linesOf, sitesOf } from "page/lines.mjs";
import { amount, amountOf, metric } from "page/metric.mjs";
import { functionIds } from "page/names.mjs";
import { describeSelection, explainEmpty } from "page/narrowing.mjs";
import { fileName } from "page/places.mjs";
import { byFunction, describeCall, profiles } from "page/profile.mjs";
import { search, searchable } from "page/search.mjs";
import { state } from "page/state.mjs";
import { Table } from "page/table.mjs";

/**
 * @typedef {import("page/columns.mjs").Column} Column
 * @typedef {import("page/lines.mjs").Line & {text: string, address?: string}} Row
 */

const TAB_WIDTH = 4;

const lineTable = new Table("#lines");
const instructionTable = new Table("#instructions");
/** @type {Map<Table, number[]>} The rows of each table that the search has found. */
const found = new Map();

/** @type {(text: string) => string} */
const withoutTabs = (text) =>
  text
    .split("\t")
    .reduce((line, part) => line + " ".repeat(TAB_WIDTH - (line.length % TAB_WIDTH)) + part);

/** @type {(id: number) => Row[]} The lines with weight, among those of the source that the page has. */
function sourceRows(id) {
  /** @type {Map<string, Row>} */
  const rows = new Map();
  for (const { file, first, last } of data.code?.excerpts[id] ?? []) {
    for (let line = first; line <= last; line++) {
      const text = withoutTabs(data.code?.lines[file][line] ?? "");
      rows.set(`${file}:${line}`, { file, line, own: 0, total: 0, text });
    }
  }
  for (const line of linesOf(id)) {
    const key = `${line.file}:${line.line}`;
    rows.set(key, { text: line.line ? "" : "[no line is known]", ...rows.get(key), ...line });
  }
  return [...rows.values()].sort((a, b) => a.file - b.file || a.line - b.line);
}

/** @type {(id: number) => Row[]} The heaviest piece of code that is, or has inlined, the function. */
function instructionRows(id) {
  if (!data.code) return [];
  const { instructions, pieceEnds } = data.code;
  const ofFunction = instructionCosts(instructions.length, id);
  const hottest = heaviest([...instructions.keys()], (index) => ({
    own: ofFunction.own[index + 1],
    total: ofFunction.total[index + 1],
  }));
  if (hottest === null) return [];
  const piece = pieceEnds.findIndex((end) => hottest < end);
  const first = pieceEnds[piece - 1] ?? 0;
  const { own, total } = instructionCosts(instructions.length, null);
  const sites = sitesOf(id);
  return instructions.slice(first, pieceEnds[piece]).map(({ address, text }, index) => {
    const number = first + index + 1;
    const site = sites.get(number) ?? 0;
    const { file, line } = tables.sites;
    return {
      address,
      text,
      file: file[site],
      line: line[site],
      own: own[number],
      total: total[number],
    };
  });
}

/**
 * The row with the most self weight, and then the most total. Null if none has any.
 * @type {(rows: number[], costOf: (row: number) => {own: number, total: number}) => number | null}
 */
function heaviest(rows, costOf) {
  let best = { row: /** @type {number | null} */ (null), own: 0, total: 0 };
  for (const row of rows) {
    const { own, total } = costOf(row);
    if (own > best.own || (own === best.own && total > best.total)) best = { row, own, total };
  }
  return best.row;
}

/** @type {(table: Table, rows: Row[], whenEmpty: string | HTMLElement) => void} */
function showRows(table, rows, whenEmpty) {
  const all = [...rows.keys()];
  const textOf = (/** @type {number} */ row) => searchable(rows[row].text, rows[row].address ?? "");
  found.set(table, state.query ? search(state.query, all, textOf) : []);
  const isFound = new Set(found.get(table));
  const lineOf = (/** @type {number} */ row) => rows[row].line || NaN;
  const line = numbers("Line", lineOf, String);
  /** @type {Column} */
  const inOrder = { ...line, value: (row) => row, rises: true, look: "number muted" };
  const address = (/** @type {number} */ row) => rows[row].address ?? "";
  const hasFiles = new Set(rows.filter((it) => it.line).map((it) => it.file)).size > 1;
  const totalOf = (/** @type {number} */ row) => rows[row].total || NaN;
  const whole = rows.reduce((most, { total }) => Math.max(most, total), 0);
  /** @type {Column} */
  const code = {
    ...words("Code", (row) => rows[row].text, "wide code"),
    paint: (cell, row) => cell.classList.toggle("match", isFound.has(row)),
  };
  const columns = [
    table === lineTable ? inOrder : { ...inOrder, title: "Address", text: address },
    amounts("Self", (row) => rows[row].own || NaN),
    { ...shares("Total", totalOf, whole), text: amounts("", totalOf).text },
    ...(table === instructionTable && all.some(lineOf) ? [line] : []),
    ...(table === lineTable && hasFiles
      ? [words("File", (row) => fileName(rows[row].file), "brief muted")]
      : []),
    code,
  ];
  table.show(columns, all, whenEmpty);
  table.mark(found.get(table)?.[0] ?? heaviest(all, (row) => rows[row]), "center");
}

/** @type {(id: number, lines: Row[]) => string} */
function adviceFor(id, lines) {
  if (metric().isInclusive) return "Spans and calls have no lines. Choose a weight of stacks.";
  if (!data.code)
    return "Pages are passed on, so this one has no code. `tracewright view --source` adds source and instructions.";
  if (data.code.excerpts[id]) return "";
  return lines.some((it) => it.line)
    ? "Its source was not found, or did not fit. Run `view --source` where the source is, or give `--sysroot`."
    : "It has no line information. Build it with `-g`, or install its debug file.";
}

/** Goes to the table in which the search has found something. */
export function enterSource() {
  ([lineTable, instructionTable].find((table) => found.get(table)?.length) ?? lineTable).enter();
}

export function showSource() {
  const costs = byFunction(profiles().after);
  const costOf = (/** @type {number} */ id) => ({ own: costs.own[id], total: costs.total[id] });
  const id = state.function ?? heaviest(functionIds, costOf);
  showChosen(id);
  const hasLines = id !== null && !metric().isInclusive;
  const lines = hasLines ? sourceRows(id) : [];
  const paths = new Set(lines.filter((it) => it.line).map((it) => data.files[it.file]));
  say(find("#source-files"), [...paths].join(", "));
  const advice = id === null ? "" : adviceFor(id, lines);
  find("#source-advice").replaceChildren(...withCode(advice));
  showRows(lineTable, lines, explainEmpty("line of this function", { isShaped: true }));

  const instructions = hasLines ? instructionRows(id) : [];
  find("#source aside").hidden = !data.code;
  const lacking =
    "The page has instructions only for the hottest code, where its binary was found.";
  showRows(instructionTable, instructions, lacking);

  const { own, total } = costOf(id ?? 0);
  const sum = `${amountOf(total)}${describeCall()}${describeSelection()}, of which ${amount(own)} is its own.`;
  const matches = [...found.values()].flat().length;
  say(find("#caption"), sum + (state.query ? ` The search marks ${counted(matches, "row")}.` : ""));
}
