// The pipeline. Each node stands right of the one whose rows it goes over.
import { navigate } from "./address.js";
import { nodeNamed } from "./data.js";
import { button, el, fill, prose, svg } from "./dom.js";
import { counted, digits, dollars, duration } from "./words.js";
import { losses } from "./funnel.js";
import { rankingCard } from "./phases.js";

const BOX = { width: 196, height: 46, across: 232, down: 54 };

/** @param {import("./data.js").GraphNode} node */
function figures(node) {
  const effort = node.effort ? [duration(node.effort.milliseconds), dollars(node.effort.usd)] : [];
  return [counted(node.rows, "row"), ...effort].join(" · ");
}

/** Each node's place. A subtree rises as far as the columns that it spans allow. @param {import("./data.js").GraphNode[]} nodes */
function placed(nodes) {
  /** @type {Map<string, {x: number, y: number}>} */
  const places = new Map();
  /** The first free line of each column. @type {number[]} */
  const free = [];
  const below = (/** @type {string | null} */ name) => nodes.filter((it) => it.over === name);
  /** @param {import("./data.js").GraphNode} node @param {number} column @param {number} least */
  const place = (node, column, least) => {
    const children = below(node.name);
    const line = Math.max(least, free[column] ?? 0, children.length ? (free[column + 1] ?? 0) : 0);
    free[column] = line + 1;
    places.set(node.name, { x: column * BOX.across, y: line * BOX.down });
    for (const child of children) place(child, column + 1, line);
  };
  for (const source of below(null).sort((a, b) => b.rows - a.rows)) place(source, 0, 0);
  return places;
}

/** @param {{x: number, y: number}} from @param {{x: number, y: number}} to @param {string} look */
function edge(from, to, look) {
  const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
  const [middle, bend] = [(x1 + x2) / 2, Math.min(8, y2 - y1)];
  const elbow = `M${x1} ${y1}H${middle}V${y2 - bend}q0 ${bend} ${bend} ${bend}H${x2}`;
  const [start, lead] = from.x < to.x ? [x1, 40] : [from.x, -40];
  return svg("path", { class: look, d: look === "over" ? elbow : `M${start} ${y1}C${start + lead} ${y1} ${x2 - 40} ${y2} ${x2} ${y2}` });
}

/** @param {string} part @param {import("./data.js").Nodes} nodes @param {import("./data.js").Phase[]} phases @returns {import("./address.js").Page} */
export function graphPage(part, nodes, phases) {
  const all = [...nodes.values()];
  const places = placed(all);
  const at = (/** @type {string} */ name) => places.get(name) ?? { x: 0, y: 0 };
  const [reads, panel] = [svg("g", {}), el("aside", "card panel")];
  const choose = (/** @type {string} */ node) => navigate(part, { node });

  /** @param {string} name */
  function select(name) {
    const node = nodeNamed(nodes, name);
    const readers = all.filter((it) => it.needs.includes(name)).map((it) => it.name);
    fill(reads, node.needs.filter((it) => it !== node.over).map((it) => edge(at(it), at(name), "read")));
    for (const [other, box] of boxes) {
      box.ariaPressed = String(other === name);
      box.classList.toggle("needed", node.needs.includes(other));
    }
    /** @param {string} title @param {string[]} names */
    const links = (title, names) => (names.length ? [el("h4", "", title), el("div", "chips", names.map((it) => button("chip", () => reveal(it), it)))] : []);
    const filters = losses(node).map((it) =>
      el("div", "loss", el("span", "name", it.name), el("span", "count", it.rows ? `−${digits(it.rows)}` : "0"), it.condition !== it.name && it.condition && el("code", "", it.condition)),
    );
    fill(panel, [
      el("h2", "", name, el("span", "op", node.op)),
      el("p", "", node.phase && `${node.phase} · `, figures(node)),
      node.isOutdated && el("p", "notice", "The pipeline has changed since this was built."),
      prose(node.doc),
      ...(filters.length ? [el("h4", "", "Dropped"), ...filters] : []),
      ...links("Needs", node.needs),
      ...links("Needed by", readers),
    ]);
  }

  const boxes = new Map(
    all.map((node) => {
      const kind = node.file ? "output" : node.op === "model" ? "paid" : node.over ? "" : "source";
      const name = el("span", "top", el("b", "", node.name), el("span", "op", node.op));
      const box = button(`node ${kind}${node.rows ? "" : " idle"}`, () => choose(node.name), name, el("span", "figures", figures(node)));
      Object.assign(box.style, { left: `${at(node.name).x}px`, top: `${at(node.name).y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` });
      return [node.name, box];
    }),
  );
  const [width, height] = [Math.max(0, ...all.map((it) => at(it.name).x)) + BOX.width, Math.max(0, ...all.map((it) => at(it.name).y)) + BOX.height];
  const overs = all.flatMap((it) => (it.over ? [edge(at(it.over), at(it.name), "over")] : []));
  const canvas = el("div", "canvas", svg("svg", { width, height }, [...overs, reads]), [...boxes.values()]);
  const first = all.find((it) => it.op === "model") ?? all.at(-1);
  /** Brings a node that was chosen elsewhere into view. @param {string} name */
  function reveal(name) {
    choose(name);
    boxes.get(name)?.focus();
    panel.scrollIntoView({ block: "nearest" });
  }
  const ranking = rankingCard(all, phases, (rank) => navigate(part, { rank }), reveal);
  /** @param {URLSearchParams} choices */
  const show = (choices) => {
    ranking.rank(choices.get("rank") === "cost" ? "cost" : "time");
    const node = nodes.get(choices.get("node") ?? "") ?? first;
    if (node) select(node.name);
  };
  const basis = "Time is that of the last run that worked on a node, and cost that of its answers, whichever run bought them. Nodes run side by side, so their times can add up to more than the run's.";
  const legend = "A line carries rows. A dashed one leads to the chosen node from those whose columns it reads.";
  const graph = el("div", "graph", el("div", "card scroll", canvas), panel);
  return { element: el("div", "pipeline", el("div", "heading", el("h1", "", "Pipeline")), prose(basis), ranking.card, el("h2", "", "Graph"), prose(legend), graph), show };
}
