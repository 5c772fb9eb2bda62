// The page's data, as src/report/ writes it.

/**
 * @typedef {{name: string, condition: string | null, rows: number}} Filter
 * @typedef {{name: string, doc: string | null}} Phase
 * @typedef {{name: string, op: string, phase: string | null, doc: string | null, file: string | null, over: string | null, needs: string[],
 *   keepsKeys: boolean, rows: number, failed: number, filters: Filter[], isOutdated: boolean,
 *   effort: {milliseconds: number, usd: number | null} | null}} GraphNode
 * @typedef {Map<string, GraphNode>} Nodes
 * @typedef {{name: string, doc: string | null, role: string | null}} Column
 * @typedef {{right: string, wrong: string, labels: string[] | null, columns: string[], rows: unknown[][], file: string}} Review
 * @typedef {{node: string, columns: Column[], index: number, review: Review | null}} Dataset
 * @typedef {{node: string, columns: Column[], rows: unknown[][]}} Measure
 * @typedef {{version: string, hasFailed: boolean, phases: Phase[], nodes: GraphNode[], datasets: Dataset[], measures: Measure[]}} Overview
 *
 * A lineage is one flat row: the key, and at each step's `at` its status, its reason and its columns.
 * @typedef {{node: string, at: number, columns: string[], inputs: number[]}} Step
 * @typedef {{steps: Step[], keys: string[], blocks: number[], blockRows: number, summaryAt: number | null}} Sheet
 * At `summaryAt`, a lineage has null or what `oraclebuild why` says, with the words that the rules matched.
 * @typedef {{text: string, words: string[]}} Summary
 * @typedef {{cells: (unknown[] | null)[], sheet: Sheet, linked: {node: string, column: string, sheet: Sheet}[]}} Index
 */

const parsed = new Promise((resolve) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", resolve);
  else resolve(null);
});

/** @param {number | string} id @returns {Promise<string>} */
async function unpackText(id) {
  const packed = document.getElementById(`block-${id}`)?.textContent;
  if (!packed) throw new Error("This file is cut short. Write it again with `oraclebuild report`.");
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** @param {number | string} id */
export async function unpack(id) {
  return JSON.parse(await unpackText(id));
}

/** @type {Map<Dataset, Promise<Index>>} */
const unpackedIndexes = new Map();

/** @param {Dataset} dataset @returns {Promise<Index>} */
export function indexOf(dataset) {
  const index = unpackedIndexes.get(dataset) ?? unpack(dataset.index);
  unpackedIndexes.set(dataset, index);
  return index;
}

/** @param {Sheet} sheet @param {number} block @returns {Promise<unknown[][]>} */
export async function lineagesIn(sheet, block) {
  await parsed;
  return unpack(sheet.blocks[block]);
}

/** @param {Sheet} sheet @param {number} row */
export async function lineageOf(sheet, row) {
  return (await lineagesIn(sheet, Math.floor(row / sheet.blockRows)))[row % sheet.blockRows];
}

/** One step's columns, with their values. @param {Step} step @param {unknown[]} lineage @returns {[string, unknown][]} */
export function cellsOf(step, lineage) {
  return step.columns.map((name, at) => [name, lineage[step.at + 2 + at]]);
}

/** @param {Nodes} nodes @param {string} name */
export function nodeNamed(nodes, name) {
  const node = nodes.get(name);
  if (!node) throw new Error(`The report has no node ${name}.`);
  return node;
}
