// Where the time and the money went: the phases, ranked, and in each its nodes.
import { bar, button, el, fill, prose } from "./dom.js";
import { counted, dollars, duration, percent } from "./words.js";

/** `usd` is that of the nodes that have a price. @typedef {{milliseconds: number, usd: number, isPriced: boolean}} Total */
/** @typedef {"time" | "cost"} Ranking */

/** @param {import("./data.js").GraphNode[]} nodes @returns {Total} */
export function totalOf(nodes) {
  const efforts = nodes.flatMap((it) => it.effort ?? []);
  return {
    milliseconds: efforts.reduce((sum, it) => sum + it.milliseconds, 0),
    usd: efforts.reduce((sum, it) => sum + (it.usd ?? 0), 0),
    isPriced: efforts.every((it) => it.usd !== null),
  };
}

/** @param {Total} total */
export function costOf({ usd, isPriced }) {
  if (isPriced) return dollars(usd);
  return usd ? `over ${dollars(usd)}` : dollars(null);
}

/** The greatest first. The other measure breaks ties. @template {{total: Total}} T @param {T[]} items @param {Ranking} by */
function ranked(items, by) {
  return items.toSorted(({ total: a }, { total: b }) => {
    const [time, cost] = [b.milliseconds - a.milliseconds, b.usd - a.usd];
    return by === "cost" ? cost || time : time || cost;
  });
}

/**
 * A card, and the function that ranks it.
 * @param {import("./data.js").GraphNode[]} nodes @param {import("./data.js").Phase[]} phases
 * @param {(by: Ranking) => void} onRank @param {(node: string) => void} onChoose
 */
export function rankingCard(nodes, phases, onRank, onChoose) {
  const [whole, isMeasured] = [totalOf(nodes), nodes.some((it) => it.effort)];
  /** @param {string} kind @param {number} share @param {string} text */
  const meter = (kind, share, text) => el("span", `meter ${kind}`, el("span", "track", share > 0 && bar(kind, 0, share)), el("span", "count", text));
  /** @param {Total} total */
  const meters = (total) => (isMeasured ? [meter("time", total.milliseconds / whole.milliseconds, duration(total.milliseconds)), meter("cost", total.usd / whole.usd, costOf(total))] : []);
  const entries = nodes.map((node) => {
    const total = totalOf([node]);
    const name = el("span", "name", el("b", "", node.name), el("span", "op", node.op));
    return { node, total, line: button("rank", () => onChoose(node.name), name, meters(total)) };
  });
  const groups = [...phases, { name: null, doc: null }].flatMap(({ name, doc }) => {
    const own = entries.filter((it) => it.node.phase === name);
    if (!phases.length || !own.length) return [];
    const [total, list] = [totalOf(own.map((it) => it.node)), el("div", "members")];
    const title = el("span", "name", el("b", "", name ?? "in no phase"), el("span", "op", counted(own.length, "node")));
    return [{ own, total, list, line: el("details", "phase", el("summary", "rank", title, meters(total)), prose(doc), list) }];
  });

  const [[slowest], [dearest]] = [ranked(entries, "time"), ranked(entries, "cost")];
  /** @param {import("./data.js").GraphNode} node */
  const named = (node) => [el("b", "", node.name), node.phase && `, in ${node.phase}`];
  const lead = el(
    "p",
    "lead",
    !isMeasured && "This build keeps no times or costs.",
    whole.milliseconds > 0 && ["The slowest node is ", ...named(slowest.node), `, with ${percent(slowest.total.milliseconds / whole.milliseconds)} of the time.`],
    whole.usd > 0 && [" The costliest is ", ...named(dearest.node), `, at ${dollars(dearest.total.usd)}.`],
  );
  /** @type {Ranking[]} */
  const rankings = isMeasured ? ["time", "cost"] : [];
  const choices = rankings.map((it) => button("", () => onRank(it), `Rank by ${it}`));
  const list = el("div", "ranks");
  /** @type {Ranking | undefined} */
  let shown;
  /** @param {Ranking} by */
  const rank = (by) => {
    if (by === shown) return;
    shown = by;
    choices.forEach((it, at) => (it.ariaPressed = String(rankings[at] === by)));
    for (const group of groups) fill(group.list, ranked(group.own, by).map((it) => it.line));
    fill(list, (groups.length ? ranked(groups, by) : ranked(entries, by)).map((it) => it.line));
  };
  return { card: el("section", "card ranking", lead, el("div", "rank heads", el("h2", "", groups.length ? "Phases" : "Nodes"), choices), list), rank };
}
