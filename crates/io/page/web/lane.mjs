// One thread's row of the timeline: its states, its lock waits, its events, and its spans and calls.
import { moment } from "page/clock.mjs";
import { ofSlice, themed } from "page/colours.mjs";
import { data, ENDINGS, tables, threadName, typeName } from "page/data.mjs";
import { penOf } from "page/dom.mjs";
import { listedAt } from "page/events.mjs";
import { count, counted, plain, time } from "page/format.mjs";
import { fittingName } from "page/names.mjs";
import { callWithPath, drawPath } from "page/path.mjs";
import { describePlace, placesOf, placesOfWait } from "page/places.mjs";
import { state } from "page/state.mjs";

/**
 * @typedef {{name: string, depth: number, top: number, height: number}} Band
 * @typedef {import("page/state.mjs").Range} Range
 */

const HEIGHTS = { states: 18, waits: 6, events: 8, slices: 15 };
const PADDING = 3;
const FEW_DEPTHS = 3;
const MOST_DEPTHS = 40;
/** From the bottom up, each with its colour. */
const STATES = { samples: "running", preemptions: "preempted", sleeps: "sleeping" };

/** @type {(name: string, lane: number) => number} */
function firstRow(name, lane) {
  const { rows, lane: lanes } = tables[name];
  let low = 0;
  let high = rows;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (lanes[middle] < lane) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Gives the lane's rows that touch a range. A sample stands for the time before it.
 * @param {string} name
 * @param {number} lane
 * @param {Range} range
 * @param {(row: number, first: number, last: number) => void} visit
 */
function eachIn(name, lane, [from, to], visit) {
  const { start, length, weight, count: counts } = tables[name];
  for (let row = firstRow(name, lane), end = firstRow(name, lane + 1); row < end; row++) {
    const first = start[row] - (name === "samples" ? weight[row] / counts[row] : 0);
    const last = start[row] + length[row];
    if (first <= to && last >= from) visit(row, first, last);
  }
}

const depths = new Uint32Array(tables.tree.rows);
for (let node = 1; node < depths.length; node++)
  depths[node] = depths[tables.tree.parent[node]] + 1;

/** @type {(row: number) => number} */
const depthOf = (row) => Math.max(0, depths[tables.stacks.node[tables.slices.stack[row]]] - 1);

const deepest = new Uint32Array(data.lanes.length);
tables.slices.lane.forEach(
  (lane, row) => (deepest[lane] = Math.max(deepest[lane], depthOf(row) + 1)),
);

/** @type {(lane: number) => number} */
export const hiddenDepths = (lane) =>
  Math.max(0, deepest[lane] - (state.lanes.has(lane) ? MOST_DEPTHS : FEW_DEPTHS));

/** @type {(lane: number) => Band[]} */
function bandsOf(lane) {
  const has = (/** @type {string} */ name) => firstRow(name, lane) < firstRow(name, lane + 1);
  /** @type {(keyof typeof HEIGHTS)[]} */
  const names = [];
  if (Object.keys(STATES).some((name) => tables[name].rows > 0)) names.push("states");
  if (has("waits") || has("idleWaits")) names.push("waits");
  if (has("events")) names.push("events");
  const firstSlices = names.length;
  names.push(...Array(deepest[lane] - hiddenDepths(lane)).fill("slices"));
  let bottom = PADDING - 1;
  return names.map((name, index) => {
    const band = { name, depth: index - firstSlices, top: bottom + 1, height: HEIGHTS[name] };
    bottom = band.top + band.height;
    return band;
  });
}

/** @type {(lane: number) => number} */
export const heightOf = (lane) =>
  Math.max(24, ...bandsOf(lane).map((band) => band.top + band.height + PADDING));

/** How much of each column of pixels some rows fill. */
class Cover {
  /** @param {number} width */
  constructor(width) {
    this.parts = new Float32Array(width);
    this.scale = width / (state.view[1] - state.view[0]);
  }

  /** @type {(time: number) => number} */
  xOf(time) {
    return Math.max(0, Math.min(this.parts.length, (time - state.view[0]) * this.scale));
  }

  /** @type {(first: number, last: number, amount: number) => void} */
  add(first, last, amount) {
    const left = this.xOf(first);
    const right = this.xOf(last);
    if (first === last) this.parts[Math.floor(left)] += amount * this.scale;
    for (let x = Math.floor(left); x < right && first < last; x++) {
      this.parts[x] += ((Math.min(right, x + 1) - Math.max(left, x)) * amount) / (last - first);
    }
  }
}

/** @type {(name: string, lane: number, width: number) => Float32Array} */
function coverOf(name, lane, width) {
  const cover = new Cover(width);
  const amounts = name === "events" ? tables.events.count : tables[name].weight;
  eachIn(name, lane, state.view, (row, first, last) => cover.add(first, last, amounts[row]));
  return cover.parts;
}

/** @type {(pen: CanvasRenderingContext2D, lane: number, band: Band, width: number) => void} */
function drawStates(pen, lane, { top, height }, width) {
  const cover = new Cover(width);
  const born = cover.xOf(data.lanes[lane].start);
  const gone = cover.xOf(data.lanes[lane].end);
  pen.fillStyle = themed("raised");
  pen.fillRect(born, top, gone - born, height);
  for (const [name, colour] of Object.entries(STATES)) {
    pen.fillStyle = themed(colour);
    coverOf(name, lane, width).forEach((part, x) => {
      const shown = Math.min(part * height, height - cover.parts[x]);
      cover.parts[x] += shown;
      if (shown > 0) pen.fillRect(x, top + height - cover.parts[x], 1, shown);
    });
  }
}

/**
 * Anything at all shows, and more shows darker.
 * @type {(pen: CanvasRenderingContext2D, parts: Float32Array, band: Band, colourOf: (x: number) => string) => void}
 */
function drawDensity(pen, parts, { top, height }, colourOf) {
  parts.forEach((part, x) => {
    if (part === 0) return;
    [pen.globalAlpha, pen.fillStyle] = [0.4 + 0.6 * Math.min(1, part), colourOf(x)];
    pen.fillRect(x, top, 1, height);
  });
  pen.globalAlpha = 1;
}

/** @type {(pen: CanvasRenderingContext2D, lane: number, bands: Band[], width: number) => void} */
function drawSlices(pen, lane, bands, width) {
  const { key, weight, count: counts } = tables.slices;
  const covers = bands.map(() => new Cover(width));
  const keys = bands.map(() => new Uint32Array(width));
  eachIn("slices", lane, state.view, (row, first, last) => {
    const depth = depthOf(row);
    if (depth >= bands.length) return;
    const left = covers[depth].xOf(first);
    const right = covers[depth].xOf(last);
    if (counts[row] > 1 || right - left < 3) {
      covers[depth].add(first, last, Math.max(1, weight[row]));
      keys[depth].fill(key[row], Math.floor(left), Math.floor(right) + 1);
      return;
    }
    const { top, height } = bands[depth];
    pen.fillStyle = ofSlice(data.types[key[row]].function);
    pen.fillRect(left, top, right - left - 0.5, height);
    if (right - left < 28) return;
    pen.save();
    pen.beginPath();
    pen.rect(left, top, right - left - 4, height);
    pen.clip();
    pen.fillStyle = themed("on-fill");
    // A provider or a namespace says less than what follows it.
    const name = plain(fittingName(data.types[key[row]].function, right - left - 8));
    const label =
      pen.measureText(name).width < right - left - 8 ? name : name.replace(/^(\w+::?)+/, "");
    pen.fillText(label, left + 4, top + height / 2 + 0.5);
    pen.restore();
  });
  bands.forEach((band, depth) =>
    drawDensity(pen, covers[depth].parts, band, (x) =>
      ofSlice(data.types[keys[depth][x]].function),
    ),
  );
}

/** @type {(canvas: HTMLCanvasElement, lane: number) => void} */
export function drawLane(canvas, lane) {
  const pen = penOf(canvas);
  const width = canvas.clientWidth;
  const bands = bandsOf(lane);
  for (const band of bands) {
    if (band.name === "states") drawStates(pen, lane, band, width);
    if (band.name === "waits") {
      drawDensity(pen, coverOf("idleWaits", lane, width), band, () => themed("sleeping"));
      drawDensity(pen, coverOf("waits", lane, width), band, () => themed("waiting"));
    }
    if (band.name === "events") {
      const parts = coverOf("events", lane, width);
      const most = Math.max(...parts, Number.MIN_VALUE);
      drawDensity(
        pen,
        parts.map((part) => part / most),
        band,
        () => themed("event"),
      );
    }
  }
  drawSlices(
    pen,
    lane,
    bands.filter((band) => band.name === "slices"),
    width,
  );
  drawPath(pen, lane, PADDING + HEIGHTS.states / 2);
}

/** @type {(name: string, row: number) => string[]} */
function describe(name, row) {
  const table = tables[name];
  const key = table.key[row];
  const mark = table.mark[row];
  const records = table.count[row];
  const lasted =
    records > 1
      ? `${count(records)} of them, ${time(table.weight[row])} in all, the longest ${time(table.longest[row])}`
      : time(table.weight[row]);
  const when = `at ${moment(table.start[row])}`;
  if (name === "events") {
    const fields = data.fields[listedAt(row)] ?? "The page does not list it.";
    return [typeName(key), `${counted(records, "event")} ${when}; click to open`, fields];
  }
  if (name === "slices") return [typeName(key), `${lasted}, ${when}`, ENDINGS[mark]];
  const doing = { samples: "Running", sleeps: "Sleeping", preemptions: "Waiting for a CPU" }[name];
  const stack = (doing ? placesOf : placesOfWait)(table.stack[row])
    .slice(0, 8)
    .map((place, depth) => (depth ? "← " : "") + describePlace(place));
  const heading = doing ?? `Waiting for ${data.locks[key].kind} ${data.locks[key].name}`;
  return [heading, `${lasted}, ${when}`, mark ? `held by ${threadName(mark)}` : "", ...stack];
}

/**
 * What is under the pointer, or else within `slack` of it.
 * @param {number} lane
 * @param {number} y
 * @param {number} at
 * @param {number} slack
 * @returns {{lines: string[], range: Range | null, mark: number | null, call: number | null} | undefined}
 *   `mark` is an event's, and `call` is a listed one that has a path.
 */
export function pointedAt(lane, y, at, slack) {
  const band = bandsOf(lane).find(({ top, height }) => y >= top && y <= top + height + 1);
  if (!band) return undefined;
  const names = { states: Object.keys(STATES), waits: ["waits", "idleWaits"] }[band.name] ?? [
    band.name,
  ];
  let best = { distance: Infinity, name: "", row: 0 };
  for (const name of names) {
    eachIn(name, lane, [at - slack, at + slack], (row, first, last) => {
      const distance = Math.max(0, first - at, at - last);
      const isInBand = name !== "slices" || depthOf(row) === band.depth;
      if (isInBand && distance < best.distance) best = { distance, name, row };
    });
  }
  if (!best.name) return undefined;
  const start = tables[best.name].start[best.row];
  const length = tables[best.name].length[best.row];
  return {
    lines: describe(best.name, best.row),
    range: length > 0 ? [start, start + length] : null,
    mark: best.name === "events" ? best.row : null,
    call: best.name === "slices" ? callWithPath(best.row) : null,
  };
}
