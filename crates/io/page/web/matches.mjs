// What the search finds in the flame graph.
import { data } from "page/data.mjs";
import { percent } from "page/format.mjs";
import { amount } from "page/metric.mjs";
import { functionIds, functionText } from "page/names.mjs";
import { search } from "page/search.mjs";
import { state } from "page/state.mjs";
import { ROOT } from "page/tree.mjs";

/** @typedef {import("page/frames.mjs").Frame} Frame */

export class Matches {
  #isFound = new Uint8Array(data.names.length);
  /** For each node, whether it or a caller is found. */
  #isAtOrAbove = new Uint8Array();
  /** For each node, whether it or a callee is found. */
  #isAtOrBelow = new Uint8Array();
  #found = 0;
  #whole = 0;

  /** @param {Frame} root */
  constructor({ profiles: { shape, after, before } }) {
    if (!state.query) return;
    for (const id of search(state.query, functionIds, functionText)) this.#isFound[id] = 1;
    const { functions, tree } = shape;
    const { own, total } = (state.hasBaselineWidths && before) || after;
    const above = (this.#isAtOrAbove = new Uint8Array(tree.size));
    const below = (this.#isAtOrBelow = new Uint8Array(tree.size));
    for (let node = 1; node < tree.size; node++) {
      above[node] = above[tree.parents[node]] | this.#isFound[functions[node]];
      this.#found += above[node] * own[node];
    }
    for (let node = tree.size - 1; node > ROOT; node--) {
      if (total[node] > 0) below[node] |= this.#isFound[functions[node]];
      below[tree.parents[node]] |= below[node];
    }
    this.#whole = total[ROOT];
  }

  /** @type {(frame: Frame) => boolean} */
  has(frame) {
    return this.#isFound[frame.id] === 1;
  }

  /**
   * Whether the frame, or one that is drawn below it, is found.
   * @type {(frame: Frame) => boolean}
   */
  leadsToMatch(frame) {
    const marks = state.isInverted ? this.#isAtOrAbove : this.#isAtOrBelow;
    return this.#found > 0 && frame.nodes.some((node) => marks[node]);
  }

  /** @type {(root: Frame) => Frame | undefined} */
  widestBelow(root) {
    /** @type {Frame | undefined} */
    let frame = root;
    while (frame && !this.has(frame)) frame = frame.children.find((it) => this.leadsToMatch(it));
    return frame;
  }

  /** @returns {string} A sentence, or nothing if there is no search. */
  describe() {
    if (!state.query) return "";
    if (this.#found === 0) return `Nothing matches the search “${state.query}”.`;
    return `The search matches ${amount(this.#found)}, ${percent(this.#found, this.#whole)}.`;
  }
}
