// Starts the page, and owns the tabs, the controls beside them, and the keys that work everywhere.
import { forgetTheme } from "page/colours.mjs";
import { data, tables } from "page/data.mjs";
import { find, findAs, hideTip } from "page/dom.mjs";
import { showEvents } from "page/events.mjs";
import { resetZoom, showFlame } from "page/flame.mjs";
import { showFunctions } from "page/functions.mjs";
import { showHeading } from "page/heading.mjs";
import { showLocks } from "page/locks.mjs";
import { metric } from "page/metric.mjs";
import { change, follow, isComparing, state } from "page/state.mjs";
import { panBy, showAll, showTimeline, zoomBy, zoomToRange } from "page/timeline.mjs";

/** @type {Record<string, () => void>} */
const TABS = { flame: showFlame, functions: showFunctions, locks: showLocks, events: showEvents };
const tabNames = Object.keys(TABS);
const [searchBox, invert, widths] = ["#search", "#invert", "#widths"].map((it) =>
  findAs(it, HTMLInputElement),
);
const weight = findAs("#weight", HTMLSelectElement);
const keys = findAs("#keys", HTMLDialogElement);

function showTab() {
  for (const name of tabNames) {
    find(`#${name}`).hidden = name !== state.tab;
    find(`#tab-${name}`).ariaSelected = String(name === state.tab);
    find(`#tab-${name}`).tabIndex = name === state.tab ? 0 : -1;
  }
  find("#weight-label").hidden = !["flame", "functions"].includes(state.tab);
  find("#invert-label").hidden = state.tab !== "flame";
  find("#widths-label").hidden = state.tab !== "flame" || !isComparing();
  [invert.checked, widths.checked] = [state.isInverted, state.hasBaselineWidths];
  hideTip();
  TABS[state.tab]();
}

/** @param {string} tab */
function goTo(tab) {
  change({ tab });
  requestAnimationFrame(() => find(`#${tab}[tabindex], #${tab} .table`).focus());
}

function escape() {
  if (state.query || document.activeElement === searchBox) {
    searchBox.value = "";
    change({ query: "" });
    goTo(state.tab);
  } else if (!resetZoom()) showAll();
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  ...Object.fromEntries(tabNames.map((tab, index) => [index + 1, () => goTo(tab)])),
  0: () => find("#stage").focus(),
  "/": () => searchBox.select(),
  "?": () => keys.showModal(),
  i: () => change({ isInverted: !state.isInverted }),
  b: () => change({ hasBaselineWidths: !state.hasBaselineWidths }),
  t: () => change({ isDark: !state.isDark }),
  w: () => zoomBy(0.7),
  s: () => zoomBy(1 / 0.7),
  a: () => panBy(-0.15),
  d: () => panBy(0.15),
  z: zoomToRange,
  escape,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping =
    event.target instanceof Element && event.target.matches("select, input:not([type=checkbox])");
  if (
    keys.open ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    (isTyping && event.key !== "Escape")
  )
    return;
  const key = event.key.toLowerCase();
  if (!(key in SHORTCUTS)) return;
  event.preventDefault();
  SHORTCUTS[key]();
}

/** @type {(metric: import("page/data.mjs").Metric) => boolean} */
const hasRows = (it) => it.tables.some((name) => tables[name].rows > 0);

function connectControls() {
  for (const it of data.metrics) {
    const isChosen = it.name === state.metric;
    if (isChosen || (it.isRecorded && hasRows(it)))
      weight.add(new Option(it.title, it.name, false, isChosen));
  }
  for (const tab of tabNames) find(`#tab-${tab}`).addEventListener("click", () => change({ tab }));
  find("#tabs").addEventListener("keydown", (event) => {
    const tab =
      tabNames[tabNames.indexOf(state.tab) + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN)];
    if (tab) change({ tab });
    if (tab) find(`#tab-${tab}`).focus();
  });
  weight.addEventListener("change", () => change({ metric: weight.value }));
  searchBox.addEventListener("input", () => change({ query: searchBox.value }));
  invert.addEventListener("change", SHORTCUTS.i);
  widths.addEventListener("change", SHORTCUTS.b);
  find("#theme").addEventListener("click", SHORTCUTS.t);
  find("#help").addEventListener("click", SHORTCUTS["?"]);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", (it) =>
    change({ isDark: it.matches }),
  );
  addEventListener("keydown", onKey);
  addEventListener("resize", () => change({ tab: state.tab }));
}

/** The tab that the page opens with. */
function fittingTab() {
  if (data.heading.baseline !== null) return "flame";
  if (metric().tables.includes("waits") && data.locks.length > 0) return "locks";
  if (hasRows(metric()) || metric().withoutStack > 0) return "flame";
  return tables.events.rows > 0 ? "events" : "functions";
}

state.tab = fittingTab();
follow(["isDark"], () => {
  document.documentElement.dataset.theme = state.isDark ? "dark" : "light";
  forgetTheme();
});
showHeading();
connectControls();
showTimeline();
follow(
  ["tab", "range", "lanes", "metric", "query", "isInverted", "hasBaselineWidths", "isDark"],
  showTab,
);
document.body.ariaBusy = null;
