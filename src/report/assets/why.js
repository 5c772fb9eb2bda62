// Why a row is in its output: the reason in a sentence, and the words that the rules matched.
import { cellsOf, nodeNamed } from "./data.js";
import { el } from "./dom.js";
import { gistOf, stepsView } from "./lineage.js";
import { asText } from "./words.js";

/** Each line has a phase's or a node's name, and what it found. @typedef {{sentence: string, lines: [string, string][], words: string[]}} Reason */

/** What the pipeline says of the row, if anything. @param {import("./lineage.js").Told} told @returns {Reason | undefined} */
function givenReason({ sheet, lineage }) {
  const summary = /** @type {import("./data.js").Summary | null} */ (sheet.summaryAt === null ? null : lineage[sheet.summaryAt]);
  if (!summary?.text.trim()) return undefined;
  const [sentence, ...rest] = summary.text.trim().split("\n").filter((it) => it.trim());
  /** @type {[string, string][]} */
  const lines = [];
  for (const line of rest) {
    const [named, last] = [/^ {2}([^\s"]\S*) {2,}(.*)$/s.exec(line), lines.at(-1)];
    // A line that is indented further continues the one before it.
    if (last && line.startsWith("   ")) last[1] += `\n${line.trim()}`;
    else lines.push(named ? [named[1], named[2]] : ["", line.trim()]);
  }
  return { sentence, lines, words: summary.words.filter(Boolean) };
}

/** A reason made from the nodes that kept and labelled the row. @param {import("./data.js").Nodes} nodes @param {import("./lineage.js").Told} told @param {string} output @returns {Reason} */
function inferredReason(nodes, { sheet, lineage }, output) {
  const chain = [nodeNamed(nodes, output)];
  while (chain[0].over) chain.unshift(nodeNamed(nodes, chain[0].over));
  const gates = chain.filter((it) => it.filters.length).map((it) => it.name);
  const labelled = sheet.steps.filter((it) => lineage[it.at] === "ok" && nodeNamed(nodes, it.node).op === "model");
  const passed = gates.length ? `it passed every filter of ${new Intl.ListFormat("en").format(gates)}` : "no filter stands in its way";
  const sentence = chain.length > 1 ? `This row is in ${output} because it comes from ${chain[0].name} and ${passed}.` : `This row is one that ${output} gave.`;
  return { sentence, lines: labelled.map((it) => [it.node, gistOf(cellsOf(it, lineage)) || "labelled it"]), words: [] };
}

/** Where a word starts in a text. Whole words win, so that `rce` is not also marked in `source`. @param {string} text @param {string} word */
function startsOf(text, word) {
  const starts = [];
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) starts.push(at);
  const isLetter = (/** @type {number} */ at) => /[\p{L}\p{N}]/u.test(text.charAt(at));
  const alone = starts.filter((at) => !isLetter(at - 1) && !isLetter(at + word.length));
  return alone.length ? alone : starts;
}

/** The text with the words marked. Words that overlap share one mark. @param {string} text @param {string[]} words */
function highlighted(text, words) {
  const isMatched = new Uint8Array(text.length);
  for (const word of words) {
    for (const at of startsOf(text, word)) isMatched.fill(1, at, at + word.length);
  }
  const parts = [];
  for (let start = 0; start < text.length; ) {
    const change = isMatched.indexOf(1 - isMatched[start], start);
    const part = text.slice(start, change < 0 ? text.length : change);
    parts.push(isMatched[start] ? el("mark", "", part) : part);
    start += part.length;
  }
  return parts;
}

/**
 * `told` ends with the row's own lineage. `texts` stand in for a row that has no subject.
 * @param {import("./data.js").Nodes} nodes @param {import("./lineage.js").Told[]} told @param {string} output @param {string[]} texts
 */
export function whyView(nodes, told, output, texts) {
  const { sentence, lines, words } = told.map(givenReason).findLast(Boolean) ?? inferredReason(nodes, told[told.length - 1], output);
  // The output's own values come last, and only they are whole.
  const cells = told.flatMap(({ sheet, lineage }) => sheet.steps.flatMap((it) => cellsOf(it, lineage)));
  const [subject, body] = ["subject", "body"].map((name) => asText(cells.findLast((it) => it[0] === name && typeof it[1] === "string")?.[1]));
  const quoted = (subject ? [subject, body] : texts).filter((it) => it.trim());
  const elsewhere = [...new Set(words)].filter((word) => !quoted.some((it) => it.includes(word)));
  const findings = lines.filter(([name, text]) => name || !quoted.some((it) => text.length > 2 && it.startsWith(text.slice(1, -1))));
  return el(
    "div",
    "why",
    el("p", "reason", sentence),
    quoted.length > 0 && el("blockquote", "", quoted.map((it) => el("p", "", highlighted(it, words)))),
    elsewhere.length > 0 && el("p", "elsewhere", "Matched in other text:", elsewhere.flatMap((it) => [" ", el("mark", "", it)])),
    findings.length > 0 && el("dl", "findings", findings.flatMap(([name, text]) => [el("dt", "", name), el("dd", "", text)])),
    el("details", "detail", el("summary", "", "What each node read and gave"), told.map((it) => stepsView(nodes, it, output))),
  );
}
