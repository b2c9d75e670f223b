// The flame graph's frames, either way up. Children are found only when they are wide enough to draw.
import { profiles } from "page/profile.mjs";
import { state } from "page/state.mjs";
import { ROOT } from "page/tree.mjs";

export class Frame {
  /** @type {Frame[] | undefined} */
  #children;
  /** @type {number[]} The nodes that it stands for. */
  nodes = [];
  /** @type {number[]} When inverted, the leaf from which each of those was reached. */
  leaves = [];
  after = 0;
  before = 0;

  /**
   * @param {number} id Its function.
   * @param {Frame | null} parent
   */
  constructor(id, parent) {
    this.id = id;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {ReturnType<typeof profiles>} */
    this.profiles = parent?.profiles ?? profiles();
  }

  static root() {
    const root = new Frame(ROOT, null);
    root.#add(ROOT, ROOT, "total");
    return root;
  }

  get width() {
    return state.hasBaselineWidths && this.profiles.before ? this.before : this.after;
  }

  /** @type {(node: number, leaf: number, part: "own" | "total") => void} */
  #add(node, leaf, part) {
    this.nodes.push(node);
    this.leaves.push(leaf);
    this.after += this.profiles.after[part][leaf];
    this.before += this.profiles.before?.[part][leaf] ?? 0;
  }

  /** @returns {Frame[]} Widest first. */
  get children() {
    if (this.#children) return this.#children;
    const { shape, after, before } = this.profiles;
    const { functions, tree } = shape;
    const { parents, firstChildren, siblings } = tree;
    const part = state.isInverted ? "own" : "total";
    /** @type {Map<number, Frame>} */
    const found = new Map();
    /** @type {(node: number, leaf: number) => void} */
    const offer = (node, leaf) => {
      if (node === ROOT || !(after[part][leaf] || before?.[part][leaf])) return;
      const child = found.get(functions[node]) ?? new Frame(functions[node], this);
      found.set(child.id, child);
      child.#add(node, leaf, part);
    };
    if (!state.isInverted) {
      for (let node = firstChildren[this.nodes[0]]; node !== ROOT; node = siblings[node])
        offer(node, node);
    } else if (this.parent) {
      this.nodes.forEach((node, index) => offer(parents[node], this.leaves[index]));
    } else {
      for (let node = 1; node < tree.size; node++) offer(node, node);
    }
    this.#children = [...found.values()]
      .filter((child) => child.width > 0)
      .sort((a, b) => b.width - a.width);
    return this.#children;
  }

  /** @returns {number[]} The functions from below the root down to this one. */
  get path() {
    const path = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
      path.push(frame.id);
    return path.reverse();
  }

  /**
   * Follows a path of functions as far as this graph has it.
   * @param {number[]} path
   * @returns {Frame}
   */
  nearest(path) {
    /** @type {Frame} */
    let frame = this;
    for (const id of path) {
      const next = frame.children.find((child) => child.id === id);
      if (!next) break;
      frame = next;
    }
    return frame;
  }
}
