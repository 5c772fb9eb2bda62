// One page of an output's rows, with the headings that sort them and the buttons that turn the page.
import { colourOf } from "./charts.js";
import { button, el, fill, titled } from "./dom.js";
import { asText, digits } from "./words.js";

/** @typedef {{column: import("./columns.js").Filled, direction: number}} Sorting */

export const PAGE_ROWS = 50;

/** @param {import("./marks.js").Marks} marks @param {string} key */
function markCell(marks, key) {
  const mark = marks.byKey.get(key);
  if (!mark) return el("td", "mark");
  const outcome = marks.outcome(mark);
  if (!outcome) return el("td", "mark refused", "unknown label");
  return el("td", `mark ${mark.verdict}`, mark.verdict, mark.label.trim() && ` → ${outcome.label}`);
}

/**
 * The first of `columns` holds the keys.
 * @param {{layout: import("./columns.js").Layout, columns: import("./columns.js").Filled[], marks: import("./marks.js").Marks,
 *   onSort: (column: import("./columns.js").Filled) => void, onTurn: (by: number) => void, onOpen: (row: number) => void}} context
 */
export function rowTable({ layout, columns, marks, onSort, onTurn, onOpen }) {
  const headings = columns.map((it) => el("th", "", titled(button("", () => onSort(it), it.name), it.doc)));
  const [body, place] = [el("tbody", ""), el("span", "")];
  const [previous, next] = [button("", () => onTurn(-1), "Previous"), button("", () => onTurn(1), "Next")];
  const pager = el("div", "pager", previous, place, next);
  /** @type {Map<number, HTMLElement>} */
  let lines = new Map();

  /** @param {import("./columns.js").Filled} column @param {number} row */
  function cell(column, row) {
    const text = asText(column.cells[row]);
    if (column === columns[0]) return el("td", "key", titled(el("button", "", /^[0-9a-f]{40,}$/.test(text) ? text.slice(0, 10) : text), text));
    if (column === layout.date) return el("td", "date", text.slice(0, 10));
    if (column === layout.title) return titled(el("td", "title", text), text);
    const facet = layout.facets.find((it) => it.column === column);
    const swatch = facet && text !== "" && el("i", `swatch ${colourOf(facet, facet.codes[row])}`);
    const value = titled(el("td", "value", swatch, text), text);
    // A narrow window has no headings above the values, so the style names each.
    value.dataset.name = column.name;
    return value;
  }

  /** Returns whether the row is on this page. @param {number} row */
  function focus(row) {
    lines.get(row)?.querySelector("button")?.focus();
    return lines.has(row);
  }

  /** @param {number[]} rows @param {number} page @param {Sorting} sorting */
  function draw(rows, page, sorting) {
    headings.forEach((it, at) => (it.ariaSort = columns[at] !== sorting.column ? null : sorting.direction > 0 ? "ascending" : "descending"));
    const focused = [...lines].find(([, line]) => line.contains(document.activeElement));
    lines = new Map();
    for (const row of rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)) {
      const line = el("tr", "", columns.map((it) => cell(it, row)), markCell(marks, layout.keys[row]));
      line.addEventListener("click", () => onOpen(row));
      lines.set(row, line);
    }
    const nothing = el("td", "nothing", layout.keys.length ? "No row matches. " : "It has no rows. ", el("code", "", "oraclebuild why KEY"), " tells what dropped a row that is not here.");
    nothing.colSpan = columns.length + 1;
    fill(body, lines.size ? [...lines.values()] : [el("tr", "", nothing)]);
    if (focused) focus(focused[0]);
    const pages = Math.ceil(rows.length / PAGE_ROWS);
    [previous.disabled, next.disabled, pager.hidden] = [page === 0, page + 1 >= pages, pages < 2];
    fill(place, [`Page ${digits(page + 1)} of ${digits(pages)}`]);
  }

  const table = el("table", "", el("thead", "", el("tr", "", headings, el("th", "marked", "mark"))), body);
  return { elements: [el("div", "scroll", table), pager], draw, focus };
}
