// The two boxes in which the ends of the selected range are read and typed.
import { exactly, moment, parseMoment, UNIT } from "page/clock.mjs";
import { find, findAs, say } from "page/dom.mjs";
import { change, follow, state, WHOLE } from "page/state.mjs";

const START = 0;
const END = 1;

const boxes = ["#from", "#to"].map((selector) => findAs(selector, HTMLInputElement));
const complaint = find("#ends-complaint");

/** Also drops whatever has been typed and not entered. */
export function showEnds() {
  boxes.forEach((box, end) => {
    const text = state.range ? exactly(state.range[end]) : "";
    // Setting the same text again would drop the selection that Tab has made.
    if (box.value !== text) box.value = text;
    box.ariaInvalid = null;
  });
  say(complaint, "");
}

/** @param {number} end */
function readEnd(end) {
  const text = boxes[end].value.trim();
  const at = text ? parseMoment(text) : WHOLE[end];
  /** @type {import("page/state.mjs").Range} */
  const range = [...(state.range ?? WHOLE)];
  range[end] = at;
  // The typed end stays. If it has passed the other, that one opens, and may well be typed next.
  if (range[START] >= range[END]) range[1 - end] = WHOLE[1 - end];
  if (WHOLE[START] <= range[START] && range[START] < range[END] && range[END] <= WHOLE[END]) {
    const isAll = range[START] === WHOLE[START] && range[END] === WHOLE[END];
    change({ range: isAll ? null : range });
    showEnds();
  } else {
    boxes[end].ariaInvalid = "true";
    say(complaint, `Give a time between ${moment(WHOLE[START])} and ${moment(WHOLE[END])}.`);
  }
}

export function connectEnds() {
  say(find("#unit"), UNIT.symbol);
  boxes.forEach((box, end) => box.addEventListener("change", () => readEnd(end)));
  follow(["range"], showEnds);
}
