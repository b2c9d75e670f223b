// Making and finding elements. Text only ever goes in as text.
import { plain } from "page/format.mjs";

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function findAs(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => findAs(selector, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(string | Node)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children.map((child) => (typeof child === "string" ? plain(child) : child)));
  return element;
}

/** @type {(element: Element, text: string) => void} */
export const say = (element, text) => element.replaceChildren(plain(text));

/** @type {(title: string, action: () => void) => HTMLButtonElement} */
export function makeButton(title, action) {
  const button = make("button", "", title);
  button.addEventListener("click", action);
  return button;
}

/** @type {(text: string) => (string | Node)[]} What is between backticks becomes code. */
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));

const tip = find("#tip");

/**
 * @param {{clientX: number, clientY: number}} place
 * @param {string[]} lines The first is its heading. With none, it is hidden.
 */
export function showTip({ clientX, clientY }, [heading, ...lines]) {
  tip.hidden = heading === undefined;
  if (tip.hidden) return;
  const rest = lines.filter(Boolean).map((line) => make("span", "muted", line));
  tip.replaceChildren(make("strong", "", heading), ...rest);
  const gap = 14;
  const fitsBelow = clientY + gap + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, Math.min(clientX + gap, innerWidth - tip.offsetWidth - 2 * gap))}px`;
  tip.style.top = `${Math.max(0, clientY + (fitsBelow ? gap : -gap - tip.offsetHeight))}px`;
}

export const hideTip = () => void (tip.hidden = true);

/**
 * Clears a canvas, and sizes it so that one unit is one CSS pixel.
 * @param {HTMLCanvasElement} canvas
 * @returns {CanvasRenderingContext2D}
 */
export function penOf(canvas) {
  // At a fraction, columns that are one unit wide would have seams.
  const scale = Math.ceil(devicePixelRatio);
  canvas.width = canvas.clientWidth * scale;
  canvas.height = canvas.clientHeight * scale;
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("the browser has no canvas");
  pen.scale(scale, scale);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}
