// The rules that shape stacks: making them, the list of those that apply, and undoing them.
import { data } from "page/data.mjs";
import { find, findAs, make, makeButton } from "page/dom.mjs";
import { plain } from "page/format.mjs";
import { fittingName, functionIds, qualifiedName } from "page/names.mjs";
import { change, follow, NO_ZOOM, state } from "page/state.mjs";

/** @typedef {import("page/data.mjs").Rule} Rule */

const TITLES = { hide: "Hide", fold: "Fold", root: "Root", "own-code": "Own code only" };
const LABEL_PIXELS = 240;

/** @type {Rule} */
const OWN_CODE = { action: "own-code", target: "", functions: [] };

/** @type {Rule[][]} Each shaping that there has been, with the present one last. */
const shapings = [];

/**
 * @param {string} action
 * @param {string} target The pattern of one of `view`'s flags, or else a qualified name.
 * @returns {Rule | undefined} Nothing if there is no such action or function.
 */
export function ruleOf(action, target) {
  if (action === OWN_CODE.action) return target ? undefined : OWN_CODE;
  if (action !== "hide" && action !== "fold" && action !== "root") return undefined;
  const given = data.shaping.find((it) => it.action === action && it.target === target);
  const functions = functionIds.filter((id) => qualifiedName(id) === target);
  return given ?? (functions.length > 0 ? { action, target, functions } : undefined);
}

/** @type {(action: "hide" | "fold" | "root", id: number) => void} */
export function shape(action, id) {
  const rule = ruleOf(action, qualifiedName(id));
  if (!rule) return;
  // Several roots keep the stacks through any of them, so one below another would change nothing.
  const isReplaced = (/** @type {Rule} */ it) =>
    it.action === action && (action === "root" || it.target === rule.target);
  const { path } = state.zoom;
  const keepsZoom = action !== "root" && path.at(-1) !== id;
  const shorter = path.filter((it) => action !== "hide" || it !== id);
  change({
    shaping: [...state.shaping.filter((it) => !isReplaced(it)), rule],
    zoom: keepsZoom ? { ...NO_ZOOM, path: shorter } : NO_ZOOM,
  });
}

export const hasOwnCodeRule = () => state.shaping.some((it) => it.action === OWN_CODE.action);

export function toggleOwnCode() {
  const others = state.shaping.filter((it) => it.action !== OWN_CODE.action);
  change({ shaping: hasOwnCodeRule() ? others : [...others, OWN_CODE], zoom: NO_ZOOM });
}

/** Goes back to the shaping before. With none, as after a reload, it removes the last rule. */
export function undoShaping() {
  shapings.pop();
  change({ shaping: shapings.pop() ?? state.shaping.slice(0, -1) });
}

/** @type {(rule: Rule) => HTMLElement} */
function makeEntry(rule) {
  const { action, target, functions } = rule;
  const isName = functions.length > 0 && qualifiedName(functions[0]) === target;
  const label = isName ? fittingName(functions[0], LABEL_PIXELS) : target;
  const remove = makeButton("×", () =>
    change({ shaping: state.shaping.filter((it) => it !== rule) }),
  );
  remove.ariaLabel = plain(`Remove: ${TITLES[action]} ${label}`);
  const entry = make("li", "", make("strong", "", TITLES[action]), make("span", "", label));
  if (target && functions.length === 0) entry.append(make("em", "", "matches nothing"));
  entry.append(remove);
  entry.title = plain(target);
  return entry;
}

function showRules() {
  if (JSON.stringify(shapings.at(-1)) !== JSON.stringify(state.shaping))
    shapings.push(state.shaping);
  find("#rules").replaceChildren(...state.shaping.map(makeEntry));
  find("#shaping").hidden = state.shaping.length === 0;
  findAs("#own-code", HTMLInputElement).checked = hasOwnCodeRule();
}

export function connectRules() {
  find("#own-code").addEventListener("change", toggleOwnCode);
  find("#undo").addEventListener("click", undoShaping);
  follow(["shaping"], showRules);
}
