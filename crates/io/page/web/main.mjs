// Starts the page, and owns the tabs, the controls beside them, and the keys that work everywhere.
import { chosenFunction, closeMenu, FUNCTION_KEYS, showChosen } from "page/chosen.mjs";
import { forgetTheme } from "page/colours.mjs";
import { data, tables } from "page/data.mjs";
import { find, findAs, hideTip } from "page/dom.mjs";
import { connectEnds, showEnds } from "page/ends.mjs";
import { eventTable, showEvents } from "page/events.mjs";
import { enterFlame, resetZoom, showFlame } from "page/flame.mjs";
import { functionTable, showFunctions } from "page/functions.mjs";
import { showHeading } from "page/heading.mjs";
import { connectHistory } from "page/history.mjs";
import { lockTable, showLocks } from "page/locks.mjs";
import { isComparing, metric } from "page/metric.mjs";
import { connectRules, toggleOwnCode, undoShaping } from "page/rules.mjs";
import { enterSource, showSource } from "page/source.mjs";
import {
  afterFollowers,
  change,
  chosenPath,
  follow,
  isOnly,
  NO_ZOOM,
  state,
  TABS,
  tellFollowers,
} from "page/state.mjs";
import { panBy, showAll, showTimeline, zoomBy, zoomToRange } from "page/timeline.mjs";

/**
 * @typedef {object} Panel What a tab shows.
 * @property {(changed: Set<string>) => void} show
 * @property {() => void} enter Puts the focus on what the search has found.
 * @property {boolean} isOfFunctions Whether it has a weight, and a chosen function.
 */

/** @type {Record<string, Panel>} */
const PANELS = {
  flame: { show: showFlame, enter: enterFlame, isOfFunctions: true },
  functions: { show: showFunctions, enter: () => functionTable.enter(), isOfFunctions: true },
  locks: { show: showLocks, enter: () => lockTable.enter(), isOfFunctions: false },
  events: { show: showEvents, enter: () => eventTable.enter(), isOfFunctions: false },
  source: { show: showSource, enter: enterSource, isOfFunctions: true },
};

const searchBox = findAs("#search", HTMLInputElement);
const invert = findAs("#invert", HTMLInputElement);
const widths = findAs("#widths", HTMLInputElement);
const weight = findAs("#weight", HTMLSelectElement);
const keys = findAs("#keys", HTMLDialogElement);

const focusPanel = () => find(`#${state.tab}[tabindex], #${state.tab} .table`).focus();

/** @param {Set<string>} changed */
function showTab(changed) {
  const focused = document.activeElement;
  for (const name of TABS) {
    find(`#${name}`).hidden = name !== state.tab;
    find(`#tab-${name}`).ariaSelected = String(name === state.tab);
    find(`#tab-${name}`).tabIndex = name === state.tab ? 0 : -1;
  }
  const panel = PANELS[state.tab];
  find("#weight-label").hidden = !panel.isOfFunctions;
  find("#chosen").hidden = !panel.isOfFunctions;
  find("#invert-label").hidden = state.tab !== "flame";
  find("#widths-label").hidden = state.tab !== "flame" || !isComparing();
  invert.checked = state.isInverted;
  widths.checked = state.hasBaselineWidths;
  weight.value = metric().name;
  if (searchBox.value !== state.query) searchBox.value = state.query;
  hideTip();
  // A right click chooses a row, and opens the menu for it.
  if (!isOnly(changed, "function")) closeMenu();
  showChosen(null);
  panel.show(changed);
  // Keys would lead nowhere from a control that has just gone.
  const isGone =
    focused instanceof HTMLElement && (!focused.offsetHeight || focused.matches(":disabled"));
  if (isGone || (focused === document.body && isOnly(changed, "shaping"))) focusPanel();
}

/** @param {string} tab */
function switchTo(tab) {
  change(tab === "source" ? { tab, function: chosenFunction() ?? state.function } : { tab });
}

/** @param {string} tab */
function goTo(tab) {
  switchTo(tab);
  afterFollowers(focusPanel);
}

function escape() {
  if (closeMenu()) return;
  if (state.query) change({ query: "" });
  else if (!resetZoom()) showAll();
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  ...Object.fromEntries(TABS.map((tab, index) => [index + 1, () => goTo(tab)])),
  ...FUNCTION_KEYS,
  0: () => find("#stage").focus(),
  "/": () => {
    searchBox.focus();
    searchBox.select();
  },
  "?": () => keys.showModal(),
  i: () => change({ isInverted: !state.isInverted, zoom: NO_ZOOM }),
  b: () => change({ hasBaselineWidths: !state.hasBaselineWidths }),
  t: () => change({ isDark: !state.isDark }),
  o: toggleOwnCode,
  u: undoShaping,
  w: () => zoomBy(0.7),
  s: () => zoomBy(1 / 0.7),
  a: () => panBy(-0.15),
  d: () => panBy(0.15),
  z: zoomToRange,
  escape,
};

/** @type {(event: KeyboardEvent, box: Element) => void} */
function onKeyInBox(event, box) {
  if (event.key === "Escape") {
    showEnds();
    if (box.closest("#timeline")) find("#stage").focus();
    else focusPanel();
  } else if (event.key === "Enter" && box === searchBox) {
    afterFollowers(PANELS[state.tab].enter);
  } else return;
  event.preventDefault();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (keys.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { target } = event;
  if (target instanceof Element && target.matches("select, input:not([type=checkbox])"))
    return onKeyInBox(event, target);
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(SHORTCUTS, key)) return;
  event.preventDefault();
  // A key that comes within a frame of a click has to act on what that click chose.
  tellFollowers();
  SHORTCUTS[key]();
}

function connectControls() {
  for (const it of data.metrics) if (it.isOffered) weight.add(new Option(it.title, it.name));
  for (const tab of TABS) find(`#tab-${tab}`).addEventListener("click", () => switchTo(tab));
  find("#tabs").addEventListener("keydown", (event) => {
    const tab =
      TABS[TABS.indexOf(state.tab) + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN)];
    if (!tab) return;
    switchTo(tab);
    find(`#tab-${tab}`).focus();
  });
  weight.addEventListener("change", () =>
    change(chosenPath() ? { metric: weight.value, event: null } : { metric: weight.value }),
  );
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
  const hasRows = metric().tables.some((name) => tables[name].rows > 0);
  if (hasRows || metric().withoutStack > 0) return "flame";
  return tables.events.rows > 0 ? "events" : "functions";
}

state.tab = fittingTab();
connectHistory();
follow(["isDark"], () => {
  document.documentElement.dataset.theme = state.isDark ? "dark" : "light";
  forgetTheme();
});
showHeading();
connectControls();
connectEnds();
connectRules();
showTimeline();
const TIMELINE_ONLY = ["view", "laneFilter"];
const allKeys = /** @type {import("page/state.mjs").Key[]} */ (Object.keys(state));
follow(
  allKeys.filter((key) => !TIMELINE_ONLY.includes(key)),
  showTab,
);
document.body.ariaBusy = null;
