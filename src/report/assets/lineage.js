// A row's lineage: what each node read and gave.
import { cellsOf, nodeNamed, lineageOf } from "./data.js";
import { el, titled } from "./dom.js";
import { asText } from "./words.js";

/** @typedef {{sheet: import("./data.js").Sheet, lineage: unknown[]}} Told */

/** @param {unknown} value */
function valueView(value) {
  if (value === null || asText(value) === "") return el("span", "null", value === null ? "null" : "empty");
  const isNested = typeof value === "object" && asText(value).includes("{");
  const text = isNested ? JSON.stringify(value, null, 2) : asText(value);
  return el(text.includes("\n") ? "pre" : "span", "", text);
}

/** @param {[string, unknown][]} cells @param {Map<string, string | null>} docs */
export function fields(cells, docs = new Map()) {
  return el("dl", "", cells.flatMap(([name, value]) => [titled(el("dt", "", name), docs.get(name)), el("dd", "", valueView(value))]));
}

/** A step's first few short values. @param {[string, unknown][]} cells */
export function gistOf(cells) {
  const short = cells.filter(([name, value]) => name[0] !== "_" && asText(value) !== "" && asText(value).length < 28);
  return short.slice(0, 3).map(([name, value]) => `${name}: ${asText(value)}`).join(" · ");
}

/** @param {import("./data.js").Nodes} nodes @param {Told} told @param {string} output */
export function stepsView(nodes, { sheet, lineage }, output) {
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
    const labeller = cells.find(([name]) => name === "_model")?.[1];
    let verdict = gistOf(cells);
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
  return el("div", "steps", el("h3", "", asText(lineage[0])), steps);
}

/** The row's lineage, after those of the rows that it was made from. @param {import("./data.js").Index} index @param {number} row */
export async function tell(index, row) {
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
