// A table that sorts, follows the arrow keys, and makes its rows as they are scrolled to.
import { find, make } from "page/dom.mjs";
import { count, percent, plain, time } from "page/format.mjs";
import { amount, growth } from "page/metric.mjs";

/**
 * @typedef {object} Column A row is a number, which means whatever its columns take it for.
 * @property {string} title
 * @property {string} look `number`, `wide` or `brief`, with any further classes.
 * @property {(row: number) => number | string} value What it sorts by. NaN is unknown.
 * @property {(row: number) => string} [text]
 * @property {(cell: HTMLElement, row: number) => void} [paint]
 * @property {boolean} [rises] Whether it sorts upwards at first, though it holds numbers.
 */

const ROWS_AT_A_TIME = 120;

/** @type {(title: string, value: (row: number) => number, format: (value: number) => string) => Column} */
export const numbers = (title, value, format) => ({
  title,
  value,
  look: "number",
  text: (row) => (Number.isNaN(value(row)) ? "" : format(value(row))),
});

/** @type {(title: string, value: (row: number) => number) => Column} */
export const times = (title, value) => numbers(title, value, time);

/** @type {(title: string, value: (row: number) => number) => Column} */
export const amounts = (title, value) => numbers(title, value, amount);

/** @type {(title: string, value: (row: number) => number) => Column} */
export const counts = (title, value) => numbers(title, value, count);

/** @type {(title: string, value: (row: number) => number, whole: number) => Column} */
export const shares = (title, value, whole) => ({
  ...numbers(title, value, (part) => percent(part, whole)),
  look: "number share",
  paint: (cell, row) => cell.style.setProperty("--share", `${(100 * value(row)) / whole || 0}%`),
});

/** @type {(title: string, value: (row: number) => number) => Column} */
export const changes = (title, value) => ({
  ...numbers(title, value, growth),
  value: (row) => Math.abs(value(row)),
  paint: (cell, row) =>
    cell.classList.add(["shrunk", "muted", "grown"][Math.sign(Math.round(value(row))) + 1]),
});

/** @type {(title: string, value: (row: number) => string, look?: string) => Column} */
export const words = (title, value, look = "wide") => ({
  title,
  value,
  look,
  paint: (cell, row) => (cell.title = plain(value(row))),
});

export class Table {
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #rows = [];
  #body = make("tbody", "");
  #sortedBy = "";
  #isReversed = false;
  #whenEmpty = "";
  /** @type {number | undefined} */
  chosen;

  /**
   * @param {string} selector
   * @param {{onChoose?: () => void, onOpen?: (row: number) => void}} [handlers] A click or Enter opens.
   */
  constructor(selector, handlers = {}) {
    this.element = find(selector);
    this.handlers = handlers;
    this.element.classList.add("table");
    this.element.tabIndex = 0;
    this.element.addEventListener("keydown", (event) => this.#onKey(event));
    this.element.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.element;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#addRows();
    });
  }

  /** The first, as they are sorted. */
  get first() {
    return this.#rows.at(0);
  }

  /**
   * Until the user picks a column, rows go by the first.
   * @param {Column[]} columns
   * @param {number[]} rows
   * @param {string} whenEmpty
   */
  show(columns, rows, whenEmpty) {
    [this.#columns, this.#whenEmpty] = [columns, whenEmpty];
    const by = columns.find((column) => column.title === this.#sortedBy) ?? columns[0];
    const order = (by.look.includes("number") && !by.rises) === this.#isReversed ? 1 : -1;
    const keyed = rows.map((row) => ({ row, key: by.value(row) || (by.text ? 0 : "") }));
    keyed.sort((a, b) => order * (Number(a.key > b.key) - Number(a.key < b.key)));
    this.#rows = keyed.map(({ row }) => row);

    const headings = columns.map((column) => {
      const heading = make("th", column.look.split(" ")[0], make("button", "", column.title));
      if (column === by) heading.ariaSort = order > 0 ? "ascending" : "descending";
      heading.addEventListener("click", () => {
        [this.#sortedBy, this.#isReversed] = [column.title, column === by && !this.#isReversed];
        this.show(this.#columns, this.#rows, this.#whenEmpty);
        this.element.querySelectorAll("button")[columns.indexOf(column)].focus();
      });
      return heading;
    });
    this.#body = make("tbody", "");
    const table = make("table", "", make("thead", "", make("tr", "", ...headings)), this.#body);
    table.role = "grid";
    this.element.replaceChildren(rows.length > 0 ? table : make("p", "empty", whenEmpty));
    this.element.scrollTop = 0;
    this.#addRows();
  }

  /** @param {number | undefined} row */
  choose(row) {
    this.chosen = row;
    for (const line of this.#body.rows)
      line.ariaSelected = String(this.#rows[line.sectionRowIndex] === row);
    this.handlers.onChoose?.();
  }

  /** Keeps the chosen row if it is still there. */
  chooseAny() {
    this.choose(this.#rows.find((row) => row === this.chosen) ?? this.first);
  }

  #addRows() {
    for (const row of this.#rows.slice(
      this.#body.rows.length,
      this.#body.rows.length + ROWS_AT_A_TIME,
    )) {
      const cells = this.#columns.map(({ look, text, value, paint }) => {
        const cell = make("td", look, text?.(row) ?? String(value(row)));
        paint?.(cell, row);
        return cell;
      });
      const line = this.#body.appendChild(make("tr", "", ...cells));
      line.ariaSelected = String(row === this.chosen);
      line.addEventListener("click", () => (this.handlers.onOpen ?? this.choose.bind(this))(row));
    }
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15 }[event.key];
    if (event.key === "Enter" && event.target === this.element && this.chosen !== undefined) {
      this.handlers.onOpen?.(this.chosen);
    }
    if (!step || this.#rows.length === 0) return;
    event.preventDefault();
    const place = Math.max(
      0,
      Math.min(this.#rows.length - 1, this.#rows.indexOf(this.chosen ?? -1) + step),
    );
    while (place >= this.#body.rows.length) this.#addRows();
    this.choose(this.#rows[place]);
    this.#body.rows[place].scrollIntoView({ block: "nearest" });
  }
}
