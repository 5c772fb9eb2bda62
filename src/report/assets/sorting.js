// The order of a column's values.
import { asText } from "./words.js";

/** Each run of digits gets its length before it, so that `CWE-79` sorts before `CWE-200`. @param {string} text */
function naturalKey(text) {
  return text.toLowerCase().replace(/0*(\d+)/g, (_, number) => String(number.length).padStart(3, "0") + number);
}

/** Compares rows by their cells. Nulls come last, whichever the direction. @param {unknown[]} cells @param {number} direction */
export function comparing(cells, direction) {
  const texts = cells.map(asText);
  const areAll = (/** @type {RegExp} */ pattern) => texts.every((it, row) => cells[row] === null || pattern.test(it));
  const isNumeric = areAll(/^-?\d+(\.\d+)?(e[+-]\d+)?$/);
  // The digits of a hash are no numbers, and a timestamp already sorts as text.
  const isPlain = !isNumeric && areAll(/^[0-9a-f]{12,}$|^\d{4}-\d\d-\d\d/);
  /** A float would round a long id. @param {string} text */
  const numberOf = (text) => (/^-?\d{16,}$/.test(text) ? BigInt(text) : Number(text));
  const keys = texts.map((it, row) => (cells[row] === null ? null : isNumeric ? numberOf(it) : isPlain ? it : naturalKey(it)));
  return (/** @type {number} */ first, /** @type {number} */ second) => {
    const [a, b] = [keys[first], keys[second]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (Number(a > b) - Number(a < b));
  };
}
