// Applies the rules to the tree of functions. It has to agree with `Shaping` in the analysis crate,
// which says in what order they apply.
import { data, tables } from "page/data.mjs";
import { state } from "page/state.mjs";
import { ROOT, Tree, TreeBuilder } from "page/tree.mjs";

/**
 * @typedef {import("page/data.mjs").Rule} Rule
 *
 * @typedef {object} Shaped The last three say what has become of each node of the recorded tree.
 * @property {Tree} tree
 * @property {Uint32Array} functions Of each node of that tree.
 * @property {Uint32Array} places The node that gets its own weight.
 * @property {Uint8Array} isKept Whether its frame is still there.
 * @property {Uint8Array} isRooted Whether its stack goes through a root, or no root is asked for.
 */

const { rows: size, parent: parents, key: functions } = tables.tree;
const standIns = new Map(data.standIns.map((it) => [it.module, it]));

/** @type {(rules: Rule[], action: Rule["action"]) => Uint8Array} */
function marked(rules, action) {
  const marks = new Uint8Array(data.names.length);
  for (const rule of rules)
    if (rule.action === action) for (const id of rule.functions) marks[id] = 1;
  return marks;
}

/** @returns {Shaped} */
function unshaped() {
  const all = new Uint8Array(size).fill(1);
  const places = parents.map((_, node) => node);
  return { tree: new Tree(parents), functions, places, isKept: all, isRooted: all };
}

/** @type {(rules: Rule[]) => Shaped} */
function apply(rules) {
  const isRoot = marked(rules, "root");
  const isFolded = marked(rules, "fold");
  const isHidden = marked(rules, "hide");
  const dropsForeign = rules.some((rule) => rule.action === "own-code");
  const isRemark = new Set(data.remarks);

  const built = new TreeBuilder(size + 1 + 2 * standIns.size * (1 + isRemark.size));
  const places = new Uint32Array(size);
  const isKept = new Uint8Array(size);
  const isRooted = new Uint8Array(size);
  isRooted[ROOT] = Number(!rules.some((rule) => rule.action === "root"));
  const isClosed = new Uint8Array(size);
  /** The shaped node of the frames that are kept so far. */
  const prefixes = new Uint32Array(size);
  const hasFrames = new Uint8Array(size);
  /** While no frame is kept: the outermost function that was dropped, and whether any was hidden. */
  const firstDropped = new Uint32Array(size);
  const hasHidden = new Uint8Array(size);

  for (let node = 1; node < size; node++) {
    const id = functions[node];
    const startsHere = isRoot[id] && !isRooted[parents[node]];
    const above = startsHere ? ROOT : parents[node];
    isRooted[node] = isRooted[parents[node]] | isRoot[id];
    isClosed[node] = isClosed[above] | isFolded[id];
    if (isClosed[above]) {
      places[node] = places[above];
      continue;
    }
    const isDropped = isHidden[id] || (dropsForeign && !data.isOwn[id]);
    isKept[node] = Number(!isDropped);
    prefixes[node] = isDropped ? prefixes[above] : built.child(prefixes[above], id);
    places[node] = prefixes[node];
    hasFrames[node] = hasFrames[above] || Number(!isDropped && !isRemark.has(id));
    if (hasFrames[node]) continue;
    firstDropped[node] = firstDropped[above] || (isDropped ? id : ROOT);
    hasHidden[node] = hasHidden[above] | isHidden[id];
    const standIn = firstDropped[node] && standIns.get(data.modules[firstDropped[node]]);
    if (standIn)
      places[node] = built.child(
        prefixes[node],
        hasHidden[node] ? standIn.hidden : standIn.foreign,
      );
  }
  const tree = new Tree(built.parents.subarray(0, built.size));
  return { tree, functions: built.functions, places, isKept, isRooted };
}

/** @type {{rules: Rule[], shape: Shaped} | undefined} */
let latest;

/** @returns {Shaped} The tree as the state's rules shape it. */
export function shaped() {
  const rules = state.shaping;
  if (latest?.rules !== rules)
    latest = { rules, shape: rules.length > 0 ? apply(rules) : unshaped() };
  return latest.shape;
}
