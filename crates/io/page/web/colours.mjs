// A function's module picks its hue and its name the shade, alike in every page.
import { data } from "page/data.mjs";
import { hash } from "page/format.mjs";

const KERNEL_HUE = 212;
const GROWN_HUE = 3;
/** Blue is the kernel's, and violet marks what a search finds. */
const HUES = [24, 36, 12, 46, 84, 140, 168];
/** These are under and between all other code, which should stand out from them. */
const RUNTIME = /^(libc[.-]|ld-|libpthread[.-])/;

/** @type {Map<string, string>} */
const theme = new Map();

export const forgetTheme = () => theme.clear();

/** @type {(name: string) => string} */
export function themed(name) {
  if (!theme.has(name)) {
    theme.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  }
  return theme.get(name) ?? "";
}

/** @type {(hue: number, saturation: number, lightness: number) => string} */
const fill = (hue, saturation, lightness) =>
  `hsl(${hue} ${saturation * Number(themed("fill-saturation"))}% ${lightness}%)`;

/**
 * Greens glare at the saturation that suits oranges.
 * @type {(hue: number, name: string, saturation?: number) => string}
 */
function shade(hue, name, saturation = hue > 60 && hue < 200 ? 50 : 92) {
  return fill(hue, saturation, parseFloat(themed("fill-lightness")) + (hash(name) % 9) - 4);
}

/** @type {(id: number) => string} */
export function ofFunction(id) {
  const module = data.modules[id];
  if (!module) return ofChange(0, 0);
  if (RUNTIME.test(module)) return shade(34, data.names[id], 28);
  return shade(
    module === "[kernel]" ? KERNEL_HUE : HUES[hash(module) % HUES.length],
    data.names[id],
  );
}

/**
 * Neighbours on the timeline are mostly of one module, so there the name picks the hue.
 * @type {(id: number) => string}
 */
export const ofSlice = (id) =>
  shade([160, 190, 130, 28, 90, 48, 175][hash(data.names[id]) % 7], data.names[id]);

/** @type {(before: number, after: number) => string} */
export function ofChange(before, after) {
  const part = Math.abs(after - before) / Math.max(before, after, 1);
  const [neutral, full] = ["neutral-lightness", "fill-lightness"].map((name) =>
    parseFloat(themed(name)),
  );
  const lightness = neutral + 1.7 * (full - neutral) * part;
  return fill(after > before ? GROWN_HUE : KERNEL_HUE, 10 + 85 * Math.min(1, 2 * part), lightness);
}
