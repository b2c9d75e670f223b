// The metric that is chosen, and its values as text. No script knows a metric by its name.
import { data } from "page/data.mjs";
import { BY_UNIT, count } from "page/format.mjs";
import { chosenPath, isWhole, state } from "page/state.mjs";

/** While a call's path is chosen, that is what stacks are weighted by. */
export const metric = () =>
  data.metrics.find(({ name, isOfPath }) => (chosenPath() ? isOfPath : name === state.metric)) ??
  data.metrics[0];

/** A part of one recording says nothing beside the whole of another. */
export const isComparing = () => data.heading.baseline !== null && !metric().mismatch && isWhole();

/** @type {(value: number) => string} */
export const amount = (value) => BY_UNIT[metric().unit](value);

/**
 * As in "1.5 ms of sleep" and "1,200 events".
 * @type {(value: number) => string}
 */
export const amountOf = (value) =>
  `${amount(value)} ${metric().unit === "count" ? "" : "of "}${metric().noun}`;

/** @type {(change: number) => string} */
export const growth = (change) =>
  ["−", "", "+"][Math.sign(Math.round(change)) + 1] + amount(Math.abs(change));

/** @returns {string} A sentence that follows another, or nothing if all occurrences have stacks. */
export function describeStackless() {
  const { withoutStack, baselineWithoutStack, flags } = metric();
  if (withoutStack + baselineWithoutStack === 0) return "";
  const before =
    baselineWithoutStack > 0 ? `, nor for ${count(baselineWithoutStack)} in the baseline` : "";
  return ` No stack was recorded for ${count(withoutStack)} in this recording${before}, so they are left out; record with ${flags}.`;
}
