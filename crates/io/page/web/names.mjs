// Functions' names, shortened to the room that there is. `src/names.rs` has made their forms.
import { data } from "page/data.mjs";
import { say } from "page/dom.mjs";
import { plain } from "page/format.mjs";
import { remembering, searchable } from "page/search.mjs";

const CELL_PADDING = 20;
/** A table's text is larger than a frame's label, in whose size names are measured. */
const TABLE_SCALE = 13 / 12;
/** A column that takes its width from its cells may grow to this. */
const BRIEF_CELL_PIXELS = 190;

/** All but that of the root. */
export const functionIds = [...data.names.keys()].slice(1);

/** @type {(id: number) => string} It is spelled as `--hide` takes it. */
export const qualifiedName = (id) =>
  data.modules[id] ? `${data.modules[id]}:${data.names[id]}` : data.names[id];

/** All that a search can find a function by. */
export const functionText = remembering((id) =>
  searchable(data.names[id], data.modules[id], ...data.forms[id], ...data.distinctForms[id]),
);

const pen = document.createElement("canvas").getContext("2d");
if (pen) pen.font = `12px ${getComputedStyle(document.body).fontFamily}`;
/** @type {Map<string, number>} */
const widths = new Map();

/** @type {(text: string, pixels: number) => boolean} */
function fits(text, pixels) {
  // No letter is this narrow, so a long name need not be measured.
  if (text.length * 2 > pixels) return false;
  const width = widths.get(text) ?? pen?.measureText(plain(text)).width ?? 0;
  widths.set(text, width);
  return width <= pixels;
}

/** @type {(forms: string[], pixels: number) => string} */
const longestFitting = (forms, pixels) =>
  forms.find((form) => fits(form, pixels)) ?? forms[forms.length - 1];

/**
 * The longest form that fits, or else the function's own name.
 * @type {(id: number, pixels: number) => string}
 */
export const fittingName = (id, pixels) =>
  longestFitting([data.names[id], ...data.forms[id]], pixels);

/** @type {WeakMap<Element, number>} */
const heldNames = new WeakMap();

/**
 * Makes a cell show a function, once `fitNames` knows how wide it is.
 * @type {(cell: HTMLElement, id: number) => void}
 */
export function holdName(cell, id) {
  heldNames.set(cell, id);
  cell.classList.add("name");
  cell.title = plain(data.names[id]);
}

/**
 * Fills in the names of a table's rows, so that no two functions look alike.
 * @param {HTMLElement} body
 */
export function fitNames(body) {
  const cells = [...body.querySelectorAll(".name")];
  if (cells.length === 0) return;
  const width = cells[0].matches(".brief") ? BRIEF_CELL_PIXELS : cells[0].clientWidth;
  const pixels = (width - CELL_PADDING) / TABLE_SCALE;
  const ids = cells.map((cell) => heldNames.get(cell) ?? 0);
  /** @type {Map<string, Set<string>>} */
  const wholeNames = new Map();
  for (const id of ids) {
    const form = fittingName(id, pixels);
    wholeNames.set(form, (wholeNames.get(form) ?? new Set()).add(data.names[id]));
  }
  ids.forEach((id, index) => {
    const form = fittingName(id, pixels);
    const isShared = wholeNames.get(form)?.size !== 1;
    const distinct = [data.names[id], ...data.distinctForms[id]];
    say(cells[index], isShared ? longestFitting(distinct, pixels) : form);
  });
}
