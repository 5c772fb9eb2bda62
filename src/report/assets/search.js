// Which of an output's rows hold some words.
import { cellsOf, lineagesIn } from "./data.js";
import { isDiff } from "./diff.js";
import { asText } from "./words.js";

/** Searches the start of each value. @param {import("./data.js").Index} index @param {string[]} keys */
export function quickSearch(index, keys) {
  const filled = index.cells.filter((it) => it !== null);
  /** @type {string[] | undefined} */
  let texts;
  return (/** @type {string[]} */ words) => {
    texts ??= keys.map((key, row) => [key, ...filled.map((it) => asText(it[row]))].join("\n").toLowerCase());
    return texts.map((text) => words.every((it) => text.includes(it)));
  };
}

/**
 * The rows that hold every word, in their whole values or their diff. It stops once it is no longer wanted.
 * @param {import("./data.js").Sheet} sheet @param {string} output @param {string[]} words @param {(done: number) => boolean} isWanted
 */
export async function searchWhole(sheet, output, words, isWanted) {
  const own = sheet.steps.filter((it) => it.node === output);
  const found = [];
  for (let block = 0; block < sheet.blocks.length && isWanted(block / sheet.blocks.length); block++) {
    for (const lineage of await lineagesIn(sheet, block)) {
      const values = [lineage[0], ...own.flatMap((it) => cellsOf(it, lineage).map((cell) => cell[1])), ...lineage.filter(isDiff)];
      const text = values.map(asText).join("\n").toLowerCase();
      found.push(words.every((it) => text.includes(it)));
    }
  }
  return found;
}
