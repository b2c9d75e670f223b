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
 * @property {Uint32Array} node A place in the tree; in the tree itself, a parent.
 * @property {Uint32Array} mark How a slice ended, the tid of a lock's holder, or a calling function.
 *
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
 * @property {boolean} isRecorded
 * @property {number} withoutStack
 * @property {number} baselineWithoutStack
 * @property {string} flags
 *
 * @typedef {object} Description
 * @property {{title: string, baseline: string | null, facts: string[], health: string, warnings: Warning[]}} heading
 * @property {[number, number]} extent
 * @property {Metric[]} metrics
 * @property {string} metric The name of the one to show first.
 * @property {string} holdersTable The name of the table that has the holders of the selected waits.
 * @property {Lane[]} lanes
 * @property {string[]} names Of the functions.
 * @property {string[]} modules Of the functions.
 * @property {{function: number, kind: string, lasts: boolean, stride: number}[]} types
 * @property {Lock[]} locks
 * @property {string[]} fields Of the listed events.
 * @property {{sharingThreads: number, shortenedShare: number, pathless: number, cutTexts: number, longestText: number}} summarised
 * @property {[string, {rows: number, step: number, noun: string, hasTimes: boolean, columns: [string, boolean][]}][]} tables
 */

const IDS = ["lane", "key", "node", "mark"];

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
      const column = IDS.includes(title)
        ? new Uint32Array(table.rows)
        : new Float64Array(table.rows);
      offset = readColumn(bytes, offset, column, holdsDifferences);
      return [title, column];
    });
    return [name, { ...table, ...Object.fromEntries(filled) }];
  });
  return [description, Object.fromEntries(read)];
}

export const [data, tables] = await load().catch((cause) => {
  const advice = "The file may be cut short, or the browser from before 2023.";
  document
    .getElementById("status")
    ?.replaceChildren(`The recording does not open: ${cause}. ${advice}`);
  throw cause;
});

/** @type {(type: number) => string} */
export const typeName = (type) => data.names[data.types[type].function];

/** How a slice ended, by its mark. */
export const ENDINGS = ["", "unwound", "unfinished"];

/** @type {(table: Table, row: number) => number} */
export const longestOf = (table, row) => (table.count[row] > 1 ? table.longest : table.weight)[row];
