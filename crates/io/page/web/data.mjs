// Unpacks what the page was written with. `src/contents.rs` is the other half. Times are nanoseconds.

/**
 * @typedef {object} Table A row is one record, or `count` like ones between `start` and `start + length`.
 * @property {number} rows
 * @property {number} step The time within which records were merged, or 0.
 * @property {string} noun What its rows are called.
 * @property {boolean} hasTimes Whether its rows say when they happened.
 * @property {Float64Array} start
 * @property {Float64Array} length
 * @property {Float64Array} weight
 * @property {Float64Array} count
 * @property {Float64Array} longest Only where the count is above 1.
 * @property {Uint32Array} lane
 * @property {Uint32Array} key An event type, a lock, or a function.
 * @property {Uint32Array} stack A row of the table of stacks.
 * @property {Uint32Array} mark How a slice ended, the tid of a lock's holder, or a calling function.
 * @property {Uint32Array} [waiter] For a lock's holder, the stack of the thread that waited.
 * @property {Uint32Array} path The number of a listed call's critical path, or 0. It is the key of that path's rows.
 * @property {Uint32Array} parent In the tree of functions, and in the table of stacks, the caller's row.
 * @property {Uint32Array} node A stack's place in the tree of functions.
 * @property {Uint32Array} site Where a stack's innermost frame is, as a row of the table of sites.
 * @property {Uint32Array} file A site's file. This and the next two are 0 where they are unknown.
 * @property {Uint32Array} line
 * @property {Uint32Array} instruction It counts from 1.
 *
 * @typedef {{action: "hide" | "fold" | "root" | "own-code", target: string, functions: number[]}} Rule
 * @typedef {{function: number, kind: string, level: string, severity: number, isSevere: boolean, lasts: boolean, stride: number}} EventType
 * @typedef {{message: string, advice: string, excerpt?: string}} Warning
 * @typedef {{name: string, process: string, pid: number, tid: number, start: number, end: number}} Lane
 * @typedef {{name: string, kind: string, idle: boolean | null, acquired: number | null}} Lock
 *
 * @typedef {object} Metric `src/metrics.rs` says what each property means.
 * @property {string} name
 * @property {string} title
 * @property {string} noun
 * @property {"ns" | "bytes" | "count"} unit
 * @property {string[]} tables
 * @property {boolean} isInclusive
 * @property {boolean} isOfPath
 * @property {boolean} isOffered
 * @property {string | null} mismatch
 * @property {number} withoutStack
 * @property {number} baselineWithoutStack
 * @property {string} flags
 *
 * @typedef {object} Code `src/code.rs` says what each property means.
 * @property {Record<number, Record<number, string>>} lines
 * @property {Record<number, {file: number, first: number, last: number}[] | undefined>} excerpts
 * @property {{address: string, text: string}[]} instructions
 * @property {number[]} pieceEnds
 *
 * @typedef {object} Description
 * @property {{title: string, baseline: string | null, facts: string[], health: string, warnings: Warning[], minorWarnings: number}} heading
 * @property {[number, number]} extent
 * @property {Metric[]} metrics
 * @property {string} metric The name of the one to show first.
 * @property {Lane[]} lanes
 * @property {string[]} names Of the functions.
 * @property {string[]} modules Of the functions.
 * @property {string[][]} forms The shorter forms of each function's name, longest first.
 * @property {string[][]} distinctForms Likewise, but such that no other name has them.
 * @property {{module: string, hidden: number, foreign: number}[]} standIns
 * @property {number[]} remarks This and its neighbours are explained in `src/roles.rs`.
 * @property {number[]} isOwn
 * @property {number[]} isLockLibrary
 * @property {Rule[]} shaping What `view` was asked for.
 * @property {string[]} files
 * @property {Code | null} code
 * @property {Record<number, string | undefined>} threadNames By tid.
 * @property {EventType[]} types
 * @property {Lock[]} locks
 * @property {Record<number, number[][] | undefined>} memory By pid: times, with the heap, the own mappings and the resident size from then on.
 * @property {string[]} fields Of the listed events.
 * @property {{sharingThreads: number, shortenedShare: number, linelessShare: number, pathless: number, cutTexts: number}} summarised
 * @property {[string, {rows: number, step: number, noun: string, hasTimes: boolean, columns: [string, boolean][]}][]} tables
 */

/** The columns of amounts. The others hold indices. */
const AMOUNTS = ["start", "length", "weight", "count", "longest"];

/** @returns {Promise<Uint8Array>} */
async function unpack() {
  const holder = document.getElementById("data");
  const text = atob(holder?.textContent ?? "");
  holder?.remove();
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {Float64Array | Uint32Array} column
 * @param {boolean} holdsDifferences
 * @returns {number} Where the next one starts.
 */
function readColumn(bytes, offset, column, holdsDifferences) {
  for (let row = 0, previous = 0; row < column.length; row++) {
    let number = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = bytes[offset++];
      number += (byte & 127) * scale;
    }
    if (holdsDifferences) number = previous += number % 2 ? (1 - number) / 2 : number / 2;
    column[row] = number;
  }
  return offset;
}

/** @returns {Promise<[Description, Record<string, Table>]>} */
async function load() {
  const bytes = await unpack();
  let offset = bytes.indexOf(10) + 1;
  /** @type {Description} */
  const description = JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)));
  const read = description.tables.map(([name, { columns, ...table }]) => {
    const filled = columns.map(([title, holdsDifferences]) => {
      const column = AMOUNTS.includes(title)
        ? new Float64Array(table.rows)
        : new Uint32Array(table.rows);
      offset = readColumn(bytes, offset, column, holdsDifferences);
      return [title, column];
    });
    return [name, { ...table, ...Object.fromEntries(filled) }];
  });
  return [description, Object.fromEntries(read)];
}

// If this fails, `guard.js` says so.
export const [data, tables] = await load();

/** @type {(type: number) => string} */
export const typeName = (type) => data.names[data.types[type].function];

/** How a slice ended, by its mark. */
export const ENDINGS = ["", "unwound", "unfinished"];

/** @type {(lane: number) => string} */
export const laneName = (lane) => `${data.lanes[lane].name} ${data.lanes[lane].tid || ""}`.trim();

/** @type {(tid: number) => string} */
export const threadName = (tid) =>
  tid ? `${data.threadNames[tid] ?? "thread"} ${tid}` : "several or unknown threads";
