// The page's frame, and moving between its parts.
import { nodeNamed, unpack } from "./data.js";
import { datasetPage } from "./dataset.js";
import { button, el, fill, prose, titled } from "./dom.js";
import { counted, digits, dollars, duration } from "./words.js";
import { graphPage } from "./graph.js";
import { marksOf } from "./marks.js";
import { measuresPage } from "./measures.js";

/** @typedef {{id: string, title: string, count?: number, make: () => HTMLElement | Promise<HTMLElement>}} Part */

/** @param {import("./data.js").GraphNode[]} nodes */
function totals(nodes) {
  const efforts = nodes.flatMap((it) => it.effort ?? []);
  const usd = efforts.some((it) => it.usd === null) ? null : efforts.reduce((sum, it) => sum + (it.usd ?? 0), 0);
  const time = duration(efforts.reduce((sum, it) => sum + it.milliseconds, 0));
  return [counted(nodes.length, "node"), ...(efforts.length ? [time, usd ? `answers worth ${dollars(usd)}` : dollars(usd)] : [])].join(" · ");
}

function toggleTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

/** @param {HTMLElement} root */
async function start(root) {
  /** @type {import("./data.js").Overview} */
  const overview = await unpack("overview");
  const nodes = new Map(overview.nodes.map((it) => [it.name, it]));
  // The outputs that take corrections are what the pipeline is for.
  const datasets = [...overview.datasets].sort((a, b) => Number(!a.review) - Number(!b.review));
  /** @type {Part[]} */
  const parts = marksOf(datasets).map(({ dataset, marks }) => {
    const { name, rows } = nodeNamed(nodes, dataset.node);
    return { id: `rows/${name}`, title: name, count: rows, make: () => datasetPage(nodes, dataset, marks) };
  });
  if (overview.measures.length) parts.push({ id: "measures", title: "Measures", make: () => measuresPage(nodes, overview.measures) });
  parts.push({ id: "pipeline", title: "Pipeline", make: () => graphPage(nodes) });

  const links = parts.map((it) => Object.assign(el("a", "", it.title, it.count !== undefined && el("span", "count", digits(it.count))), { href: `#${it.id}` }));
  const main = el("main", "");
  /** @type {Map<Part, HTMLElement | Promise<HTMLElement>>} */
  const made = new Map();
  const wanted = () => parts.find((it) => `#${encodeURI(it.id)}` === location.hash) ?? parts[0];
  const show = async () => {
    const part = wanted();
    const making = made.get(part) ?? part.make();
    made.set(part, making);
    const element = await making;
    if (part !== wanted()) return;
    links.forEach((it, at) => (it.ariaCurrent = parts[at] === part ? "page" : null));
    document.title = `${part.title} · oraclebuild`;
    main.querySelector("dialog")?.close();
    fill(main, [overview.hasFailed && el("p", "notice", "This build stopped early and published nothing. These are the nodes that it finished."), element]);
    element.dispatchEvent(new Event("shown"));
  };
  const brand = titled(el("span", "brand", "oraclebuild"), `Version ${overview.version}`);
  const theme = titled(button("icon", toggleTheme, "◐"), "Light or dark");
  fill(root, [el("header", "masthead", brand, el("nav", "", links), el("span", "totals", totals(overview.nodes)), theme), main]);
  addEventListener("hashchange", show);
  await show();
}

const root = document.getElementById("page") ?? document.body;
addEventListener("unhandledrejection", (event) => root.prepend(el("div", "notice", prose(String(event.reason)))));
start(root);
