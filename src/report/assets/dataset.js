// An output's page: its funnel, its charts and its table, which filter each other.
import { navigate } from "./address.js";
import { chart, timelineOf, valueName } from "./charts.js";
import { layOut } from "./columns.js";
import { indexOf, nodeNamed } from "./data.js";
import { button, el, fill, prose, titled } from "./dom.js";
import { drawer } from "./drawer.js";
import { funnel } from "./funnel.js";
import { quickSearch, searchWhole } from "./search.js";
import { comparing } from "./sorting.js";
import { PAGE_ROWS, rowTable } from "./table.js";
import { asText, counted, digits } from "./words.js";

const FIRST_CHARTS = 4;

/** @param {string} label @param {(value: string | null) => void} onChange */
function checkbox(label, onChange) {
  const box = el("input", "");
  box.type = "checkbox";
  box.addEventListener("change", () => onChange(box.checked ? "1" : null));
  return { box, label: el("label", "check", box, label) };
}

/** The choices that keep the rows with a value. With no value, they keep all. @param {import("./columns.js").Facet} facet @param {string | null} [value] */
function facetChoices({ column }, value) {
  return { [`is.${column.name}`]: value ?? null, [`unset.${column.name}`]: value === null ? "1" : null };
}

/** @param {import("./columns.js").Facet} facet @param {URLSearchParams} choices */
function chosenValue({ column }, choices) {
  return choices.get(`is.${column.name}`) ?? (choices.has(`unset.${column.name}`) ? null : undefined);
}

/**
 * @param {string} part @param {import("./data.js").Nodes} nodes @param {import("./data.js").Phase[]} phases
 * @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks
 * @returns {Promise<import("./address.js").Page>}
 */
export async function datasetPage(part, nodes, phases, dataset, marks) {
  const index = await indexOf(dataset);
  const [node, layout] = [nodeNamed(nodes, dataset.node), layOut(dataset.columns, index)];
  const { keys, facets } = layout;
  const timeline = layout.date && timelineOf(layout.date.cells);
  const keyColumn = { name: marks.keyColumn, doc: null, role: "key", cells: keys };
  const columns = [keyColumn, layout.date, layout.title, ...layout.shown].filter((it) => it !== undefined);
  const [byKey, searchQuickly] = [keys.map((_, row) => row).sort(comparing(keys, 1)), quickSearch(index, keys)];
  /** @type {import("./table.js").Sorting} */
  let sorting = { column: keyColumn, direction: 1 };
  /** @type {boolean[] | undefined} */
  let matches;
  let [choices, order, rows, page, turns] = [new URLSearchParams(), byKey, byKey, 0, 0];
  /** The choices that `matches` and `rows` were made from, so that opening a row repeats no work. */
  let [searched, filtered] = ["", ""];

  /** Other rows start at their first page. @param {Record<string, string | null>} changes @param {string} [gesture] */
  const narrow = (changes, gesture) => navigate(part, { ...changes, page: null, row: null, tab: null }, gesture);
  const pageChoice = (/** @type {number} */ at) => (at > 0 ? String(at + 1) : null);
  const onOpen = (/** @type {number} */ row) => navigate(part, { row: index.sheet.keys[row] });
  const table = rowTable({
    layout,
    columns,
    marks,
    onOpen,
    onSort: (column) => narrow({ sort: column.name, descending: sorting.column === column && sorting.direction > 0 ? "1" : null }),
    onTurn: (by) => navigate(part, { page: pageChoice(page + by), row: null }),
  });
  const opened = drawer({
    nodes,
    dataset,
    index,
    layout,
    marks,
    onOpen,
    neighbour: (row, by) => rows[rows.indexOf(row) + by],
    onMark: drawTable,
    onTab: (tab) => navigate(part, { tab }),
    onClose: () => navigate(part, { page: pageChoice(page), row: null, tab: null }),
  });
  const charts = facets.map((facet) =>
    chart(facet, timeline, (code) => narrow(facetChoices(facet, chosenValue(facet, choices) === facet.values[code] ? undefined : facet.values[code]))),
  );

  const [status, refusals, active, missing] = [el("span", "status"), el("span", "refusals"), el("span", "chips active"), el("div", "")];
  status.role = "status";
  const save = button("primary", () => marks.save().then(drawTable));
  const query = Object.assign(el("input", ""), { type: "search", placeholder: "Search the rows", ariaLabel: "Search the rows" });
  query.addEventListener("input", () => narrow({ search: query.value || null }, "typing"));
  const whole = checkbox("in diffs and long texts too", (it) => narrow({ whole: it }));
  const onlyMarked = checkbox("marked only", (it) => narrow({ marked: it }));
  /** The button that was pressed goes away, so the focus moves to the rows' card. @param {Record<string, string | null>} changes */
  const widen = (changes) => {
    card.focus({ preventScroll: true });
    narrow(changes);
  };
  const clear = button("", () => widen(Object.assign({ search: null, whole: null, marked: null }, ...facets.map((it) => facetChoices(it)))), "Clear filters");
  const card = el("section", "card rows", el("div", "tools", query, whole.label, onlyMarked.label, active, clear, status, refusals, save), table.elements);
  card.tabIndex = -1;

  function drawTable() {
    table.draw(rows, page, sorting);
    fill(status, [rows.length === keys.length ? counted(keys.length, "row") : `${digits(rows.length)} of ${counted(keys.length, "row")}`]);
    const ready = marks.outcomes().length;
    fill(save, [`Save ${marks.file}`, ready > 0 && ` (${digits(ready)})`]);
    save.disabled = ready === 0;
    fill(refusals, [ready < marks.byKey.size && `${counted(marks.byKey.size - ready, "mark")} with an unknown label will not be saved.`]);
    titled(save, marks.isKept ? "Open a row to mark it right or wrong." : "This browser keeps no marks: save them before you close the page.");
  }

  /** Returns false if a later address took over. @param {() => boolean} isLatest */
  async function search(isLatest) {
    const words = query.value.toLowerCase().split(/\s+/).filter(Boolean);
    const wanted = JSON.stringify([words, whole.box.checked]);
    if (wanted === searched) return true;
    const isWanted = (/** @type {number} */ done) => {
      if (isLatest()) fill(status, [`Searching… ${Math.round(100 * done)}%`]);
      return isLatest();
    };
    const found = !words.length ? undefined : whole.box.checked ? await searchWhole(index.sheet, dataset.node, words, isWanted) : searchQuickly(words);
    if (isLatest()) [matches, searched] = [found, wanted];
    return isLatest();
  }

  function sort() {
    const named = columns.find((it) => it.name === choices.get("sort"));
    const [column, direction] = [named ?? layout.date ?? keyColumn, (named ? choices.has("descending") : layout.date) ? -1 : 1];
    if (column === sorting.column && direction === sorting.direction) return;
    [sorting, order] = [{ column, direction }, byKey.toSorted(comparing(column.cells, direction))];
  }

  function filter() {
    const chosen = facets.flatMap((facet) => {
      const value = chosenValue(facet, choices);
      return value === undefined ? [] : [{ facet, value, code: facet.values.indexOf(value) }];
    });
    clear.hidden = !(chosen.length || query.value || whole.box.checked || onlyMarked.box.checked);
    const wanted = JSON.stringify([searched, onlyMarked.box.checked, sorting.column.name, sorting.direction, chosen.map((it) => [it.facet.column.name, it.value])]);
    if (wanted === filtered) return;
    filtered = wanted;
    const found = order.filter((row) => (!matches || matches[row]) && (!onlyMarked.box.checked || marks.byKey.has(keys[row])));
    /** A chart leaves out its own choice, so that its other values stay in view. @param {unknown} [except] */
    const within = (except) => chosen.reduce((left, { facet, code }) => (facet === except ? left : left.filter((row) => facet.codes[row] === code)), found);
    rows = within();
    facets.forEach((facet, at) => {
      const own = chosen.find((it) => it.facet === facet);
      charts[at].draw(own ? within(facet) : rows, own?.code);
    });
    fill(active, chosen.map(({ facet, value }) => titled(button("chip", () => widen(facetChoices(facet)), `${facet.column.name}: ${valueName(value)} ✕`), "Remove this filter")));
  }

  /** @param {URLSearchParams} wanted @param {boolean} isArrival */
  async function show(wanted, isArrival) {
    const turn = ++turns;
    const isLatest = () => turn === turns && element.isConnected;
    choices = wanted;
    // Setting the same text would move the caret.
    if (query.value !== (choices.get("search") ?? "")) query.value = choices.get("search") ?? "";
    [whole.box.checked, onlyMarked.box.checked] = [choices.has("whole"), choices.has("marked")];
    if (isArrival) {
      opened.close();
      // Outputs share marks, so another page may have changed them.
      await marks.load();
      filtered = "";
    }
    if (!(await search(isLatest)) || !isLatest()) return;
    sort();
    filter();
    const key = choices.get("row");
    const row = key === null ? -1 : rowNamed(index.sheet.keys, key);
    const at = rows.indexOf(row);
    const asked = at >= 0 ? Math.floor(at / PAGE_ROWS) : (Number.parseInt(choices.get("page") ?? "") || 1) - 1;
    page = Math.max(0, Math.min(asked, Math.ceil(rows.length / PAGE_ROWS) - 1));
    drawTable();
    fill(missing, [key !== null && row < 0 && el("p", "notice", `This report has no row ${key}. `, el("code", "", "oraclebuild why KEY"), " tells what dropped a row.")]);
    if (row >= 0) return opened.open(row, choices.get("tab"));
    const closed = opened.close();
    if (closed !== undefined && !table.focus(closed)) card.focus();
  }

  const sampled = `The charts and the table hold ${digits(keys.length)} of the ${digits(node.rows)} rows, evenly spread.`;
  const constants = keys.length > 1 ? layout.constants.map((it) => el("span", "chip", `${it.name} `, el("b", "", asText(it.cells[0])))) : [];
  const cards = charts.map((it) => it.card);
  // Tall charts share a line, so that they leave no gap beside short ones.
  const firstCards = cards.slice(0, FIRST_CHARTS).sort((a, b) => Number(b.matches(".tall")) - Number(a.matches(".tall")));
  const element = el(
    "div",
    "dataset",
    el("div", "heading", el("h1", "", node.file ?? node.name), constants, button("chip skip", () => card.scrollIntoView(), "Go to the rows ↓")),
    prose(node.doc),
    missing,
    keys.length < node.rows && el("p", "notice", sampled),
    node.isOutdated && el("p", "notice", "The pipeline has changed since this output was built."),
    el("div", "summary", funnel(nodes, phases, dataset.node, index.sheet.steps), cards.length > 0 && el("div", "charts", firstCards)),
    cards.length > FIRST_CHARTS && el("details", "more", el("summary", "", counted(cards.length - FIRST_CHARTS, "more chart")), el("div", "charts", cards.slice(FIRST_CHARTS))),
    card,
    opened.dialog,
  );
  return { element, show };
}

/** The row with this key, or the only one whose key starts so, or -1. @param {string[]} keys @param {string} key */
function rowNamed(keys, key) {
  const starting = keys.filter((it) => it.startsWith(key));
  return keys.indexOf(starting.length === 1 ? starting[0] : key);
}
