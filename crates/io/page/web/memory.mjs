// A process's row of memory over time: its live heap and its own mappings, beside its resident size.
import { moment } from "page/clock.mjs";
import { themed } from "page/colours.mjs";
import { data } from "page/data.mjs";
import { make, penOf } from "page/dom.mjs";
import { size } from "page/format.mjs";
import { state } from "page/state.mjs";

const [TIME, HEAP, MAPPED, RESIDENT] = [0, 1, 2, 3];
const TOP_MARGIN = 4;
/** What is drawn, from the back to the front, each with its colour and its name. */
export const MEMORY_LEGEND = /** @type {const} */ ([
  [RESIDENT, "sleeping", "resident"],
  [HEAP, "good", "live heap"],
  [MAPPED, "preempted", "own mappings"],
]);

/** @type {{canvas: HTMLCanvasElement, levels: number[][], highest: number}[]} */
const rows = [];

/**
 * Makes the process's row, if it has one.
 * @type {(pid: number) => HTMLElement[]}
 */
export function memoryRows(pid) {
  const levels = data.memory[pid];
  if (!levels) return [];
  const highest = (/** @type {number} */ part) => Math.max(...levels.map((level) => level[part]));
  const canvas = make("canvas", "");
  rows.push({ canvas, levels, highest: Math.max(1, ...[HEAP, MAPPED, RESIDENT].map(highest)) });
  const peaks = [`heap up to ${size(highest(HEAP))}`, `resident up to ${size(highest(RESIDENT))}`];
  const label = make("div", "", "Memory", ...peaks.map((text) => make("span", "muted", text)));
  return [make("div", "row memory", label, canvas)];
}

export function drawMemory() {
  const [from, to] = state.view;
  for (const { canvas, levels, highest } of rows) {
    const pen = penOf(canvas);
    const { clientWidth: width, clientHeight: height } = canvas;
    const xOf = (/** @type {number} */ time) =>
      Math.max(-2, Math.min(width + 2, ((time - from) * width) / (to - from)));
    for (const [part, colour] of MEMORY_LEGEND) {
      if (levels.every((level) => level[part] === 0)) continue;
      pen.beginPath();
      let y = height;
      for (const level of levels) {
        pen.lineTo(xOf(level[TIME]), y);
        y = height - ((height - TOP_MARGIN) * level[part]) / highest;
        pen.lineTo(xOf(level[TIME]), y);
      }
      pen.fillStyle = pen.strokeStyle = themed(colour);
      pen.globalAlpha = { [RESIDENT]: 1, [HEAP]: 0.4, [MAPPED]: 0 }[part];
      pen.fill();
      // The outline keeps a spike in sight, however narrow it is.
      pen.globalAlpha = 1;
      pen.stroke();
    }
  }
}

/**
 * The lines of a tip, or undefined if that is no row of memory.
 * @type {(target: EventTarget | null, time: number) => string[] | undefined}
 */
export function describeMemory(target, time) {
  const levels = rows.find(({ canvas }) => canvas === target)?.levels;
  const level = levels?.filter((it) => it[TIME] <= time).at(-1);
  if (!level) return undefined;
  return [moment(time), ...MEMORY_LEGEND.map(([part, , name]) => `${name}: ${size(level[part])}`)];
}
