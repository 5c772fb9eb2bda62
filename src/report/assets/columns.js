// Which of any output's columns are worth a place in the table, or a chart.
import { asText } from "./words.js";

/**
 * @typedef {import("./data.js").Column & {cells: unknown[]}} Filled
 * A column's values, the commonest first. `codes` has each row's place among them.
 * @typedef {{column: Filled, values: (string | null)[], codes: Uint16Array}} Facet
 * @typedef {{keys: string[], title?: Filled, date?: Filled, facets: Facet[], shown: Filled[], constants: Filled[]}} Layout
 */

const MAX_NUMBERS = 8;
/** Enough for every CWE. A label with more values is an id or free text. */
const MAX_LABELS = 1000;
const MAX_CATEGORIES = 60;
const MAX_CATEGORY_CHARS = 48;
const SHOWN_COLUMNS = 5;
const LEVELS = ["critical", "high", "medium", "moderate", "low", "none"];

/** @param {Filled} column */
function tallied(column) {
  /** @type {Map<string | null, number>} */
  const counts = new Map();
  for (const cell of column.cells) {
    const value = cell === null ? null : asText(cell);
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return counts;
}

/** Labels come first, then severity, the split, and whose word the labels rest on. @param {Filled} column */
function rank(column) {
  if (/severity/i.test(column.name)) return 1;
  if (column.role === "label") return column.cells.some((it) => typeof it === "string") ? 0 : 4;
  if (column.role === "split" || column.name === "split") return 2;
  return column.role === "provenance" ? 3 : 5;
}

/** @param {Filled} column @returns {Facet | null} */
function facetOf(column) {
  const counts = tallied(column);
  const named = [...counts.keys()].filter((it) => it !== null);
  const isWanted = rank(column) <= 2;
  if (column.role === "key" || column.cells.some((it) => it !== null && typeof it === "object")) return null;
  if (column.cells.some((it) => typeof it === "number" && (!Number.isInteger(it) || named.length > MAX_NUMBERS))) return null;
  if (named.some((it) => it.length > MAX_CATEGORY_CHARS) || (counts.size < 2 && !isWanted)) return null;
  if (named.length > (isWanted ? MAX_LABELS : Math.min(MAX_CATEGORIES, Math.max(2, column.cells.length / 2)))) return null;
  const level = (/** @type {string} */ value) => LEVELS.indexOf(value.toLowerCase());
  const isOrdered = named.every((it) => level(it) >= 0);
  named.sort((a, b) => (isOrdered ? level(a) - level(b) : (counts.get(b) ?? 0) - (counts.get(a) ?? 0)));
  /** @type {(string | null)[]} */
  const values = [...named, ...(counts.has(null) ? [null] : [])];
  const places = new Map(values.map((it, code) => [it, code]));
  return { column, values, codes: Uint16Array.from(column.cells, (it) => places.get(it === null ? null : asText(it)) ?? 0) };
}

/** @param {Filled} column */
function isDate(column) {
  return column.cells.every((it) => it === null || (typeof it === "string" && /^\d{4}-(0[1-9]|1[0-2])-\d\d($|[T ]\d\d:)/.test(it)));
}

/** @param {Filled} column */
function isProse(column) {
  const texts = column.cells.slice(0, 500).filter((it) => typeof it === "string");
  return !isDate(column) && texts.filter((it) => /\S\s+\S/.test(it)).length > texts.length / 2;
}

/** The output's own keys, if it has one column of them. @param {import("./data.js").Column[]} columns @param {import("./data.js").Index} index */
export function keysOf(columns, index) {
  const keyed = index.cells.filter((_, at) => columns[at].role === "key");
  const cells = keyed.length === 1 ? keyed[0] : null;
  return cells?.map((it, row) => (it === null || asText(it).endsWith("…") ? index.sheet.keys[row] : asText(it))) ?? index.sheet.keys;
}

/** @param {import("./data.js").Column[]} columns @param {import("./data.js").Index} index @returns {Layout} */
export function layOut(columns, index) {
  const filled = columns.flatMap((column, at) => (index.cells[at] ? [{ ...column, cells: index.cells[at] }] : []));
  const keyed = columns.filter((it) => it.role === "key").length === 1 ? filled.find((it) => it.role === "key") : undefined;
  const keys = keysOf(columns, index);
  const isKey = (/** @type {Filled} */ it) => it === keyed || it.cells.every((cell, row) => asText(cell) === keys[row]);
  const free = filled.filter((it) => !isKey(it));
  const date = free.find(isDate);
  const title = free.find(isProse);
  const rest = free.filter((it) => it !== date && it !== title);
  const hasGaps = (/** @type {Facet} */ it) => Number(rank(it.column) > 0 && it.values.includes(null));
  const facets = rest.flatMap((it) => facetOf(it) ?? []).sort((a, b) => rank(a.column) - rank(b.column) || hasGaps(a) - hasGaps(b));
  // One of each kind before a second of any.
  const firsts = facets.filter((it, at) => at === 0 || rank(it.column) !== rank(facets[at - 1].column));
  const ordered = [...new Set([...firsts.filter((it) => rank(it.column) <= 3), ...facets])];
  const varies = (/** @type {Filled} */ it) => it.cells.some((cell) => asText(cell) !== asText(it.cells[0]));
  const isBrief = (/** @type {Filled} */ it) => it.role !== "provenance" || ordered.some((facet) => facet.column === it);
  const shown = [...new Set([...ordered.map((it) => it.column), ...rest])].filter((it) => varies(it) && isBrief(it));
  const constants = rest.filter((it) => it.role === "metadata" && typeof it.cells[0] === "string" && !varies(it));
  return { keys, title, date, facets: ordered, shown: shown.slice(0, SHOWN_COLUMNS), constants: constants.slice(0, 1) };
}
