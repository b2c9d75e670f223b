// Acts on a flame graph as a user would, and leaves what was on show after each step in the page.
"use strict";

/** @type {(selector: string) => Element[]} */
const all = (selector) => Array.from(document.querySelectorAll(selector));
/** @type {(frame: Element) => string} */
const labelOf = (frame) => frame.querySelector("text")?.textContent ?? "";
/** @type {(element: Element) => number} */
const widthOf = (element) => element.getBoundingClientRect().width;

/**
 * Goes by position, so that an element which something else covers cannot be reached.
 * @param {string} type
 * @param {Element | null | undefined} element
 */
function pointAt(type, element) {
  if (!element) throw new Error(`nothing to ${type}`);
  scrollBy(0, element.getBoundingClientRect().y - innerHeight / 2);
  const { x, y, width, height } = element.getBoundingClientRect();
  const position = { clientX: x + width / 2, clientY: y + height / 2 };
  const target = document.elementFromPoint(position.clientX, position.clientY);
  target?.dispatchEvent(new MouseEvent(type, { bubbles: true, ...position }));
}

/** @type {(name: string) => Element | null | undefined} */
const boxOf = (name) =>
  all("#frames > svg")
    .find((frame) => labelOf(frame) === name)
    ?.querySelector("rect");

/** @type {Record<string, (argument: string) => void>} */
const actions = {
  look: () => {},
  click: (name) => pointAt("click", boxOf(name)),
  hover: (name) => pointAt("mousemove", boxOf(name)),
  button: (id) => pointAt("click", document.getElementById(id)),
  key: (key) => {
    const target = document.activeElement ?? document.documentElement;
    target.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  },
  type: (text) => {
    const input = document.activeElement;
    if (!(input instanceof HTMLInputElement)) throw new Error("no input has the focus");
    input.value = text;
    input.dispatchEvent(new Event("input"));
  },
};

/** @returns {object} */
function observe() {
  const boxes = all("#frames rect").filter((box) => widthOf(box) > 0);
  const fullWidth = 0.98 * widthOf(document.documentElement);
  /** @type {(box: Element) => string} */
  const describe = (box) =>
    `${labelOf(box.parentElement ?? box)} ${Math.round((100 * widthOf(box)) / fullWidth)}%`;
  return {
    frames: boxes.map(describe),
    matches: all(".match").map(labelOf),
    status: all("#status")[0].textContent,
    text: all("#heading, #summary, .note").map((line) => line.textContent),
    details: all("#details:not([hidden])").flatMap((card) =>
      Array.from(card.childNodes, (part) => part.textContent),
    ),
  };
}

addEventListener("load", () => {
  const script = all("#steps")[0];
  /** @type {[string, string][]} */
  const steps = JSON.parse(script.textContent ?? "");
  const seen = steps.map(([action, argument]) => {
    actions[action](argument);
    return observe();
  });
  script.textContent = `SEEN${JSON.stringify(seen)}SEEN`;
});
