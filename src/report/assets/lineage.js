// One row, opened: its diff, its columns, why it is here, and the reviewer's mark.
import { cellsOf, nodeNamed, lineageOf } from "./data.js";
import { diffView, isDiff } from "./diff.js";
import { button, el, fill, titled } from "./dom.js";
import { respelt, slugOf } from "./marks.js";
import { asText } from "./words.js";

/** @typedef {{sheet: import("./data.js").Sheet, lineage: unknown[]}} Told */

const MAX_OFFERS = 60;

/** @param {unknown} value */
function valueView(value) {
  if (value === null || asText(value) === "") return el("span", "null", value === null ? "null" : "empty");
  const isNested = typeof value === "object" && asText(value).includes("{");
  const text = isNested ? JSON.stringify(value, null, 2) : asText(value);
  return el(text.includes("\n") ? "pre" : "span", "", text);
}

/** @param {[string, unknown][]} cells @param {Map<string, string | null>} docs */
function fields(cells, docs = new Map()) {
  return el("dl", "", cells.flatMap(([name, value]) => [titled(el("dt", "", name), docs.get(name)), el("dd", "", valueView(value))]));
}

/** @param {import("./data.js").Nodes} nodes @param {Told} told @param {string} output */
function whyView(nodes, { sheet, lineage }, output) {
  const names = new Map(sheet.steps.flatMap((it) => ["_status", "_reason", ...it.columns].map((name, at) => [it.at + at, `${it.node}.${name}`])));
  /** @param {import("./data.js").Step} step @returns {string} */
  const dropper = (step) => {
    const over = sheet.steps.find((it) => it.node === nodeNamed(nodes, step.node).over);
    return lineage[step.at + 1] === "dropped upstream" && over ? dropper(over) : step.node;
  };
  const steps = sheet.steps.map((step) => {
    const [node, status, reason] = [nodeNamed(nodes, step.node), asText(lineage[step.at]), asText(lineage[step.at + 1])];
    const condition = node.filters.find((it) => it.name === reason)?.condition;
    const isReached = dropper(step) === step.node;
    const cells = status === "ok" && step.node !== output ? cellsOf(step, lineage) : [];
    const gist = cells.filter(([name, value]) => name[0] !== "_" && asText(value) !== "" && asText(value).length < 28).slice(0, 3);
    const labeller = cells.find(([name]) => name === "_model")?.[1];
    let verdict = gist.map(([name, value]) => `${name}: ${asText(value)}`).join(" · ");
    if (status !== "ok") verdict = isReached ? `${status === "failed" ? "failed" : "skipped"}: ${reason}` : `not reached, for it was skipped at ${dropper(step)}`;
    /** @type {[string, unknown][]} */
    const inputs = isReached && step.node !== output ? step.inputs.flatMap((at) => (names.has(at) ? [[asText(names.get(at)), lineage[at]]] : [])) : [];
    const heading = [el("b", "", step.node), el("span", "op", labeller ? `${node.op}: ${asText(labeller)}` : node.op)];
    const entry = el(
      "details",
      `step ${status === "ok" ? "ok" : status === "failed" ? "failed" : "skipped"}`,
      el("summary", "", heading, el("span", "gist", step.node === output ? "the row is in this output" : verdict)),
      condition && el("p", "", "To pass takes ", el("code", "", condition)),
      inputs.length > 0 && [el("h4", "", "Read"), fields(inputs)],
      cells.length > 0 && [el("h4", "", "Gave"), fields(cells)],
    );
    return entry;
  });
  return el("div", "why", el("h3", "", asText(lineage[0])), steps);
}

/** The row's lineage, after those of the rows that it was made from. @param {import("./data.js").Index} index @param {number} row */
async function tell(index, row) {
  const lineage = await lineageOf(index.sheet, row);
  /** @type {Told[]} */
  const told = [];
  for (const { node, column, sheet } of index.linked) {
    const step = index.sheet.steps.find((it) => it.node === node);
    const at = step ? sheet.keys.indexOf(asText(new Map(cellsOf(step, lineage)).get(column))) : -1;
    if (at >= 0) told.push({ sheet, lineage: await lineageOf(sheet, at) });
  }
  return [...told, { sheet: index.sheet, lineage }];
}

/** What a label says of a row, in the pipelines whose labels the page knows. @param {import("./data.js").Dataset} dataset @param {string} keyColumn @param {string} label */
function meaningOf({ review }, keyColumn, label) {
  const word = respelt(label);
  if (keyColumn === "cve" && review?.wrong === "false") return word === "false" ? "this CVE is left with no CWE" : `the weakness of this CVE is ${label}`;
  if (keyColumn !== "sha" || [review?.right, review?.wrong].sort().join() !== "false,true") return null;
  if (word === "false") return "this commit is no security fix";
  if (word === "true") return "this commit is a security fix";
  return `this commit is a security fix, and its ${word.startsWith("CWE-") ? "weakness" : "category"} is ${label}`;
}

/** What will be saved for a row, in words. @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks @param {string} key */
function outcomeWords(dataset, marks, key) {
  const [mark, earlier] = [marks.byKey.get(key), marks.earlier.of(key)];
  const outcome = mark ? marks.outcome(mark) : earlier;
  if (!outcome) return [mark ? `“${mark.label.trim() || mark.usual}” is no known label, so this mark will not be saved.` : "Nothing will be saved for this row."];
  const [meaning, usual] = [outcome.label, mark?.usual ?? ""].map((it) => meaningOf(dataset, marks.keyColumn, it));
  const isOverruled = mark && usual && (respelt(outcome.label) === "false") !== (respelt(mark.usual) === "false");
  return [
    mark ? "Will be saved as " : "Already corrected to ",
    el("b", "", outcome.label),
    meaning ? `: ${meaning}.` : ".",
    isOverruled && ` The label decides; ${mark.verdict === "right" ? "Right" : "Wrong"} alone would say that ${usual}.`,
    earlier && earlier.label !== outcome.label && ` It replaces the correction to ${earlier.label}.`,
    outcome.note && ` The ${meaning ? "published " : ""}note is “${outcome.note}”.`,
  ];
}

/** The known labels that are like the text, or else all. Weaknesses are too many to list. @param {string[]} labels @param {string} text @param {(label: string) => void} choose */
function labelOffers(labels, text, choose) {
  const named = labels.filter((it) => !/^CWE-\d+$/.test(it));
  const alike = named.filter((it) => slugOf(it).includes(slugOf(text)));
  const chips = (alike.length ? alike : named).slice(0, MAX_OFFERS).map((it) => button("chip", () => choose(it), it));
  return ["Choose", ...chips, named.length < labels.length && "or type a weakness, such as CWE-79. A category or a view of CWE is no weakness."];
}

/**
 * @param {import("./data.js").Dataset} dataset @param {import("./marks.js").Marks} marks @param {import("./marks.js").Origin} origin
 * @param {Map<string, unknown>} row @param {() => void} onChange
 */
function markForm(dataset, marks, origin, row, onChange) {
  const { key } = origin;
  const usual = marks.usualLabels(dataset, key, (name) => (row.has(name) ? asText(row.get(name)) : undefined));
  const labels = marks.earlier.labels ?? [];
  const [label, note, outcome, offers] = [el("input", "label"), el("input", "note"), el("p", "outcome"), el("div", "offers")];
  [label.ariaLabel, note.ariaLabel, note.placeholder, outcome.ariaLive] = ["Label", "Note", "Note", "polite"];
  [label.value, note.value] = [marks.byKey.get(key)?.label ?? "", marks.byKey.get(key)?.note ?? ""];
  const choices = Object.assign(el("datalist", "", labels.map((it) => el("option", "", it))), { id: "known-labels" });
  label.setAttribute("list", choices.id);
  /** @type {import("./marks.js").Verdict[]} */
  const verdicts = ["right", "wrong"];
  const show = () => {
    const mark = marks.byKey.get(key);
    const isRefused = mark !== undefined && !marks.outcome(mark);
    buttons.forEach((it, at) => (it.ariaPressed = String(mark?.verdict === verdicts[at])));
    label.disabled = note.disabled = unmark.disabled = !mark;
    label.placeholder = mark?.usual ? `Label: ${mark.usual}` : "Label";
    label.ariaInvalid = String(isRefused);
    outcome.classList.toggle("refused", isRefused);
    fill(outcome, outcomeWords(dataset, marks, key));
    fill(offers, isRefused ? labelOffers(labels, label.value, choose) : []);
  };
  /** @param {import("./marks.js").Verdict | undefined} verdict */
  const set = (verdict) => {
    if (!verdict) label.value = note.value = "";
    marks.set(origin, verdict ? { verdict, usual: usual[verdict], label: label.value, note: note.value } : null);
    show();
    onChange();
  };
  const edit = () => set(marks.byKey.get(key)?.verdict);
  // The button that was pressed goes away or is disabled, and the keys work only while the focus is in the dialog.
  const keepFocus = () => label.closest("dialog")?.focus();
  /** @param {string} chosen */
  const choose = (chosen) => {
    label.value = chosen;
    keepFocus();
    edit();
  };
  const remove = () => {
    keepFocus();
    set(undefined);
  };
  const buttons = verdicts.map((verdict) => {
    const toggle = () => {
      // A second press must not throw away what was typed.
      if (marks.byKey.get(key)?.verdict === verdict) return set(label.value || note.value ? verdict : undefined);
      // Right confirms a label. Wrong denies it, and a bare yes or no was only the other verdict in words.
      if (verdict === "wrong" || ["true", "false"].includes(respelt(label.value))) label.value = "";
      set(verdict);
    };
    return titled(button(`verdict ${verdict}`, toggle, verdict === "right" ? "✓ Right" : "✗ Wrong"), `Key: ${verdict[0]}`);
  });
  const unmark = button("verdict", remove, "Unmark");
  for (const input of [label, note]) input.addEventListener("input", edit);
  show();
  return el("div", "marking", buttons, label, choices, note, unmark, outcome, offers);
}

/**
 * The dialog that shows a row. `neighbour` gives the row some places on in the table.
 * @param {{nodes: import("./data.js").Nodes, dataset: import("./data.js").Dataset, index: import("./data.js").Index,
 *   layout: import("./columns.js").Layout, marks: import("./marks.js").Marks, onMark: () => void,
 *   neighbour: (row: number, by: number) => number | undefined}} context
 */
export function drawer({ nodes, dataset, index, layout, marks, onMark, neighbour }) {
  const dialog = el("dialog", "drawer");
  dialog.tabIndex = -1;
  let [current, chosenTab] = [0, "Diff"];
  /** @param {number | undefined} row */
  const open = async (row) => {
    if (row === undefined) return;
    current = row;
    const [told, origin] = await Promise.all([tell(index, row), marks.originOf(layout.keys[row]), marks.load()]);
    if (current !== row) return;
    const step = index.sheet.steps.find((it) => it.node === dataset.node);
    const cells = step ? cellsOf(step, told[told.length - 1].lineage) : [];
    const diff = [...cells.map((it) => it[1]), ...told.flatMap((it) => it.lineage)].find(isDiff);
    const docs = new Map(dataset.columns.map((it) => [it.name, it.doc]));
    const hasRole = (/** @type {string} */ name, /** @type {string} */ role) => dataset.columns.some((it) => it.name === name && it.role === role);
    const texts = cells.filter(([name, it]) => hasRole(name, "feature") && name !== layout.title?.name && /\s/.test(asText(it)) && !isDiff(it));
    /** @type {Map<string, () => import("./dom.js").Child[]>} */
    const tabs = new Map();
    if (diff) tabs.set("Diff", () => [...texts.map((it) => el("pre", "message", asText(it[1]))), diffView(diff)]);
    tabs.set("Columns", () => [fields(cells.filter((it) => it[1] !== diff), docs)]);
    tabs.set("Why", () => told.map((it) => whyView(nodes, it, dataset.node)));
    const body = el("div", "body");
    /** @param {string} name */
    const showTab = (name) => {
      fill(body, tabs.get(name)?.() ?? []);
      tabButtons.forEach((it) => (it.ariaPressed = String(it.textContent === name)));
    };
    const tabButtons = [...tabs.keys()].map((name) => button("", () => showTab((chosenTab = name)), name));
    showTab(tabs.has(chosenTab) ? chosenTab : "Columns");
    const key = layout.keys[row];
    const labels = layout.shown.filter((it) => it.cells[row] !== null);
    const moves = [-1, 1].map((by) => {
      const move = titled(button("icon", () => open(neighbour(row, by)), by < 0 ? "↑" : "↓"), by < 0 ? "Previous row (k)" : "Next row (j)");
      move.disabled = neighbour(row, by) === undefined;
      return move;
    });
    const header = el(
      "header",
      "",
      el("div", "top", el("code", "key", key), moves, titled(button("icon", () => dialog.close(), "✕"), "Close (Esc)")),
      layout.title && el("h2", "", asText(new Map(cells).get(layout.title.name))),
      el("div", "chips", labels.map((it) => el("span", "chip", `${it.name} `, el("b", "", asText(it.cells[row]))))),
      markForm(dataset, marks, origin, new Map(cells), onMark),
      el("nav", "tabs", tabButtons),
    );
    fill(dialog, [header, body]);
    if (!dialog.open) dialog.showModal();
    dialog.focus();
  };
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  dialog.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "j" || event.key === "k") open(neighbour(current, event.key === "j" ? 1 : -1));
    const verdict = dialog.querySelector(event.key === "r" ? ".verdict.right" : ".verdict.wrong");
    if ((event.key === "r" || event.key === "w") && verdict instanceof HTMLElement) verdict.click();
  });
  return { dialog, open };
}
