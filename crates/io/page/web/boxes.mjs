// Where the flame graph's frames go.

/**
 * @typedef {import("page/frames.mjs").Frame} Frame
 *
 * @typedef {object} Box Its place is in parts of the graph's width.
 * @property {Frame} frame
 * @property {number} depth
 * @property {number} left
 * @property {number} width
 * @property {Frame[]} [rest] If it stands for the last children of `frame`, which are too narrow.
 */

const NARROWEST_PIXELS = 3;
/** Among narrow functions that have been zoomed to, each gets at least this much. */
const READABLE_PIXELS = 70;
/** The width of the box that leads on to still narrower ones. It is not to scale. */
const ONWARD_WIDTH = 0.1;

/**
 * Lays frames out side by side, widest first, with one box for all those that are too narrow.
 * @param {Box} above
 * @param {number} least
 * @returns {Box[]}
 */
function childrenOf({ frame, depth, left, width }, least) {
  const boxes = [];
  const end = left + width;
  const scale = width / frame.width;
  for (const [index, child] of frame.children.entries()) {
    const box = { frame: child, depth: depth + 1, left, width: child.width * scale };
    if (box.width < least) {
      const rest = frame.children.slice(index);
      const together = Math.min(end - left, widthOf(rest) * scale);
      if (together >= least) boxes.push({ ...box, frame, width: together, rest });
      break;
    }
    boxes.push(box);
    left += box.width;
  }
  return boxes;
}

/** @type {(frames: Frame[]) => number} */
export const widthOf = (frames) => frames.reduce((sum, frame) => sum + frame.width, 0);

/**
 * Fills a row with as many of a frame's narrow children as stay readable.
 * @type {(frame: Frame, from: number, pixels: number) => Box[]}
 */
function narrowChildrenOf(frame, from, pixels) {
  const narrow = frame.children.slice(from);
  let count = 0;
  let sum = 0;
  while (narrow[count] && narrow[count].width * pixels >= READABLE_PIXELS * sum)
    sum += narrow[count++].width;
  const rest = narrow.slice(count);
  const scale = (rest.length > 0 ? 1 - ONWARD_WIDTH : 1) / sum;
  const depth = frame.depth + 1;
  /** @type {Box[]} */
  const boxes = [];
  let left = 0;
  for (const child of narrow.slice(0, count)) {
    boxes.push({ frame: child, depth, left, width: child.width * scale });
    left += child.width * scale;
  }
  if (rest.length > 0) boxes.push({ frame, depth, left, width: ONWARD_WIDTH, rest });
  return boxes;
}

/**
 * @param {Frame} zoomed The frame that fills the width.
 * @param {number | null} narrowFrom The first of its children to show, if it shows narrow ones.
 * @param {number} pixels The graph's width.
 * @returns {Box[][]} The rows, from the root's down.
 */
export function layOut(zoomed, narrowFrom, pixels) {
  /** @type {Box[][]} */
  const rows = [];
  for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent)
    rows.push([{ frame, depth: frame.depth, left: 0, width: 1 }]);
  rows.reverse();
  if (narrowFrom !== null && narrowFrom < zoomed.children.length)
    rows.push(narrowChildrenOf(zoomed, narrowFrom, pixels));
  for (;;) {
    const above = rows[rows.length - 1].filter((box) => !box.rest);
    const below = above.flatMap((box) => childrenOf(box, NARROWEST_PIXELS / pixels));
    if (below.length === 0) return rows;
    rows.push(below);
  }
}
