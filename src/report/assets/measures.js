// Small outputs that are figures about the rest, such as agreement and label quality.
import { nodeNamed } from "./data.js";
import { whyEmpty } from "./funnel.js";
import { bar, el, prose, titled } from "./dom.js";
import { asText, digits, percent } from "./words.js";

/** @param {unknown} value */
function numberIn(value) {
  return typeof value === "number" ? value : undefined;
}

/** A share with its interval, a share, or a count beside the largest. @param {Map<string, unknown>} row @param {number} mostRows */
function picture(row, mostRows) {
  const [low, high, count] = ["low", "high", "rows"].map((name) => numberIn(row.get(name)));
  const share = numberIn(row.get("share")) ?? (low === undefined ? undefined : numberIn(row.get("value")));
  if (share !== undefined && share >= 0 && share <= 1) {
    const interval = low !== undefined && high !== undefined && bar("interval", low, high);
    return el("span", "gauge", el("span", "track", share > 0 && bar("kept", 0, share), interval), el("b", "", percent(share)));
  }
  return count ? el("span", "gauge", el("span", "track", bar("kept", 0, count / mostRows))) : null;
}

/** @param {import("./data.js").Nodes} nodes @param {import("./data.js").Measure} measure */
function measureCard(nodes, measure) {
  const node = nodeNamed(nodes, measure.node);
  const rows = measure.rows.map((row) => new Map(measure.columns.map((it, at) => [it.name, row[at]])));
  const mostRows = Math.max(...rows.map((it) => numberIn(it.get("rows")) ?? 0));
  const isNumeric = (/** @type {string} */ name) => rows.some((it) => typeof it.get(name) === "number");
  const lines = rows.map((row) => {
    const cells = [...row].map(([name, value]) => {
      const text = typeof value === "number" ? digits(Number.isInteger(value) ? value : Number(value.toPrecision(3))) : asText(value);
      return el("td", isNumeric(name) ? "count" : "", typeof value === "number" && value !== 0 && text === "0" ? String(value) : text);
    });
    return el("tr", row.get("value") === null ? "idle" : "", cells, el("td", "picture", picture(row, mostRows)));
  });
  const headings = measure.columns.map((it) => titled(el("th", isNumeric(it.name) ? "count" : "", it.name), it.doc));
  const table = el("div", "scroll", el("table", "", el("thead", "", el("tr", "", headings, el("th", ""))), el("tbody", "", lines)));
  const stale = node.isOutdated && el("p", "notice", "The pipeline has changed since this was built.");
  return el("section", "card measure", el("h2", "", node.file ?? node.name), prose(node.doc), stale, rows.length ? table : el("p", "null", whyEmpty(nodes, node)));
}

/** @param {import("./data.js").Nodes} nodes @param {import("./data.js").Measure[]} measures */
export function measuresPage(nodes, measures) {
  return el("div", "measures", el("div", "heading", el("h1", "", "Measures")), measures.map((it) => measureCard(nodes, it)));
}
