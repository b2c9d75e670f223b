// The timeline's rows, and choosing a range and threads there by pointer or by keys.
import { data, laneName, tables } from "page/data.mjs";
import { find, findAs, hideTip, make, say, showTip } from "page/dom.mjs";
import { openMark } from "page/events.mjs";
import { counted, plain, time } from "page/format.mjs";
import { drawLane, heightOf, hiddenDepths, pointedAt } from "page/lane.mjs";
import { describeMemory, drawMemory, MEMORY_LEGEND, memoryRows } from "page/memory.mjs";
import { shownPath } from "page/path.mjs";
import { drawRuler } from "page/ruler.mjs";
import { search, searchable } from "page/search.mjs";
import { change, chosenPath, follow, isWhole, state, WHOLE } from "page/state.mjs";

/** @typedef {import("page/state.mjs").Range} Range */

const LEGEND = [
  ["samples", "running", "running"],
  ["sleeps", "sleeping", "sleeping"],
  ["preemptions", "preempted", "waiting for a CPU"],
  ["waits", "waiting", "waiting for a lock"],
  ["events", "event", "events"],
  ["pathStretches", "path", "critical path"],
  ["losses", "text", "records lost"],
];
const SHORTEST_VIEW = 200;
/** The least part of the view in which a call's path can be made out. */
const NARROWEST_CALL = 0.1;

const stage = find("#stage");
const scroller = find("#scroller");
const ruler = findAs("#ruler canvas", HTMLCanvasElement);
const filterBox = findAs("#thread-filter", HTMLInputElement);
/** @type {Map<number, HTMLElement>} The row above each process's threads, by pid. */
const headings = new Map();
const rows = data.lanes.map(({ name, tid }, lane) => {
  const button = make(
    "button",
    "",
    make("span", "", name),
    make("span", "muted", tid ? String(tid) : ""),
  );
  const canvas = make("canvas", "");
  button.tabIndex = -1;
  button.addEventListener("click", () => {
    const lanes = new Set(state.lanes);
    if (!lanes.delete(lane)) lanes.add(lane);
    change({ lanes });
  });
  return { button, canvas, element: make("div", "row lane", button, canvas), isDrawn: false };
});

/** @type {(range: Range) => number} */
const lengthOf = ([from, to]) => to - from;

/** @type {(from: number, length: number) => Range} */
function within(from, length) {
  length = Math.max(1, Math.min(Math.round(length), lengthOf(WHOLE)));
  from = Math.max(WHOLE[0], Math.min(Math.round(from), WHOLE[1] - length));
  return [from, from + length];
}

/**
 * The part of the timeline between two times, or null if there is none.
 * @type {(one: number, other: number) => Range | null}
 */
function between(one, other) {
  const from = Math.max(WHOLE[0], Math.min(one, other));
  const to = Math.min(WHOLE[1], Math.max(one, other));
  return from < to ? [from, to] : null;
}

/** @type {(factor: number, around?: number) => void} */
export function zoomBy(factor, around = (state.view[0] + state.view[1]) / 2) {
  const length = Math.max(SHORTEST_VIEW, lengthOf(state.view) * factor);
  change({
    view: within(around - ((around - state.view[0]) * length) / lengthOf(state.view), length),
  });
}

/** @type {(part: number) => void} */
export const panBy = (part) =>
  change({ view: within(state.view[0] + part * lengthOf(state.view), lengthOf(state.view)) });

/** @param {Range} range */
function zoomTo(range) {
  const length = Math.max(SHORTEST_VIEW, 1.1 * lengthOf(range));
  change({ view: within((range[0] + range[1] - length) / 2, length) });
}

export const zoomToRange = () => (state.range ? zoomTo(state.range) : zoomBy(0.5));

/** @type {number | null} */
let drawnPath = null;

/** Draws a path that has just been chosen, and brings its call into view if it is too narrow or outside. */
function showPath() {
  if (shownPath() === drawnPath) return;
  drawnPath = shownPath();
  redraw();
  if (state.event === null || !chosenPath()) return;
  const start = tables.listed.start[state.event];
  const length = tables.listed.length[state.event];
  const isInside = start >= state.view[0] && start + length <= state.view[1];
  if (!isInside || length < lengthOf(state.view) * NARROWEST_CALL) zoomTo([start, start + length]);
}

export const showAll = () =>
  change({ range: null, lanes: new Set(), view: WHOLE, laneFilter: "", event: null });

/** @type {(event: MouseEvent) => number} */
function timeAt({ clientX }) {
  const { left, width } = ruler.getBoundingClientRect();
  const exact =
    state.view[0] + Math.max(0, Math.min(1, (clientX - left) / width)) * lengthOf(state.view);
  // No more digits than a pixel has.
  const grain = 10 ** Math.max(0, Math.floor(Math.log10(lengthOf(state.view) / width)));
  return Math.round(exact / grain) * grain;
}

/** @type {(event: MouseEvent) => ReturnType<typeof pointedAt>} */
function thingAt(event) {
  const lane = rows.findIndex(({ canvas }) => canvas === event.target);
  const slack = (2 * lengthOf(state.view)) / ruler.clientWidth;
  return lane < 0 ? undefined : pointedAt(lane, event.offsetY, timeAt(event), slack);
}

/** @param {PointerEvent} press */
function startDrag(press) {
  const { left, right } = ruler.getBoundingClientRect();
  if (
    press.button !== 0 ||
    press.clientX < left ||
    press.clientX >= right ||
    press.target === scroller
  )
    return;
  const anchor = timeAt(press);
  const pressed = thingAt(press);
  const listening = new AbortController();
  let hasMoved = false;
  /** @param {PointerEvent} event */
  const move = (event) => {
    hasMoved ||= Math.abs(event.clientX - press.clientX) > 3;
    if (hasMoved) change({ range: between(anchor, timeAt(event)) });
  };
  const release = () => {
    listening.abort();
    if (hasMoved) return;
    if (pressed && pressed.mark !== null) return openMark(pressed.mark);
    change({ range: pressed?.range ? between(...pressed.range) : null });
    const call = pressed?.call ?? null;
    if (call !== null || chosenPath()) change({ event: call });
  };
  addEventListener("pointermove", move, listening);
  addEventListener("pointerup", release, listening);
  addEventListener("pointercancel", () => listening.abort(), listening);
}

/** @param {WheelEvent} event */
function onWheel(event) {
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
  if (event.ctrlKey || event.metaKey) zoomBy(1.003 ** event.deltaY, timeAt(event));
  else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
    panBy(sideways / ruler.clientWidth);
  else return;
  event.preventDefault();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const downwards = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const step = lengthOf(state.view) / 20;
  if (sideways && !state.range) {
    change({ range: within(sideways > 0 ? state.view[0] : state.view[1] - 2 * step, 2 * step) });
  } else if (sideways && state.range) {
    const from = state.range[0];
    const length = lengthOf(state.range);
    const move = sideways * step;
    const resized = Math.min(WHOLE[1] - from, Math.max(length / 2, length + move));
    change({ range: event.shiftKey ? within(from, resized) : within(from + move, length) });
  } else if (downwards) {
    const shown = rows.filter(({ element }) => !element.hidden);
    const focused = shown.findIndex(({ button }) => button === document.activeElement);
    (shown[focused + downwards]?.button ?? (downwards < 0 ? stage : null))?.focus();
  } else return;
  event.preventDefault();
}

/** @returns {number[]} The lanes that the filter finds, by their threads or their processes. */
const filteredLanes = () =>
  search(state.laneFilter, [...rows.keys()], (lane) =>
    searchable(laneName(lane), `${data.lanes[lane].pid} ${data.lanes[lane].process}`),
  );

function applyFilter() {
  const found = new Set(filteredLanes());
  const pids = new Set([...found].map((lane) => data.lanes[lane].pid));
  // A chosen thread stays, since it narrows every tab.
  for (const lane of state.lanes) pids.add(data.lanes[lane].pid);
  rows.forEach(
    ({ element }, lane) => (element.hidden = !found.has(lane) && !state.lanes.has(lane)),
  );
  headings.forEach((heading, pid) => (heading.hidden = !pids.has(pid)));
  if (filterBox.value !== state.laneFilter) filterBox.value = state.laneFilter;
  const note = `The filter finds ${found.size} of ${counted(rows.length, "thread")}.`;
  say(find("#filtered"), state.laneFilter ? `${note} Enter chooses those.` : "");
}

/** @param {KeyboardEvent} event */
function onFilterKey(event) {
  if (event.key !== "Enter") return;
  change({ lanes: new Set(state.laneFilter ? filteredLanes() : []) });
  stage.focus();
}

function drawVisible() {
  const { top, bottom } = scroller.getBoundingClientRect();
  const isVisible = rows.map(({ element }) => {
    const box = element.getBoundingClientRect();
    return box.bottom > top && box.top < bottom;
  });
  rows.forEach((row, lane) => {
    if (isVisible[lane] && !row.isDrawn) drawLane(row.canvas, lane);
    if (!isVisible[lane] && row.isDrawn) row.canvas.width = 0;
    row.isDrawn = isVisible[lane];
  });
}

function redraw() {
  rows.forEach((row, lane) => {
    const hidden =
      hiddenDepths(lane) > 0 ? `; ${counted(hiddenDepths(lane), "deeper level")} not shown` : "";
    row.button.title = `${plain(data.lanes[lane].name)}: click to choose${hidden}`;
    row.button.ariaPressed = String(state.lanes.has(lane));
    row.element.classList.toggle("excluded", state.lanes.size > 0 && !state.lanes.has(lane));
    row.canvas.style.height = `${heightOf(lane)}px`;
    row.isDrawn = false;
  });
  find("#overlay").style.width = `${ruler.clientWidth}px`;
  drawRuler(ruler);
  drawMemory();
  drawVisible();
}

function showSelection() {
  const { range, view, event } = state;
  const cursor = event === null ? null : tables.listed.start[event];
  /** @type {(at: number) => number} */
  const placeOf = (at) => Math.max(-1, Math.min(101, (100 * (at - view[0])) / lengthOf(view)));
  find("#range").hidden = !range;
  if (range) find("#range").style.inset = `0 ${100 - placeOf(range[1])}% 0 ${placeOf(range[0])}%`;
  find("#cursor").hidden = cursor === null;
  find("#cursor").style.left = `${placeOf(cursor ?? 0)}%`;
  say(find("#selected"), range ? `${time(lengthOf(range))} selected` : "Drag to select a range");
  const isAll = isWhole() && !state.laneFilter && lengthOf(view) >= lengthOf(WHOLE);
  findAs("#clear", HTMLButtonElement).disabled = isAll;
}

export function showTimeline() {
  const ofThreads = LEGEND.filter(([name]) => tables[name].rows > 0);
  const ofMemory = Object.keys(data.memory).length > 0 ? MEMORY_LEGEND : [];
  for (const [, colour, words] of [...ofThreads, ...ofMemory]) {
    find("#legend")
      .appendChild(make("li", "", words))
      .style.setProperty("--swatch", `var(--${colour})`);
  }
  data.lanes.forEach(({ pid, process }, lane) => {
    if (pid !== data.lanes[lane - 1]?.pid) {
      const heading = make(
        "div",
        "process",
        make("span", "muted", pid ? String(pid) : ""),
        process,
      );
      headings.set(pid, find("#lanes").appendChild(heading));
      find("#lanes").append(...memoryRows(pid));
    }
    find("#lanes").append(rows[lane].element);
  });
  if (rows.length === 0) find("#lanes").append(make("p", "empty", "Nothing here has a time."));
  stage.addEventListener("pointerdown", startDrag);
  stage.addEventListener("mousemove", (event) => {
    const lines = thingAt(event)?.lines ?? describeMemory(event.target, timeAt(event));
    showTip(event, (!event.buttons && lines) || []);
  });
  stage.addEventListener("mouseleave", hideTip);
  stage.addEventListener("wheel", onWheel, { passive: false });
  stage.addEventListener("keydown", onKey);
  scroller.addEventListener("scroll", drawVisible);
  filterBox.addEventListener("input", () => change({ laneFilter: filterBox.value }));
  filterBox.addEventListener("keydown", onFilterKey);
  find("#zoom").addEventListener("click", zoomToRange);
  find("#clear").addEventListener("click", showAll);
  follow(["laneFilter", "lanes"], applyFilter);
  follow(["view", "lanes", "laneFilter", "isDark"], redraw);
  follow(["event", "metric"], showPath);
  follow(["view", "lanes", "laneFilter", "range", "event"], showSelection);
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(scroller);
}
