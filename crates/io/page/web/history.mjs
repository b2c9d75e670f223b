// Keeps the URL's fragment and the state alike, with a step of the browser's history for each action.
import { find, say } from "page/dom.mjs";
import { fromFragment, toFragment } from "page/link.mjs";
import { change, follow, state } from "page/state.mjs";

/** @typedef {import("page/state.mjs").Key} Key */

/** Typing, dragging and moving through rows change these many times in one action. */
const GRADUAL = ["range", "view", "query", "laneFilter", "function", "lock", "eventType", "event"];
/** Browsers refuse more than 200 changes of the URL in 10 seconds. */
const WRITE_EVERY_MS = 100;

const KEYS = /** @type {Key[]} */ (Object.keys(state)).filter((key) => key !== "isDark");

let defaults = state;
/** The fragment that stands for the state, which the URL may not have yet. */
let latest = "";
/** The keys that the action under way changes, if it is gradual. */
let action = "";
/** @type {number | undefined} */
let timer;

function cancelWrite() {
  clearTimeout(timer);
  timer = undefined;
}

function finishWrite() {
  if (timer !== undefined) history.replaceState(null, "", `#${latest}`);
  cancelWrite();
}

/** @param {Set<string>} changed */
function write(changed) {
  const fragment = toFragment(state, defaults);
  if (fragment === latest) return;
  const keys = [...changed];
  const previous = action;
  action = keys.every((key) => GRADUAL.includes(key)) ? keys.join() : "";
  if (action && action === previous) {
    timer ??= setTimeout(finishWrite, WRITE_EVERY_MS);
  } else {
    finishWrite();
    history.pushState(null, "", `#${fragment}`);
  }
  latest = fragment;
  find("#notice").hidden = true;
}

/** @returns {typeof state} */
function read() {
  cancelWrite();
  action = "";
  const linked = fromFragment(location.hash.slice(1), defaults);
  find("#notice").hidden = linked !== null;
  say(find("#notice"), "The link is damaged, or is for another page, so this is the default view.");
  const next = { ...(linked ?? defaults), isDark: state.isDark };
  latest = toFragment(next, defaults);
  return next;
}

/** Takes the state as it is for the default, and then applies the URL's fragment. */
export function connectHistory() {
  defaults = { ...state };
  Object.assign(state, read());
  follow(KEYS, write);
  addEventListener("popstate", () => change(read()));
  addEventListener("keyup", (event) => event.key === "Enter" && (action = ""));
  addEventListener("keydown", (event) => event.key === "Enter" && (action = ""), true);
  addEventListener("pointerdown", () => (action = ""), true);
  addEventListener("focusin", () => (action = ""));
  addEventListener("blur", finishWrite);
}
