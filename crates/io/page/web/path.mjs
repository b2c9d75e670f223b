// The critical path of the chosen call, or of the whole run, as a line across the threads' rows.
import { themed } from "page/colours.mjs";
import { tables } from "page/data.mjs";
import { metric } from "page/metric.mjs";
import { chosenPath, state } from "page/state.mjs";

const { pathStretches: stretches, listed, slices } = tables;
/** The few listed calls whose paths the page has. */
const withPaths = [...listed.path.keys()].filter((row) => listed.path[row] > 0);
const THICKNESS = 3;
/** The dashes of each state, by its mark: running, sleeping, preempted and unknown. */
const DASHES = [[], [5, 3], [2, 2], [1, 5]];

/** @returns {number | null} The number of the path that is on show. */
export const shownPath = () => chosenPath() || (metric().isOfPath ? 0 : null);

/** @type {{path: number | null, rows: number[]}} */
let latest = { path: null, rows: [] };

/** @returns {number[]} That path's stretches, in order of time. */
function shownRows() {
  const path = shownPath();
  if (latest.path !== path) {
    const rows = [...stretches.key.keys()].filter((row) => stretches.key[row] === path);
    latest = {
      path,
      rows: rows.sort((one, other) => stretches.start[one] - stretches.start[other]),
    };
  }
  return latest.rows;
}

/**
 * Draws the lane's part of the path at the height `y`, and each crossing that touches or passes the lane.
 * @type {(pen: CanvasRenderingContext2D, lane: number, y: number) => void}
 */
export function drawPath(pen, lane, y) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const [from, to] = state.view;
  /** @type {(time: number) => number} */
  const xOf = (time) => Math.max(-2, Math.min(width + 2, ((time - from) * width) / (to - from)));
  /** @type {(other: number) => number} */
  const yOf = (other) => (other === lane ? y : other < lane ? 0 : height);
  const lines = DASHES.map(() => new Path2D());
  const crossings = new Path2D();
  let previous = -1;
  for (const row of shownRows()) {
    const left = xOf(stretches.start[row]);
    const own = stretches.lane[row];
    if (previous >= 0 && yOf(previous) !== yOf(own)) {
      crossings.moveTo(left, yOf(previous));
      crossings.lineTo(left, yOf(own));
    }
    if (own === lane) {
      const right = xOf(stretches.start[row] + stretches.length[row]);
      lines[stretches.mark[row]].moveTo(left, y);
      lines[stretches.mark[row]].lineTo(Math.max(right, left + 1), y);
    }
    previous = own;
  }
  pen.save();
  pen.strokeStyle = themed("path");
  pen.stroke(crossings);
  pen.lineWidth = THICKNESS;
  lines.forEach((line, mark) => {
    pen.setLineDash(DASHES[mark]);
    pen.stroke(line);
  });
  pen.restore();
}

/**
 * The listed call that a slice of the timeline is, if the page has its path.
 * @type {(slice: number) => number | null}
 */
export function callWithPath(slice) {
  const row = withPaths.find(
    (it) => listed.start[it] === slices.start[slice] && listed.key[it] === slices.key[slice],
  );
  return row ?? null;
}
