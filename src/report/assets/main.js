// The page's frame, and moving between its parts.
import { currentAddress, hashFor, watchAddress } from "./address.js";
import { nodeNamed, unpack } from "./data.js";
import { datasetPage } from "./dataset.js";
import { el, fill, prose, titled } from "./dom.js";
import { counted, digits, duration } from "./words.js";
import { graphPage } from "./graph.js";
import { marksOf } from "./marks.js";
import { measuresPage } from "./measures.js";
import { costOf, totalOf } from "./phases.js";
import { restoreTheme, themeButton } from "./theme.js";

/** @typedef {import("./address.js").Page | Promise<import("./address.js").Page>} Made */
/** @typedef {{id: string, title: string, count?: number, make: () => Made}} Part */

/** @param {import("./data.js").GraphNode[]} nodes */
function totals(nodes) {
  const total = totalOf(nodes);
  const effort = [duration(total.milliseconds), total.usd ? `answers worth ${costOf(total)}` : costOf(total)];
  return [counted(nodes.length, "node"), ...(nodes.some((it) => it.effort) ? effort : [])].join(" · ");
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
    const id = `rows/${name}`;
    return { id, title: name, count: rows, make: () => datasetPage(id, nodes, overview.phases, dataset, marks) };
  });
  if (overview.measures.length) parts.push({ id: "measures", title: "Measures", make: () => ({ element: measuresPage(nodes, overview.measures) }) });
  parts.push({ id: "pipeline", title: "Pipeline", make: () => graphPage("pipeline", nodes, overview.phases) });

  const links = parts.map((it) => Object.assign(el("a", "", it.title, it.count !== undefined && el("span", "count", digits(it.count))), { href: `#${it.id}` }));
  const main = el("main", "");
  /** @type {Map<Part, Made>} */
  const made = new Map();
  let turns = 0;
  const show = async () => {
    const [turn, address] = [++turns, currentAddress()];
    const part = parts.find((it) => it.id === address.part) ?? parts[0];
    const making = made.get(part) ?? part.make();
    made.set(part, making);
    const page = await making;
    if (turn !== turns) return;
    // The part's link leads back to its filters.
    const kept = new URLSearchParams([...address.choices].filter(([name]) => name !== "row" && name !== "tab"));
    links[parts.indexOf(part)].href = hashFor({ part: part.id, choices: kept });
    const isArrival = !page.element.isConnected;
    if (isArrival) {
      links.forEach((it, at) => (it.ariaCurrent = parts[at] === part ? "page" : null));
      document.title = `${part.title} · oraclebuild`;
      fill(main, [overview.hasFailed && el("p", "notice", "This build stopped early and published nothing. These are the nodes that it finished."), page.element]);
    }
    await page.show?.(address.choices, isArrival);
  };
  const brand = titled(el("span", "brand", "oraclebuild"), `Version ${overview.version}`);
  fill(root, [el("header", "masthead", brand, el("nav", "", links), el("span", "totals", totals(overview.nodes)), themeButton()), main]);
  watchAddress(show);
  await show();
}

const root = document.getElementById("page") ?? document.body;
addEventListener("unhandledrejection", (event) => root.prepend(el("div", "notice", prose(String(event.reason)))));
restoreTheme();
start(root);
