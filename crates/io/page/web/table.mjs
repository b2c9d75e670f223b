// A table that sorts, follows the arrow keys, and makes its rows as they are scrolled to.
import { find, make } from "page/dom.mjs";
import { fitNames } from "page/names.mjs";
import { change, state } from "page/state.mjs";

/**
 * @typedef {import("page/columns.mjs").Column} Column
 *
 * @typedef {object} Handlers
 * @property {(row: number) => void} [onChoose] The user has clicked a row, or moved to it.
 * @property {(row: number) => void} [onOpen] Enter. A click opens too, unless it chooses.
 * @property {(event: MouseEvent) => void} [onMenu] A right click, which has chosen its row.
 */

const ROWS_AT_A_TIME = 120;

/** @type {Record<string, number | undefined>} */
const STEPS = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -15,
  PageDown: 15,
  Home: -Infinity,
  End: Infinity,
};

export class Table {
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #rows = [];
  #body = make("tbody", "");
  /** The place among the rows of the first that has been made. */
  #first = 0;
  /** @type {number | null} */
  chosen = null;

  /**
   * @param {string} selector
   * @param {Handlers} [handlers]
   */
  constructor(selector, handlers = {}) {
    this.element = find(selector);
    this.handlers = handlers;
    this.element.classList.add("table");
    this.element.tabIndex = 0;
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.element.addEventListener("scroll", () => this.#onScroll());
  }

  /** As they are sorted. */
  get rows() {
    return this.#rows;
  }

  /**
   * Until the user picks a column, rows go by the first.
   * @param {Column[]} columns
   * @param {number[]} rows
   * @param {string | HTMLElement} whenEmpty
   */
  show(columns, rows, whenEmpty) {
    const sort = state.sorts[this.element.id];
    const picked = columns.find((column) => column.title === sort?.title);
    const by = picked ?? columns[0];
    const isReversed = picked !== undefined && sort.isReversed;
    const order = (by.look.includes("number") && !by.rises) === isReversed ? 1 : -1;
    const keyed = rows.map((row) => ({ row, key: by.value(row) || (by.text ? 0 : "") }));
    keyed.sort((a, b) => order * (Number(a.key > b.key) - Number(a.key < b.key)));
    this.#rows = keyed.map(({ row }) => row);
    this.#columns = columns;

    const headings = columns.map((column) => {
      const heading = make("th", column.look.split(" ")[0], make("button", "", column.title));
      if (column === by) heading.ariaSort = order > 0 ? "ascending" : "descending";
      const next = { title: column.title, isReversed: column === by && !isReversed };
      heading.addEventListener("click", () =>
        change({ sorts: { ...state.sorts, [this.element.id]: next } }),
      );
      return heading;
    });
    this.#body = make("tbody", "");
    const table = make("table", "", make("thead", "", make("tr", "", ...headings)), this.#body);
    table.role = "grid";
    const empty = typeof whenEmpty === "string" ? make("p", "empty", whenEmpty) : whenEmpty;
    this.#replaceContents(rows.length > 0 ? table : empty);
    this.#makeFrom(0);
  }

  /**
   * Marks a row as the chosen one, if it is there.
   * @param {number | null} row
   * @param {ScrollLogicalPosition | null} [position] Where to scroll it to, if anywhere.
   */
  mark(row, position = "nearest") {
    const place = row === null ? -1 : this.#rows.indexOf(row);
    this.chosen = place < 0 ? null : row;
    const scrolls = place >= 0 && position !== null;
    if (scrolls && !this.#body.rows[place - this.#first])
      this.#makeFrom(Math.max(0, place - ROWS_AT_A_TIME / 2));
    [...this.#body.rows].forEach((line, index) => {
      line.ariaSelected = String(this.#first + index === place);
    });
    if (scrolls) this.#scrollTo(this.#body.rows[place - this.#first], position);
  }

  /**
   * Marks a row, or the first if that one is not there.
   * @type {(row: number | null, position?: ScrollLogicalPosition | null) => void}
   */
  markOrFirst(row, position) {
    this.mark(row !== null && this.#rows.includes(row) ? row : (this.#rows[0] ?? null), position);
  }

  /** Takes the focus, with a row chosen. */
  enter() {
    this.element.focus();
    if (this.chosen === null && this.#rows.length > 0) this.#choose(this.#rows[0]);
  }

  /**
   * Unlike `scrollIntoView`, this leaves the page around the table where it is.
   * @type {(line: HTMLElement, position: ScrollLogicalPosition) => void}
   */
  #scrollTo({ offsetTop, offsetHeight }, position) {
    const { scrollTop, clientHeight } = this.element;
    const highest = offsetTop - this.#body.offsetTop;
    const lowest = offsetTop + offsetHeight - clientHeight;
    const wanted = position === "center" ? (highest + lowest) / 2 : scrollTop;
    this.element.scrollTop = Math.min(highest, Math.max(lowest, wanted));
  }

  /** @param {HTMLElement} contents */
  #replaceContents(contents) {
    const buttons = () => [...this.element.querySelectorAll("button")];
    const focused = buttons().findIndex((it) => it === document.activeElement);
    const wasEmpty = this.element.querySelector("table") === null;
    this.element.replaceChildren(contents);
    if (focused >= 0) ((!wasEmpty && buttons()[focused]) || this.element).focus();
  }

  /** @param {number} place */
  #makeFrom(place) {
    this.#first = place;
    this.#body.replaceChildren(...this.#makeRows(place, place + ROWS_AT_A_TIME));
    this.element.scrollTop = 0;
    fitNames(this.#body);
  }

  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    const end = this.#first + this.#body.rows.length;
    if (scrollTop + 2 * clientHeight > scrollHeight && end < this.#rows.length) {
      this.#body.append(...this.#makeRows(end, end + ROWS_AT_A_TIME));
    } else if (scrollTop < clientHeight && this.#first > 0) {
      const first = Math.max(0, this.#first - ROWS_AT_A_TIME);
      this.#body.prepend(...this.#makeRows(first, this.#first));
      this.#first = first;
      this.element.scrollTop = scrollTop + this.element.scrollHeight - scrollHeight;
    } else return;
    fitNames(this.#body);
  }

  /** @type {(from: number, to: number) => HTMLElement[]} */
  #makeRows(from, to) {
    const { onChoose, onOpen, onMenu } = this.handlers;
    return this.#rows.slice(from, to).map((row) => {
      const cells = this.#columns.map(({ look, text, value, paint }) => {
        const cell = make("td", look, text?.(row) ?? String(value(row)));
        paint?.(cell, row);
        return cell;
      });
      const line = make("tr", "", ...cells);
      line.ariaSelected = String(row === this.chosen);
      line.addEventListener("click", () => (onOpen && !onChoose ? onOpen(row) : this.#choose(row)));
      line.addEventListener("contextmenu", (event) => {
        if (onMenu) this.#choose(row);
        onMenu?.(event);
      });
      return line;
    });
  }

  /** @param {number} row */
  #choose(row) {
    this.mark(row);
    this.handlers.onChoose?.(row);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key === "Enter" && event.target === this.element && this.chosen !== null)
      this.handlers.onOpen?.(this.chosen);
    const step = STEPS[event.key];
    if (!step || this.#rows.length === 0) return;
    event.preventDefault();
    const place = this.#rows.indexOf(this.chosen ?? -1) + step;
    this.#choose(this.#rows[Math.max(0, Math.min(this.#rows.length - 1, place))]);
  }
}
