// A tree of numbered nodes, in which each comes after its parent.

export const ROOT = 0;

export class Tree {
  /** @param {Uint32Array} parents */
  constructor(parents) {
    this.parents = parents;
    this.size = parents.length;
    /** Each node's children are a chain through `siblings`, which the root ends. */
    this.firstChildren = new Uint32Array(this.size);
    this.siblings = new Uint32Array(this.size);
    for (let node = 1; node < this.size; node++) {
      this.siblings[node] = this.firstChildren[parents[node]];
      this.firstChildren[parents[node]] = node;
    }
  }

  /**
   * Each node's weight, with those of all the nodes below it.
   * @type {(own: Float64Array) => Float64Array}
   */
  totals(own) {
    const total = own.slice();
    for (let node = this.size - 1; node > ROOT; node--) total[this.parents[node]] += total[node];
    return total;
  }

  /**
   * Sums totals by key. A node below another with its key adds nothing, so recursion counts once.
   * @param {Float64Array | undefined} totals
   * @param {number} keyCount
   * @param {(node: number) => number} keyOf
   * @returns {Float64Array}
   */
  sumOutermost(totals, keyCount, keyOf) {
    const { parents, firstChildren, siblings } = this;
    const sums = new Float64Array(keyCount);
    const timesAbove = new Uint32Array(keyCount);
    const keysAbove = [];
    for (let node = firstChildren[ROOT]; totals && node !== ROOT;) {
      const key = keyOf(node);
      keysAbove.push(key);
      if (timesAbove[key]++ === 0) sums[key] += totals[node];
      let next = totals[node] > 0 ? firstChildren[node] : ROOT;
      for (; next === ROOT && node !== ROOT; node = parents[node]) {
        timesAbove[keysAbove.pop() ?? 0]--;
        next = siblings[node];
      }
      node = next;
    }
    return sums;
  }
}

/** Makes a tree of functions, in which a parent has one child for each function. */
export class TreeBuilder {
  size = 1;

  /** @param {number} most The most nodes that it will have. */
  constructor(most) {
    this.parents = new Uint32Array(most);
    this.functions = new Uint32Array(most);
    /** A hash table of nodes. A `Map` takes ten times as long. */
    this.slots = new Uint32Array(2 ** Math.ceil(Math.log2(2 * most)));
  }

  /**
   * Finds a child, or adds it.
   * @type {(parent: number, id: number) => number}
   */
  child(parent, id) {
    const { parents, functions, slots } = this;
    const mixed = Math.imul(parent ^ Math.imul(id, 0x85ebca6b), 0x9e3779b1);
    let slot = (mixed ^ (mixed >>> 15)) & (slots.length - 1);
    for (; slots[slot] !== ROOT; slot = (slot + 1) & (slots.length - 1))
      if (parents[slots[slot]] === parent && functions[slots[slot]] === id) return slots[slot];
    parents[this.size] = parent;
    functions[this.size] = id;
    slots[slot] = this.size;
    return this.size++;
  }
}
