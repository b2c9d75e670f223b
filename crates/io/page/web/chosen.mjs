// The bar that has the chosen function's whole name, and what can be done with that function.
import { data } from "page/data.mjs";
import { find, findAs, hideTip, makeButton, say } from "page/dom.mjs";
import { shape } from "page/rules.mjs";
import { change } from "page/state.mjs";

/** @type {number | null} */
let chosen = null;

const name = find("#function-name");
const menu = find("#menu");

/** The selected name can still be copied by hand where the browser denies the clipboard. */
function copyName() {
  getSelection()?.selectAllChildren(name);
  navigator.clipboard?.writeText(data.names[chosen ?? 0]).catch(() => {});
}

/** @type {{title: string, key: string, help: string, run: (id: number) => void}[]} */
const ACTIONS = [
  {
    title: "Hide",
    key: "h",
    help: "Give its own weight to its callers",
    run: (id) => shape("hide", id),
  },
  {
    title: "Fold",
    key: "f",
    help: "Give it the weight of all that it calls",
    run: (id) => shape("fold", id),
  },
  {
    title: "Root",
    key: "r",
    help: "Keep only its stacks, and start them at it",
    run: (id) => shape("root", id),
  },
  {
    title: "Source",
    key: "v",
    help: "Show its lines and instructions",
    run: (id) => change({ tab: "source", function: id }),
  },
  { title: "Copy", key: "c", help: "Copy its whole name", run: copyName },
];

/** @type {(action: (typeof ACTIONS)[number]) => () => void} */
const onChosen = (action) => () => void (chosen !== null && action.run(chosen));

/** What each key does with the chosen function. */
export const FUNCTION_KEYS = Object.fromEntries(ACTIONS.map((it) => [it.key, onChosen(it)]));

const makeButtons = () =>
  ACTIONS.map((action) => {
    const button = makeButton(action.title, onChosen(action));
    button.title = `${action.help} (${action.key.toUpperCase()})`;
    return button;
  });

export const chosenFunction = () => chosen;

/** @param {number | null} id */
export function showChosen(id) {
  chosen = id;
  say(name, id === null ? "" : data.names[id]);
  say(
    find("#function-module"),
    id === null ? "Click a function, or right-click it." : data.modules[id],
  );
  findAs("#actions", HTMLFieldSetElement).disabled = id === null;
}

/**
 * Offers the actions at the pointer, in place of the browser's menu.
 * @param {MouseEvent} event
 */
export function showMenu(event) {
  event.preventDefault();
  hideTip();
  menu.hidden = false;
  menu.style.left = `${Math.min(event.clientX, innerWidth - menu.offsetWidth)}px`;
  menu.style.top = `${Math.min(event.clientY, innerHeight - menu.offsetHeight)}px`;
}

/** @returns {boolean} Whether it was open. */
export function closeMenu() {
  const wasOpen = !menu.hidden;
  menu.hidden = true;
  return wasOpen;
}

find("#actions").append(...makeButtons());
menu.append(...makeButtons());
// The focus stays where it is, so that the keys go on working there.
menu.addEventListener("mousedown", (event) => event.preventDefault());
addEventListener("click", (event) => event.button === 0 && closeMenu());
