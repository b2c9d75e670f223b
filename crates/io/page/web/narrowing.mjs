// Says what narrows a view, so that nothing is left out of it without a word.
import { make, makeButton } from "page/dom.mjs";
import { count, counted } from "page/format.mjs";
import { change, state } from "page/state.mjs";

/** @returns {string} Words that follow an amount, as in " on 2 threads in the selected range". */
export function describeSelection() {
  const threads = state.lanes.size > 0 ? ` on ${counted(state.lanes.size, "thread")}` : "";
  return threads + (state.range ? " in the selected range" : "");
}

/**
 * A sentence that follows another, or nothing if there is no search.
 * @type {(found: number, all: number, noun: string) => string}
 */
export const describeSearch = (found, all, noun) =>
  state.query ? ` The search finds ${count(found)} of ${counted(all, noun)}.` : "";

/**
 * Explains an empty view, with a button that lifts each thing that may have emptied it.
 * @param {string} noun What the view lists.
 * @param {object} causes
 * @param {boolean} [causes.isSearch] Whether there would be rows without the search.
 * @param {boolean} [causes.isShaped] Whether shaping can leave rows out.
 * @returns {HTMLElement}
 */
export function explainEmpty(noun, { isSearch = false, isShaped = false }) {
  if (isSearch) {
    const clear = makeButton("Clear the search", () => change({ query: "" }));
    return make("p", "empty", `No ${noun} matches the search “${state.query}”.`, clear);
  }
  const causes = [];
  const cures = [];
  if (state.lanes.size > 0) {
    causes.push(counted(state.lanes.size, "chosen thread"));
    cures.push(makeButton("Show all threads", () => change({ lanes: new Set() })));
  }
  if (state.range) {
    causes.push("a range of time");
    cures.push(makeButton("Show all times", () => change({ range: null })));
  }
  if (isShaped && state.shaping.length > 0) {
    causes.push("shaped stacks");
    cures.push(makeButton("Remove the shaping", () => change({ shaping: [] })));
  }
  const which = causes.length > 0 ? `, which has only ${causes.join(" and ")}` : "";
  return make("p", "empty", `No ${noun} is in this selection${which}.`, ...cures);
}
