// One row, opened: its diff, its columns, why it is here, and the reviewer's mark.
import { cellsOf } from "./data.js";
import { cutNotice, diffView, isDiff } from "./diff.js";
import { button, el, fill, titled } from "./dom.js";
import { fields, tell } from "./lineage.js";
import { markForm } from "./marking.js";
import { whyView } from "./why.js";
import { asText } from "./words.js";

/** How far each key scrolls, in heights of the view. */
const SCROLLS = new Map([["PageDown", 0.9], ["PageUp", -0.9], ["ArrowDown", 0.08], ["ArrowUp", -0.08], ["End", 1e5], ["Home", -1e5]]);

/** @param {string} sign @param {string} name @param {string} key @param {() => void} act */
function iconButton(sign, name, key, act) {
  return Object.assign(titled(button("icon", act, sign), `${name} (${key})`), { ariaLabel: name });
}

/**
 * The dialog that shows a row. It asks for each change through a callback, and `open` and `close` then make it.
 * `neighbour` gives the row some places on in the table.
 * @param {{nodes: import("./data.js").Nodes, dataset: import("./data.js").Dataset, index: import("./data.js").Index,
 *   layout: import("./columns.js").Layout, marks: import("./marks.js").Marks, neighbour: (row: number, by: number) => number | undefined,
 *   onMark: () => void, onOpen: (row: number) => void, onTab: (tab: string) => void, onClose: () => void}} context
 */
export function drawer({ nodes, dataset, index, layout, marks, neighbour, onMark, onOpen, onTab, onClose }) {
  const [dialog, body] = [el("dialog", "drawer"), el("div", "body")];
  [dialog.tabIndex, dialog.ariaLabel, body.tabIndex] = [-1, "Row", 0];
  /** The row that is wanted, and the one that is drawn. @type {(number | undefined)[]} */
  let [current, drawn] = [];
  /** @type {(name: string | null) => void} */
  let showTab = () => {};
  let turns = 0;
  // In a narrow window the whole dialog scrolls.
  const scroller = () => (getComputedStyle(body).overflowY === "auto" ? body : dialog);
  /** @param {number} by */
  const move = (by) => {
    const row = current === undefined ? undefined : neighbour(current, by);
    if (row !== undefined) onOpen(row);
  };

  /** @param {import("./lineage.js").Told[]} told @param {[string, unknown][]} cells @param {string} title */
  function tabsOf(told, cells, title) {
    const diff = [...cells.map((it) => it[1]), ...told.flatMap((it) => it.lineage)].find(isDiff);
    const docs = new Map(dataset.columns.map((it) => [it.name, it.doc]));
    const isFeature = (/** @type {string} */ name) => dataset.columns.some((it) => it.name === name && it.role === "feature");
    const texts = cells.filter(([name, it]) => isFeature(name) && name !== layout.title?.name && /\s/.test(asText(it)) && !isDiff(it)).map((it) => asText(it[1]));
    /** @type {Map<string, () => import("./dom.js").Child[]>} */
    const tabs = new Map();
    if (diff) tabs.set("Diff", () => [cutNotice(diff, told), ...texts.map((it) => el("pre", "message", it)), diffView(diff), cutNotice(diff, told)]);
    tabs.set("Columns", () => [fields(cells.filter((it) => it[1] !== diff), docs)]);
    return tabs.set("Why", () => [whyView(nodes, told, dataset.node, [title, ...texts])]);
  }

  /** @param {number} row @param {import("./lineage.js").Told[]} told @param {import("./marks.js").Origin} origin */
  function draw(row, told, origin) {
    const step = index.sheet.steps.find((it) => it.node === dataset.node);
    const cells = step ? cellsOf(step, told[told.length - 1].lineage) : [];
    const title = layout.title ? asText(new Map(cells).get(layout.title.name)) : "";
    const tabs = tabsOf(told, cells, title);
    const names = [...tabs.keys()];
    const tabButtons = names.map((name) => button("", () => onTab(name.toLowerCase()), name));
    showTab = (wanted) => {
      const name = names.find((it) => it.toLowerCase() === wanted) ?? names[0];
      fill(body, tabs.get(name)?.() ?? []);
      body.scrollTop = 0;
      tabButtons.forEach((it, at) => (it.ariaPressed = String(names[at] === name)));
    };
    const moves = [iconButton("↑", "Previous row", "k", () => move(-1)), iconButton("↓", "Next row", "j", () => move(1))];
    moves.forEach((it, at) => (it.disabled = neighbour(row, at ? 1 : -1) === undefined));
    const labels = layout.shown.filter((it) => it.cells[row] !== null);
    const header = el(
      "header",
      "",
      title && el("h2", "", title),
      el("div", "chips", labels.map((it) => el("span", "chip", `${it.name} `, el("b", "", asText(it.cells[row]))))),
      markForm(dataset, marks, origin, new Map(cells), onMark),
      el("nav", "tabs", tabButtons),
    );
    fill(dialog, [el("div", "top", el("code", "key", layout.keys[row]), moves, iconButton("✕", "Close", "Esc", onClose)), header, body]);
  }

  /** @param {number} row @param {string | null} tab */
  async function open(row, tab) {
    const turn = ++turns;
    current = row;
    if (row === drawn && dialog.open) return showTab(tab);
    const [told, origin] = await Promise.all([tell(index, row), marks.originOf(layout.keys[row]), marks.load()]);
    if (turn !== turns || !dialog.isConnected) return;
    draw(row, told, origin);
    drawn = row;
    showTab(tab);
    if (!dialog.open) dialog.showModal();
    dialog.scrollTop = 0;
    body.focus({ preventScroll: true });
  }

  /** Returns the row that was open, if any. */
  function close() {
    const row = current;
    turns++;
    current = drawn = undefined;
    dialog.close();
    return row;
  }

  dialog.addEventListener("cancel", onClose);
  // A browser may close the dialog with no `cancel` event.
  dialog.addEventListener("close", () => drawn !== undefined && !dialog.open && dialog.isConnected && onClose());
  dialog.addEventListener("click", (event) => event.target === dialog && event.clientX < dialog.getBoundingClientRect().left && onClose());
  dialog.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [isTyping, heights] = [event.target instanceof HTMLInputElement, SCROLLS.get(event.key)];
    // From the header, the browser would scroll the page behind.
    if (heights && !event.shiftKey && !body.contains(document.activeElement) && (!isTyping || event.key.startsWith("Page"))) {
      event.preventDefault();
      scroller().scrollBy(0, heights * scroller().clientHeight);
    }
    if (isTyping) return;
    if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
    const verdict = dialog.querySelector(event.key === "r" ? ".verdict.right" : ".verdict.wrong");
    if ((event.key === "r" || event.key === "w") && verdict instanceof HTMLElement) verdict.click();
  });
  return { dialog, open, close };
}
