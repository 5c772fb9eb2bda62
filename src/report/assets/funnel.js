// The rows on their way from a source to an output, and what each filter dropped.
import { nodeNamed } from "./data.js";
import { bar, el, titled } from "./dom.js";
import { counted, digits, dollars, percent } from "./words.js";

/** What a node lost, by cause. @param {import("./data.js").GraphNode} node */
export function losses(node) {
  const failed = node.failed ? [{ name: "failed", condition: null, rows: node.failed }] : [];
  return [...node.filters, ...failed];
}

/** @param {import("./data.js").Nodes} nodes @param {import("./data.js").GraphNode} node @returns {string} */
export function whyEmpty(nodes, node) {
  const over = node.over ? nodeNamed(nodes, node.over) : undefined;
  if (over?.rows === 0) return whyEmpty(nodes, over);
  const causes = losses(node).filter((it) => it.rows).map((it) => `${it.name} (${digits(it.rows)})`);
  return `It has no rows: ${causes.length ? `${node.name} dropped the last, as ${causes.join(", ")}` : `${node.name} gave none`}.`;
}

/** A labelling pass, which drops no row by itself. @param {import("./data.js").GraphNode} node */
function passLine(node) {
  const figures = [`labelled ${counted(node.rows, "row")}`, node.failed > 0 && `${digits(node.failed)} failed`, node.effort && dollars(node.effort.usd)];
  return titled(el("li", "pass", el("span", "name", node.name), el("span", "figures", figures.filter(Boolean).join(" · "))), node.doc);
}

/** @param {import("./data.js").Nodes} nodes @param {import("./data.js").Phase[]} phases @param {string} output @param {import("./data.js").Step[]} steps */
export function funnel(nodes, phases, output, steps) {
  const chain = [nodeNamed(nodes, output)];
  while (chain[0].over) chain.unshift(nodeNamed(nodes, chain[0].over));
  const given = (/** @type {import("./data.js").GraphNode} */ node) => losses(node).reduce((sum, it) => sum + it.rows, node.rows);
  const scale = Math.max(1, ...chain.map(given));
  const tells = chain.filter((it, at) => at === 0 || it.name === output || !it.keepsKeys || losses(it).length);
  const stageLines = (/** @type {import("./data.js").GraphNode} */ node) => {
    let left = given(node);
    const drops = losses(node).map((loss) => {
      left -= loss.rows;
      const line = el(
        "li",
        loss.rows ? "drop" : "drop idle",
        el("span", "name", loss.name),
        el("span", "track", loss.rows > 0 && bar("lost", left / scale, (left + loss.rows) / scale)),
        el("span", "count", loss.rows ? `−${digits(loss.rows)}` : "0"),
        el("span", "share", loss.rows > 0 && percent(loss.rows / (left + loss.rows))),
      );
      return titled(line, loss.condition && `To pass takes: ${loss.condition}`);
    });
    const stage = el(
      "li",
      "stage",
      el("span", "name", node.name),
      el("span", "track", node.rows > 0 && bar("kept", 0, node.rows / scale)),
      el("span", "count", digits(node.rows)),
      el("span", "share"),
    );
    return [...drops, titled(stage, node.doc)];
  };
  const phaseOf = (/** @type {import("./data.js").GraphNode} */ node) => phases.findIndex((it) => it.name === node.phase);
  const entries = [...nodes.values()].flatMap((node) => {
    const isPass = node.op === "model" && node.rows + node.failed > 0 && steps.some((it) => it.node === node.name);
    // A stage never comes before one that feeds it, whatever their phases.
    const phase = Math.max(phaseOf(node), ...chain.slice(0, chain.indexOf(node) + 1).map(phaseOf));
    const lines = [...(isPass ? [passLine(node)] : []), ...(tells.includes(node) ? stageLines(node) : [])];
    return lines.length ? [{ phase, lines }] : [];
  });
  entries.sort((a, b) => a.phase - b.phase);
  const items = entries.flatMap(({ phase, lines }, at) => {
    const isFirst = phase >= 0 && phase !== entries[at - 1]?.phase;
    return [isFirst && titled(el("li", "phase", phases[phase].name), phases[phase].doc), ...lines];
  });
  return el("section", "card funnel", el("h2", "", "Funnel"), el("ol", "", items));
}
