// The scale above the threads, with a mark wherever records were lost.
import { UNIT } from "page/clock.mjs";
import { themed } from "page/colours.mjs";
import { tables } from "page/data.mjs";
import { penOf } from "page/dom.mjs";
import { state } from "page/state.mjs";

const LEAST_SPACING = 110;

/** @param {HTMLCanvasElement} canvas */
export function drawRuler(canvas) {
  const pen = penOf(canvas);
  const [from, to] = state.view;
  const scale = canvas.clientWidth / (to - from);
  if (scale === 0) return;
  const power = 10 ** Math.max(0, Math.floor(Math.log10(LEAST_SPACING / scale)));
  const step = power * ([1, 2, 5].find((times) => times * power * scale >= LEAST_SPACING) ?? 10);
  const { nanoseconds: unit, symbol } = UNIT;
  const decimals = Math.max(0, Math.ceil(Math.log10(unit / step)));
  for (
    let index = 0, first = Math.ceil(from / step);
    index * LEAST_SPACING < canvas.clientWidth;
    index++
  ) {
    const tick = (first + index) * step;
    const x = Math.round((tick - from) * scale);
    pen.fillStyle = themed("line");
    pen.fillRect(x, 4, 1, canvas.clientHeight);
    pen.fillStyle = themed("muted");
    pen.fillText(`${(tick / unit).toFixed(decimals)} ${symbol}`, x + 5, 12);
  }
  pen.fillStyle = themed("text");
  const { start, length } = tables.losses;
  start.forEach((time, row) =>
    pen.fillRect((time - from) * scale - 1, 19, 3 + length[row] * scale, 5),
  );
}
