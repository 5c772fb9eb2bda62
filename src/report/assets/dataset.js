// An output's page: its funnel, its charts and its table, which filter each other.
import { chart, colourOf, timelineOf } from "./charts.js";
import { layOut } from "./columns.js";
import { cellsOf, indexOf, nodeNamed, lineagesIn } from "./data.js";
import { isDiff } from "./diff.js";
import { button, el, fill, prose, titled } from "./dom.js";
import { asText, counted, digits } from "./words.js";
import { funnel } from "./funnel.js";
import { drawer } from "./lineage.js";

const PAGE_ROWS = 50;
const FIRST_CHARTS = 4;

/** @param {string} label @param {() => void} onChange */
function checkbox(label, onChange) {
  const box = el("input", "");
  box.type = "checkbox";
  box.addEventListener("change", onChange);
  return { box, label: el("label", "check", box, label) };
}

/** Nulls last, whichever the direction. @param {unknown[]} cells @param {number} direction */
function comparing(cells, direction) {
  const keys = cells.map((it) => (it === null || typeof it === "number" ? it : asText(it).toLowerCase()));
  return (/** @type {number} */ first, /** @type {number} */ second) => {
    const [a, b] = [keys[first], keys[second]];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return direction * (Number(a > b) - Number(a < b));
  };
}

/**
 * The rows that hold every word, in their whole values or their diff. It stops once it is no longer wanted.
 * @param {import("./data.js").Sheet} sheet @param {string} output @param {string[]} words @param {(done: number) => boolean} isWanted
 */
async function searchWhole(sheet, output, words, isWanted) {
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

/** @param {import("./data.js").Nodes} nodes @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks */
export async function datasetPage(nodes, dataset, marks) {
  const [index] = await Promise.all([indexOf(dataset), marks.load()]);
  const [node, layout] = [nodeNamed(nodes, dataset.node), layOut(dataset.columns, index)];
  const { keys } = layout;
  const timeline = layout.date && timelineOf(layout.date.cells);
  const keyColumn = { name: marks.keyColumn, doc: null, role: "key", cells: keys };
  const columns = [keyColumn, layout.date, layout.title, ...layout.shown].filter((it) => it !== undefined);
  /** The chosen value of each chart that has one. @type {Map<import("./columns.js").Facet, number>} */
  const chosen = new Map();
  const order = keys.map((_, row) => row);
  /** @type {{column?: import("./columns.js").Filled, direction: number}} */
  let sorting = { direction: 1 };
  /** @type {string[] | undefined} */
  let texts;
  /** @type {boolean[] | undefined} */
  let matches;
  let [rows, page, searches] = [order, 0, 0];

  const [head, body, status, pager] = [el("tr", ""), el("tbody", ""), el("span", "status"), el("div", "pager")];
  status.role = "status";
  const save = button("primary", () => marks.save().then(drawTable));
  const refusals = el("span", "refusals");
  const charts = layout.facets.map((facet) => {
    const choose = (/** @type {number} */ code) => {
      if (chosen.get(facet) === code) chosen.delete(facet);
      else chosen.set(facet, code);
      filter();
    };
    return { facet, ...chart(facet, timeline, choose) };
  });
  const moreCharts = el("details", "more", el("summary", "", `${counted(charts.length - FIRST_CHARTS, "more chart")}`));
  moreCharts.append(el("div", "charts", charts.slice(FIRST_CHARTS).map((it) => it.card)));
  const neighbour = (/** @type {number} */ row, /** @type {number} */ by) => rows[rows.indexOf(row) + by];
  const opened = drawer({ nodes, dataset, index, layout, marks, neighbour, onMark: () => drawTable() });

  /** @param {import("./columns.js").Filled} column @param {number} row */
  function cell(column, row) {
    const text = asText(column.cells[row]);
    if (column === keyColumn) return el("td", "key", titled(button("", () => {}, /^[0-9a-f]{40,}$/.test(text) ? text.slice(0, 10) : text), text));
    if (column === layout.date) return el("td", "date", text.slice(0, 10));
    const facet = layout.facets.find((it) => it.column === column);
    const swatch = facet && text !== "" && el("i", `swatch ${colourOf(facet, facet.codes[row])}`);
    return titled(el("td", column === layout.title ? "title" : "", swatch, text), text);
  }

  /** @param {import("./marks.js").Mark | undefined} mark */
  function markCell(mark) {
    if (!mark) return el("td", "mark");
    const outcome = marks.outcome(mark);
    if (!outcome) return el("td", "mark refused", "unknown label");
    return el("td", `mark ${mark.verdict}`, mark.verdict, mark.label.trim() && ` → ${outcome.label}`);
  }

  function drawTable() {
    const headings = columns.map((column) => {
      const heading = el("th", "", titled(button("", () => sort(column, sorting.column === column ? -sorting.direction : 1), column.name), column.doc));
      if (sorting.column === column) heading.ariaSort = sorting.direction > 0 ? "ascending" : "descending";
      return heading;
    });
    fill(head, [...headings, el("th", "", "mark")]);
    const lines = rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS).map((row) => {
      const line = el("tr", "", columns.map((it) => cell(it, row)), markCell(marks.byKey.get(keys[row])));
      line.addEventListener("click", () => opened.open(row));
      return line;
    });
    const nothing = el("td", "nothing", keys.length ? "No row matches. " : "It has no rows. ", el("code", "", "oraclebuild why KEY"), " tells what dropped a row that is not here.");
    nothing.colSpan = columns.length + 1;
    fill(body, lines.length ? lines : [el("tr", "", nothing)]);
    const pages = Math.ceil(rows.length / PAGE_ROWS);
    const [previous, next] = [-1, 1].map((by) => {
      const turn = () => {
        page += by;
        drawTable();
      };
      return Object.assign(button("", turn, by < 0 ? "Previous" : "Next"), { disabled: page + by < 0 || page + by >= pages });
    });
    fill(pager, pages > 1 ? [previous, `Page ${digits(page + 1)} of ${digits(pages)}`, next] : []);
    fill(status, [rows.length === keys.length ? counted(keys.length, "row") : `${digits(rows.length)} of ${counted(keys.length, "row")}`]);
    const ready = marks.outcomes().length;
    fill(save, [`Save ${marks.file}`, ready > 0 && ` (${digits(ready)})`]);
    save.disabled = ready === 0;
    fill(refusals, [ready < marks.byKey.size && `${counted(marks.byKey.size - ready, "mark")} with an unknown label will not be saved.`]);
    titled(save, marks.isKept ? "Open a row to mark it right or wrong." : "This browser keeps no marks: save them before you close the page.");
  }

  function filter() {
    const found = order.filter((row) => (!matches || matches[row]) && (!onlyMarked.box.checked || marks.byKey.has(keys[row])));
    /** A chart leaves out its own choice, so that its other values stay in view. @param {unknown} [except] */
    const within = (except) => [...chosen].reduce((left, [facet, code]) => (facet === except ? left : left.filter((row) => facet.codes[row] === code)), found);
    [rows, page] = [within(), 0];
    for (const { facet, draw } of charts) draw(chosen.has(facet) ? within(facet) : rows, chosen.get(facet));
    clear.hidden = chosen.size === 0;
    drawTable();
  }

  /** @param {import("./columns.js").Filled} column @param {number} direction */
  function sort(column, direction) {
    sorting = { column, direction };
    order.sort(comparing(column.cells, direction));
    filter();
  }

  async function search() {
    const [words, turn] = [query.value.toLowerCase().split(/\s+/).filter(Boolean), ++searches];
    if (words.length && whole.box.checked) {
      const isWanted = (/** @type {number} */ done) => {
        if (turn === searches) fill(status, [`Searching… ${Math.round(100 * done)}%`]);
        return turn === searches;
      };
      const found = await searchWhole(index.sheet, dataset.node, words, isWanted);
      if (turn !== searches) return;
      matches = found;
    } else {
      const filled = index.cells.filter((it) => it !== null);
      texts ??= keys.map((key, row) => [key, ...filled.map((it) => asText(it[row]))].join("\n").toLowerCase());
      matches = texts.map((text) => words.every((it) => text.includes(it)));
    }
    filter();
  }

  const query = Object.assign(el("input", ""), { type: "search", placeholder: "Search the rows", ariaLabel: "Search the rows" });
  query.addEventListener("input", search);
  const [whole, onlyMarked] = [checkbox("in diffs and long texts too", search), checkbox("marked only", filter)];
  const forget = () => {
    chosen.clear();
    filter();
  };
  const clear = button("", forget, "Clear the filters");
  if (layout.date) sort(layout.date, -1);
  else filter();

  const sampled = `The charts and the table hold ${digits(keys.length)} of the ${digits(node.rows)} rows, evenly spread.`;
  const constants = keys.length > 1 ? layout.constants.map((it) => el("span", "chip", `${it.name} `, el("b", "", asText(it.cells[0])))) : [];
  const element = el(
    "div",
    "dataset",
    el("div", "heading", el("h1", "", node.file ?? node.name), constants),
    prose(node.doc),
    keys.length < node.rows && el("p", "notice", sampled),
    node.isOutdated && el("p", "notice", "The pipeline has changed since this output was built."),
    el("div", "summary", funnel(nodes, dataset.node, index.sheet.steps), charts.length > 0 && el("div", "charts", charts.slice(0, FIRST_CHARTS).map((it) => it.card))),
    charts.length > FIRST_CHARTS && moreCharts,
    el(
      "section",
      "card rows",
      el("div", "tools", query, whole.label, onlyMarked.label, clear, status, refusals, save),
      el("div", "scroll", el("table", "", el("thead", "", head), body)),
      pager,
    ),
    opened.dialog,
  );
  // Outputs share marks, so another page may have changed them.
  element.addEventListener("shown", () => marks.load().then(drawTable));
  return element;
}
