// A column's distribution, over time where the rows have a date.
import { bar, button, el, fill, svg, titled } from "./dom.js";
import { counted, digits, percent } from "./words.js";

/**
 * `periods` has each row's place among `labels`, or -1 for a row with no date.
 * @typedef {{labels: string[], periods: Int32Array}} Timeline
 */

const MAX_PERIODS = 48;
const COLOURS = 16;
/** More values than this are hard to compare in a stack, so each also gets a bar. */
const MAX_STACKED = 4;
const PLOT = { width: 400, height: 84 };

/** @param {unknown[]} dates @returns {Timeline} */
export function timelineOf(dates) {
  const months = dates.map((it) => (typeof it === "string" ? 12 * Number(it.slice(0, 4)) + Number(it.slice(5, 7)) - 1 : -1));
  const known = months.filter((it) => it >= 0);
  const [first, last] = [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))];
  const span = [1, 3, 12, 24, 60, 120, 1200].find((it) => (last - first) / it < MAX_PERIODS) ?? 12000;
  const start = Math.floor(first / span);
  const label = (/** @type {number} */ month) => {
    const [year, within] = [Math.floor(month / 12), month % 12];
    if (span === 1) return `${year}-${String(within + 1).padStart(2, "0")}`;
    if (span === 3) return `${year} Q${within / 3 + 1}`;
    return span === 12 ? `${year}` : `${year}–${year + span / 12 - 1}`;
  };
  return {
    labels: Array.from({ length: Math.floor(last / span) - start + 1 }, (_, at) => label((start + at) * span)),
    periods: Int32Array.from(months, (it) => (it < 0 ? -1 : Math.floor(it / span) - start)),
  };
}

/** @param {import("./columns.js").Facet} facet @param {number} code */
export function colourOf(facet, code) {
  const value = facet.values[code]?.toLowerCase();
  if (value === undefined) return "unset";
  return /^(critical|high|medium|low)$/.test(value) ? `level-${value}` : `series-${code % COLOURS}`;
}

/** @param {string | null} value */
export function valueName(value) {
  return (value ?? "not set") || "empty";
}

/**
 * @param {import("./columns.js").Facet} facet @param {Timeline} timeline @param {number[]} rows
 * @param {number | undefined} chosen @param {(code: number) => void} choose
 */
function plot(facet, timeline, rows, chosen, choose) {
  const stacks = timeline.labels.map(() => new Array(facet.values.length).fill(0));
  for (const row of rows) {
    if (timeline.periods[row] >= 0) stacks[timeline.periods[row]][facet.codes[row]]++;
  }
  const tallest = Math.max(...stacks.map((it) => it.reduce((a, b) => a + b)));
  const step = PLOT.width / stacks.length;
  const width = Math.min(0.78 * step, 40);
  const bars = stacks.flatMap((stack, period) => {
    let top = PLOT.height;
    return stack.flatMap((count, code) => {
      if (!count) return [];
      const height = (PLOT.height * count) / tallest;
      top -= height;
      const look = `${colourOf(facet, code)}${chosen === undefined || chosen === code ? "" : " faded"}`;
      const tip = svg("title", {}, [`${timeline.labels[period]}, ${valueName(facet.values[code])}: ${counted(count, "row")}`]);
      const piece = svg("rect", { class: look, x: period * step + (step - width) / 2, y: top, width, height }, [tip]);
      piece.addEventListener("click", () => choose(code));
      return [piece];
    });
  });
  const { labels } = timeline;
  const ticks = [...new Set([labels[0], labels.length > 4 && labels[labels.length >> 1], labels.at(-1)])];
  const frame = { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, preserveAspectRatio: "none", role: "img", "aria-label": "Rows over time" };
  return [el("div", "peak", digits(tallest)), svg("svg", frame, bars), el("div", "ticks", ticks.map((it) => it && el("span", "", it)))];
}

/**
 * A card, and the function that draws some rows in it.
 * @param {import("./columns.js").Facet} facet @param {Timeline | undefined} timeline @param {(code: number) => void} choose
 */
export function chart(facet, timeline, choose) {
  const picture = el("div", "plot");
  const hasBars = !timeline || facet.values.length > MAX_STACKED;
  const entries = facet.values.map((_, code) => button("", () => choose(code)));
  const heading = titled(el("h2", "", facet.column.name), facet.column.doc);
  const card = el("section", hasBars && timeline ? "card chart tall" : "card chart", heading, timeline && picture, el("div", hasBars ? "legend bars" : "legend", entries));
  /** @param {number[]} rows @param {number | undefined} chosen */
  const draw = (rows, chosen) => {
    const counts = facet.values.map(() => 0);
    for (const row of rows) counts[facet.codes[row]]++;
    if (timeline) fill(picture, plot(facet, timeline, rows, chosen, choose));
    const most = Math.max(...counts);
    entries.forEach((entry, code) => {
      const [name, colour, share] = [valueName(facet.values[code]), colourOf(facet, code), counts[code] / (rows.length || 1)];
      fill(entry, [
        el("i", `swatch ${colour}`),
        el("span", "name", name),
        hasBars && el("span", "track", share > 0 && bar(colour, 0, counts[code] / most)),
        el("span", "count", digits(counts[code])),
      ]);
      entry.ariaPressed = String(chosen === code);
      titled(entry, `${name}: ${percent(share)}. Click to filter.`);
    });
  };
  return { card, draw };
}
