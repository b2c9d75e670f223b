// The flame graph. Only the rows in sight are made, since a stack can be thousands deep.
import { ofChange, ofFunction } from "page/colours.mjs";
import { data } from "page/data.mjs";
import { find, hideTip, make, say, showTip } from "page/dom.mjs";
import { counted, percent } from "page/format.mjs";
import { Frame } from "page/frames.mjs";
import { amount, growth } from "page/metric.mjs";
import { describeWhole, functions, nodeCount, parents, profiles, ROOT } from "page/profile.mjs";
import { search, state } from "page/state.mjs";

/**
 * @typedef {object} Box Its place is in parts of the graph's width.
 * @property {Frame} frame
 * @property {number} left
 * @property {number} width
 * @property {Frame[]} [rest] If it stands for children of `frame` that are too narrow to draw.
 */

const ROW_HEIGHT = 21;
const NARROWEST = 3;

const panel = find("#flame");
const drawing = find("#frames");
let root = Frame.root();
let zoomed = root;
let focused = root;
let wasInverted = false;
let lastQuery = "";
/** @type {Box[][]} */
let rows = [];
/** @type {boolean[]} */
let isFound = [];
/** @type {Uint8Array} For each node, whether the search finds anything from there down. */
let leadsToFound = new Uint8Array();
/** @type {Map<EventTarget | null, Box>} */
const boxes = new Map();

function layOut() {
  const least = NARROWEST / Math.max(drawing.clientWidth, 100);
  rows = [root, ...zoomed.path].map((frame) => [{ frame, left: 0, width: 1 }]);
  for (let above = rows[rows.length - 1]; above.length > 0; rows.push(above)) {
    above = above.flatMap(({ frame, left, rest }) => {
      /** @type {Box[]} */
      const below = [];
      for (const child of rest ? [] : frame.children) {
        const width = child.width / zoomed.width;
        const last = below.at(-1);
        if (width >= least) below.push({ frame: child, left, width });
        else if (!last?.rest) below.push({ frame, left, width, rest: [child] });
        else {
          last.width += width;
          last.rest.push(child);
        }
        left += width;
      }
      return below.filter((box) => box.width >= least);
    });
  }
  drawing.style.height = `${rows.length * ROW_HEIGHT}px`;
}

/** @type {(box: Box, depth: number) => HTMLElement} */
function makeBox(box, depth) {
  const { frame, left, width, rest } = box;
  const hasRoom = !rest && width > 0.018;
  const element = make("div", "frame", hasRoom ? data.names[frame.id] : "");
  element.style.cssText = `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%`;
  element.style.setProperty(
    "--fill",
    frame.profiles.before ? ofChange(frame.before, frame.after) : ofFunction(frame.id),
  );
  const hidesFound = (/** @type {Frame} */ it) =>
    state.isInverted ? isFound[it.id] : leadsToFound[it.nodes[0]];
  element.classList.toggle("rest", Boolean(rest));
  element.classList.toggle("ancestor", depth < zoomed.depth);
  element.classList.toggle("focused", !rest && frame === focused);
  element.classList.toggle(
    "match",
    Boolean(state.query && (rest ? rest.some(hidesFound) : isFound[frame.id])),
  );
  boxes.set(element, box);
  return element;
}

function drawVisible() {
  boxes.clear();
  if (root.width === 0) {
    drawing.style.height = "";
    return drawing.replaceChildren(
      make("p", "empty", "No stacks are in this selection, by this weight."),
    );
  }
  const first = Math.max(0, Math.floor(panel.scrollTop / ROW_HEIGHT) - 4);
  const shown = rows.slice(first, first + panel.clientHeight / ROW_HEIGHT + 10);
  const made = new DocumentFragment();
  shown.forEach((row, index) => made.append(...row.map((box) => makeBox(box, first + index))));
  drawing.replaceChildren(made);
}

/** @returns {string} */
function applySearch() {
  drawing.classList.toggle("searching", state.query !== "");
  if (!state.query) return "";
  [isFound] = search(data.names);
  isFound[ROOT] = false;
  const { after, before } = profiles();
  const { own, total } = (state.hasBaselineWidths && before) || after;
  const isBelowFound = new Uint8Array(nodeCount);
  let found = 0;
  for (let node = 1; node < nodeCount; node++) {
    isBelowFound[node] = isBelowFound[parents[node]] || Number(isFound[functions[node]]);
    found += isBelowFound[node] * own[node];
  }
  leadsToFound = new Uint8Array(nodeCount);
  for (let node = nodeCount - 1; node > ROOT; node--) {
    leadsToFound[node] ||= Number(isFound[functions[node]] && total[node] > 0);
    leadsToFound[parents[node]] ||= leadsToFound[node];
  }
  return found > 0
    ? `The search matches ${amount(found)}, ${percent(found, total[ROOT])}.`
    : "Nothing matches.";
}

/** @type {(box: Box) => string[]} */
function describe({ frame, width, rest }) {
  if (rest) {
    const heading = `${counted(rest.length, "function")}, too narrow to draw`;
    return [heading, `${amount(width * zoomed.width)}; click to zoom in`];
  }
  const { id, before, after, profiles: both } = frame;
  const own = state.isInverted
    ? ""
    : `, of which ${amount(both.after.own[frame.nodes[0]])} is its own`;
  const change = both.before ? `${amount(before)} in the baseline: ${growth(after - before)}` : "";
  return [
    data.names[id],
    data.modules[id],
    `${amount(after)}, ${percent(after, root.after)} of all${own}`,
    change,
  ];
}

/** @param {Frame} frame */
function zoom(frame) {
  zoomed = focused = frame;
  layOut();
  drawVisible();
  hideTip();
}

/** @returns {boolean} Whether it was zoomed. */
export function resetZoom() {
  const wasZoomed = state.tab === "flame" && zoomed !== root;
  if (wasZoomed) zoom(root);
  return wasZoomed;
}

/** @param {number} depth */
function scrollTo(depth) {
  const top = depth * ROW_HEIGHT;
  panel.scrollTop = Math.max(
    top + 2 * ROW_HEIGHT - panel.clientHeight,
    Math.min(top, panel.scrollTop),
  );
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const drawn = (/** @type {number} */ depth) =>
    rows[depth]?.filter((box) => !box.rest).map((box) => box.frame) ?? [];
  const row = drawn(focused.depth);
  /** @type {Record<string, Frame | null | undefined>} */
  const moves = {
    ArrowUp: focused.parent,
    ArrowDown: drawn(focused.depth + 1).find((frame) => frame.parent === focused),
    ArrowLeft: row[row.indexOf(focused) - 1],
    ArrowRight: row[row.indexOf(focused) + 1],
  };
  if (event.key === "Enter") zoom(focused);
  else if (event.key in moves) focused = moves[event.key] ?? focused;
  else return;
  event.preventDefault();
  scrollTo(focused.depth);
  drawVisible();
  const box = drawing.querySelector(".focused")?.getBoundingClientRect();
  const lines = describe({ frame: focused, left: 0, width: 0 });
  panel.ariaDescription = lines.join(", ");
  if (box) showTip({ clientX: box.left, clientY: box.bottom - 8 }, lines);
}

export function showFlame() {
  root = Frame.root();
  [zoomed, focused] = [zoomed, focused].map((frame) =>
    wasInverted === state.isInverted ? root.nearest(frame) : root,
  );
  wasInverted = state.isInverted;
  const order = state.isInverted
    ? "Each function is above its callers."
    : "Callers are above callees.";
  const colours = root.profiles.before ? "Red has grown, and blue has shrunk." : order;
  say(find("#caption"), [describeWhole(), colours, applySearch()].join(" ").trim());
  layOut();
  if (state.query && state.query !== lastQuery) {
    const depth = rows.findIndex((row) => row.some((box) => !box.rest && isFound[box.frame.id]));
    if (depth >= 0) scrollTo(depth);
  }
  lastQuery = state.query;
  drawVisible();
}

panel.addEventListener("scroll", drawVisible);
panel.addEventListener("keydown", onKey);
panel.addEventListener("blur", hideTip);
drawing.addEventListener("click", (event) => zoom(boxes.get(event.target)?.frame ?? zoomed));
drawing.addEventListener("mouseleave", hideTip);
drawing.addEventListener("mousemove", (event) => {
  const box = boxes.get(event.target);
  showTip(event, box ? describe(box) : []);
});
