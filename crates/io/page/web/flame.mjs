// The flame graph. Only the rows in sight are made, since a stack can be thousands deep.
import { layOut, widthOf } from "page/boxes.mjs";
import { showChosen, showMenu } from "page/chosen.mjs";
import { ofChange, ofFunction } from "page/colours.mjs";
import { data } from "page/data.mjs";
import { find, hideTip, make, say, showTip } from "page/dom.mjs";
import { count, counted, percent } from "page/format.mjs";
import { Frame } from "page/frames.mjs";
import { Matches } from "page/matches.mjs";
import { amount, growth } from "page/metric.mjs";
import { fittingName } from "page/names.mjs";
import { explainEmpty } from "page/narrowing.mjs";
import { describeWhole } from "page/profile.mjs";
import { change, NO_ZOOM, state } from "page/state.mjs";

/** @typedef {import("page/boxes.mjs").Box} Box */

const ROW_HEIGHT = 21;
const LABEL_MARGIN = 8;
const SHORTEST_LABEL = 24;
/** After these change the graph is another, and the place that was scrolled to means nothing. */
const RESHAPING = ["isInverted", "metric", "event", "shaping", "hasBaselineWidths"];

const panel = find("#flame");
const drawing = find("#frames");
/** @type {Box[][]} */
let rows = [];
/** @type {Frame} */
let zoomed;
/** @type {Box} */
let focused;
/** @type {Matches} */
let matches;
let pixels = 0;
/** @type {Map<EventTarget | null, Box>} */
const boxes = new Map();

/** @type {(box: Box) => boolean} */
const isMatch = ({ frame, rest }) =>
  rest ? rest.some((it) => matches.leadsToMatch(it)) : matches.has(frame);

/** @type {(box: Box) => string} */
function labelFor({ frame, width, rest }) {
  const room = width * pixels - LABEL_MARGIN;
  if (rest) return room > 60 ? `${count(rest.length)} more` : "";
  return room > SHORTEST_LABEL ? fittingName(frame.id, room) : "";
}

/** @type {(box: Box) => HTMLElement} */
function makeBox(box) {
  const { frame, depth, left, width, rest } = box;
  const element = make("div", "frame", labelFor(box));
  element.style.cssText = `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * width}%`;
  element.style.setProperty(
    "--fill",
    frame.profiles.before ? ofChange(frame.before, frame.after) : ofFunction(frame.id),
  );
  element.classList.toggle("rest", Boolean(rest));
  element.classList.toggle("ancestor", depth < zoomed.depth);
  element.classList.toggle("focused", box === focused);
  element.classList.toggle("match", isMatch(box));
  boxes.set(element, box);
  return element;
}

function drawVisible() {
  boxes.clear();
  if (rows[0][0].frame.width === 0) {
    drawing.style.height = "";
    return drawing.replaceChildren(explainEmpty("stack of this weight", { isShaped: true }));
  }
  const first = Math.max(0, Math.floor(panel.scrollTop / ROW_HEIGHT) - 4);
  const shown = rows.slice(first, first + panel.clientHeight / ROW_HEIGHT + 10);
  const made = new DocumentFragment();
  for (const row of shown) made.append(...row.map(makeBox));
  drawing.replaceChildren(made);
}

/** @type {(box: Box) => string[]} */
function describe({ frame, rest }) {
  if (rest) {
    const heading = `${counted(rest.length, "function")}, too narrow to draw`;
    return [heading, `${amount(widthOf(rest))}; click to zoom in`];
  }
  const { id, before, after, profiles: both } = frame;
  const own = state.isInverted
    ? ""
    : `, of which ${amount(both.after.own[frame.nodes[0]])} is its own`;
  const change = both.before ? `${amount(before)} in the baseline: ${growth(after - before)}` : "";
  return [
    data.names[id],
    data.modules[id],
    `${amount(after)}, ${percent(after, rows[0][0].frame.after)} of all${own}`,
    change,
  ];
}

/** @param {Box} box */
function zoomTo({ frame, rest }) {
  const narrowFrom = rest ? frame.children.length - rest.length : null;
  change({ zoom: { path: frame.path, narrowFrom } });
}

/** @returns {boolean} Whether it was zoomed. */
export function resetZoom() {
  const { path, narrowFrom } = state.zoom;
  const wasZoomed = state.tab === "flame" && (path.length > 0 || narrowFrom !== null);
  if (wasZoomed) change({ zoom: NO_ZOOM });
  return wasZoomed;
}

/** @type {(depth: number, rowsBelow?: number) => void} */
function scrollTo(depth, rowsBelow = 1) {
  const top = depth * ROW_HEIGHT;
  const lowest = top + (1 + rowsBelow) * ROW_HEIGHT - panel.clientHeight;
  panel.scrollTop = Math.min(top, Math.max(lowest, panel.scrollTop));
}

/** @param {Box} box */
function focusOn(box) {
  focused = box;
  showChosen(box.rest || !box.frame.parent ? null : box.frame.id);
  drawVisible();
}

/** @param {Box} box */
function moveTo(box) {
  scrollTo(box.depth);
  focusOn(box);
  const place = drawing.querySelector(".focused")?.getBoundingClientRect();
  const lines = describe(box);
  panel.ariaDescription = lines.join(", ");
  if (place) showTip({ clientX: place.left, clientY: place.bottom - 8 }, lines);
}

/** @returns {Box[]} From the top row down. */
const drawnMatches = () =>
  rows.slice(zoomed.depth).flatMap((row) => row.filter((box) => !box.rest && isMatch(box)));

/** Goes to the first frame that the search has found, and zooms to it if it is not drawn. */
export function enterFlame() {
  panel.focus();
  const [drawn] = drawnMatches();
  if (drawn) return moveTo(drawn);
  const hidden = matches.widestBelow(rows[0][0].frame);
  if (hidden) change({ zoom: { ...NO_ZOOM, path: hidden.path } });
}

/** @returns {Box | undefined} */
function nextMatch() {
  const found = drawnMatches();
  return found[(found.indexOf(focused) + 1) % found.length];
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.target !== panel || event.ctrlKey || event.metaKey || event.altKey) return;
  const { frame, depth, rest } = focused;
  /** @type {(box: Box) => Frame | null} */
  const parentOf = (box) => (box.rest ? box.frame : box.frame.parent);
  /** @type {Record<string, () => Box | undefined>} */
  const moves = {
    ArrowUp: () => rows[depth - 1]?.find((box) => box.frame === parentOf(focused)),
    ArrowDown: () => rows[depth + 1]?.find((box) => !rest && parentOf(box) === frame),
    ArrowLeft: () => rows[depth][rows[depth].indexOf(focused) - 1],
    ArrowRight: () => rows[depth][rows[depth].indexOf(focused) + 1],
    n: nextMatch,
  };
  if (event.key === "Enter") zoomTo(focused);
  else if (event.key in moves) moveTo(moves[event.key]() ?? focused);
  else return;
  event.preventDefault();
}

/** @param {Set<string>} changed */
export function showFlame(changed) {
  const root = Frame.root();
  const { path, narrowFrom } = state.zoom;
  zoomed = root.nearest(path);
  matches = new Matches(root);
  const order = state.isInverted
    ? "Each function is above its callers."
    : "Callers are above callees.";
  const colours = root.profiles.before ? "Red has grown, and blue has shrunk." : order;
  say(find("#caption"), [describeWhole(), colours, matches.describe()].join(" ").trim());
  drawing.classList.toggle("searching", state.query !== "");

  pixels = Math.max(drawing.clientWidth, 100);
  rows = layOut(zoomed, zoomed.depth === path.length ? narrowFrom : null, pixels);
  drawing.style.height = `${rows.length * ROW_HEIGHT}px`;
  const isAnother = RESHAPING.some((key) => changed.has(key));
  if (isAnother) panel.scrollTop = 0;
  if (isAnother || changed.has("zoom")) scrollTo(zoomed.depth, 8);
  const [firstMatch] = changed.has("query") ? drawnMatches() : [];
  if (firstMatch) scrollTo(firstMatch.depth);

  const kept = isAnother || changed.has("zoom") ? zoomed : root.nearest(focused?.frame.path ?? []);
  focusOn(rows[kept.depth]?.find((box) => box.frame === kept) ?? rows[zoomed.depth][0]);
}

panel.addEventListener("scroll", drawVisible);
panel.addEventListener("keydown", onKey);
panel.addEventListener("blur", hideTip);
drawing.addEventListener("click", (event) => {
  const box = boxes.get(event.target);
  if (box) zoomTo(box);
});
drawing.addEventListener("contextmenu", (event) => {
  const box = boxes.get(event.target);
  if (!box || box.rest || !box.frame.parent) return;
  focusOn(box);
  showMenu(event);
});
drawing.addEventListener("mouseleave", hideTip);
drawing.addEventListener("mousemove", (event) => {
  const box = find("#menu").hidden ? boxes.get(event.target) : undefined;
  showTip(event, box ? describe(box) : []);
});
